"""A config as the ops that run it: the matmul, and any reshard or activation beside it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, ceil_div
from autotune.lazy import ttnn
from autotune.ops.activations import ACTIVATIONS
from autotune.ops.family import bound, configured
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.recipes import recipe
from autotune.space.params import Config

Step = Callable[[Any], Any]


def steps(plan: Plan, device: Any, w: Any, bias: Any = None) -> list[Step]:
    """The ops from the matmul's input, as the model holds it, to its result, as the model expects it."""
    op, written = plan.op, plan.target.build(device, plan.op.out_shape)
    as_run = replace(op, op=plan.calls, out_memory=str(plan.target))
    matmul = bound(configured(as_run.call, recipe(plan), as_run.from_recipe(with_core_grid=True)))
    added = {} if bias is None else {as_run.names["bias"]: bias}

    found: list[Step] = []
    if plan.source != op.source:
        found.append(move_to(plan.source.build(device, op.in_shape)))
    found.append(lambda x: matmul(x, w, **added))
    if plan.separate_activation:
        name, _, options = ACTIVATIONS[op.activation]
        found.append(functools.partial(getattr(ttnn, name), memory_config=written, **options))
    if plan.target != op.target:
        found.append(move_to(op.target.build(device, op.out_shape)))
    return found


def move_to(memory_config: Any) -> Step:
    return lambda tensor: ttnn.to_memory_config(tensor, memory_config)


def run(sequence: Sequence[Step], x: Any) -> Any:
    """Each step on the one before's result. Intermediates are freed and `x` is not."""
    tensor = x
    for step in sequence:
        result = step(tensor)
        if tensor is not x:
            ttnn.deallocate(tensor)
        tensor = result
    return tensor


def operands(plan: Plan, device: Any, inputs: Config) -> tuple[Any, Any]:
    """The weights and the bias on the device, uploaded again if this config holds them differently."""
    op = plan.op
    bias = inputs.bias if op.bias else None
    upload = functools.partial(ttnn.from_torch, layout=ttnn.TILE_LAYOUT, device=device)
    dtype = getattr(ttnn, plan.weight_dtype)
    if plan.variant == "dram_sharded":
        w = upload(inputs.host.w, dtype=dtype, memory_config=_over_dram_banks(device, op.kt, op.nt))
        if op.bias:
            bias = upload(
                inputs.host.bias, dtype=inputs.bias.dtype, memory_config=_over_dram_banks(device, 1, op.nt)
            )
        return w, bias
    if plan.weight_dtype != op.weight_dtype:
        return upload(inputs.host.w, dtype=dtype, memory_config=inputs.w.memory_config()), bias
    return inputs.w, bias


def _over_dram_banks(device: Any, rows: int, columns: int) -> Any:
    banks = device.dram_grid_size().x
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(banks - 1, 0))])
    shard = [rows * TILE, ceil_div(columns, banks) * TILE]
    spec = ttnn.ShardSpec(cores, shard, ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, spec)
