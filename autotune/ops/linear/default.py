"""About what ttnn chooses when it is given no program config.

The depth along K decides the result's bits, so it follows ttnn's rules. The rest only feeds the estimate.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from autotune.hardware import ceil_div, parse_grid
from autotune.ops.linear.calls import MULTICAST_FOR
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.problem import Linear
from autotune.space.params import largest_divisor

NARROW = 8  # a result whose sides differ by more than this ratio is split along the longer alone


class DefaultConfig(NamedTuple):
    variant: str
    depth: int
    fuse_batch: bool


def likely_default(plan: Plan) -> Plan:
    """The plan of the `default` variant as one of an explicit variant. Any other plan is returned as is."""
    if plan.variant != "default":
        return plan
    op = plan.op
    x, y = (op.hw.grid_x, op.hw.grid_y) if op.core_grid == "none" else parse_grid(op.core_grid)
    given = {**vars(plan), "grid_x": x, "grid_y": y}
    if plan.calls == "minimal_matmul":
        blocks = {"M_block_size": 8, "K_block_size": 8, "N_block_size": 8, "subblock_h": 2, "subblock_w": 2}
        return Plan("minimal", op, {**given, **blocks})

    if op.core_grid != "none":
        choice = _for_core_grid(plan, x * y)
    else:
        choice = _for_shards(plan) if plan.source.sharded else _for_interleaved(plan)
    rows = op.batch * op.mt if choice.fuse_batch else op.mt
    down, across = {"mcast2d": (y, x), "mcast1d_in0": (1, x * y), "mcast1d_in1": (x * y, 1)}[choice.variant]
    tall, wide = ceil_div(rows, down), ceil_div(op.nt, across)
    height, width = largest_divisor(tall, 16), largest_divisor(wide, 16)
    sub_w = largest_divisor(width, 4)
    chosen = {
        "per_core_M": tall,
        "per_core_N": wide,
        "in0_block_w": choice.depth,
        "out_block_h": height,
        "out_block_w": width,
        "out_subblock_h": largest_divisor(height, 4 // sub_w),
        "out_subblock_w": sub_w,
        "fuse_batch": choice.fuse_batch,
    }
    return Plan(choice.variant, op, {**given, **chosen})


def _for_interleaved(plan: Plan) -> DefaultConfig:
    op = plan.op
    depth = largest_divisor(op.kt, 2)
    if op.batch < op.weight_batch:
        return DefaultConfig("mcast1d_in1", depth, False)
    all_in_dram = plan.source.kind == plan.target.kind == "dram" and op.weight_memory != "l1"
    if not plan.target.sharded and (_narrow(op.mt, op.nt) or (all_in_dram and 1 in (op.mt, op.nt))):
        return DefaultConfig(_along_the_longer(op.mt, op.nt), depth, False)
    if all_in_dram:
        return DefaultConfig("mcast2d", 1 if op.kt % op.hw.grid_x else op.kt // op.hw.grid_x, False)
    # ttnn cuts the result into the largest squares that fit L1, and gives each to a core.
    side = 8 if plan.fp32_dest_acc_en or op.out_dtype == "float32" else 16
    down, across = ceil_div(op.mt, side), ceil_div(op.nt, side)
    if not plan.target.sharded and (down == across == 1 or down > op.hw.grid_y or across > op.hw.grid_x):
        depth = op.kt  # its plain kernel, which sums all of K at once
    elif (down == 1) != (across == 1):
        return DefaultConfig(_along_the_longer(down, across), depth, False)
    return DefaultConfig("mcast2d", depth, False)


def _for_shards(plan: Plan) -> DefaultConfig:
    return DefaultConfig(MULTICAST_FOR[plan.source.kind], _shard_depth(plan.op), plan.op.weight_batch == 1)


def _for_core_grid(plan: Plan, cores: int) -> DefaultConfig:
    op, source = plan.op, plan.source
    if op.batch < op.weight_batch:
        return DefaultConfig("mcast1d_in1", largest_divisor(op.kt, 2), False)
    if source.kind == "block" or (source.sharded and op.weight_batch > 1):
        return _for_shards(plan)
    if op.weight_batch > 1:
        return DefaultConfig("mcast2d", 1, False)
    rows = op.batch * op.mt
    depth = largest_divisor(op.kt, ceil_div(op.kt, cores))
    if source.sharded:
        return _for_shards(plan)._replace(depth=depth)
    if _narrow(rows, op.nt) or 1 in (op.mt, op.kt, op.nt):
        return DefaultConfig(_along_the_longer(rows, op.nt), depth, True)
    return DefaultConfig("mcast2d", largest_divisor(op.kt, 4), True)


def _shard_depth(op: Linear) -> int:
    return math.gcd(op.source.shard_tiles(op.batch * op.mt, op.kt)[1], op.kt)


def _narrow(rows: int, columns: int) -> bool:
    return max(rows, columns) // min(rows, columns) > NARROW


def _along_the_longer(rows: int, columns: int) -> str:
    return "mcast1d_in1" if rows > columns else "mcast1d_in0"
