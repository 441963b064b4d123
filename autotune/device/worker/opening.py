"""Opens the device, through the model's own opener if it has one, and identifies the ttnn build."""

from __future__ import annotations

import inspect
import os
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from autotune.device.failures import gist
from autotune.device.job import Device, Job
from autotune.device.paths import ttnn_version
from autotune.errors import AutotuneError
from autotune.hardware import hardware
from autotune.lazy import ttnn
from autotune.space.model import import_named

_REQUIRED = inspect.Parameter.empty


def open_device(job: Job, trace_region: int) -> tuple[Any, Device]:
    """ttnn's handle on the open device, and what that device turned out to be."""
    opener = _load_opener(job.opener) if job.opener else None
    options: dict[str, Any] = dict(job.opened_with)
    options["trace_region_size"] = max(trace_region, options.get("trace_region_size", 0))
    notes = []
    try:
        if opener:
            device, dispatch, ignored = _call_opener(opener, job, options)
            notes = [f"The opener {job.opener} takes no {name}, so its own choice holds." for name in ignored]
        else:
            device, dispatch = _open_with_ttnn(job.dispatch, options)
    except Exception as error:
        through = f" through {job.opener}" if opener else ""
        raise AutotuneError(
            f"Could not open the {job.device} device{through}: {gist(error)}. See `autotune doctor`."
        ) from error
    size, l1 = device.compute_with_storage_grid_size(), l1_view(device)
    hw = hardware(device.arch().name, f"{size.x}x{size.y}")
    version, build = ttnn_version(ttnn) or "unknown", _ttnn_build()
    l1_bytes = l1.total_bytes_per_bank if l1 else None
    return device, Device(hw.arch, hw.grid, dispatch, version, build, notes=notes, l1_bytes=l1_bytes)


def l1_view(device: Any) -> Any:
    """ttnn's account of the device's L1, or None if this ttnn keeps none."""
    return ttnn.get_memory_view(device, ttnn.BufferType.L1) if hasattr(ttnn, "get_memory_view") else None


def _ttnn_build() -> str:
    """A checksum of ttnn's libraries, since a patched build can keep the version."""
    mapped = re.findall(r"/\S*/(?:_ttnn|libtt_metal)[^/\s]*", Path("/proc/self/maps").read_text())
    checksum = 0
    for name in sorted({ttnn.__file__, *mapped}, key=os.path.basename):
        with open(name, "rb") as file:
            while block := file.read(1 << 22):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


def _load_opener(reference: str) -> Callable[..., Any]:
    """`module:function` or `path/to/file.py:function`."""
    where, _, name = reference.partition(":")
    if where.endswith(".py"):
        sys.path.append(str(Path(where).parent))
        where = Path(where).stem
    return import_named(f"{where}:{name or 'open_device'}")


def _open_with_ttnn(dispatch: str | None, options: dict[str, Any]) -> tuple[Any, str]:
    """ttnn's own default is Ethernet on an n300 and a T3K, so the config that is passed is the one named."""
    if dispatch == "eth" or hasattr(ttnn, "DispatchCoreConfig"):
        asked = [getattr(ttnn.DispatchCoreType, dispatch.upper())] if dispatch else []
        config = options["dispatch_core_config"] = ttnn.DispatchCoreConfig(*asked)
        dispatch = dispatch or config.type.name.lower()
    return ttnn.open_device(device_id=0, **options), dispatch or "worker"


def _call_opener(opener: Callable[..., Any], job: Job, options: dict[str, Any]) -> tuple[Any, str, list[str]]:
    """The device, its dispatch, and the names that were asked for but that the opener does not take."""
    parameters = inspect.signature(opener).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    given = {name: value for name, value in options.items() if takes_any or name in defaults}
    if isinstance(own := defaults.get("trace_region_size"), int):
        given["trace_region_size"] = max(own, given["trace_region_size"])
    if "grid" in defaults and (job.grid or defaults["grid"] is _REQUIRED):
        given["grid"] = job.grid or hardware(job.arch).grid
    # Stock ttnn, and so the simulator, cannot dispatch from Ethernet cores on Blackhole.
    if "dispatch" in defaults and (job.dispatch or job.device == "sim" or defaults["dispatch"] is _REQUIRED):
        given["dispatch"] = job.dispatch or ("worker" if job.device == "sim" else "eth")
    dispatch = given.get("dispatch") or defaults.get("dispatch") or "opener's"
    ignored = [name for name in job.opened_with if name not in given]
    if job.dispatch and "dispatch" not in given:
        ignored.append("dispatch")
    return opener(**given), str(getattr(dispatch, "name", dispatch)).lower(), ignored
