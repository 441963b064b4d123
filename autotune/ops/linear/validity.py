"""Which configs ttnn runs correctly, and what each takes from a core's L1."""

from __future__ import annotations

import functools
from collections.abc import Callable

from autotune.hardware import TILE_BYTES, ceil_div
from autotune.ops.linear.plan import MINIMAL_BLOCKS, MULTICASTS, SPLIT, Plan, rule
from autotune.ops.linear.problem import Linear
from autotune.space.memory import L1, first_cores
from autotune.space.params import Rule, Value

_PLACEMENT = (*SPLIT, "fuse_activation", "weight_dtype")
_BLOCKS = ("out_block_h", "out_block_w", "in0_block_w", *MINIMAL_BLOCKS)
_L1_USE = (*_PLACEMENT, *_BLOCKS, "fp32_dest_acc_en", "packer_l1_acc")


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
    as_wanted = op.target.l1_bytes(out_rows, op.nt, op.out_dtype, hw)
    later = max(result, as_wanted) if plan.separate_activation else 0
    if target != op.target:
        later += as_wanted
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


def constraints(variant: str) -> list[Rule]:
    safe = (rule(variant, is_safe, reads.split()) for is_safe, reads in safety_rules(variant))
    return [rule(variant, applies), *safe, rule(variant, fits, _L1_USE)]


def safety_rules(variant: str) -> list[tuple[Callable[[Plan], bool], str]]:
    """ttnn accepts what these refuse, and then goes wrong. Each comes with the parameters that it reads."""
    if variant == "reuse":
        return [(_reuses_safely, "grid_x grid_y per_core_M in0_block_w packer_l1_acc")]
    padding = _pads_safely, "fuse_batch per_core_M per_core_N"
    blocks = _keeps_input_whole, "per_core_M per_core_N out_block_h out_block_w"
    return [padding, blocks] if variant in MULTICASTS else []


def applies(plan: Plan) -> bool:
    """Whether the variant can compute this problem at all."""
    op = plan.op
    if plan.variant == "dram_sharded":
        layouts = [layout for layout in (op.source, op.target) if layout.sharded]
        by_width = all(layout.kind == "width" and not layout.column_major for layout in layouts)
        return op.out_batch * op.mt == 1 and by_width and op.weight_memory != "l1"
    if plan.variant == "reuse":
        return op.batch == op.weight_batch > 1
    if plan.variant == "minimal":
        return op.weight_batch == 1 and min(op.hw.grid_x, op.hw.grid_y) > 1
    return op.batch >= op.weight_batch or plan.variant in ("mcast1d_in1", "default")


def reads_in_place(plan: Plan) -> bool:
    """Whether this split of the work can read the model's sharded input as it is."""
    given, op = plan.op.source, plan.op
    if plan.variant == "reuse":
        whole_rows = given.kind == "height" and given.shard_tiles() == (plan.per_core_M, op.kt)
        return whole_rows and given.cores * plan.per_core_M == plan.rows
    if given.kind != MULTICASTS[plan.variant] or given.column_major != plan.transpose_mcast:
        return False
    height, width = given.shard_tiles()
    if height != plan.per_core_M or not plan.fuse_batch or op.kt % width:
        return False
    if given.cores != plan.split[0] * (op.kt // width):
        return False
    if plan.variant == "mcast2d":
        assert given.rectangle
        return given.rectangle[0 if plan.transpose_mcast else 1] == plan.split[0]
    placed = first_cores(given.cores, plan.grid_x)
    same_cores = given.rectangle == placed and (placed is not None or plan.grid_x == op.hw.grid_x)
    return same_cores and given.cores <= plan.grid_x * plan.grid_y


def _pads_safely(plan: Plan) -> bool:
    """A first row of cores that is padded writes past the result, and the result itself looks right.

    mcast1d_in1 gives wrong values unless each core has exactly all the columns.
    """
    if plan.variant == "mcast1d_in1" and plan.per_core_N != plan.op.nt:
        return False
    return plan.per_core_M <= plan.rows or plan.variant == "mcast1d_in0"


def _keeps_input_whole(plan: Plan) -> bool:
    """One input against batched weights hangs if a core has several out-blocks."""
    if plan.op.batch >= plan.op.weight_batch:
        return True
    return (plan.out_block_h, plan.out_block_w) == (plan.per_core_M, plan.per_core_N)


def _reuses_safely(plan: Plan) -> bool:
    """Several parts of a matrix on a core give wrong values. Several matrices hang if the packer adds."""
    if plan.per_core_M < plan.op.mt:
        return plan.rows // plan.per_core_M <= plan.grid_x * plan.grid_y
    return plan.per_core_M == plan.op.mt or not packer_accumulates(plan)
