"""Which configs ttnn runs correctly."""

from __future__ import annotations

from functools import partial

from autotune.ops.linear.l1 import fits, packer_accumulates
from autotune.ops.linear.plan import MINIMAL_BLOCKS, SPLIT, Plan, rule
from autotune.ops.linear.problem import linear_of
from autotune.ops.matmul import MULTICASTS
from autotune.space.memory import first_cores
from autotune.space.params import Config, Rule

BLOCKS = ("out_block_h", "out_block_w", "in0_block_w", *MINIMAL_BLOCKS)
L1_USE = (*SPLIT, *BLOCKS, "fp32_dest_acc_en", "packer_l1_acc", "fuse_activation", "weight_dtype")


def constraints(variant: str) -> list[Rule]:
    found = [rule(variant, applies)]
    if variant in MULTICASTS:
        found += [partial(_pads_safely, variant=variant), _keeps_input_whole]
    if variant == "reuse":
        found.append(_reuses_safely)
    return [*found, rule(variant, fits, L1_USE)]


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


# ttnn accepts what the next three rules refuse, and then goes wrong.


def _pads_safely(p: Config, fuse_batch: bool, per_core_M: int, per_core_N: int, *, variant: str) -> bool:
    """A first row of cores that is padded writes past the result, and the result itself looks right.

    mcast1d_in1 gives wrong values unless each core has exactly all the columns.
    """
    op = linear_of(p)
    if variant == "mcast1d_in1" and per_core_N != op.nt:
        return False
    return per_core_M <= op.rows(fuse_batch) or variant == "mcast1d_in0"


def _keeps_input_whole(
    p: Config, per_core_M: int, per_core_N: int, out_block_h: int, out_block_w: int
) -> bool:
    """One input against batched weights hangs if a core has several out-blocks."""
    op = linear_of(p)
    return (out_block_h, out_block_w) == (per_core_M, per_core_N) or op.batch >= op.weight_batch


def _reuses_safely(
    p: Config, grid_x: int, grid_y: int, per_core_M: int, in0_block_w: int, packer_l1_acc: bool
) -> bool:
    """Several parts of a matrix on a core give wrong values. Several matrices hang if the packer adds."""
    plan = Plan("reuse", linear_of(p), {"in0_block_w": in0_block_w, "packer_l1_acc": packer_l1_acc})
    if per_core_M < plan.op.mt:
        return plan.rows // per_core_M <= grid_x * grid_y
    return per_core_M == plan.op.mt or not packer_accumulates(plan)
