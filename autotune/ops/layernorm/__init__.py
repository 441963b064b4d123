"""Layer norm and RMS norm. `docs/ops.md` describes the fields, variants and parameters.

A chain that holds a norm takes its `inputs`, `reference` and `check`. With `plan = as_held(norm_of(p))`,
it calls `program(plan, device, inputs)`, `recipe(plan)`, `estimate(plan)` and `emulate(plan, inputs)`.
"""

# ruff: noqa: F401
from autotune.ops.layernorm.estimates import emulate, estimate, roofline
from autotune.ops.layernorm.op import layernorm_space
from autotune.ops.layernorm.problem import (
    Norm,
    Plan,
    as_held,
    check,
    inputs,
    norm_of,
    program,
    recipe,
    reference,
)
