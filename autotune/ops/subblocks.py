"""Sub-blocks: the tiles that a core holds in its registers at once."""

from __future__ import annotations

from autotune.hardware import Hardware
from autotune.recipe import Recipe, call
from autotune.space.call import Call
from autotune.space.op import Knobs, Params
from autotune.space.params import Exhaustive, divisors


def subblock_sides(block_side: int, fp32_dest_acc_en: bool, beside: int = 1) -> Exhaustive[int]:
    """The sides that a sub-block may have, longest first, where its other side is `beside`."""
    return Exhaustive(
        side for side in divisors(block_side)[::-1] if side * beside <= registers(fp32_dest_acc_en)
    )


def registers(fp32_dest_acc_en: bool) -> int:
    """How many tiles a sub-block may have."""
    return 4 if fp32_dest_acc_en else 8


def subblock_knobs(recorded: Call, hw: Hardware) -> Knobs:
    """The input's shards decide a sharded softmax's or norm's program config, all but its sub-block."""
    own = recorded.members("program_config")
    if "subblock_w" not in own:
        return {}

    def widths(fp32_dest_acc_en: bool) -> Exhaustive[int]:
        fitting = subblock_sides(own["block_w"], fp32_dest_acc_en)
        return Exhaustive([own["subblock_w"], *fitting]) if own["subblock_w"] in fitting else fitting

    return {"subblock_w": widths if recorded.compute_keyword else widths(False)}


def subblock_patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    if "subblock_w" not in params:
        return {}
    members = {**recorded.members("program_config"), "subblock_w": params["subblock_w"]}
    return {"program_config": call(recorded.keywords["program_config"]["ttnn"], **members)}
