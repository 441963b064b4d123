"""Tensors that the worker places around a call, so that a fault in memory shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autotune.device.worker.tensors import is_l1, on_host
from autotune.hardware import TILE, Hardware
from autotune.lazy import torch, ttnn
from autotune.space.inputs import Input


def spoiled_like(device: Any, tensor: Any) -> Any:
    """A tensor in DRAM of the same shape and type, full of a value that no right answer has."""
    value = 0x7BADBAD if "INT" in tensor.dtype.name else float("nan")
    host = torch.full(tuple(tensor.shape), value)
    return ttnn.from_torch(host, dtype=tensor.dtype, layout=tensor.layout, device=device)


class Stripe:
    """Random values that take one tile from every bank of L1, or of DRAM."""

    def __init__(self, device: Any, hw: Hardware, in_l1: bool) -> None:
        banks = hw.cores if in_l1 else hw.dram_banks
        place = ttnn.L1_MEMORY_CONFIG if in_l1 else ttnn.DRAM_MEMORY_CONFIG
        # Fresh values, since an overrun often copies stale memory, and so perhaps an earlier stripe.
        self._values = torch.randn(TILE, banks * TILE).bfloat16()
        self._tensor = ttnn.to_device(on_host(Input(self._values)), device, place)

    def intact(self) -> bool:
        return torch.equal(ttnn.to_torch(self._tensor), self._values)


def fences(device: Any, hw: Hardware, specs: Sequence[Any]) -> list[Stripe]:
    """Stripes right after where a call's outputs will probably go, to catch writes past their ends.

    Such a config gives the right answer here, and destroys whatever follows it in the model.
    """
    stripes = []
    holes = []  # freed on return, for the outputs to take
    for spec in specs:
        in_l1 = is_l1(spec.memory_config)
        # DRAM fills upwards and L1 downwards.
        if in_l1:
            stripes.append(Stripe(device, hw, in_l1))
        holes.append(ttnn.allocate_tensor_on_device(spec, device))
        if not in_l1:
            stripes.append(Stripe(device, hw, in_l1))
    return stripes
