"""A config as ttnn objects, and what the model must change to run it."""

from __future__ import annotations

from autotune.hardware import parse_grid
from autotune.ops.activations import as_unary
from autotune.ops.linear.plan import MINIMAL_BLOCKS, Plan
from autotune.ops.matmul import CLASSES
from autotune.recipe import COMPUTE_CHANGE, Data, call
from autotune.space.call import GRID

_REUSE = ("in0_block_w", "out_subblock_h", "out_subblock_w", "per_core_M", "per_core_N")
_MULTICAST = (*_REUSE, "out_block_h", "out_block_w", "fuse_batch")
# The parameters that are attributes of the program config, under the same name.
ATTRIBUTES = {
    "mcast2d": (*_MULTICAST, "transpose_mcast"),
    "mcast1d_in0": _MULTICAST,
    "mcast1d_in1": _MULTICAST,
    "dram_sharded": ("in0_block_w", "per_core_N"),
    "reuse": _REUSE,
    "minimal": (*MINIMAL_BLOCKS, "subblock_h", "subblock_w"),
}


def recipe(plan: Plan) -> Data:
    """`matmul` and `compute`, and under other keys whatever else the call needs."""
    op = plan.op
    data: Data = {
        "matmul": program_config(plan),
        "compute": op.compute.chosen(vars(plan)).recipe,
    }
    if plan.calls != "linear":
        data["op"] = f"ttnn.experimental.{plan.calls}"
    if plan.variant == "default" and op.core_grid != "none":
        x, y = parse_grid(op.core_grid)
        data["core_grid"] = call("CoreGrid", x=x, y=y)
    if plan.fuse_activation and plan.variant in ("default", "minimal"):
        data["activation"] = as_unary(plan.op.activation)
    if plan.source != op.source:
        data["in_memory"] = str(plan.source)
    if plan.target != op.target:
        data["out_memory"] = str(plan.target)
    if plan.weight_dtype != op.weight_dtype:
        data["weight_dtype"] = plan.weight_dtype
    return data


def program_config(plan: Plan) -> Data | None:
    variant = plan.variant
    if variant == "default":
        return None
    keywords: Data = {}
    if variant == "dram_sharded":
        keywords["per_core_M"] = 1
    else:
        keywords[GRID] = call("CoreCoord", plan.grid_x, plan.grid_y)
    keywords.update({name: getattr(plan, name) for name in ATTRIBUTES[variant]})
    if variant.startswith("mcast1d"):
        keywords["mcast_in0"] = variant == "mcast1d_in0"
    if variant not in ("reuse", "minimal"):
        keywords["fused_activation"] = as_unary(plan.op.activation) if plan.fuse_activation else None
    return call(CLASSES[variant], **keywords)


def layout_changes(plan: Plan) -> list[str]:
    op, found = plan.op, []
    if plan.shard_in and not op.source.sharded:
        found.append("shard the input first")
    elif plan.source != op.source:
        found.append(f"move the input to {plan.source!s} first")
    if plan.target != op.target:
        found.append(f"write to {plan.target!s} and move the result to {op.target!s}")
    if (plan.variant == "dram_sharded") != (op.weight_memory == "dram_sharded"):
        layout = "width-sharded" if plan.variant == "dram_sharded" else "interleaved"
        found.append(f"hold the weights {layout} in DRAM")
    return found


def changes(plan: Plan) -> list[str]:
    """Empty if the model need only pass another program config."""
    op, found = plan.op, layout_changes(plan)
    if plan.calls != op.op:
        found.append(f"call {plan.calls} instead of {op.op}")
    if op.activation != "none" and plan.fuse_activation != op.activation_fused:
        found.append(
            f"drop the separate {op.activation}"
            if plan.fuse_activation
            else f"apply {op.activation} afterwards"
        )
    if plan.weight_dtype != op.weight_dtype:
        found.append(f"hold the weights as {plan.weight_dtype}")
    if any(getattr(plan, name) != own for name, own in op.precision.items()):
        found.append(COMPUTE_CHANGE)
    return found
