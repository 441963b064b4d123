"""`linear_space`: a matmul's fields, variants and rules put together."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from autotune.errors import UsageError
from autotune.lazy import torch, ttnn
from autotune.ops.fields import new_space, plain_config
from autotune.ops.linear import choices, problem
from autotune.ops.linear.baseline import baseline_from
from autotune.ops.linear.default import likely_default
from autotune.ops.linear.emulation import emulate, numerics
from autotune.ops.linear.latency import estimate, roofline
from autotune.ops.linear.plan import PARAMETERS, ROUNDING, SPLIT, Plan, plan_of, rule
from autotune.ops.linear.recipes import edits, keywords, recipe
from autotune.ops.linear.steps import operands, run, steps
from autotune.ops.linear.validity import constraints
from autotune.recipe import Data
from autotune.space.declare import Baseline, SetupFunction, Space
from autotune.space.model_table import configs_in
from autotune.space.params import Config, Value
from autotune.space.rules import ask

_EDITING = (*SPLIT, *ROUNDING)  # the parameters that decide a config's edits
Gelu = Callable[[Config], Callable[..., Any]]
REVISION = 1  # raise it when the op's results stop being comparable with earlier ones


def _ttnn_gelu(config: Config) -> Callable[..., Any]:
    return ttnn.gelu


def linear_space(
    *,
    first: Mapping[str, Sequence[Mapping[str, Value]]] | None = None,
    model_table: str | None = None,
    gelu: Gelu = _ttnn_gelu,
    **options: Any,
) -> Space:
    """A matmul with every way that ttnn has to compute it. Its baseline is ttnn's default until set.

    options: the fields in `docs/ops.md`, and the keywords of `Space`.
    first: by variant, partial configs to try before the search begins.
    model_table: "module:function" of the model's table of program configs. Where the module is found,
        its config under the name of the space's entry is the baseline.
    gelu: gives the function for `gelu_before`, which is called as `ttnn.gelu` is.

    >>> space = linear_space(m=64, k=256, n=512, activation="silu", calls=12)
    >>> list(space.variants)[:3]
    ['mcast2d', 'mcast1d_in0', 'mcast1d_in1']
    """
    space = new_space("a linear space", problem.FIELDS, options)
    space.built_on = (REVISION,)
    space.inputs(problem.inputs)
    space.reference(problem.reference)
    space.identity_inputs(problem.cancelling)
    space.miniature(lambda p: {**problem.miniature(p.m, p.n), "full_problem": p})
    space.check(problem.check)
    space.roofline(lambda p: roofline(problem.linear_of(p)))
    space.hooks["patterns"] = problem.patterns
    space.baseline("default", source="inferred")
    if model_table:
        space.model_baseline(model_table)(lambda table, device, p: _from_table(space, table, device, p))
    for variant in PARAMETERS:
        rewriting = {"changes": rule(variant, edits, _EDITING), "keywords": _keywords(variant)}
        declared = {**declaration(variant), **rewriting, "first": (first or {}).get(variant, ())}
        space.variant(variant, **declared)(_setup(variant, gelu))
    if gelu is _ttnn_gelu:  # else a set-up runs the user's own code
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

    def rounding(plan: Plan) -> Hashable:
        return numerics(likely_default(plan))

    order = ("grid_x", "grid_y", "N_block_size", "K_block_size") if variant == "minimal" else ("in0_block_w",)
    return {
        **choices.parameters(variant),
        "where": constraints(variant),
        "recipe": lambda c: recipe(plan_of(variant, c)),
        "changes": rule(variant, lambda plan: edits(plan).sentences, _EDITING),
        "estimate": lambda c: estimate(plan_of(variant, c)),
        "emulate": emulated,
        "numerics": rule(variant, rounding, (*order, "reshard", *ROUNDING)),
    }


def _keywords(variant: str) -> Callable[[Config], Data]:
    return lambda c: keywords(plan_of(variant, c))


def _setup(variant: str, gelu: Gelu) -> SetupFunction:
    def setup(device: Any, inputs: Config, config: Config) -> Callable[[], Any]:
        plan = plan_of(variant, config)
        sequence = steps(plan, device, *operands(plan, device, inputs))
        if plan.op.gelu_before:
            function, held = gelu(config), inputs.x.memory_config()
            sequence.insert(0, lambda x: function(x, memory_config=held))
        return lambda: run(sequence, inputs.x)

    return setup


def _from_table(space: Space, table: Any, device: Any, p: Config) -> Baseline | None:
    configs = configs_in(table, device, p.fp32_acc)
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
