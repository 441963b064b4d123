"""Opens the device, through the model's own opener if it has one, and identifies the ttnn build."""

from __future__ import annotations

import importlib.metadata
import inspect
import os
import re
import sys
import zlib
from pathlib import Path
from typing import Any

from autotune.device.job import Job
from autotune.device.worker.failures import gist
from autotune.errors import AutotuneError
from autotune.hardware import hardware
from autotune.lazy import torch, ttnn
from autotune.space.model import import_named

TRACE_REGION_BYTES = 64 << 20


def open_device(job: Job) -> tuple[Any, str]:
    """The open device, and the cores that it dispatches from."""
    opener = _load_opener(job.opener) if job.opener else None
    try:
        if opener:
            return _call_opener(opener, job)
        options = {}
        if job.dispatch == "eth":
            options["dispatch_core_config"] = ttnn.DispatchCoreConfig(ttnn.DispatchCoreType.ETH)
        device = ttnn.open_device(device_id=0, trace_region_size=TRACE_REGION_BYTES, **options)
        return device, job.dispatch or "worker"
    except Exception as error:
        through = f" through {job.opener}" if opener else ""
        raise AutotuneError(
            f"Could not open the {job.device} device{through}: {gist(error)}. See `autotune doctor`."
        ) from error


def prove_healthy(device: Any, believe: bool) -> None:
    """Run an op whose answer is known exactly."""
    values = (torch.arange(32 * 64).reshape(1, 1, 32, 64) % 61).to(torch.bfloat16)
    try:
        tensor = ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
        doubled = ttnn.to_torch(ttnn.add(tensor, tensor))
    except Exception as error:
        raise AutotuneError(f"The device failed its health check: {gist(error)}") from error
    if believe and not torch.equal(doubled.float(), 2 * values.float()):
        raise AutotuneError("The device failed its health check: it adds small integers wrongly.")


def ttnn_identity() -> tuple[str, str]:
    """ttnn's version, and a checksum of its libraries, since a patched build can keep the version."""
    try:
        version = str(getattr(ttnn, "__version__", None) or importlib.metadata.version("ttnn"))
    except importlib.metadata.PackageNotFoundError:
        version = "unknown"
    mapped = re.findall(r"/\S*/(?:_ttnn|libtt_metal)[^/\s]*", Path("/proc/self/maps").read_text())
    checksum = 0
    for name in sorted({ttnn.__file__, *mapped}, key=os.path.basename):
        with open(name, "rb") as file:
            while block := file.read(1 << 22):
                checksum = zlib.crc32(block, checksum)
    return version, f"{checksum:08x}"


def _load_opener(reference: str) -> Any:
    """`module:function` or `path/to/file.py:function`."""
    where, _, name = reference.partition(":")
    if where.endswith(".py"):
        sys.path.append(str(Path(where).parent))
        where = Path(where).stem
    return import_named(f"{where}:{name or 'open_device'}")


def _call_opener(opener: Any, job: Job) -> tuple[Any, str]:
    """Pass the opener whichever of `grid`, `dispatch` and `trace_region_size` it takes."""
    takes = inspect.signature(opener).parameters
    # Stock ttnn, and so the simulator, cannot dispatch from Ethernet cores on Blackhole.
    dispatch = job.dispatch or ("worker" if job.device == "sim" else "eth")
    offered: dict[str, Any] = {"dispatch": dispatch, "trace_region_size": TRACE_REGION_BYTES}
    if job.grid or ("grid" in takes and takes["grid"].default is inspect.Parameter.empty):
        offered["grid"] = job.grid or hardware(job.arch).grid
    given = {name: value for name, value in offered.items() if name in takes}
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in takes.values()):
        given["trace_region_size"] = TRACE_REGION_BYTES
    return opener(**given), given.get("dispatch", "opener's")
