"""The environment variables that make a ttnn process use a card, the simulator or the mock."""

from __future__ import annotations

import os
from collections.abc import MutableMapping
from pathlib import Path

from autotune.device.paths import cache_home, find_simulator, ttnn_home
from autotune.errors import AutotuneError
from autotune.hardware import hardware, parse_grid

SELECTORS = ("TT_METAL_SIMULATOR", "TT_METAL_MOCK_CLUSTER_DESC_PATH")  # of a device that is no card
SOC_DESCRIPTORS = {"blackhole": "blackhole_140_arch.yaml", "wormhole_b0": "wormhole_b0_80_arch.yaml"}

# One unharvested p150, in the form of `ttnn.cluster.serialize_cluster_descriptor`.
MOCK_CLUSTER = """\
arch: {0: blackhole}
chips: {0: [0, 0, 0, 0]}
chip_unique_ids: {0: 0}
ethernet_connections: []
chips_with_mmio: [{0: 0}]
io_device_type: PCIe
harvesting:
  0: {noc_translation: true, harvest_mask: 0, dram_harvesting_mask: 0, eth_harvesting_mask: 288,
      pcie_harvesting_mask: 2, l2cpu_harvesting_mask: 0}
boards: [[{board_id: 4398046511104}, {board_type: p150}, {chips: [0]}]]
"""


def environment(
    kind: str, folder: Path, *, arch: str | None = None, grid: str | None = None
) -> dict[str, str]:
    """The environment for a worker of this kind, whose kernel cache and logs go under `folder`."""
    home = ttnn_home()
    if home is None:
        raise AutotuneError(f"--device {kind} needs ttnn, which is not installed. See `autotune doctor`.")
    folder.mkdir(parents=True, exist_ok=True)
    env = environment_without(*SELECTORS)
    env["TT_METAL_CACHE"] = str(folder / "kernels")
    env["TT_METAL_LOGS_PATH"] = str(folder)
    env["TT_METAL_INSPECTOR_RPC"] = "0"  # or else every ttnn process claims the same port
    if grid:
        env["TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE"] = ",".join(str(side - 1) for side in parse_grid(grid))
    if kind == "sim":
        env.pop("TT_VISIBLE_DEVICES", None)
        env.pop("TT_METAL_SLOW_DISPATCH_MODE", None)  # traces need fast dispatch
        env["TT_METAL_SIMULATOR"] = str(_place_simulator(folder, home, arch))
        env["TT_METAL_DISABLE_SFPLOADMACRO"] = "1"
        env.setdefault("TT_METAL_RISCV_DEBUG_INFO", "0")  # the symbols are most of a kernel's size
    if kind == "mock":
        select_mock(env, folder)
    return env


def environment_without(*names: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in names}


def select_mock(env: MutableMapping[str, str], folder: Path, cluster: str = MOCK_CLUSTER) -> None:
    """Make an environment open a mock of `cluster`, whatever device it named."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cluster.yaml").write_text(cluster)
    env["TT_METAL_MOCK_CLUSTER_DESC_PATH"] = str(folder / "cluster.yaml")
    env.pop("TT_METAL_SIMULATOR", None)
    env.pop("TT_VISIBLE_DEVICES", None)


def _place_simulator(folder: Path, home: Path, arch: str | None) -> Path:
    """The library, with the SoC descriptor that it must have beside it."""
    library = find_simulator(arch)
    if library is None:
        where = os.environ.get("TT_METAL_SIMULATOR") or cache_home() / "ttsim"
        raise AutotuneError(f"There is no simulator library at {where}. `autotune simulator` installs one.")
    if "TT_METAL_SIMULATOR" in os.environ and library.with_name("soc_descriptor.yaml").is_file():
        return library
    descriptor = home / "tt_metal" / "soc_descriptors" / SOC_DESCRIPTORS[hardware(arch).arch]
    for name, target in (("libttsim.so", library), ("soc_descriptor.yaml", descriptor)):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(target.resolve())
    return folder / "libttsim.so"
