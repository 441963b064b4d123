"""What an attention's config is expected to take and to give, without a device."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from autotune.hardware import CYCLES_PER_TILE_PRODUCT, TILE, TILE_BYTES, ceil_div, tiles
from autotune.lazy import torch
from autotune.ops.attention.calls import visible
from autotune.ops.attention.problem import Attention, Plan, share
from autotune.space.rounding import multiplied, stored

# Cycles, set by hand. Only prefill from DRAM at head size 32 has been compared with timings on a card.
SCORE_TILE = 130  # softmax of one tile of scores
STEP = 900  # between two chunks of keys
ROW = 250  # for each tile row of queries in such a step: its running maximum and sum
READ_TILE = 420  # one core fetching a tile from DRAM
READ_TILE_L1 = 120
MASK_TILE = 800  # fetching a tile of the mask, or filling one that pads a chunk
EXACT_EXP_ROW = 150
FP32_SLOWDOWN = 1.3
MERGE = 1500  # in decode, joining two cores' partial results
APPROX_ERROR = 2**-9  # about what `exp_approx_mode` costs the factor that rescales earlier chunks


def estimate(plan: Plan) -> float:
    """Microseconds for a traced call."""
    op, hw = plan.op, plan.op.hw
    width = plan.k_chunk_size // TILE
    steps: float
    my_steps: float
    if plan.variant == "decode":
        helpers = min(plan.cores_a_head, plan.k_chunks)
        height, items = tiles(op.heads), op.batch * op.kv_heads
        mine = ceil_div(items, plan.cores)
        steps, my_steps = items * plan.k_chunks, mine * ceil_div(plan.k_chunks, helpers)
        places, ending = ["dram"] * 4, MERGE * (helpers - 1).bit_length()
    else:
        height = plan.q_chunk_size // TILE
        items = op.batch * op.heads * ceil_div(op.q_len, plan.q_chunk_size)
        mine, each = share(op, plan.q_chunk_size, plan.cores), _chunks_seen(plan)
        steps, my_steps = items * each, mine * each
        places, ending = [place for place, _, _ in op.tensors], 0
        if not op.causal:  # the cores of one head pass its keys along
            steps /= max(1, ceil_div(op.q_len, plan.q_chunk_size) / mine)

    products = 2 * op.dt * CYCLES_PER_TILE_PRODUCT[plan.compute.fidelity]
    row = ROW if plan.exp_approx_mode else ROW + EXACT_EXP_ROW
    computing: float = STEP + height * row + height * width * (products + SCORE_TILE)
    computing *= FP32_SLOWDOWN if plan.compute.fp32_acc else 1

    real_width = tiles(op.k_len) / plan.k_chunks
    a_step = [(places[1], real_width * op.dt, op.k_dtype), (places[2], real_width * op.dt, op.v_dtype)]
    an_item = [(places[index], height * op.dt, op.q_dtype) for index in (0, 3)]
    reading, masks, scaling = _cycles(a_step), 0, 0.0
    if op.mask != "none":
        reading += height * width * MASK_TILE
        masks = op.qt * tiles(op.k_len) * TILE_BYTES[op.mask_dtype]
        # ttnn first divides the whole mask by the scale, in an op of its own.
        scaling = hw.op_gap_us + 2 * _mask_bytes(op) / hw.dram_bytes_per_us
    on_core = my_steps * max(computing, reading) + min(computing, reading) + _cycles(an_item) + ending
    in_dram = masks + steps * _dram_bytes(a_step) + items * _dram_bytes(an_item)
    busy = ((on_core / hw.clock_mhz) ** 3 + (in_dram / hw.dram_bytes_per_us) ** 3) ** (1 / 3)
    return float(scaling + hw.op_gap_us + busy)


def roofline(op: Attention) -> tuple[float, str]:
    """The least time at the model's own precision, with every core busy and each tensor read once."""
    hw = op.hw
    seen = 0.5 if op.causal else 1
    if op.window:
        seen = min(op.window, op.k_len) / op.k_len
    scores = op.qt * tiles(op.k_len) * seen
    compute = scores * 2 * op.dt * CYCLES_PER_TILE_PRODUCT[op.compute.fidelity] / hw.cores / hw.clock_mhz
    traffic = _dram_bytes([(place, rows * op.dt, dtype) for place, rows, dtype in op.tensors])
    traffic += _mask_bytes(op) if op.mask != "none" else 0
    return max((compute, "compute"), (traffic / hw.dram_bytes_per_us, "DRAM"))


def _chunks_seen(plan: Plan) -> float:
    """The chunks of keys that a chunk of queries meets, on average."""
    op = plan.op
    keys = (op.k_len + plan.q_chunk_size) / 2 if op.causal else op.k_len
    if op.window:
        keys = min(keys, op.window + plan.q_chunk_size)
    return min(plan.k_chunks, keys / plan.k_chunk_size + 0.5) if op.causal or op.window else plan.k_chunks


def _mask_bytes(op: Attention) -> int:
    batch, heads, *_ = op.mask_shape
    return batch * heads * tiles(op.q_len) * tiles(op.k_len) * TILE_BYTES[op.mask_dtype]


def _cycles(reads: Sequence[tuple[str, float, str]]) -> float:
    return sum(count * (READ_TILE if place == "dram" else READ_TILE_L1) for place, count, _ in reads)


def _dram_bytes(reads: Sequence[tuple[str, float, str]]) -> float:
    return sum(count * TILE_BYTES[dtype] for place, count, dtype in reads if place == "dram")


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
    size = plan.k_chunk_size
    for chunk, values in zip(scores.split(size, -1), v.split(size, -2), strict=True):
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
