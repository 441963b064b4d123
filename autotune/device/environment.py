"""Where ttnn, its compiler and the simulator are, and the variables that make ttnn use a device."""

import importlib.util
import os
import re
from collections.abc import MutableMapping
from pathlib import Path

from autotune.errors import AutotuneError
from autotune.hardware import hardware, parse_grid

SIMULATOR_NAMES = {"blackhole": ("libttsim_bh.so", "libttsim.so"), "wormhole_b0": ("libttsim_wh.so",)}

SELECTORS = ("TT_METAL_SIMULATOR", "TT_METAL_MOCK_CLUSTER_DESC_PATH")  # of a device that is no card
MESH = "TT_MESH_GRAPH_DESC_PATH"
# The beginnings of the variables for debugging and profiling, which change a card's times or break traces.
DISTORTING = (
    "TT_METAL_CHECKPOINT",
    "TT_METAL_DEVICE_PROFILER",
    "TT_METAL_DISPATCH_DATA_COLLECTION",
    "TT_METAL_DPRINT",
    "TT_METAL_KERNELS_EARLY_RETURN",
    "TT_METAL_LIGHTWEIGHT_KERNEL_ASSERTS",
    "TT_METAL_LLK_ASSERTS",
    "TT_METAL_LLK_SANITIZER",
    "TT_METAL_MEM_PROFILER",
    "TT_METAL_NOC_DEBUG_DUMP",
    "TT_METAL_NULL_KERNELS",
    "TT_METAL_PROFILE",
    "TT_METAL_RECORD_NOC_TRANSFER_DATA",
    "TT_METAL_SLOW_DISPATCH_MODE",
    "TT_METAL_TRACE_PROFILER",
    "TT_METAL_WATCHER",
    "TTNN_CONFIG_",
    "TTNN_OP_PROFILER",
)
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


def cache_home() -> Path:
    return Path(os.environ.get("AUTOTUNE_CACHE") or Path.home() / ".cache" / "autotune")


def host_path(path: str) -> Path:
    """A host-wide path. `AUTOTUNE_HOST_ROOT` moves them all, as for a container with the host mounted."""
    return Path(os.environ.get("AUTOTUNE_HOST_ROOT", "/"), path)


def ttnn_home() -> Path | None:
    """The folder that holds ttnn's `tt_metal`, found without importing ttnn."""
    if (spec := importlib.util.find_spec("ttnn")) is None or spec.origin is None:
        return None
    package = Path(spec.origin).parent
    roots = [package, *package.parents[:2]]  # a wheel has it inside the package, and a source tree above
    if named := os.environ.get("TT_METAL_HOME"):
        roots.insert(1, Path(named))
    return next((root for root in roots if (root / "tt_metal").is_dir()), package)


def find_sfpi() -> Path | None:
    places = [host_path("opt/tenstorrent/sfpi")]
    if home := ttnn_home():
        places.insert(0, home / "runtime" / "sfpi")
    return next((place for place in places if (place / "compiler").is_dir()), None)


def find_simulator(arch: str | None = None) -> Path | None:
    if named := os.environ.get("TT_METAL_SIMULATOR"):
        places = [Path(named).expanduser()]
    else:
        places = [cache_home() / "ttsim" / name for name in SIMULATOR_NAMES[hardware(arch).arch]]
    return next((place for place in places if place.is_file()), None)


def environment(kind: str, folder: Path, arch: str | None = None, grid: str | None = None) -> dict[str, str]:
    """The environment for a worker of this kind, whose kernel cache and logs go under `folder`."""
    if (home := ttnn_home()) is None:
        raise AutotuneError(f"--device {kind} needs ttnn, which is not installed. See `autotune doctor`.")
    folder.mkdir(parents=True, exist_ok=True)
    env = environment_without(*SELECTORS, *(distorting_variables() if kind == "card" else ()))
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


def distorting_variables() -> list[str]:
    """Those that are set here, and that no timed process gets."""
    return sorted(name for name in os.environ if name.startswith(DISTORTING))


def select_one_chip(env: MutableMapping[str, str], selector: str | None, p300: bool) -> None:
    """Make an environment open a single chip: the card `selector`, if there is one."""
    if selector:
        env["TT_VISIBLE_DEVICES"] = selector
    if MESH in env and not _describes_one_chip(Path(env[MESH])):
        for name in (MESH, "TT_MESH_ID", "TT_MESH_HOST_RANK"):
            env.pop(name, None)
    if p300:  # ttnn opens one of its chips only with such a descriptor
        folder = (ttnn_home() or Path()) / "tt_metal" / "fabric" / "mesh_graph_descriptors"
        env.setdefault(MESH, os.fspath(folder / "p150_mesh_graph_descriptor.textproto"))


def select_mock(env: MutableMapping[str, str], folder: Path, cluster: str = MOCK_CLUSTER) -> None:
    """Make an environment open a mock of `cluster`, whatever device it named."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cluster.yaml").write_text(cluster)
    env["TT_METAL_MOCK_CLUSTER_DESC_PATH"] = str(folder / "cluster.yaml")
    env.pop("TT_METAL_SIMULATOR", None)
    env.pop("TT_VISIBLE_DEVICES", None)


def _describes_one_chip(descriptor: Path) -> bool:
    text = descriptor.read_text(errors="replace") if descriptor.is_file() else ""
    sides = re.findall(r"\d+", " ".join(re.findall(r"dims:\s*\[[^]]*]", text)))
    return set(sides) == {"1"} and text.count("mesh_descriptor:") == 1


def _place_simulator(folder: Path, home: Path, arch: str | None) -> Path:
    """The library, with the SoC descriptor that it must have beside it."""
    if (library := find_simulator(arch)) is None:
        where = os.environ.get("TT_METAL_SIMULATOR") or cache_home() / "ttsim"
        raise AutotuneError(f"There is no simulator library at {where}. `autotune simulator` installs one.")
    if "TT_METAL_SIMULATOR" in os.environ and library.with_name("soc_descriptor.yaml").is_file():
        return library
    descriptor = home / "tt_metal" / "soc_descriptors" / SOC_DESCRIPTORS[hardware(arch).arch]
    for name, target in (("libttsim.so", library), ("soc_descriptor.yaml", descriptor)):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(target.resolve())
    return folder / "libttsim.so"
