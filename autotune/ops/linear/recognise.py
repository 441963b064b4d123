"""Reads a model's matmul as the fields of `linear_space`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, Hardware, ceil_div, tiles
from autotune.ops.linear import problem
from autotune.ops.linear.baseline import baseline_from
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.recipes import ATTRIBUTES, layout_changes
from autotune.ops.matmul import CLASSES, MINIMAL, NAMES
from autotune.ops.recognition import Family, Reading, Spelled, Tensor
from autotune.ops.structs import sharded_memory
from autotune.space.call import COMPUTE, GRID, Untunable
from autotune.space.memory import spell_sharded
from autotune.space.params import Value

_SHARDINGS = ("block", "width", "height")
_LOW_PRECISION = {"bfloat8_b", "bfloat4_b"}
_MEMBERS = {name for names in ATTRIBUTES.values() for name in names}
_MEMBERS |= {GRID, "fused_activation", "mcast_in0", "num_global_cb_receivers", "allowed_worker_cores"}
# Left out of a space file where they have their default.
_RARE = (
    "batch",
    "weight_batch",
    "weight_memory",
    "bias_dtype",
    "activation",
    "activation_fused",
    "op",
    "core_grid",
)


def _read(call: Spelled) -> Reading:
    names, hw = NAMES[call.function], call.hw
    call.require_only([*names.values(), "memory_config", "dtype", "core_grid", COMPUTE])
    config, grid = _program_config(call), _core_grid(call)
    x, w = call.tensor(names["x"]), call.tensor(names["w"])
    minimal = call.function == MINIMAL
    out = call.result or Tensor(
        x.shape,
        str(call.options.get("dtype", x.dtype)).lower(),
        "tile",
        call.options.get("memory_config", x.memory if minimal else "dram"),
    )
    out.require_plain("the result")
    fields: dict[str, Any] = _operands(x, w, call.tensors.get(names["bias"]))
    if call.function == "linear" and fields["weight_batch"] > 1 and ":" in x.memory and not config:
        raise Untunable("ttnn.linear picks its own config for batched weights; call ttnn.matmul")
    fields |= {"out_dtype": out.dtype, "in_memory": x.memory, "out_memory": out.memory}
    fields |= {
        "op": "minimal_matmul" if minimal else "linear",
        "core_grid": grid,
        **_activation(call, config),
    }
    configured = bool(config) or grid != "none"
    fields |= call.compute(or_chosen=True) or _default_compute(minimal, configured, x, w, out)

    if (
        config
        and not minimal
        and out.memory.partition(":")[0] in _SHARDINGS
        and "memory_config" in call.options
    ):
        # Whatever shards are asked for, ttnn writes those of the config's cores.
        fields["out_memory"] = _written(config, fields, hw) or out.memory
    inferred = ("in_memory",) if config and x.memory in _SHARDINGS else ()
    if config and inferred:
        fields["in_memory"] = _likely_source(config, fields, hw)
    replace(x, memory=fields["in_memory"]).placement("the input")
    replace(out, memory=fields["out_memory"]).placement("the result")

    baseline = baseline_from(config, fields, hw)
    op = problem.linear_of({**fields, "hw": hw})
    from_recipe = {names["config"]: "matmul", COMPUTE: "compute"}
    if grid != "none":  # With a core grid ttnn fuses `activation`; without, it applies it afterwards.
        from_recipe |= {"core_grid": "core_grid", "activation": "activation"}
    fixed = {"memory_config": sharded_memory(op.target, hw.grid_x)} if op.target.sharded else {}
    inputs = {role: names[role] for role in ("x", "w", "bias") if names[role] in call.tensors}
    moves = layout_changes(Plan(baseline.variant, op, baseline.params))
    left_out = call.options.get(names["activation"]) and (op.activation == "none" or _fuses(config))
    return Reading(fields, baseline, inputs, from_recipe, fixed, inferred, bool(moves or left_out))


def _respell(fields: Mapping[str, Any]) -> dict[str, Any]:
    op = problem.linear_of(fields)
    own = {name: getattr(op, name) for name in problem.FIELDS if name != "gelu_before"}
    own["activation_fused"] = op.activation_fused and op.activation != "none"
    return {**own, "in_memory": problem.spell(op.source), "out_memory": problem.spell(op.target)}


def _fuses(config: Mapping[str, Any] | None) -> bool:
    return bool(config and "fused_activation" in config)


def _operands(x: Tensor, w: Tensor, bias: Tensor | None) -> dict[str, Value]:
    x.require_plain("the input")
    w.require_plain("the weight")
    if min(len(x.shape), len(w.shape)) < 2:
        raise Untunable("an operand is a vector")
    (*batch, m, k), (*weight_batch, rows, n) = x.shape, w.shape
    if rows != k:
        raise Untunable(f"its operands are {k} and {rows} deep")
    weight_memory = "dram_sharded" if w.memory.startswith("dram-width") else w.memory
    if weight_memory not in ("dram", "l1", "dram_sharded"):
        raise Untunable(f"the weight is sharded: {w.memory}")
    fields: dict[str, Value] = {"m": m, "k": k, "n": n, "bias": bias is not None}
    if bias:
        bias.require_plain("the bias")
        if math.prod(bias.shape) != n or bias.shape[-1:] != (n,):
            raise Untunable("its bias is not one row")
        if bias.memory not in ("dram", "l1") and weight_memory != "dram_sharded":
            raise Untunable(f"the bias is sharded: {bias.memory}")
        fields["bias_dtype"] = bias.dtype
    fields |= {"batch": math.prod(batch), "weight_batch": math.prod(weight_batch)}
    return {**fields, "in_dtype": x.dtype, "weight_dtype": w.dtype, "weight_memory": weight_memory}


def _program_config(call: Spelled) -> dict[str, Any] | None:
    """As `baseline_from` takes it."""
    config = call.config(NAMES[call.function]["config"], _MEMBERS)
    if config is None:
        return None
    if config["class"] not in CLASSES.values():
        raise Untunable(f"no variant uses a {config['class']}")
    x, y = config.get(GRID, (0, 0))
    whole_grid = {(column, row) for column in range(x) for row in range(y)}
    if config.pop("allowed_worker_cores", whole_grid) != whole_grid:
        raise Untunable("its program config sets allowed_worker_cores")
    if config["class"] == CLASSES["dram_sharded"] and config.get("per_core_M") != 1:
        raise Untunable("its DRAM-sharded config has more than one tile row")
    if "fused_activation" in config:
        config["fused_activation"] = _activation_name(config["fused_activation"])
    return config


def _core_grid(call: Spelled) -> str:
    grid = call.options.get("core_grid")
    x, y = (grid["x"], grid["y"]) if isinstance(grid, dict) else grid or (0, 0)
    return f"{x}x{y}" if grid else "none"


def _activation(call: Spelled, config: Mapping[str, Any] | None) -> dict[str, Value]:
    given = call.options.get(NAMES[call.function]["activation"])
    if config and "fused_activation" in config:
        return {"activation": config["fused_activation"]}
    if not given:
        return {}
    if call.function == MINIMAL or "core_grid" in call.options:
        return {"activation": _activation_name(given)}
    try:
        return {"activation": _activation_name(given), "activation_fused": False}
    except Untunable:
        return {}  # It is an op of its own after the matmul, and stays so whatever the config.


def _activation_name(given: Any) -> str:
    if isinstance(given, str) and given in problem.ACTIVATIONS:
        return given
    if isinstance(given, dict):
        arguments = given["params"]
        for name, known in problem.ACTIVATIONS.items():
            same = list(known.arguments) == arguments or not any([*known.arguments, *arguments])
            if given["op_type"] == known.function.upper() and same:
                return name
        given = given["op_type"]
    raise Untunable(f"no space fuses the activation {str(given).lower()}")


def _default_compute(minimal: bool, configured: bool, x: Tensor, w: Tensor, out: Tensor) -> dict[str, Any]:
    """What ttnn 0.76 uses. A program config or a core grid lowers the fidelity."""
    if minimal:
        return {"fidelity": "HiFi2", "fp32_acc": True, "packer_acc": True, "approx": False}
    dtypes, wide = {x.dtype, w.dtype}, out.dtype == "float32"
    fidelity = (
        "HiFi4" if dtypes == {"float32"} else "LoFi" if configured or dtypes <= _LOW_PRECISION else "HiFi2"
    )
    return {"fidelity": fidelity, "fp32_acc": wide, "packer_acc": not wide, "approx": False}


def _interleaved_plan(config: Mapping[str, Any], fields: Mapping[str, Any], hw: Hardware) -> Plan:
    plain = {**fields, "in_memory": "dram", "out_memory": "dram"}
    baseline = baseline_from(config, plain, hw)
    return Plan(baseline.variant, problem.linear_of({**plain, "hw": hw}), baseline.params)


def _written(config: Mapping[str, Any], fields: Mapping[str, Any], hw: Hardware) -> str | None:
    """The shards that this config writes, where the config alone decides them."""
    kind, _, asked = fields["out_memory"].partition(":")
    rows = max(fields["batch"], fields["weight_batch"]) * tiles(fields["m"])
    down, across = ceil_div(rows, config["per_core_M"]), ceil_div(tiles(fields["n"]), config["per_core_N"])
    shard = config["per_core_M"] * TILE, config["per_core_N"] * TILE
    if config["class"] == CLASSES["reuse"] or (asked and not asked[0].isdigit()):
        return None
    turned = bool(config.get("transpose_mcast"))
    if config["class"] == CLASSES["mcast2d"]:
        width = down if turned else across
    else:
        width = config[GRID][0] if GRID in config else hw.grid_x
    placed = {(index % width, index // width) for index in range(min(down * across, hw.cores + 1))}
    return spell_sharded(kind, placed, shard, turned, hw.grid_x)


def _likely_source(config: Mapping[str, Any], fields: Mapping[str, Any], hw: Hardware) -> str:
    """A profile gives only the kind of an input's sharding. These are the shards that suit the config."""
    if config["class"] == CLASSES["dram_sharded"]:
        return f"width:{problem.largest_divisor(tiles(fields['k']) // config['in0_block_w'], hw.cores)}"
    plan = _interleaved_plan(config, fields, hw)
    if plan.variant == "reuse":
        return f"height:{ceil_div(plan.rows, plan.per_core_M)}"
    if plan.variant == "minimal":
        return str(fields["in_memory"])
    plan.shard_in = True
    return problem.spell(plan.source)


FAMILY = Family(
    builder="linear_space",
    table="matmul",
    functions=tuple(NAMES),
    fields=problem.FIELDS,
    shown=problem.FIELDS.keys() - _RARE,
    sizes="mkn",
    read=_read,
    respell=_respell,
)
