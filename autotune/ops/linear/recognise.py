"""How the fields of `linear_space` and a model's matmul map onto each other."""

from __future__ import annotations

from dataclasses import replace

from autotune.hardware import TILE, Hardware, ceil_div, parse_grid, tiles
from autotune.lookup import plain
from autotune.ops.activations import ACTIVATIONS, activation_name, as_unary
from autotune.ops.compute import Compute
from autotune.ops.family import Described, Family, Reading
from autotune.ops.fields import FieldValues
from autotune.ops.linear.baseline import baseline_from
from autotune.ops.linear.plan import Plan, plan_of
from autotune.ops.linear.problem import FIELDS, Linear, arguments, linear_of
from autotune.ops.linear.recipes import recipe
from autotune.ops.linear.space import linear_space
from autotune.ops.matmul import CLASSES, MINIMAL, NAMES, sizes_of
from autotune.ops.reading import config_data, result_memory
from autotune.recipe import Data, const, word
from autotune.recipe import call as ttnn_call
from autotune.space.call import COMPUTE, DRAM, GRID, Call, Untunable
from autotune.space.memory import SHARDINGS, Memory, interleaved, sharded
from autotune.space.params import Value, largest_divisor

# Left out of a space file where they have their default.
_RARE = {"batch", "weight_batch", "weight_memory", "bias_dtype"}
_RARE |= {"activation", "activation_fused", "op", "core_grid"}


def _describe(fields: FieldValues, baseline: Data) -> Described:
    op = linear_of(fields)
    call, names, config = op.call, op.names, baseline["matmul"]
    target = call.keywords["memory_config"]
    defaults = {
        "memory_config": call.tensors[names["x"]].memory if call.function == MINIMAL else DRAM,
        "dtype": const(op.in_dtype),
        COMPUTE: _default_compute(op, bool(config)).recipe,
    }
    spellings: Data = {}
    if config and op.target.sharded and call.function != MINIMAL:  # The config decides the shards.
        spellings["memory_config"] = [target, sharded(op.target.kind)]
    if op.activation != "none":
        in_config = config and config["kwargs"].get("fused_activation")
        keyword_fuses = call.function == MINIMAL or op.core_grid != "none"
        as_keyword = not in_config and op.activation_fused == keyword_fuses
        spellings[names["activation"]] = [op.activation, as_unary(op.activation)] if as_keyword else [None]
    if op.bias:
        places = [DRAM, interleaved("l1")]
        if op.weight_memory == "dram_sharded":
            places.append(sharded("width", "dram"))
        spellings[names["bias"]] = [replace(call.tensors[names["bias"]], memory=place) for place in places]

    from_recipe = op.from_recipe(with_core_grid=op.core_grid != "none")
    if op.core_grid != "none":
        x, y = parse_grid(op.core_grid)  # A profile shows it beside the config that ttnn made of it.
        spellings["core_grid"] = [ttnn_call("CoreGrid", x=x, y=y)]
    # For batched weights and a sharded input, `linear` picks another config than `matmul` does.
    differ = call.function == MINIMAL or (op.weight_batch > 1 and op.source.sharded and not config)
    synonyms = () if differ else ("linear" if call.function == "matmul" else "matmul",)
    fixed = {"memory_config": target} if op.target.sharded else {}
    return Described(call, arguments(op), from_recipe, fixed, spellings, defaults, synonyms)


def _read(call: Call, hw: Hardware) -> Reading:
    names, minimal = NAMES[call.function], call.function == MINIMAL
    x, w, bias = call.tensor(names["x"]), call.tensor(names["w"]), call.tensors.get(names["bias"])
    config, held = config_data(call.keywords.get(names["config"])), str(Memory.of(w.memory, hw.grid_x))
    asked_dtype = word(call.keywords.get("dtype", x.dtype)).lower()
    fields: Data = {
        **sizes_of(call)._asdict(),
        "in_dtype": x.dtype,
        "weight_dtype": w.dtype,
        "out_dtype": call.outputs[0].dtype if call.outputs else asked_dtype,
        "in_memory": str(Memory.of(x.memory, hw.grid_x)),
        "weight_memory": "dram_sharded" if held.startswith("dram-width") else held,
        "out_memory": result_memory(call, x.memory if minimal else DRAM, hw),
        "bias": bias is not None,
        **({"bias_dtype": bias.dtype} if bias else {}),
        "op": "minimal_matmul" if minimal else "linear",
        "core_grid": _core_grid(call),
        **_activation(call, config),
    }
    default = _default_compute(linear_of({**fields, "hw": hw}), bool(config))
    fields |= Compute.of(call.compute).or_default(default).fields

    inferred: tuple[str, ...] = ()
    if config:
        if config["class"] not in CLASSES.values():
            raise Untunable(f"no variant uses a {config['class']}")
        if not minimal and "memory_config" in call.keywords:
            fields["out_memory"] = _written(config, fields, hw) or fields["out_memory"]
        if fields["in_memory"] in SHARDINGS:
            fields["in_memory"], inferred = _likely_source(config, fields, hw), ("in_memory",)
    moves_weights = fields["weight_memory"] == "dram_sharded" and not config
    given, fused = names["activation"] in call.keywords, "fused_activation" in (config or {})
    left_out = (names["activation"],) if given and (fused or "activation" not in fields) else ()
    return Reading(fields, config, inferred, moves_weights or bool(left_out), left_out)


def _respell(fields: FieldValues) -> dict[str, Value]:
    op = linear_of(fields)
    own = {name: getattr(op, name) for name in FIELDS if name != "gelu_before"}
    own["activation_fused"] = op.activation_fused and op.activation != "none"
    return {**own, "in_memory": str(op.source), "out_memory": str(op.target)}


def _core_grid(call: Call) -> str:
    grid = plain(call.keywords.get("core_grid"))
    return f"{grid['x']}x{grid['y']}" if grid else "none"


def _activation(call: Call, config: Data | None) -> dict[str, Value]:
    given = call.keywords.get(NAMES[call.function]["activation"])
    if config and "fused_activation" in config:
        return {"activation": config["fused_activation"]}
    if not given:
        return {}
    name = activation_name(given)
    if call.function == MINIMAL or "core_grid" in call.keywords:
        return {"activation": name}
    # Any other is an op of its own after the matmul, and stays so whatever the config.
    return {"activation": name, "activation_fused": False} if name in ACTIVATIONS else {}


def _default_compute(op: Linear, has_config: bool) -> Compute:
    """What ttnn 0.76 uses. A program config or a core grid lowers the fidelity."""
    if op.op == "minimal_matmul":
        return Compute("HiFi2", fp32_acc=True, packer_acc=True, approx=False)
    dtypes, wide = {op.in_dtype, op.weight_dtype}, op.out_dtype == "float32"
    if dtypes == {"float32"}:
        fidelity = "HiFi4"
    elif has_config or op.core_grid != "none" or dtypes <= {"bfloat8_b", "bfloat4_b"}:
        fidelity = "LoFi"
    else:
        fidelity = "HiFi2"
    return Compute(fidelity, fp32_acc=wide, packer_acc=not wide, approx=False)


def _written(config: Data, fields: FieldValues, hw: Hardware) -> str | None:
    """The shards that this config writes, whatever shards are asked for, where it alone decides them."""
    kind, _, asked = fields["out_memory"].partition(":")
    if kind not in SHARDINGS or config["class"] == CLASSES["reuse"] or (asked and not asked[0].isdigit()):
        return None
    rows = max(fields["batch"], fields["weight_batch"]) * tiles(fields["m"])
    down, across = ceil_div(rows, config["per_core_M"]), ceil_div(tiles(fields["n"]), config["per_core_N"])
    turned = bool(config.get("transpose_mcast"))
    if config["class"] == CLASSES["mcast2d"]:
        width = down if turned else across
    else:
        width = config[GRID][0] if GRID in config else hw.grid_x
    placed = {(index % width, index // width) for index in range(min(down * across, hw.cores + 1))}
    shard = config["per_core_M"] * TILE, config["per_core_N"] * TILE
    return str(Memory(kind, shard=shard, column_major=turned).on(placed, hw.grid_x))


def _likely_source(config: Data, fields: FieldValues, hw: Hardware) -> str:
    """A profile gives only the kind of an input's sharding. These are the shards that suit the config."""
    if config["class"] == CLASSES["dram_sharded"]:
        return f"width:{largest_divisor(tiles(fields['k']) // config['in0_block_w'], hw.cores)}"
    in_dram = {**fields, "in_memory": "dram", "out_memory": "dram"}
    baseline = baseline_from(config, in_dram, hw)
    plan = Plan(baseline.variant, linear_of({**in_dram, "hw": hw}), baseline.params)
    if plan.variant == "reuse":
        return f"height:{ceil_div(plan.rows, plan.per_core_M)}"
    if plan.variant == "minimal":
        return str(fields["in_memory"])
    plan.shard_in = True
    return str(plan.source)


FAMILY = Family(
    builder=linear_space,
    table="matmul",
    functions=tuple(NAMES),
    fields=FIELDS,
    shown=FIELDS.keys() - _RARE,
    sizes="mkn",
    recipe=lambda variant, config: recipe(plan_of(variant, config)),
    describe=_describe,
    read=_read,
    baseline_from=baseline_from,
    respell=_respell,
)
