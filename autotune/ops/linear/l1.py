"""What a config takes from each core's L1: the tensors that live there and ttnn's circular buffers."""

from __future__ import annotations

import functools

from autotune.hardware import TILE_BYTES, ceil_div
from autotune.ops.linear.plan import SPLIT, Plan
from autotune.ops.linear.problem import Linear
from autotune.space.memory import L1
from autotune.space.params import Value

_PLACEMENT = (*SPLIT, "fuse_activation", "weight_dtype")


def fits(plan: Plan) -> bool:
    return peak_bytes(plan) <= plan.op.hw.l1_bytes


def peak_bytes(plan: Plan) -> int:
    depth = plan.in0_block_w if plan.shard_in else None
    placement = tuple(map(vars(plan).get, _PLACEMENT))
    held, sharded_out = _tensor_bytes(plan.variant, plan.op, placement, depth)
    return held + buffer_bytes(plan, sharded_out)


@functools.lru_cache(maxsize=4096)
def _tensor_bytes(
    variant: str, op: Linear, placement: tuple[Value | None, ...], depth: int | None
) -> tuple[int, bool]:
    """Freed intermediates still count: buffers grow from the bottom of L1 and cannot use the holes."""
    plan = Plan(variant, op, dict(zip(_PLACEMENT, placement, strict=True), in0_block_w=depth))
    hw, source, target = op.hw, plan.source, plan.target
    rows, out_rows = op.batch * op.mt, op.out_batch * op.mt
    held = op.source.l1_bytes(rows, op.kt, op.in_dtype, hw) * (2 if op.gelu_before else 1)
    if source != op.source:
        held += source.l1_bytes(rows, op.kt, op.in_dtype, hw)
    if op.weight_memory == "l1":
        for dtype in {op.weight_dtype, plan.weight_dtype}:
            held += L1.l1_bytes(op.weight_batch * op.kt, op.nt, dtype, hw)
    result = target.l1_bytes(out_rows, op.nt, op.out_dtype, hw)
    later = result if plan.separate_activation else 0
    if target != op.target:
        later += op.target.l1_bytes(out_rows, op.nt, op.out_dtype, hw)
    return held + result + later, target.sharded


def packer_accumulates(plan: Plan) -> bool:
    """ttnn drops `packer_l1_acc` when K has too few blocks to gain from it."""
    if plan.variant == "minimal":
        return plan.steps > 1
    eager = plan.variant == "dram_sharded" or plan.variant == "mcast1d_in0" or plan.op.bias
    return plan.packer_l1_acc and plan.steps > (1 if eager else 2)


def partial_dtype(plan: Plan) -> str:
    """How partial sums are held between blocks of K."""
    if plan.fp32_dest_acc_en:
        return "float32"
    return "bfloat16" if plan.variant == "minimal" or packer_accumulates(plan) else plan.op.out_dtype


def buffer_bytes(plan: Plan, sharded_out: bool) -> int:
    op = plan.op
    if plan.variant == "default":
        return 0
    in0, in1, out = TILE_BYTES[op.in_dtype], TILE_BYTES[plan.weight_dtype], TILE_BYTES[op.out_dtype]
    partial, bias = TILE_BYTES[partial_dtype(plan)], TILE_BYTES[op.bias_dtype] if op.bias else 0
    if plan.variant == "minimal":
        height, width = plan.M_block_size, plan.N_block_size
        operands = 2 * plan.K_block_size * (height * in0 + width * in1)
        return operands + height * width * (2 * out + partial) + width * bias
    # A sharded result is written in place, and partial sums of its dtype share its buffer.
    depth, written = plan.in0_block_w, 0 if sharded_out else out
    apart = 0 if partial == out else partial
    if plan.variant == "dram_sharded":
        width = ceil_div(op.nt, op.hw.dram_banks)
        operands = depth * (2 * in0 + 3 * width * in1 if plan.steps > 1 else in0 + width * in1)
        # ttnn pads a core's columns to whole sub-blocks.
        return operands + (width + 7) * (out + apart + bias)
    if plan.variant == "reuse":
        height = 0 if plan.shard_in else min(plan.per_core_M, op.mt)
        return 2 * depth * (height * in0 + op.nt * in1) + plan.per_core_M * op.nt * (written + apart)

    height, width = plan.out_block_h, plan.out_block_w
    copies = 2 if plan.steps > 1 or (op.batch > 1 and not plan.fuse_batch) else 1
    first = copies * height * depth * in0
    if op.batch < op.weight_batch:
        first = plan.per_core_M * op.kt * in0
    if sharded_out and height != plan.per_core_M:
        apart = partial
    return first + copies * width * depth * in1 + height * width * (written + apart) + width * bias
