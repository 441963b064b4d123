"""Which configs ttnn runs correctly."""

from __future__ import annotations

from collections.abc import Callable

from autotune.ops.linear.calls import MULTICASTS
from autotune.ops.linear.l1 import fits, packer_accumulates
from autotune.ops.linear.plan import MINIMAL_BLOCKS, SPLIT, Plan, rule
from autotune.space.memory import first_cores
from autotune.space.params import Rule

BLOCKS = ("out_block_h", "out_block_w", "in0_block_w", *MINIMAL_BLOCKS)
L1_USE = (*SPLIT, *BLOCKS, "fp32_dest_acc_en", "packer_l1_acc", "fuse_activation", "weight_dtype")


def constraints(variant: str) -> list[Rule]:
    safe = (rule(variant, is_safe, reads) for is_safe, reads in safety_rules(variant))
    return [rule(variant, applies), *safe, rule(variant, fits, L1_USE)]


def safety_rules(variant: str) -> list[tuple[Callable[[Plan], bool], str]]:
    """ttnn accepts what these refuse, and then goes wrong. Each comes with the parameters that it reads."""
    if variant in MULTICASTS:
        return [
            (_pads_safely, "fuse_batch per_core_M per_core_N"),
            (_keeps_input_whole, "per_core_M per_core_N out_block_h out_block_w"),
        ]
    return (
        [(_reuses_safely, "grid_x grid_y per_core_M in0_block_w packer_l1_acc")] if variant == "reuse" else []
    )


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
