"""Matmuls. `docs/ops.md` describes the fields, variants and parameters.

A chain that holds a matmul declares the keywords of `declaration(variant)` beside its own,
and names its fields as `linear_space` does; those that it lacks take their defaults. Then, with
`plan = plan_of(variant, config)`, it calls `run(steps(plan, device, w, bias), x)`, `recipe(plan)`,
`estimate(plan)`, `numerics(plan)` and `emulate(plan, x, w, bias)`.
"""

# ruff: noqa: F401
from autotune.ops.fields import plain_config
from autotune.ops.linear.emulation import emulate, numerics
from autotune.ops.linear.latency import estimate, roofline
from autotune.ops.linear.op import declaration, linear_space
from autotune.ops.linear.plan import Plan, plan_of
from autotune.ops.linear.problem import check, inputs, linear_of, miniature, reference
from autotune.ops.linear.rewriting import baseline_from, guess, operands, recipe, run, steps
from autotune.ops.linear.validity import peak_bytes

spell = str  # a layout's memory string
