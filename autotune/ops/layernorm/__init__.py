"""Layer norm and RMS norm. `docs/ops.md` describes the fields, variants and parameters.

A chain that holds a norm takes its `inputs`, `reference` and `check`. With `plan = as_held(norm_of(p))`,
it calls `program(plan, device, inputs)`, `recipe(plan)`, `estimate(plan)` and `emulate(plan, inputs)`.
"""

# ruff: noqa: F401
from autotune.ops.layernorm.op import layernorm_space
from autotune.ops.layernorm.problem import Norm, Plan, as_held, norm_of

check, inputs, reference, roofline = Norm.check, Norm.inputs, Norm.reference, Norm.roofline
emulate, estimate, program, recipe = Plan.emulate, Plan.estimate, Plan.program, Plan.recipe
