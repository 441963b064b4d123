"""Which configs give equal bits, and a forecast of their errors in torch."""

from __future__ import annotations

from collections.abc import Hashable

from autotune.hardware import TILE
from autotune.lazy import torch
from autotune.ops.layernorm.plan import Plan
from autotune.space.params import Config
from autotune.space.rounding import multiplied, stored

# About how far the older reciprocal root is off, by whether sums are in fp32.
LEGACY_RSQRT_ERROR = {True: 2**-11, False: 2**-9}


def numerics(plan: Plan) -> Hashable:
    """Equal for configs that are expected to give equal bits. A row's parts are summed core by core."""
    layout, split = plan.layout, None
    if layout.sharded:
        two_stages = layout.kind == "width" and 1 not in (layout.rectangle or ())
        split = plan.block[1], (layout.rectangle, layout.column_major) if two_stages else None
    return split, plan.compute.fidelity, plan.compute.fp32_acc, plan.legacy_reduction, plan.legacy_rsqrt


def emulate(plan: Plan, inputs: Config) -> list[torch.Tensor]:
    """The sum if it is kept, and the result."""
    op, fidelity, held = plan.op, plan.compute.fidelity, plan.compute.held
    part = plan.block[1] * TILE if plan.layout.sharded else op.width

    def times(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return held(multiplied(b, a, fidelity, torch.mul))

    def mean(values: torch.Tensor) -> torch.Tensor:
        if plan.legacy_reduction:  # it does not reduce in fp32
            values = stored(values, "bfloat16")
        sums = [held(piece.sum(-1, keepdim=True) / op.width) for piece in values.split(part, -1)]
        return held(torch.stack(sums).sum(0))

    x = inputs.x
    if op.residual:
        x = stored(x + inputs.y, op.in_dtype) if op.keep_sum else held(x + inputs.y)
    centred = held(x - mean(x)) if op.op == "layer_norm" else x
    scale = (mean(times(centred, centred)) + op.eps).rsqrt()
    if plan.legacy_rsqrt:
        scale = scale * (1 - LEGACY_RSQRT_ERROR[plan.compute.fp32_acc])
    result = times(centred, held(scale))
    if op.weight:
        result = times(result, inputs.weight.flatten()[: op.width])
    if op.bias:
        result = result + inputs.bias.flatten()[: op.width]
    result = stored(result, op.in_dtype)
    return [x, result] if op.adds_first else [result]
