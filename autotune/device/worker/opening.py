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
from autotune.device.job import Device, Opening
from autotune.errors import AutotuneError
from autotune.hardware import hardware
from autotune.lazy import ttnn
from autotune.lookup import release_of
from autotune.space.model import import_named

_REQUIRED = inspect.Parameter.empty


def open_device(opening: Opening, trace_region: int) -> tuple[Any, Device]:
    """ttnn's handle on the open device, and what that device turned out to be."""
    opener = _load_opener(opening.opener) if opening.opener else None
    options: dict[str, Any] = dict(opening.options)
    options["trace_region_size"] = max(trace_region, options.get("trace_region_size", 0))
    notes = []
    try:
        if opener:
            device, dispatch, ignored = _call_opener(opener, opening, options)
            notes = [
                f"The opener {opening.opener} takes no {name}, so its own choice holds." for name in ignored
            ]
        else:
            device, dispatch = _open_with_ttnn(opening.dispatch, options)
    except Exception as error:
        through = f" through {opening.opener}" if opener else ""
        raise AutotuneError(
            f"Could not open the {opening.device} device{through}: {gist(error)}. See `autotune doctor`."
        ) from error
    size, l1 = device.compute_with_storage_grid_size(), l1_view(device)
    hw = hardware(device.arch().name, f"{size.x}x{size.y}")
    version, build = release_of(ttnn), _ttnn_build()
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


def dispatch_name(config: Any) -> str:
    """One of `DISPATCHES`. The axis is named only where it is not ttnn's own choice."""
    usual = config.axis == ttnn.DispatchCoreConfig(config.type).axis
    return (config.type.name if usual else f"{config.type.name}-{config.axis.name}").lower()


def _dispatch_config(dispatch: str | None) -> Any:
    """Without a name it is ttnn's own choice, which is Ethernet on an n300 and a T3K."""
    cores, _, axis = (dispatch or "").upper().partition("-")
    asked = [getattr(ttnn.DispatchCoreType, cores)] if cores else []
    if axis:
        asked.append(getattr(ttnn.DispatchCoreAxis, axis))
    return ttnn.DispatchCoreConfig(*asked)


def _open_with_ttnn(dispatch: str | None, options: dict[str, Any]) -> tuple[Any, str]:
    config = _dispatch_config(dispatch)
    return ttnn.open_device(device_id=0, dispatch_core_config=config, **options), dispatch_name(config)


def _call_opener(
    opener: Callable[..., Any], opening: Opening, options: dict[str, Any]
) -> tuple[Any, str, list[str]]:
    """The device, its dispatch, and the names that were asked for but that the opener does not take."""
    parameters = inspect.signature(opener).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    given = {name: value for name, value in options.items() if takes_any or name in defaults}
    if isinstance(own := defaults.get("trace_region_size"), int):
        given["trace_region_size"] = max(own, given["trace_region_size"])
    if "grid" in defaults and (opening.grid or defaults["grid"] is _REQUIRED):
        given["grid"] = opening.grid or hardware(opening.arch).grid
    cores, _, axis = (opening.dispatch or "").partition("-")
    # Stock ttnn, and so the simulator, cannot dispatch from Ethernet cores on Blackhole.
    if "dispatch" in defaults and (cores or opening.device == "sim" or defaults["dispatch"] is _REQUIRED):
        given["dispatch"] = cores or ("worker" if opening.device == "sim" else "eth")
    dispatch = given.get("dispatch") or defaults.get("dispatch") or "opener's"
    ignored = [name for name in opening.options if name not in given]
    if axis and ("dispatch_core_config" in defaults or (takes_any and "dispatch" not in defaults)):
        given["dispatch_core_config"] = _dispatch_config(opening.dispatch)
        dispatch = dispatch_name(given["dispatch_core_config"])
    elif cores and "dispatch" not in given:
        ignored.append("dispatch")
    elif axis:
        ignored.append("dispatch_core_config")
    return opener(**given), str(getattr(dispatch, "name", dispatch)).lower(), ignored
