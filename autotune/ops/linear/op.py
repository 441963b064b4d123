"""`linear_space`, the view of a matmul as its fields and its baseline, and the knobs of any other matmul."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, TILE_BYTES, Hardware, ceil_div, hardware, tiles
from autotune.lazy import torch, ttnn
from autotune.lookup import plain
from autotune.ops.activations import ACTIVATIONS, OTHER, activation_name
from autotune.ops.compute import Compute, members_patch, subblock_sides
from autotune.ops.fields import FieldValues, config_data, op_space, result_memory, stated, tiled_inputs
from autotune.ops.linear import emulation, problem, rewriting, validity
from autotune.ops.linear.latency import estimate, replay_prior, roofline
from autotune.ops.linear.plan import PARAMETERS, ROUNDING, SPLIT, Plan, likely_default, plan_of, rule
from autotune.ops.linear.problem import FIELDS, MINIMAL, NAMES, batch_fault, linear_of, sizes_of
from autotune.ops.linear.rewriting import CLASSES, READERS, baseline_from, edits, from_table, variant_of
from autotune.ops.profile_rows import as_call, taking
from autotune.recipe import Data, Recipe, call, word
from autotune.space.call import COMPUTE, DRAM, GRID, Call
from autotune.space.declare import Space
from autotune.space.memory import SHARDINGS, Memory, cores_of
from autotune.space.op import Knobs, Op, Params, Tensors, View
from autotune.space.params import Config, Exhaustive, Value, divisors, largest_divisor

MAX_DEPTH = 64  # tiles of `in0_block_w`
# Left out of a view's fields where they have their default.
_RARE = {"batch", "weight_batch", "weight_memory", "bias_dtype"}
_RARE |= {"activation", "activation_fused", "op", "core_grid"}
_DERIVED = ("bcast_batch", "user_run_batched", "dim")  # attributes in a profile that follow from the call
_EDITING = (*SPLIT, *ROUNDING, "in0_block_w")  # the parameters that decide a config's edits
Gelu = Callable[[Config], Callable[..., Any]]


def linear_space(
    *,
    first: Mapping[str, Sequence[Mapping[str, Value]]] | None = None,
    model_table: str | None = None,
    gelu: Gelu | None = None,
    num_workers_per_dram_bank: int | None = None,
    **options: Any,
) -> Space:
    """A matmul with every way that ttnn has to compute it. Its baseline is ttnn's default until set.

    options: the fields in `docs/ops.md`, and the keywords of `Space`.
    first: by variant, partial configs to try before the search begins.
    model_table: "module:function" of the model's table of program configs. Where the module is found,
        its config under the name of the space's entry is the baseline.
    gelu: gives the function for `gelu_before`, which is called as `ttnn.gelu` is.
    num_workers_per_dram_bank: the model's, on a ttnn that has it. `dram_sharded` then searches it.

    >>> space = linear_space(m=64, k=256, n=512, activation="silu", calls=12)
    >>> list(space.variants)[:3]
    ['mcast2d', 'mcast1d_in0', 'mcast1d_in1']
    """
    space = op_space("a linear space", FIELDS, options, revision=1)
    space.hooks.update(inputs=problem.inputs, identity_inputs=problem.identity_inputs)
    space.hooks.update(reference=problem.reference, check=problem.check, patterns=problem.patterns)
    space.miniature(lambda p: {**problem.miniature(p.m, p.n), "full_problem": p})
    space.roofline(lambda p: roofline(linear_of(p)))
    if model_table:
        space.model_baseline(model_table)(lambda table, device, p: from_table(space, table, device, p))
    for variant in PARAMETERS:
        _declare(space, variant, gelu, (first or {}).get(variant, ()), num_workers_per_dram_bank)
    if not gelu:  # else a set-up runs the user's own code
        space.screened.update(PARAMETERS)
    return space


def declaration(variant: str) -> Data:
    """The keywords of `Space.variant`: parameters and rules. A chain that ends in a matmul starts here."""

    def emulated(inputs: Config, config: Config) -> torch.Tensor:
        plan = plan_of(variant, config)
        if variant == "default":  # ttnn chooses by the whole shape, not by the miniature's
            whole = config.replace(problem=vars(config).get("full_problem", config.problem))
            plan = likely_default(plan_of(variant, whole))
        return emulation.emulate(plan, problem.operand(inputs.x, plan.op), inputs.w, vars(inputs).get("bias"))

    def rounding(plan: Plan) -> Hashable:
        return emulation.numerics(likely_default(plan))

    order = ("grid_x", "grid_y", "N_block_size", "K_block_size") if variant == "minimal" else ("in0_block_w",)
    return {
        **validity.parameters(variant),
        "where": validity.constraints(variant),
        "recipe": lambda c: rewriting.recipe(plan_of(variant, c)),
        "changes": rule(variant, lambda plan: edits(plan).sentences, _EDITING),
        "estimate": lambda c: estimate(plan_of(variant, c)),
        "emulate": emulated,
        "numerics": rule(variant, rounding, (*order, "reshard", *ROUNDING)),
    }


def _declare(
    space: Space, variant: str, gelu: Gelu | None, first: Sequence[Mapping[str, Value]], readers: int | None
) -> None:
    def setup(device: Any, inputs: Config, config: Config) -> Callable[[], Any]:
        plan = plan_of(variant, config)
        sequence = rewriting.steps(plan, device, *rewriting.operands(plan, device, inputs))
        if plan.op.gelu_before:
            function, held = gelu(config) if gelu else ttnn.gelu, inputs.x.memory_config()
            sequence.insert(0, lambda x: function(x, memory_config=held))
        return lambda: rewriting.run(sequence, inputs.x)

    declared = {**declaration(variant), "changes": rule(variant, edits, _EDITING)}
    declared.update(first=first, keywords=lambda c: rewriting.keywords(plan_of(variant, c)))
    if readers and variant == "dram_sharded":
        declared[READERS] = lambda hw: validity.bank_readers(readers, hw)
    space.variant(variant, **declared)(setup)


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
    if op.activation != "none" and (op.grid or "fused_activation" not in (config or {})):
        known.add(names["activation"])
    bias = recorded.tensors.get(names["bias"])
    if op.activation == OTHER or batch_fault(op) or (bias and bias.size != op.n):
        return False
    return recorded.sets_only(*known) and recorded.function in op.functions(has_config=bool(config))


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
        found[READERS] = validity.bank_readers(own[READERS], hw)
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


def unsafe(recorded: Call, params: Params) -> bool:
    config = config_data(members_patch(recorded, params).get("program_config"))
    if config is None or config["class"] not in CLASSES.values():
        return False
    op = linear_of({**sizes_of(recorded), "bias": "bias" in recorded.tensors, "hw": hardware()})
    packer_may_add = params.get("packer_l1_acc") or params.get("math_fidelity", "default") == "default"
    x, y = config.get(GRID, (1, 1))
    members = {**rewriting.implied_members(config), **config, "grid_x": x, "grid_y": y}
    plan = Plan(variant_of(config), op, {**members, "packer_l1_acc": packer_may_add})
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
    keywords = {name: value for name, value in found.keywords.items() if name not in _DERIVED}
    keywords = {name: value for name, value in keywords.items() if value is not False}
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


def leaves_its_config_to_ttnn(recorded: Call) -> bool:
    """Then the order of its sum depends on where its tensors live, and on how much L1 is free."""
    is_told = recorded.keywords.keys() & {"program_config", "core_grid"}
    return recorded.function in ("linear", "matmul") and not is_told


def chosen_config(recorded: Call, hw: Hardware, buffers: Sequence[int]) -> Data | None:
    """ttnn's own, which it does not tell: the likely one, with blocks that explain the circular `buffers`."""
    op = linear_of({**view(recorded, hw).fields, "hw": hw})
    given = {"reshard": False, "fuse_activation": False, "fp32_dest_acc_en": op.fp32_acc}
    plan = likely_default(Plan("default", op, given))
    copies = 2 if op.batch * plan.steps > 1 else 1
    for height, width in itertools.product(divisors(plan.per_core_M), divisors(plan.per_core_N)):
        sides = (height, op.in_dtype), (width, op.weight_dtype)
        operands = [copies * plan.in0_block_w * side * TILE_BYTES[dtype] for side, dtype in sides]
        if list(buffers[:2]) == operands and height * width * TILE_BYTES[op.out_dtype] in buffers[2:]:
            return rewriting.program_config(plan.with_out_block(height, width))
    return None


OP = Op(
    tuple(NAMES),
    knobs,
    members_patch,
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
