"""`layernorm_space`: a norm's fields, variants and rules put together."""

from __future__ import annotations

from typing import Any

from autotune.ops.fields import new_space
from autotune.ops.layernorm import problem
from autotune.ops.layernorm.choices import VARIANTS, parameters
from autotune.ops.layernorm.emulation import emulate, numerics
from autotune.ops.layernorm.latency import estimate, roofline
from autotune.ops.layernorm.plan import edits, keywords, plan_of, program, recipe
from autotune.ops.layernorm.problem import norm_of
from autotune.space.declare import Space

REVISION = 1  # raise it when the op's results stop being comparable with earlier ones


def layernorm_space(**options: Any) -> Space:
    """A layer or RMS norm. Its baseline is ttnn's default until set, and its gate `accurate`.

    options: the fields in `docs/ops.md`, and the keywords of `Space`.

    >>> space = layernorm_space(op="rms_norm", rows=32, width=4096, bias=False, in_memory="width:8x4")
    >>> list(space.variants)
    ['sharded', 'interleaved', 'default']
    """
    space = new_space("a layer-norm space", problem.FIELDS, {"gate": "accurate", **options})
    space.built_on = (REVISION,)
    space.inputs(lambda p: problem.inputs(norm_of(p)))
    space.reference(lambda inputs, p: problem.reference(norm_of(p), inputs))
    space.miniature(problem.miniature)
    space.check(lambda p: problem.check(norm_of(p)))
    space.roofline(lambda p: roofline(norm_of(p)))
    space.hooks["patterns"] = problem.patterns
    space.baseline("default", source="inferred")
    for variant in VARIANTS:
        _declare(space, variant)
    space.screened.update(VARIANTS)
    return space


def _declare(space: Space, variant: str) -> None:
    space.variant(
        variant,
        **parameters(variant),
        recipe=lambda c: recipe(plan_of(variant, c)),
        changes=lambda c: edits(plan_of(variant, c)),
        keywords=lambda c: keywords(plan_of(variant, c)),
        estimate=lambda c: estimate(plan_of(variant, c)),
        emulate=lambda inputs, c: emulate(plan_of(variant, c), inputs),
        numerics=lambda c: numerics(plan_of(variant, c)),
    )(lambda device, inputs, c: program(plan_of(variant, c), device, inputs))
