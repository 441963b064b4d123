"""Scaled dot-product attention. `docs/ops.md` describes the fields, variants and parameters.

A chain that holds an attention takes its `inputs`, `reference` and `check`. With a `Plan`, it calls
`prefill(plan, device)`, `recipe(plan)`, `estimate(plan)` and `emulate(plan, q, k, v)`.
"""

# ruff: noqa: F401
from autotune.ops.attention.op import attention_space, chunk_sizes
from autotune.ops.attention.problem import Plan, attention_of, check, inputs, reference

emulate, estimate, prefill, recipe = Plan.forecast, Plan.estimate, Plan.prefill, Plan.recipe
