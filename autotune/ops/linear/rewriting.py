"""Between configs and ttnn's calls: a config's objects, rewrite and ops, and a model's call as a config."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import TILE, Hardware, ceil_div
from autotune.lazy import ttnn
from autotune.ops.activations import ACTIVATIONS
from autotune.ops.fields import FieldValues, members_of, plain_config
from autotune.ops.linear.plan import MINIMAL_BLOCKS, MULTICASTS, PARAMETERS, Plan
from autotune.ops.linear.problem import MINIMAL, NAMES, linear_of
from autotune.ops.linear.validity import applies, reads_in_place
from autotune.ops.running import rewritten
from autotune.recipe import Data, Recipe, build, call, const
from autotune.rewriter import RESULT
from autotune.space.call import COMPUTE, GRID, Untunable
from autotune.space.declare import Baseline, Space
from autotune.space.memory import Memory
from autotune.space.params import Config, largest_divisor
from autotune.space.rewrite import Rewrite
from autotune.space.rules import ask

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
_FLAGS = ("fuse_batch", "transpose_mcast")  # the other members are numbers
_VARIANT_OF = {name: variant for variant, name in reversed(CLASSES.items())}  # the first, where two share one
Step = Callable[[Any], Any]


def recipe(plan: Plan) -> Data:
    """`matmul` and `compute`, and under other keys whatever else the call needs."""
    op = plan.op
    data: Data = {"matmul": program_config(plan), "compute": op.compute.chosen(vars(plan)).recipe}
    if plan.calls != "linear":
        data["op"] = f"ttnn.experimental.{plan.calls}"
    if plan.variant == "default" and op.grid:
        data["core_grid"] = call("CoreGrid", x=op.grid[0], y=op.grid[1])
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
    if variant == "dram_sharded":
        keywords = {"per_core_M": 1, **{name: value for name, value in vars(plan).items() if name == READERS}}
    else:
        keywords = {GRID: call("CoreCoord", plan.grid_x, plan.grid_y)}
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
    if op.grid:  # ttnn refuses one beside a config.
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
    return plan.op.keyword_fuses or plan.variant == "minimal"


def _activates_afterwards(plan: Plan) -> bool:
    """Whether the activation is left to a call of its own."""
    in_the_call = plan.op.recorded and not (plan.op.activation_fused or _keyword_fuses(plan))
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
        rank_of = [op.names["x"]] if op.minimal else list(renamed)
        found = replace(found, function=_function(plan), renamed=renamed, rank_of=rank_of)
    if plan.weight_dtype != op.weight_dtype:
        name = op.names["w"]
        found = replace(found, narrowed={name: plan.weight_dtype}, uploaded={name: op.call.tensors[name].key})
    other_precision = any(getattr(plan, name) != own for name, own in op.precision.items())
    return replace(found, other_precision=other_precision)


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
    op, dtype = plan.op, getattr(ttnn, plan.weight_dtype)
    bias = inputs.bias if op.bias else None
    upload = functools.partial(ttnn.from_torch, layout=ttnn.TILE_LAYOUT, device=device)
    in_banks = op.recorded is not None and op.weight_memory == "dram_sharded"  # as they were uploaded
    for_banks = plan.variant == "dram_sharded"
    if in_banks == for_banks and plan.weight_dtype == op.weight_dtype:
        return inputs.w, bias
    if not (in_banks or for_banks):
        return upload(inputs.host.w, dtype=dtype, memory_config=inputs.w.memory_config()), bias

    def place(rows: int) -> Data:
        if not for_banks:
            return {}
        banks = device.dram_grid_size().x
        shard = rows * TILE, ceil_div(op.nt, banks) * TILE
        shards = Memory("width", (banks, 1), banks, shard, buffer="dram")
        return {"memory_config": build(shards.recipe(banks))}

    w = upload(inputs.host.w, dtype=dtype, **place(op.kt))
    return w, upload(inputs.host.bias, dtype=inputs.bias.dtype, **place(1)) if op.bias else None


def baseline_from(config: Data | None, fields: FieldValues, hw: Hardware) -> Baseline:
    """The whole baseline for a call with these fields of `linear_space` and this program config.

    `config` holds the name of its `class` and its attributes, with the grid as `(x, y)` and
    `fused_activation` as a value of the field `activation`. Raises `UsageError`, with the reason, if
    no variant makes that call.
    """
    op = linear_of({**fields, "hw": hw})
    fused = op.activation != "none" and op.activation_fused
    params: Data = {**op.precision, "fuse_activation": False}
    if config is None:
        params["fuse_activation"] = fused and op.keyword_fuses
        return Baseline("default", {"reshard": False, **params}, "model")

    variant, fuses = variant_of(config), config.get("fused_activation")
    kinds: Data = {name: bool if name in _FLAGS else int for name in MEMBERS[variant]}
    if variant != "dram_sharded":
        kinds[GRID] = tuple
    readers = {READERS: config[READERS]} if READERS in fields and config.get(READERS) else {}
    ignored = ("per_core_M", "mcast_in0", "fused_activation", *readers)
    params |= members_of(config, kinds, implied_members(config), *ignored)
    if variant == "dram_sharded":
        params["in0_cores"] = op.source.cores or 1
    else:
        params["grid_x"], params["grid_y"] = map(int, params[GRID])
    if fuses not in (None, op.activation):
        raise UsageError(f"The config fuses {fuses}, but activation={op.activation}.")
    params["fuse_activation"] = fused if variant == "minimal" else bool(fuses)
    if "shard_in" in PARAMETERS[variant]:
        params["shard_in"] = op.source.sharded and reads_in_place(Plan(variant, op, params))
    if fault := _fault(Plan(variant, op, params)):
        raise UsageError(f"The {config['class']} does not suit {op.m}x{op.k}x{op.n}: {fault}.")
    own = {name: params[name] for name in PARAMETERS[variant] if name in params}
    return Baseline(variant, {**own, **readers}, "model")


def implied_members(config: Data) -> Data:
    """What ttnn takes for those that a program config leaves out."""
    whole_share = {"out_block_h": config.get("per_core_M"), "out_block_w": config.get("per_core_N")}
    return {"fuse_batch": True, **whole_share}


def variant_of(config: Data) -> str:
    if config.get("class") not in _VARIANT_OF:
        raise Untunable(f"No variant uses a {config.get('class')}.")
    return _VARIANT_OF[config["class"]] if config.get("mcast_in0", True) else "mcast1d_in1"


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


def guess(variant: str, p: Config, in0_block_w: int, source: str = "inferred") -> Baseline:
    """The config that a person would write: the most cores, whole blocks and about this `in0_block_w`."""
    op = linear_of(p)
    depth = op.source.shard_tiles()[1] if op.source.kind == MULTICASTS[variant] else op.kt
    return Baseline(variant, {"in0_block_w": largest_divisor(depth, in0_block_w), **op.precision}, source)


def from_table(space: Space, table: Any, device: Any, p: Config) -> Baseline | None:
    configs = table
    if not isinstance(table, Mapping):  # a function like the exported ones
        configs = table(device.compute_with_storage_grid_size(), fp32_acc=p.fp32_acc)
    entry = ask(space.hooks["entry"], p) if "entry" in space.hooks else space.name
    if entry not in configs:
        return None
    try:
        return baseline_from(plain_config(configs[entry]), vars(p), p.hw)
    except UsageError as error:
        if any(getattr(p, size) != space.fields[size] for size in "mkn"):
            return None  # The user asked for another shape than the model's.
        raise UsageError(
            f"The model's entry {entry!r} cannot be the baseline. {error} "
            "Use --set to give the space the model's shape and layouts."
        ) from None
