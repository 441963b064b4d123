"""Which configs give equal bits, and a forecast of their errors: flash attention, rounded in torch."""

from __future__ import annotations

import math
from collections.abc import Hashable

from autotune.lazy import torch
from autotune.ops.attention.calls import visible
from autotune.ops.attention.plan import Plan
from autotune.space.rounding import multiplied, stored

APPROX_ERROR = 2**-9  # about what `exp_approx_mode` costs the factor that rescales earlier chunks


def numerics(plan: Plan) -> Hashable:
    """Equal for configs that are expected to give equal bits."""
    sharing = plan.cores_a_head if plan.variant == "decode" else 0
    compute = plan.compute
    return plan.k_chunk_size, sharing, plan.exp_approx_mode, compute.fidelity, compute.fp32_acc


def emulate(
    plan: Plan, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor | None = None
) -> torch.Tensor:
    op, fidelity, held = plan.op, plan.compute.fidelity, plan.compute.held
    k, v = (tensor.repeat_interleave(op.heads // op.kv_heads, 1) for tensor in (k, v))

    scores = held(multiplied(q, k.mT, fidelity, torch.matmul)) * op.scale + (0 if mask is None else mask)
    seen = visible(op.call, op.k_len - q.shape[-2], q.shape[-2], op.k_len)
    scores = scores.masked_fill(~seen, -math.inf)
    decay_bias = 1 - APPROX_ERROR if plan.exp_approx_mode else 1
    peak = torch.full_like(scores[..., :1], -1e30)
    total, result = torch.zeros_like(peak), torch.zeros_like(q)
    for chunk, values in zip(
        scores.split(plan.k_chunk_size, -1), v.split(plan.k_chunk_size, -2), strict=True
    ):
        higher = torch.maximum(peak, chunk.amax(-1, keepdim=True))
        weights = held(_fast_exp(chunk - higher))
        decay = stored((peak - higher).exp() * decay_bias, "bfloat16")
        total = held(total * decay + weights.sum(-1, keepdim=True))
        result = stored(result * decay + multiplied(weights, values, fidelity, torch.matmul), "bfloat16")
        peak = higher
    return stored(result / total, op.q_dtype)


def _fast_exp(x: torch.Tensor) -> torch.Tensor:
    """Straight lines between powers of two. Scores get this whatever `exp_approx_mode` says."""
    power = (x / math.log(2)).clamp(min=-200)
    return torch.exp2(power.floor()) * (1 + power - power.floor())
