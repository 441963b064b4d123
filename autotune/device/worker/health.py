"""Asks an open device whether it still computes, and how much of its L1 is taken."""

from __future__ import annotations

from typing import Any

from autotune.device.failures import gist
from autotune.errors import AutotuneError
from autotune.lazy import torch, ttnn


def l1_in_use(device: Any) -> int:
    """The bytes that are allocated on each core."""
    view = l1_view(device)
    return view.total_bytes_allocated_per_bank if view else 0


def prove_healthy(device: Any, believe: bool) -> None:
    """Run an op whose answer is known exactly. Without `believe`, as on the mock, any answer will do."""
    values = (torch.arange(32 * 64).reshape(1, 1, 32, 64) % 61).to(torch.bfloat16)
    try:
        tensor = ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
        doubled = ttnn.to_torch(ttnn.add(tensor, tensor))
    except Exception as error:
        raise AutotuneError(f"The device failed its health check: {gist(error)}") from error
    if believe and not torch.equal(doubled.float(), 2 * values.float()):
        raise AutotuneError("The device failed its health check: it adds small integers wrongly.")


def l1_view(device: Any) -> Any:
    """ttnn's account of the device's L1, or None if this ttnn keeps none."""
    return ttnn.get_memory_view(device, ttnn.BufferType.L1) if hasattr(ttnn, "get_memory_view") else None
