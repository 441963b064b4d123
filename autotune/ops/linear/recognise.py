"""Recognises a model's matmuls, as `autotune.model.calls.Family` describes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, Hardware, ceil_div, tiles
from autotune.model.calls import COMPUTE, Call, Kernel, Tensor, Untunable, essentials, refuse_others
from autotune.model.structs import cores
from autotune.ops.family import GRID
from autotune.ops.linear import problem
from autotune.ops.linear.baseline import baseline_from
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.recipes import ATTRIBUTES, CLASSES
from autotune.recipe import Data, build
from autotune.space.memory import spell_sharded
from autotune.space.params import Value

MINIMAL = "experimental.minimal_matmul"
_LINEAR = {"x": "input_tensor_a", "w": "input_tensor_b", "bias": "bias"}
_LINEAR |= {"config": "program_config", "activation": "activation"}
_MINIMAL = {"x": "input_tensor", "w": "weight_tensor", "bias": "bias_tensor"}
_MINIMAL |= {"config": "config", "activation": "fused_activation"}
_NAMES = {"linear": _LINEAR, "matmul": _LINEAR, MINIMAL: _MINIMAL}

BUILDER, TABLE = "linear_space", "matmul"
FUNCTIONS = {function: (names["x"], names["w"]) for function, names in _NAMES.items()}
ACTIVATIONS = (_LINEAR["x"], _MINIMAL["x"])
OP_CODES = ("Matmul", "MatmulDeviceOperation", "MinimalMatmulOp", "MinimalMatmulDeviceOperation")

_SHARDINGS = ("block", "width", "height")
_LOW_PRECISION = {"bfloat8_b", "bfloat4_b"}
_MEMBERS = {name for names in ATTRIBUTES.values() for name in names}
_MEMBERS |= {"class", GRID, "fused_activation", "mcast_in0", "num_global_cb_receivers"}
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


def from_profile(row: Call) -> Call:
    function = MINIMAL if row.function.casefold().startswith("minimal") else "matmul"
    names = _NAMES[function]
    renamed = {"user_core_coord": "core_grid", "user_fused_activation": "activation"}
    options = {renamed.get(name, name): value for name, value in row.profiled_options().items()}
    for name in ("bcast_batch", "user_run_batched", "dim", *["chunks"] * (options.get("chunks") == 1)):
        options.pop(name, None)
    if isinstance(tile := options.get("output_tile"), dict) and tile.get("tile_shape") == [TILE, TILE]:
        del options["output_tile"]
    roles = {"0": names["x"], "1": names["w"], "2": names["bias"]}
    tensors = {roles.get(index, f"input {index}"): tensor for index, tensor in row.tensors.items()}
    return Call(function, tensors, options, row.profiled_result())


def summary(call: Call) -> dict[str, Value]:
    names, op = _NAMES[call.function], call.function.rpartition(".")[2]
    if not {names["x"], names["w"]} <= call.tensors.keys():
        return {"op": op}
    (*batch, m, k), (*weight_batch, rows, n) = ((1, 1, *call.tensors[names[role]].shape) for role in "xw")
    m, k = (k, m) if call.options.get("transpose_a") else (m, k)
    n = rows if call.options.get("transpose_b") else n
    return {"op": op, "batch": max(math.prod(batch), math.prod(weight_batch)), "m": m, "k": k, "n": n}


def recognise(call: Call, hw: Hardware) -> Kernel:
    names = _NAMES[call.function]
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
    fields |= call.compute(or_picked=True) or _default_compute(minimal, configured, x, w, out)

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
    kept = essentials(fields, problem.FIELDS, problem.FIELDS.keys() - _RARE)
    return Kernel(summary(call), kept, baseline, inferred, {"x": names["x"]})


def comparable(fields: Mapping[str, Any], hw: Hardware) -> dict[str, Any] | None:
    if not {"m", "k", "n"} <= fields.keys() <= problem.FIELDS.keys():
        return None
    op = problem.linear_of({**fields, "hw": hw})
    own = {name: getattr(op, name) for name in problem.FIELDS if name != "gelu_before"}
    own["activation_fused"] = op.activation_fused and op.activation != "none"
    return {**own, "in_memory": problem.spell(op.source), "out_memory": problem.spell(op.target)}


def chose_itself(kernel: Kernel) -> bool:
    return kernel.baseline.variant == "default" and "core_grid" in kernel.fields


def keywords(call: Call, kernel: Kernel, recipe: Data, device: Any, hw: Hardware) -> dict[str, Any]:
    names, built = _NAMES[call.function], build(recipe)
    changed = {names["config"]: built["matmul"]}
    if call.function != MINIMAL:
        changed["core_grid"] = built.get("core_grid")
        # With a core grid ttnn fuses `activation`; without, it applies it afterwards.
        if "core_grid" in call.options:
            changed["activation"] = built.get("activation")
    op = problem.linear_of({**kernel.fields, "hw": hw})
    if op.target.sharded:
        changed["memory_config"] = op.target.build(device, op.out_shape)
    return changed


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


def _program_config(call: Call) -> dict[str, Any] | None:
    """As `baseline_from` takes it."""
    config = call.config(_NAMES[call.function]["config"])
    if config is None:
        return None
    if config["class"] not in CLASSES.values():
        raise Untunable(f"no variant uses a {config['class']}")
    x, y = config.get(GRID, (0, 0))
    if cores(str(config.get("allowed_worker_cores"))) == cores(f"0-0 - {x - 1}-{y - 1}"):
        config.pop("allowed_worker_cores")
    refuse_others(config, _MEMBERS, "its program config sets")
    if config["class"] == CLASSES["dram_sharded"] and config.get("per_core_M") != 1:
        raise Untunable("its DRAM-sharded config has more than one tile row")
    if "fused_activation" in config:
        config["fused_activation"] = _activation_name(config["fused_activation"])
    return config


def _core_grid(call: Call) -> str:
    grid = call.options.get("core_grid")
    x, y = (grid["x"], grid["y"]) if isinstance(grid, dict) else grid or (0, 0)
    return f"{x}x{y}" if grid else "none"


def _activation(call: Call, config: Mapping[str, Any] | None) -> dict[str, Value]:
    given = call.options.get(_NAMES[call.function]["activation"])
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
        arguments = given.get("params") or given.get("param") or []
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
