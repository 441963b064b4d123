"""Scaled dot-product attention. `docs/ops.md` describes the fields, variants and parameters.

A chain that holds an attention takes its `inputs`, `reference` and `check`. With a `Plan`, it calls
`prefill(plan, device)`, `recipe(plan)`, `estimate(plan)` and `emulate(plan, q, k, v)`.
"""

from autotune.ops.attention.choices import chunk_sizes
from autotune.ops.attention.emulation import emulate
from autotune.ops.attention.latency import estimate
from autotune.ops.attention.plan import Plan, prefill, recipe
from autotune.ops.attention.problem import attention_of, check, inputs, reference
from autotune.ops.attention.space import attention_space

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
