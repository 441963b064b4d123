"""`attention_space`: an attention's fields, variants and rules put together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autotune.hardware import TILE
from autotune.lazy import torch, ttnn
from autotune.ops.attention import problem
from autotune.ops.attention.calls import HIDDEN
from autotune.ops.attention.choices import VARIANTS, parameters
from autotune.ops.attention.emulation import emulate, numerics
from autotune.ops.attention.latency import estimate, roofline
from autotune.ops.attention.plan import decode, edits, keywords, plan_of, prefill, recipe
from autotune.ops.fields import new_space
from autotune.space.declare import Space
from autotune.space.params import Config
from autotune.space.rewrite import Rewrite

REVISION = 1  # raise it when the op's results stop being comparable with earlier ones


def attention_space(**options: Any) -> Space:
    """Scaled dot-product attention. Its baseline is ttnn's default until set, and its gate `accurate`.

    options: the fields in `docs/ops.md`, and the keywords of `Space`.

    >>> space = attention_space(heads=32, kv_heads=8, q_len=2048, head_dim=128, causal=True, calls=32)
    >>> list(space.variants)
    ['prefill', 'decode', 'default']
    """
    space = new_space("an attention space", problem.FIELDS, {"gate": "accurate", **options})
    space.built_on = (REVISION,)
    space.inputs(problem.inputs)
    space.reference(problem.reference)
    space.miniature(problem.miniature)
    space.check(problem.check)
    space.roofline(lambda p: roofline(problem.attention_of(p)))
    space.hooks["patterns"] = problem.patterns
    space.baseline("default", source="inferred")
    for variant in VARIANTS:
        _declare(space, variant)
    space.screened.update(VARIANTS)
    return space


def _declare(space: Space, variant: str) -> None:
    def setup(device: Any, inputs: Config, config: Config) -> Callable[[], Any]:
        plan = plan_of(variant, config)
        if variant == "decode":
            return decode(plan, device, inputs.host)
        function, mask = prefill(plan, device), vars(inputs).get("mask")
        if mask is not None and plan.op.k_len % TILE and not plan.op.recorded:
            # ttnn attends to a last tile's padding unless the mask's own padding hides it.
            mask = ttnn.fill_implicit_tile_padding(mask, HIDDEN)
        return lambda: function(inputs.q, inputs.k, inputs.v, mask)

    def emulated(inputs: Config, config: Config) -> torch.Tensor:
        return emulate(plan_of(variant, config), inputs.q, inputs.k, inputs.v, vars(inputs).get("mask"))

    def changed(p: Config, math_fidelity: str, fp32_dest_acc_en: bool) -> Rewrite:
        compute = p.replace(math_fidelity=math_fidelity, fp32_dest_acc_en=fp32_dest_acc_en)
        return edits(plan_of(variant, compute))

    space.variant(
        variant,
        **parameters(variant),
        # One-tile chunks have given garbage, so they get a verdict early, beside their neighbour.
        first=[{"k_chunk_size": 64}, {"k_chunk_size": 32}] if variant == "decode" else (),
        recipe=lambda c: recipe(plan_of(variant, c)),
        changes=changed,
        keywords=lambda c: keywords(plan_of(variant, c)),
        estimate=lambda c: estimate(plan_of(variant, c)),
        emulate=emulated,
        numerics=lambda c: numerics(plan_of(variant, c)),
        view=_as_first_row if variant == "decode" else None,
    )(setup)


def _as_first_row(result: torch.Tensor, config: Config) -> torch.Tensor:
    """Decode's `[1, batch, heads, head_dim]` as row 0 of each head."""
    return torch.nn.functional.pad(result[0, :, :, None], (0, 0, 0, config.q_len - 1))
