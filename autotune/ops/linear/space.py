"""`linear_space`: a matmul's fields, variants and rules put together."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import Hardware
from autotune.lazy import torch, ttnn
from autotune.ops.fields import FieldValues, members_of, op_space, plain_config
from autotune.ops.linear import choices, problem, rewriting
from autotune.ops.linear.emulation import emulate, numerics
from autotune.ops.linear.latency import estimate, roofline
from autotune.ops.linear.plan import (
    MULTICASTS,
    PARAMETERS,
    ROUNDING,
    SPLIT,
    Plan,
    likely_default,
    plan_of,
    rule,
)
from autotune.ops.linear.problem import linear_of
from autotune.ops.linear.rewriting import CLASSES, MEMBERS, READERS, edits, keywords, recipe
from autotune.ops.linear.validity import applies, constraints, reads_in_place
from autotune.recipe import Data
from autotune.space.call import GRID, Untunable
from autotune.space.declare import Baseline, Space
from autotune.space.params import Config, Value, largest_divisor
from autotune.space.rules import ask

_VARIANT_OF = {name: variant for variant, name in reversed(CLASSES.items())}  # the first, where two share one
_FLAGS = ("fuse_batch", "transpose_mcast")
_EDITING = (*SPLIT, *ROUNDING, "in0_block_w")  # the parameters that decide a config's edits
Gelu = Callable[[Config], Callable[..., Any]]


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
        params["fuse_activation"] = fused and (op.op != "linear" or op.core_grid != "none")
        return Baseline("default", {"reshard": False, **params}, "model")

    variant, fuses = variant_of(config), config.get("fused_activation")
    kinds: Data = {name: bool if name in _FLAGS else int for name in MEMBERS[variant]}
    if variant != "dram_sharded":
        kinds[GRID] = tuple
    readers = {READERS: config[READERS]} if READERS in fields and config.get(READERS) else {}
    ignored = ("per_core_M", "mcast_in0", "fused_activation", *readers)
    params |= members_of(config, kinds, implied_members(config), ignored)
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
    return {
        "fuse_batch": True,
        "out_block_h": config.get("per_core_M"),
        "out_block_w": config.get("per_core_N"),
    }


def guess(variant: str, p: Config, in0_block_w: int, source: str = "inferred") -> Baseline:
    """The config that a person would write: the most cores, whole blocks and about this `in0_block_w`."""
    op = linear_of(p)
    depth = op.source.shard_tiles()[1] if op.source.kind == MULTICASTS[variant] else op.kt
    return Baseline(variant, {"in0_block_w": largest_divisor(depth, in0_block_w), **op.precision}, source)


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
    if moves := rewriting.layout_edits(plan).sentences:
        return f"the model would have to {' and '.join(moves)}"
    return None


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
    space = op_space("a linear space", problem.FIELDS, options, revision=1)
    space.inputs(problem.inputs)
    space.reference(problem.reference)
    space.identity_inputs(problem.identity_inputs)
    space.miniature(lambda p: {**problem.miniature(p.m, p.n), "full_problem": p})
    space.check(problem.check)
    space.roofline(lambda p: roofline(linear_of(p)))
    space.hooks["patterns"] = problem.patterns
    if model_table:
        space.model_baseline(model_table)(lambda table, device, p: _from_table(space, table, device, p))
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
        return emulate(plan, problem.operand(inputs.x, plan.op), inputs.w, vars(inputs).get("bias"))

    order = ("grid_x", "grid_y", "N_block_size", "K_block_size") if variant == "minimal" else ("in0_block_w",)
    return {
        **choices.parameters(variant),
        "where": constraints(variant),
        "recipe": lambda c: recipe(plan_of(variant, c)),
        "changes": rule(variant, lambda plan: edits(plan).sentences, _EDITING),
        "estimate": lambda c: estimate(plan_of(variant, c)),
        "emulate": emulated,
        "numerics": rule(
            variant, lambda plan: numerics(likely_default(plan)), (*order, "reshard", *ROUNDING)
        ),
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
    if readers and variant == "dram_sharded":
        declared[READERS] = lambda hw: choices.bank_readers(readers, hw)
    space.variant(variant, **declared, first=first, keywords=lambda c: keywords(plan_of(variant, c)))(setup)


def _from_table(space: Space, table: Any, device: Any, p: Config) -> Baseline | None:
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
