"""Spells out the program config that ttnn chose for a matmul, so that it can be kept where ttnn would not."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from autotune.hardware import TILE_BYTES, Hardware
from autotune.ops.linear.op import view
from autotune.ops.linear.plan import Plan, likely_default
from autotune.ops.linear.problem import linear_of
from autotune.ops.linear.rewriting import program_config
from autotune.recipe import Data
from autotune.space.call import Call
from autotune.space.params import divisors, largest_divisor


def leaves_its_config_to_ttnn(recorded: Call) -> bool:
    """Then the order of its sum depends on where its tensors live, and on how much L1 is free."""
    return recorded.function in ("linear", "matmul") and not {"program_config", "core_grid"} & {
        *recorded.keywords
    }


def chosen_config(recorded: Call, hw: Hardware, buffers: Sequence[int]) -> Data | None:
    """ttnn does not tell. So it is the likely one, with blocks that explain the circular `buffers`."""
    op = linear_of({**view(recorded, hw).fields, "hw": hw})
    given = {"reshard": False, "fuse_activation": False, "fp32_dest_acc_en": op.fp32_acc}
    plan = likely_default(Plan("default", op, given))
    copies = 2 if op.batch * plan.steps > 1 else 1
    for height, width in itertools.product(divisors(plan.per_core_M), divisors(plan.per_core_N)):
        sides = (height, op.in_dtype), (width, op.weight_dtype)
        operands = [copies * plan.in0_block_w * side * TILE_BYTES[dtype] for side, dtype in sides]
        if list(buffers[:2]) == operands and height * width * TILE_BYTES[op.out_dtype] in buffers[2:]:
            plan.out_block_h, plan.out_block_w = height, width
            plan.out_subblock_w = largest_divisor(width, 4)
            plan.out_subblock_h = largest_divisor(height, 4 // plan.out_subblock_w)
            return program_config(plan)
    return None
