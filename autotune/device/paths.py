"""Where ttnn, its compiler, the simulator and the tuner's cache are on this host."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path

from autotune.hardware import hardware

SIMULATOR_NAMES = {"blackhole": ("libttsim_bh.so", "libttsim.so"), "wormhole_b0": ("libttsim_wh.so",)}
SYSTEM_SFPI = "opt/tenstorrent/sfpi"


def cache_home() -> Path:
    return Path(os.environ.get("AUTOTUNE_CACHE") or Path.home() / ".cache" / "autotune")


def host_path(path: str) -> Path:
    """A host-wide path. `AUTOTUNE_HOST_ROOT` moves them all, as for a container with the host mounted."""
    return Path(os.environ.get("AUTOTUNE_HOST_ROOT", "/"), path)


def ttnn_home() -> Path | None:
    """The folder that holds ttnn's `tt_metal`, found without importing ttnn."""
    spec = importlib.util.find_spec("ttnn")
    if spec is None or spec.origin is None:
        return None
    package = Path(spec.origin).parent
    roots = [package, *package.parents[:2]]  # a wheel has it inside the package, and a source tree above
    if named := os.environ.get("TT_METAL_HOME"):
        roots.insert(1, Path(named))
    return next((root for root in roots if (root / "tt_metal").is_dir()), package)


def find_sfpi() -> Path | None:
    places = [host_path(SYSTEM_SFPI)]
    if home := ttnn_home():
        places.insert(0, home / "runtime" / "sfpi")
    return next((place for place in places if (place / "compiler").is_dir()), None)


def find_simulator(arch: str | None = None) -> Path | None:
    if named := os.environ.get("TT_METAL_SIMULATOR"):
        places = [Path(named).expanduser()]
    else:
        places = [cache_home() / "ttsim" / name for name in SIMULATOR_NAMES[hardware(arch).arch]]
    return next((place for place in places if place.is_file()), None)


def one_chip_mesh() -> Path:
    """The mesh graph descriptor without which ttnn does not open one chip of a p300."""
    folder = (ttnn_home() or Path()) / "tt_metal" / "fabric" / "mesh_graph_descriptors"
    return folder / "p150_mesh_graph_descriptor.textproto"
