"""A residual add and a layer norm that feed a 1D multicast matmul, as one problem.

The norm stays on the residual's shards. It hands its result over in whatever layout the matmul's
config reads, so `shard_in` costs the matmul no reshard of its own.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import _hamer_addln as fused

from autotune import Config, Exhaustive, Input, OneOf, Output, Space, divisors, new_space, stored
from autotune.lazy import torch, ttnn
from autotune.ops import layernorm, linear
from autotune.ops.layernorm import Norm, Plan, as_held, emulate, estimate, norm_of, program, recipe, roofline

MATMUL = "mcast1d_in0"
MATMUL_FIELDS = linear.linear_space().fields
FIELDS = {
    "eps": 1e-5,
    "residual": True,
    "residual_memory": "block",
    **{
        name: MATMUL_FIELDS[name]
        for name in ("m", "k", "n", "weight_dtype", "out_memory", "fidelity", "fp32_acc", "packer_acc")
    },
    "in_memory": "l1",  # the matmul's
    "bias": OneOf(True),
}


def chain_space(**options: Any) -> Space:
    """The chain with the variant `library`. `options` are `FIELDS` and the keywords of `Space`."""
    space = new_space("a chain", FIELDS, {"gate": "accurate", **options})
    space.covers = ("addln", "qkv")
    space.inputs(_inputs)
    space.reference(_reference)
    space.check(_check)
    space.miniature(linear.miniature)
    space.roofline(_roofline)
    space.variant(
        "library",
        **{
            **linear.declaration(MATMUL),
            "subblock_w": _subblock_widths,
            "recipe": lambda c: {**recipe(_norm_plan(c)), **matmul_recipe(c)},
            "estimate": lambda c: estimate(_norm_plan(c)) + linear.estimate(matmul_plan(c)),
            "emulate": _emulate,
        },
    )(lambda device, inputs, c: then_matmul(program(_norm_plan(c), device, inputs), device, inputs, c))
    return space


def fused_declaration(arguments: Callable[..., Any], change: str) -> dict[str, Any]:
    """Keywords of `Space.variant` for a kernel as `fused` describes, followed by the matmul.

    `arguments` is the recipe, and `change` says how the model calls the kernel.
    """
    matmul = linear.declaration(MATMUL)

    def with_change(rule: Callable[..., Any]) -> Callable[..., Any]:
        # Wrapped, so that it asks for the same parameters.
        return functools.wraps(rule)(lambda *values: (change, *rule(*values)))

    return {
        **matmul,
        "recipe": arguments,
        "changes": with_change(matmul["changes"]),
        "numerics": with_change(matmul["numerics"]),
        "where": [lambda p: fused.supported(norm(p)), *matmul["where"]],
        "estimate": lambda c: fused.estimate(handing_over(c)) + linear.estimate(matmul_plan(c)),
        "calibrated": False,
        "emulate": _emulate,
    }


def norm(p: Config, out_memory: str | None = None) -> Norm:
    fields = {"rows": p.m, "width": p.k, "eps": p.eps, "residual": p.residual, "keep_sum": True}
    layouts = {"in_memory": p.residual_memory, "out_memory": out_memory or p.in_memory}
    return norm_of({**fields, **layouts, "weight_layout": "row_major", "hw": p.hw})


def handing_over(c: Config) -> Norm:
    """The norm that writes where this config's matmul reads."""
    return norm(c, linear.spell(linear.plan_of(MATMUL, c).source))


def matmul_plan(c: Config) -> linear.Plan:
    """The matmul, given its input where it reads it."""
    return linear.plan_of(MATMUL, c.replace(problem=c.problem.replace(in_memory=handing_over(c).out_memory)))


def matmul_recipe(c: Config) -> dict[str, Any]:
    return linear.recipe(linear.plan_of(MATMUL, c))


def then_matmul(first: Callable[[], list[Any]], device: Any, inputs: Config, c: Config) -> Callable[[], Any]:
    """`first`, which returns any sum and then the normed tensor, and the matmul on that."""
    plan = matmul_plan(c)
    steps = linear.steps(plan, device, *linear.operands(plan, device, inputs.replace(bias=inputs.w_bias)))

    def call() -> list[Any]:
        *kept, normed = first()
        return [*kept, linear.run(steps, normed)]

    return fused.Checked(call, first.check) if isinstance(first, fused.Checked) else call


def norm_alone(device: Any, inputs: Config, c: Config) -> Callable[[], list[Any]]:
    """ttnn's add and norm, without the move to where the matmul reads."""
    plan = as_held(norm(c, c.residual_memory), getattr(c, "subblock_w", 0))
    return program(plan, device, inputs)


def matmul_alone(device: Any, inputs: Config, c: Config) -> Callable[[], Any]:
    """The matmul on a copy of `x`, which stands for the normed tensor."""
    op = handing_over(c)
    interleaved = ttnn.to_memory_config(inputs.x, ttnn.DRAM_MEMORY_CONFIG)
    ready = ttnn.to_memory_config(interleaved, op.target.build(device, op.shape))
    return then_matmul(lambda: [ready], device, inputs, c)


def beside_matmul(first: Callable[[], Any], device: Any, inputs: Config, c: Config) -> Callable[[], Any]:
    """`first`, and then a matmul that does not depend on it."""
    matmul = matmul_alone(device, inputs, c)
    return lambda: (first(), matmul())


def _subblock_widths(p: Config) -> Exhaustive[int]:
    return Exhaustive(width for width in reversed(divisors(as_held(norm(p)).block[1])) if width <= 4)


def _norm_plan(c: Config) -> Plan:
    return as_held(handing_over(c), c.subblock_w)


def _check(p: Config) -> str | None:
    if not norm(p).source.sharded:
        return "residual_memory must be sharded."
    return layernorm.check(norm(p)) or linear.check(p)


def _inputs(p: Config) -> dict[str, Input]:
    made = linear.inputs(p)
    return {**layernorm.inputs(norm(p)), "w": made["w"], "w_bias": made["bias"]}


def _reference(inputs: Config, p: Config) -> dict[str, Output]:
    outputs = layernorm.reference(norm(p), inputs)
    normed = stored(outputs["out"].tensor, "bfloat16")
    return {**outputs, "out": linear.reference(Config(x=normed, w=inputs.w, bias=inputs.w_bias), p)}


def _emulate(inputs: Config, c: Config) -> list[torch.Tensor]:
    *kept, normed = emulate(as_held(norm(c)), inputs)
    return [*kept, linear.emulate(linear.plan_of(MATMUL, c), normed, inputs.w, inputs.w_bias)]


def _roofline(p: Config) -> tuple[float, str]:
    least, bound = linear.roofline(linear.linear_of(p))
    return least + roofline(norm(p))[0], bound
