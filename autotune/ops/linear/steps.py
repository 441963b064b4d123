"""A config as the ops that run it: the matmul, and any reshard or activation beside it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, ceil_div
from autotune.lazy import ttnn
from autotune.ops.activations import ACTIVATIONS
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.recipes import keywords
from autotune.ops.running import bound
from autotune.space.params import Config

Step = Callable[[Any], Any]


def steps(plan: Plan, device: Any, w: Any, bias: Any = None) -> list[Step]:
    """The ops from the matmul's input, as the model holds it, to its result, as the model expects it."""
    op, written = plan.op, plan.target.build(device, plan.op.out_shape)
    call, names = op.call.patched(keywords(plan)), op.names
    if plan.calls != op.op:
        other = replace(op, op=plan.calls, recorded=None)
        renamed = {names[role]: name for role, name in other.names.items()}
        call = other.call.patched({renamed.get(name, name): item for name, item in keywords(plan).items()})
        names = other.names
    matmul, added = bound(call), {} if bias is None else {names["bias"]: bias}

    found: list[Step] = []
    if plan.source != op.source:
        found.append(move_to(plan.source.build(device, op.in_shape)))
    found.append(lambda x: matmul(x, w, **added))
    if plan.separate_activation and (op.activation_fused or names["activation"] not in call.keywords):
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
    in_banks = op.recorded is not None and op.weight_memory == "dram_sharded"  # as they were uploaded
    if plan.variant == "dram_sharded" and not (in_banks and plan.weight_dtype == op.weight_dtype):
        w = upload(inputs.host.w, dtype=dtype, memory_config=_over_dram_banks(device, op.kt, op.nt))
        if op.bias:
            bias = upload(
                inputs.host.bias, dtype=inputs.bias.dtype, memory_config=_over_dram_banks(device, 1, op.nt)
            )
        return w, bias
    if in_banks and plan.variant != "dram_sharded":
        bias = upload(inputs.host.bias, dtype=inputs.bias.dtype) if op.bias else None
        return upload(inputs.host.w, dtype=dtype), bias
    if plan.weight_dtype != op.weight_dtype:
        return upload(inputs.host.w, dtype=dtype, memory_config=inputs.w.memory_config()), bias
    return inputs.w, bias


def _over_dram_banks(device: Any, rows: int, columns: int) -> Any:
    banks = device.dram_grid_size().x
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(banks - 1, 0))])
    shard = [rows * TILE, ceil_div(columns, banks) * TILE]
    spec = ttnn.ShardSpec(cores, shard, ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, spec)
