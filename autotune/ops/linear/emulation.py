"""How the matrix unit rounds: which configs give equal bits, and a forecast of those bits in torch.

The forecast has the right errors and changes when the device's bits do. It is not the same bits.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from autotune.hardware import FIDELITIES, TILE, ceil_div
from autotune.lazy import torch
from autotune.ops.activations import activated
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.validity import packer_accumulates, partial_dtype
from autotune.space.rounding import MANTISSA_BITS, leading_bits, stored

LANES = 16  # products summed by one instruction
# The multiplier takes a value's significant bits in two parts, the high and the low.
INPUT_BITS, WEIGHT_BITS = (7, 4), (5, 5)
# Which parts of (input, weight) each pass multiplies. Each fidelity adds a pass.
PASSES = ((0, 0), (0, 1), (1, 0), (1, 1))


class Rounding(NamedTuple):
    """All that decides a result's bits."""

    passes: tuple[tuple[int, int], ...]
    weight_dtype: str
    fp32: bool
    partial_dtype: str
    depth: int  # tiles of K between two roundings to `partial_dtype`; 0 if those change nothing
    packer: bool  # each block is summed from zero and added in L1
    carried: bool  # but the last block starts from the sum so far
    fused: bool


def rounding(plan: Plan) -> Rounding:
    op = plan.op
    # Whether each operand has more bits than the multiplier's high part takes.
    low_x = MANTISSA_BITS.get(op.in_dtype, 8) > INPUT_BITS[0]
    low_w = MANTISSA_BITS.get(plan.weight_dtype, 8) > WEIGHT_BITS[0]
    made = PASSES[: FIDELITIES.index(plan.math_fidelity) + 1]
    passes = tuple((x, w) for x, w in made if (low_x or not x) and (low_w or not w))
    partial = partial_dtype(plan)
    # Without a bias, the last block starts from the sum so far, so two blocks are one long sum.
    packer = packer_accumulates(plan) and (op.bias or plan.steps > 2 or plan.variant == "minimal")
    lossy = partial in MANTISSA_BITS and plan.steps > 1
    if partial not in MANTISSA_BITS or not (lossy or op.bias):
        partial = "float32" if plan.fp32_dest_acc_en else "bfloat16"
    carried = packer and not op.bias and plan.variant != "minimal"
    reloads = plan.steps > 1 and (carried or not packer)
    if plan.variant in ("reuse", "dram_sharded") and plan.fp32_dest_acc_en and reloads:
        partial, lossy = "tf32", True  # these two reload partial sums through a 19-bit register
    fused = plan.fuse_activation and op.activation != "relu"
    block = plan.K_block_size if plan.variant == "minimal" else plan.in0_block_w
    depth = block if packer or lossy else 0
    return Rounding(passes, plan.weight_dtype, plan.fp32_dest_acc_en, partial, depth, packer, carried, fused)


def numerics(plan: Plan) -> Hashable:
    """Equal for configs that give equal bits."""
    if plan.variant == "minimal" and plan.steps > 2:
        # It sums K backwards in every second block along N.
        share = ceil_div(plan.op.nt, plan.minimal_split[1])
        if plan.N_block_size < share:
            return (*rounding(plan), share, plan.N_block_size)
    return rounding(plan)


def emulate(plan: Plan, x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`activation(x @ w + bias)` for one matrix of weights, rounded about as the device would."""
    how, op = rounding(plan), plan.op
    depth = how.depth or ceil_div(x.shape[-1], TILE)
    terms = _terms(x.reshape(-1, x.shape[-1]), stored(w.reshape(w.shape[-2:]), plan.weight_dtype), how, depth)
    if numerics(plan) != how:
        terms = terms.flip(0)
    total = torch.zeros_like(terms[0, 0])
    if how.packer:
        apart = terms[:-1] if how.carried else terms
        for block in _accumulate(torch.zeros_like(apart[:, 0]), apart.transpose(0, 1), how.fp32):
            total = total + block if how.fp32 else (total + block).bfloat16().float()
        terms = terms[len(apart) :]
    for index, block in enumerate(terms):
        if how.partial_dtype == "tf32":
            total = sum(_parts(total, INPUT_BITS), torch.zeros(()))
        total = _accumulate(total, block, how.fp32)
        if how.partial_dtype in MANTISSA_BITS and (op.bias or index < len(terms) - 1):
            total = stored(total, how.partial_dtype).float()
    if bias is not None:
        total = total + bias.flatten().float()
    if not how.fused:
        total = _store(total, op.out_dtype)
    return _store(activated(total, op.activation), op.out_dtype).reshape(*x.shape[:-1], -1)


def _terms(x: torch.Tensor, w: torch.Tensor, how: Rounding, depth: int) -> torch.Tensor:
    """What each instruction adds, in order: [block, instruction, row, column]."""
    padding = -x.shape[-1] % (depth * TILE)
    pad = torch.nn.functional.pad
    xs = [pad(part, (0, padding)).unflatten(1, (-1, LANES)).transpose(0, 1) for part in _parts(x, INPUT_BITS)]
    ws = [pad(part, (0, 0, 0, padding)).unflatten(0, (-1, LANES)) for part in _parts(w, WEIGHT_BITS)]
    products = torch.stack([(xs[i] @ ws[j]).unflatten(0, (-1, TILE // LANES)) for i, j in how.passes], 1)
    return products.unflatten(0, (-1, depth)).flatten(1, 3)


def _parts(values: torch.Tensor, bits: tuple[int, int]) -> tuple[torch.Tensor, torch.Tensor]:
    high = leading_bits(values, bits[0])
    return high, leading_bits(values, sum(bits)) - high


def _accumulate(total: torch.Tensor, terms: torch.Tensor, fp32: bool) -> torch.Tensor:
    for term in terms:
        if fp32:
            total = total + term
            continue
        # Addends keep three bits more than bfloat16 and ties round away from zero, so long sums grow.
        leading = torch.maximum(total.abs(), term.abs()).view(torch.int32) & 0x7F800000
        shifter = leading.view(torch.float32) * (1.5 * 2**13)
        total = _to_bfloat16(total + ((term + shifter) - shifter))
    return total


def _to_bfloat16(values: torch.Tensor) -> torch.Tensor:
    return ((values.contiguous().view(torch.int32) + 0x8000) & -0x10000).view(torch.float32)


def _store(values: torch.Tensor, dtype: str) -> torch.Tensor:
    return _to_bfloat16(values) if dtype == "bfloat16" else stored(values, dtype).float()
