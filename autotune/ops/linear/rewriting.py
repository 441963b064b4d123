"""A config as ttnn objects, as a rewrite of the model's call, and as the ops that run it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, ceil_div, parse_grid
from autotune.lazy import ttnn
from autotune.ops.activations import ACTIVATIONS
from autotune.ops.linear.calls import CLASSES, MULTICASTS, READERS
from autotune.ops.linear.plan import MINIMAL_BLOCKS, Plan
from autotune.ops.running import bound
from autotune.recipe import Data, Recipe, call
from autotune.space.call import COMPUTE, GRID
from autotune.space.params import Config
from autotune.space.rewrite import RESULT, Rewrite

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
Step = Callable[[Any], Any]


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
    keywords.update({name: getattr(plan, name) for name in ATTRIBUTES[variant]})
    if variant.startswith("mcast1d"):
        keywords["mcast_in0"] = variant == "mcast1d_in0"
    if variant not in ("reuse", "minimal"):
        keywords["fused_activation"] = plan.op.unary if plan.fuse_activation else None
    return call(CLASSES[variant], **keywords)


def keywords(plan: Plan) -> dict[str, Recipe]:
    """Those to set in the model's call, under the names of the model's function."""
    op, parts = plan.op, recipe(plan)
    found = {op.names["config"]: parts["matmul"], COMPUTE: parts["compute"]}
    if op.core_grid != "none":  # ttnn refuses one beside a config.
        found["core_grid"] = parts.get("core_grid")
    # The keyword is fused beside a core grid and in minimal_matmul, and otherwise applied afterwards.
    keyword_fuses = op.core_grid != "none" or "minimal_matmul" in (op.op, plan.calls)
    if op.activation != "none" and (keyword_fuses or (plan.fuse_activation and not op.activation_fused)):
        found[op.names["activation"]] = parts.get("activation")
    if op.target.sharded or plan.target != op.target:
        found["memory_config"] = plan.target.recipe(op.hw.grid_x)
    return found


def layout_edits(plan: Plan) -> Rewrite:
    """Of shards that are made for the matmul only the kind is named, since its depth decides the rest."""
    op, moves, notes = plan.op, {}, []
    if plan.shard_in and not op.source.sharded:
        moves["input"] = f"{MULTICASTS[plan.variant]} shards"
    elif plan.source != op.source:
        moves["input"] = str(plan.source)
    if plan.target != op.target:
        moves[RESULT] = str(op.target)
    if (plan.variant == "dram_sharded") != (op.weight_memory == "dram_sharded"):
        notes.append(
            f"hold the weights {'width-sharded' if plan.variant == 'dram_sharded' else 'interleaved'} in DRAM"
        )
    return Rewrite(moves=moves, notes=notes)


def edits(plan: Plan) -> Rewrite:
    """The config's rewrite, but for its keywords."""
    op, found = plan.op, layout_edits(plan)
    if op.activation != "none" and plan.fuse_activation != op.activation_fused:
        fused, name = plan.fuse_activation, op.activation
        found = found.noting(f"drop the separate {name}" if fused else f"apply {name} afterwards")
    return replace(
        found,
        function=plan.calls if plan.calls != op.op else None,
        narrowed={"weights": plan.weight_dtype} if plan.weight_dtype != op.weight_dtype else {},
        other_precision=any(getattr(plan, name) != own for name, own in op.precision.items()),
    )


def steps(plan: Plan, device: Any, w: Any, bias: Any = None) -> list[Step]:
    """The ops from the matmul's input, as the model holds it, to its result, as the model expects it."""
    op, written = plan.op, plan.target.build(device, plan.op.out_shape)
    call, names = op.call.patched(keywords(plan)), op.names
    if plan.calls != op.op:
        other = replace(op, op=plan.calls, recorded=None)
        renamed = {names[role]: name for role, name in other.names.items()}
        call = other.call.patched({renamed.get(name, name): item for name, item in keywords(plan).items()})
        names = other.names
    matmul, added = bound(call), {} if bias is None else {names["bias"]: bias}

    found: list[Step] = []
    if plan.source != op.source:
        found.append(move_to(plan.source.build(device, op.in_shape)))
    found.append(lambda x: matmul(x, w, **added))
    if plan.separate_activation and (op.activation_fused or names["activation"] not in call.keywords):
        name, _, options = ACTIVATIONS[op.activation]
        found.append(functools.partial(getattr(ttnn, name), memory_config=written, **options))
    if plan.target != op.target:
        found.append(move_to(op.target.build(device, op.out_shape)))
    return found


def move_to(memory_config: Any) -> Step:
    return lambda tensor: ttnn.to_memory_config(tensor, memory_config)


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
