"""The `Op` of matmuls: a view of a call as the fields of `linear_space`, and knobs for any other call."""

from __future__ import annotations

import itertools
from dataclasses import replace

from autotune.hardware import TILE, Hardware, ceil_div, hardware, tiles
from autotune.lazy import torch
from autotune.lookup import plain
from autotune.ops.activations import ACTIVATIONS, OTHER, activation_name
from autotune.ops.compute import Compute, subblock_sides
from autotune.ops.fields import FieldValues, config_data, result_memory, stated, tiled_inputs
from autotune.ops.linear import problem, validity
from autotune.ops.linear.choices import bank_readers
from autotune.ops.linear.latency import replay_prior
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.problem import FIELDS, MINIMAL, NAMES, batch_fault, linear_of, sizes_of
from autotune.ops.linear.rewriting import CLASSES, READERS
from autotune.ops.linear.space import baseline_from, implied_members, linear_space, variant_of
from autotune.ops.profile_rows import as_call, taking
from autotune.recipe import Data, Recipe, call, word
from autotune.space.call import COMPUTE, DRAM, GRID, Call
from autotune.space.memory import SHARDINGS, Memory, cores_of
from autotune.space.op import Knobs, Op, Params, Tensors, View
from autotune.space.params import Exhaustive, Value, divisors, largest_divisor

MAX_DEPTH = 64  # tiles of `in0_block_w`
# Left out of a view's fields where they have their default.
_RARE = {"batch", "weight_batch", "weight_memory", "bias_dtype"}
_RARE |= {"activation", "activation_fused", "op", "core_grid"}
_DERIVED = ("bcast_batch", "user_run_batched", "dim")  # attributes in a profile that follow from the call


def view(recorded: Call, hw: Hardware) -> View:
    names, minimal = NAMES[recorded.function], recorded.function == MINIMAL
    inputs = tiled_inputs(recorded, {name: names[name] for name in ("x", "w", "bias")})
    x, w, bias = recorded.tensor(names["x"]), recorded.tensor(names["w"]), recorded.tensors.get(names["bias"])
    config, weights = config_data(recorded.keywords.get(names["config"])), w.place(hw.grid_x)
    asked_dtype = word(recorded.keywords.get("dtype", x.dtype)).lower()
    grid = plain(recorded.keywords.get("core_grid"))
    in_banks = (weights.buffer, weights.kind) == ("dram", "width")
    fields: Data = {
        **sizes_of(recorded),
        "in_dtype": x.dtype,
        "weight_dtype": w.dtype,
        "out_dtype": recorded.outputs[0].dtype if recorded.outputs else asked_dtype,
        "in_memory": str(x.place(hw.grid_x)),
        "weight_memory": "dram_sharded" if in_banks else str(weights),
        "out_memory": result_memory(recorded, x.memory if minimal else DRAM, hw),
        "bias": bias is not None,
        **({"bias_dtype": bias.dtype} if bias else {}),
        "op": "minimal_matmul" if minimal else "linear",
        "core_grid": f"{grid['x']}x{grid['y']}" if grid else "none",
        **_activation(recorded, config),
    }
    default = linear_of({**fields, "hw": hw}).default_compute(has_config=bool(config))
    fields |= Compute.of(recorded.compute).or_default(default).fields
    inferred: tuple[str, ...] = ()
    if config and variant_of(config) != "minimal":
        if "memory_config" in recorded.keywords:
            fields["out_memory"] = _written(config, fields, hw) or fields["out_memory"]
        if fields["in_memory"] in SHARDINGS:
            fields["in_memory"], inferred = _likely_source(config, fields, hw), ("in_memory",)
    fields = stated(FIELDS, fields, always=FIELDS.keys() - _RARE)
    if config and READERS in config:
        fields[READERS] = config[READERS]
    whole = _is_whole(recorded, fields, config, hw)
    return View(linear_space, fields, baseline_from(config, fields, hw), inputs, inferred, whole)


def _activation(recorded: Call, config: Data | None) -> dict[str, Value]:
    given = recorded.keywords.get(NAMES[recorded.function]["activation"])
    if config and "fused_activation" in config:
        return {"activation": config["fused_activation"]}
    if given and (recorded.function == MINIMAL or "core_grid" in recorded.keywords):
        return {"activation": activation_name(given)}
    # Any other is an op of its own after the matmul, and stays so whatever the config.
    name = given and activation_name(given)
    return {"activation": name, "activation_fused": False} if name in ACTIVATIONS else {}


def _is_whole(recorded: Call, fields: FieldValues, config: Data | None, hw: Hardware) -> bool:
    op, names = linear_of({**fields, "hw": hw}), NAMES[recorded.function]
    known = {names["config"], COMPUTE, "memory_config", "dtype", "core_grid"}
    if op.activation != "none" and (op.core_grid != "none" or "fused_activation" not in (config or {})):
        known.add(names["activation"])
    bias = recorded.tensors.get(names["bias"])
    return (
        recorded.sets_only(*known)
        and op.activation != OTHER
        and not batch_fault(op)
        and recorded.function in op.functions(has_config=bool(config))
        and (bias is None or bias.size == op.n)
    )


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
    plan.shard_in = True
    return str(plan.source)


def knobs(recorded: Call, hw: Hardware) -> Knobs:
    """The model's split of the work stays, and with it every layout. Only its blocks are searched."""
    own = recorded.members("program_config")
    if "in0_block_w" not in own or (GRID in own and not hw.has_grid(*own[GRID]["args"])):
        return {}
    depths = [depth for depth in divisors(tiles(sizes_of(recorded)["k"]))[::-1] if depth <= MAX_DEPTH]
    found: Data = {} if recorded.compute_keyword else {"fp32_dest_acc_en": False}
    found |= {name: Exhaustive([own[name]]) for name in ("per_core_M", "per_core_N")}
    found["in0_block_w"] = Exhaustive([own["in0_block_w"], *depths])
    if READERS in own:
        found[READERS] = bank_readers(own[READERS], hw)
    if "out_subblock_w" in own:
        most = 4 if "out_block_w" in own else 1
        found |= {
            "out_block_h": lambda per_core_M: divisors(per_core_M)[::-1][:most],
            "out_block_w": lambda per_core_N: divisors(per_core_N)[::-1][:most],
            "out_subblock_w": lambda out_block_w, fp32_dest_acc_en: subblock_sides(
                out_block_w, fp32_dest_acc_en
            ),
            "out_subblock_h": _subblock_heights,
        }
    return {"blocks": found}


def _subblock_heights(out_block_h: int, out_subblock_w: int, fp32_dest_acc_en: bool) -> Exhaustive[int]:
    return subblock_sides(out_block_h, fp32_dest_acc_en, beside=out_subblock_w)


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    if "in0_block_w" not in params:
        return {}
    members = {name: params.get(name, own) for name, own in recorded.members("program_config").items()}
    return {"program_config": call(recorded.keywords["program_config"]["ttnn"], **members)}


def unsafe(recorded: Call, params: Params) -> bool:
    config = config_data(patch(recorded, params).get("program_config"))
    if config is None or config["class"] not in CLASSES.values():
        return False
    op = linear_of({**sizes_of(recorded), "bias": "bias" in recorded.tensors, "hw": hardware()})
    packer_may_add = params.get("packer_l1_acc") or params.get("math_fidelity", "default") == "default"
    x, y = config.get(GRID, (1, 1))
    members = {**implied_members(config), **config, "grid_x": x, "grid_y": y, "packer_l1_acc": packer_may_add}
    plan = Plan(variant_of(config), op, members)
    return not all(is_safe(plan) for is_safe, _ in validity.safety_rules(plan.variant))


def numerics(recorded: Call, params: Params) -> int | None:
    """How many tiles of K are summed at a time."""
    return {**recorded.members("program_config"), **params}.get("in0_block_w")


def summary(recorded: Call) -> dict[str, Value]:
    if not {NAMES[recorded.function][role] for role in "xw"} <= recorded.tensors.keys():
        return {"op": recorded.name}
    batch, weight_batch, m, k, n = sizes_of(recorded).values()
    return {"op": recorded.name, "batch": max(batch, weight_batch), "m": m, "k": k, "n": n}


def inputs(recorded: Call) -> Tensors:
    weight = NAMES[recorded.function]["w"]
    return {weight: torch.randn(recorded.tensors[weight].shape) * sizes_of(recorded)["k"] ** -0.5}


def from_profile(row: Call) -> Call:
    if row.function.casefold().startswith("minimal"):
        function, more = MINIMAL, ["fuse_swiglu"]
    else:
        function = "linear" if "2" in row.tensors else "matmul"
        more = ["transpose_a", "transpose_b", "core_grid", "output_tile"]
    names = NAMES[function]
    renamed = {"user_core_coord": "core_grid", "user_fused_activation": "activation"}
    found = as_call(row, function, [names["x"], names["w"], names["bias"]], renamed)
    keywords = {
        name: value for name, value in found.keywords.items() if value is not False and name not in _DERIVED
    }
    if keywords.get("chunks") == 1:
        del keywords["chunks"]
    if isinstance(grid := keywords.get("core_grid"), dict):
        keywords["core_grid"] = call("CoreGrid", **dict(zip("xy", grid.get("args", ()), strict=False)))
    if config := keywords.get("program_config"):
        keywords["program_config"] = _without_whole_grid(config)
    if "activation" in keywords and "core_grid" not in keywords:
        fuses_one = "fused_activation" in found.members("program_config")
        if fuses_one or activation_name(keywords["activation"]) not in ACTIVATIONS:
            del keywords["activation"]  # It ran as an op of its own, which has its own row.
    return taking(replace(found, keywords=keywords), names["config"], names["activation"], "dtype", *more)


def _without_whole_grid(config: Recipe) -> Recipe:
    """Where a model does not restrict a config's cores, ttnn fills in its whole grid."""
    members = dict(config["kwargs"]) if isinstance(config, dict) else {}
    if not {GRID, "allowed_worker_cores"} <= members.keys():
        return config
    allowed, (x, y) = members.pop("allowed_worker_cores"), members[GRID]["args"]
    is_whole = set(cores_of(allowed)) == set(itertools.product(range(x), range(y)))
    return call(config["ttnn"], **members) if is_whole else config


OP = Op(
    tuple(NAMES),
    knobs,
    patch,
    problem.product,
    view=view,
    unsafe=unsafe,
    numerics=numerics,
    inputs=inputs,
    identity_inputs=problem.cancelling,
    activations=tuple({names["x"]: None for names in NAMES.values()}),
    summary=summary,
    op_codes=("Matmul", "MatmulDeviceOperation", "MinimalMatmulOp", "MinimalMatmulDeviceOperation"),
    from_profile=from_profile,
    sweep_prior=replay_prior,
)
