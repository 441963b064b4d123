"""Scaled dot-product attention. `docs/ops.md` describes the fields, variants and parameters.

A chain that holds an attention takes its `inputs`, `reference` and `check`. With a `Plan`, it calls
`prefill(plan, device)`, `recipe(plan)`, `estimate(plan)` and `emulate(plan, q, k, v)`.
"""

from autotune.ops.attention.estimates import emulate, estimate
from autotune.ops.attention.problem import Plan, attention_of, check, inputs, prefill, recipe, reference
from autotune.ops.attention.space import attention_space, chunk_sizes

__all__ = [
    "Plan",
    "attention_of",
    "attention_space",
    "check",
    "chunk_sizes",
    "emulate",
    "estimate",
    "inputs",
    "prefill",
    "recipe",
    "reference",
]
