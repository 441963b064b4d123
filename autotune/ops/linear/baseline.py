"""The model's program config, or a guess at it, as a baseline."""

from __future__ import annotations

from autotune.errors import UsageError
from autotune.hardware import Hardware
from autotune.ops.fields import FieldValues, refuse_other_members, require_members
from autotune.ops.linear.calls import MULTICASTS, VARIANT_OF
from autotune.ops.linear.plan import PARAMETERS, Plan
from autotune.ops.linear.problem import linear_of
from autotune.ops.linear.recipes import ATTRIBUTES, layout_edits
from autotune.ops.linear.validity import applies, reads_in_place
from autotune.recipe import Data
from autotune.space.call import GRID, Untunable
from autotune.space.declare import Baseline
from autotune.space.params import Config, largest_divisor

_FLAGS = ("fuse_batch", "transpose_mcast")


def baseline_from(
    program_config: Data | None, fields: FieldValues, hw: Hardware, source: str = "model"
) -> Baseline:
    """The whole baseline for a call with these fields of `linear_space` and this program config.

    `program_config` holds the name of its `class` and its attributes, with the grid as `(x, y)` and
    `fused_activation` as a value of the field `activation`. Raises `UsageError`, with the reason, if
    no variant makes that call.
    """
    op = linear_of({**fields, "hw": hw})
    fused = op.activation != "none" and op.activation_fused
    params: Data = {**op.precision, "fuse_activation": False}
    if program_config is None:
        params["fuse_activation"] = fused and (op.op != "linear" or op.core_grid != "none")
        return Baseline("default", {"reshard": False, **params}, source)

    given = {name: value for name, value in program_config.items() if value is not None}
    variant = variant_of(given)
    refuse_other_members(given, *ATTRIBUTES[variant], "per_core_M", "mcast_in0", "fused_activation")
    given.setdefault("fuse_batch", True)
    given.setdefault("out_block_h", given.get("per_core_M"))
    given.setdefault("out_block_w", given.get("per_core_N"))
    require_members(given, *ATTRIBUTES[variant])
    params.update({name: (bool if name in _FLAGS else int)(given[name]) for name in ATTRIBUTES[variant]})
    if variant == "dram_sharded":
        params["in0_cores"] = op.source.cores or 1
    else:
        require_members(given, GRID)
        params["grid_x"], params["grid_y"] = map(int, given[GRID])
    if given.get("fused_activation", op.activation) != op.activation:
        raise UsageError(f"The config fuses {given['fused_activation']}, but activation={op.activation}.")
    params["fuse_activation"] = fused if variant == "minimal" else "fused_activation" in given
    if "shard_in" in PARAMETERS[variant]:
        params["shard_in"] = op.source.sharded and reads_in_place(Plan(variant, op, params))
    if fault := _fault(Plan(variant, op, params)):
        raise UsageError(f"The {given['class']} does not suit {op.m}x{op.k}x{op.n}: {fault}.")
    return Baseline(variant, {name: params[name] for name in PARAMETERS[variant] if name in params}, source)


def guess(variant: str, p: Config, in0_block_w: int, source: str = "inferred") -> Baseline:
    """The config that a person would write: the most cores, whole blocks and about this `in0_block_w`."""
    op = linear_of(p)
    depth = op.source.shard_tiles()[1] if op.source.kind == MULTICASTS[variant] else op.kt
    return Baseline(variant, {"in0_block_w": largest_divisor(depth, in0_block_w), **op.precision}, source)


def variant_of(config: Data) -> str:
    if config.get("class") not in VARIANT_OF:
        raise Untunable(f"No variant uses a {config.get('class')}.")
    return VARIANT_OF[config["class"]] if config.get("mcast_in0", True) else "mcast1d_in1"


def _fault(plan: Plan) -> str | None:
    op = plan.op
    if not applies(plan):
        return f"{plan.variant} does not take these operands"
    if plan.variant != "minimal" and op.kt % plan.in0_block_w:
        return f"in0_block_w={plan.in0_block_w} does not divide {op.kt} tiles"
    if plan.variant != "dram_sharded" and not op.hw.has_grid(plan.grid_x, plan.grid_y):
        return f"its grid is larger than {op.hw.grid}"
    if plan.variant in MULTICASTS:
        down, across = plan.split[::-1] if plan.transpose_mcast else plan.split
        if plan.variant == "mcast2d":
            covered = down <= plan.grid_y and across <= plan.grid_x
        else:
            along = down if plan.variant == "mcast1d_in1" else across
            covered = down * across == along <= plan.grid_x * plan.grid_y
        if not covered:
            return "its cores do not cover the result"
    if moves := layout_edits(plan).sentences:
        return f"the model would have to {' and '.join(moves)}"
    return None
