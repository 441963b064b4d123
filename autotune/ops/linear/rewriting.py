"""A config as ttnn objects, as a rewrite of the model's call, and as the ops that run it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, ceil_div, parse_grid
from autotune.lazy import ttnn
from autotune.ops.activations import ACTIVATIONS
from autotune.ops.linear.plan import MINIMAL_BLOCKS, PARAMETERS, Plan
from autotune.ops.linear.problem import MINIMAL, NAMES
from autotune.ops.running import rewritten
from autotune.recipe import Data, Recipe, call, const
from autotune.rewriter import RESULT
from autotune.space.call import COMPUTE, GRID
from autotune.space.params import Config
from autotune.space.rewrite import Rewrite

CLASSES = {
    "mcast2d": "MatmulMultiCoreReuseMultiCastProgramConfig",
    "mcast1d_in0": "MatmulMultiCoreReuseMultiCast1DProgramConfig",
    "mcast1d_in1": "MatmulMultiCoreReuseMultiCast1DProgramConfig",
    "dram_sharded": "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig",
    "reuse": "MatmulMultiCoreReuseProgramConfig",
    "minimal": "MinimalMatmulConfig",
}
READERS = "num_workers_per_dram_bank"  # a member of `dram_sharded` that older releases of ttnn lack
# The parameters that are members of a program config, under the same name.
_MEMBERS = ["in0_block_w", "out_subblock_h", "out_subblock_w", "per_core_M", "per_core_N", "out_block_h"]
_MEMBERS += ["out_block_w", "fuse_batch", "transpose_mcast", *MINIMAL_BLOCKS, "subblock_h", "subblock_w"]
MEMBERS = {variant: [name for name in _MEMBERS if name in PARAMETERS[variant]] for variant in CLASSES}
Step = Callable[[Any], Any]


def recipe(plan: Plan) -> Data:
    """`matmul` and `compute`, and under other keys whatever else the call needs."""
    op = plan.op
    data: Data = {"matmul": program_config(plan), "compute": op.compute.chosen(vars(plan)).recipe}
    if plan.calls != "linear":
        data["op"] = f"ttnn.experimental.{plan.calls}"
    if plan.variant == "default" and op.core_grid != "none":
        x, y = parse_grid(op.core_grid)
        data["core_grid"] = call("CoreGrid", x=x, y=y)
    if plan.fuse_activation and plan.variant in ("default", "minimal"):
        data["activation"] = op.unary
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
        keywords = {"per_core_M": 1, **{name: value for name, value in vars(plan).items() if name == READERS}}
    else:
        keywords[GRID] = call("CoreCoord", plan.grid_x, plan.grid_y)
    keywords.update({name: getattr(plan, name) for name in MEMBERS[variant]})
    if variant.startswith("mcast1d"):
        keywords["mcast_in0"] = variant == "mcast1d_in0"
    if variant not in ("reuse", "minimal"):
        keywords["fused_activation"] = plan.op.unary if plan.fuse_activation else None
    return call(CLASSES[variant], **keywords)


def keywords(plan: Plan) -> dict[str, Recipe]:
    """Those to set in the model's call, or all those of the function that is called in its place."""
    op, parts, names = plan.op, recipe(plan), NAMES[_function(plan)]
    found = {names["config"]: parts["matmul"], COMPUTE: parts["compute"]}
    if op.core_grid != "none":  # ttnn refuses one beside a config.
        found["core_grid"] = parts.get("core_grid")
    newly_fused = plan.fuse_activation and not op.activation_fused
    if op.activation != "none" and (_keyword_fuses(plan) or newly_fused):
        found[names["activation"]] = parts.get("activation")
    if op.target.sharded or plan.target != op.target or plan.calls != op.op:
        found["memory_config"] = plan.target.recipe(op.hw.grid_x)
    if plan.calls == op.op:
        return found
    return {name: item for name, item in found.items() if item} | {"dtype": const(op.out_dtype)}


def _function(plan: Plan) -> str:
    return MINIMAL if plan.calls == "minimal_matmul" else "linear"


def _keyword_fuses(plan: Plan) -> bool:
    """Otherwise ttnn applies the activation's keyword in an op of its own."""
    return plan.op.core_grid != "none" or "minimal_matmul" in (plan.op.op, plan.calls)


def _activates_afterwards(plan: Plan) -> bool:
    """Whether the activation is left to a call of its own."""
    op = plan.op
    in_the_call = op.recorded and not (op.activation_fused or _keyword_fuses(plan))
    return plan.separate_activation and not in_the_call


def layout_edits(plan: Plan) -> Rewrite:
    op, moves, notes = plan.op, {}, []
    if plan.source != op.source:
        moves[op.names["x"]] = plan.source.recipe(op.hw.grid_x)
    if plan.target != op.target:
        moves[RESULT] = op.target.recipe(op.hw.grid_x)
    if (plan.variant == "dram_sharded") != (op.weight_memory == "dram_sharded"):
        held = "width-sharded" if plan.variant == "dram_sharded" else "interleaved"
        notes.append(f"hold the weights {held} in DRAM")
    return Rewrite(moves=moves, notes=notes)


def edits(plan: Plan) -> Rewrite:
    """The config's rewrite, but for its keywords."""
    op, found = plan.op, layout_edits(plan)
    if op.activation != "none" and plan.fuse_activation and not op.activation_fused:
        found = found.noting(f"drop the separate {op.activation}")
    elif _activates_afterwards(plan) and (op.activation_fused or op.recorded):
        found = found.noting(f"apply {op.activation} afterwards")
    if plan.calls != op.op:
        renamed = {op.names[role]: NAMES[_function(plan)][role] for role in ("x", "w", "bias")}
        rank_of = [op.names["x"]] if op.function == MINIMAL else list(renamed)
        found = replace(found, function=_function(plan), renamed=renamed, rank_of=rank_of)
    if plan.weight_dtype != op.weight_dtype:
        name = op.names["w"]
        found = replace(found, narrowed={name: plan.weight_dtype}, uploaded={name: op.call.tensors[name].key})
    return replace(
        found, other_precision=any(getattr(plan, name) != own for name, own in op.precision.items())
    )


def steps(plan: Plan, device: Any, w: Any, bias: Any = None) -> list[Step]:
    """The ops from the matmul's input, as the model holds it, to its result, as the model expects it."""
    op, names = plan.op, plan.op.names
    matmul = rewritten(op.call, replace(edits(plan), keywords=keywords(plan)))
    held = {names["w"]: w} if bias is None else {names["w"]: w, names["bias"]: bias}
    found: list[Step] = [lambda x: matmul({names["x"]: x, **held})]
    if _activates_afterwards(plan):
        name, _, options = ACTIVATIONS[op.activation]
        place = op.target.build(device, op.out_shape)
        found.append(functools.partial(getattr(ttnn, name), memory_config=place, **options))
    return found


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
