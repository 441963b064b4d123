"""What a norm's config is expected to take and to give, without a device."""

from __future__ import annotations

from collections.abc import Hashable

from autotune.hardware import FIDELITIES, TILE, TILE_BYTES, ceil_div
from autotune.lazy import torch
from autotune.ops.layernorm.problem import Norm, Plan, as_held
from autotune.space.memory import Memory
from autotune.space.params import Config
from autotune.space.rounding import multiplied, stored

# Cycles.
PASS = 50  # one elementwise op or reduction on a tile
EXTRA_PHASE = 16  # more for a product, at each fidelity above LoFi
SUBBLOCK = 60  # taking and releasing the registers, in each pass
ROW = 900  # the mean, the variance and its root for a row of tiles
EXCHANGE, PEER = 1100, 90  # gathering and sending a statistic, and more for each core in the row
MOVE_TILE = 100  # one core reading or writing a tile of bfloat16 elsewhere
FP32_SLOWDOWN = 1.5  # of a pass
LEGACY_SAVING = 0.03  # of the computing, for each legacy flag
# About how far the older reciprocal root is off, by whether sums are in fp32.
LEGACY_RSQRT_ERROR = {True: 2**-11, False: 2**-9}


def estimate(plan: Plan) -> float:
    """Microseconds for a traced call, with every op in it."""
    op = plan.op
    total = norm_us(as_held(op) if plan.variant == "default" and plan.compute == op.compute else plan)
    if op.adds_first:
        total += move_us(op, op.source, op.source, reads=2)
    if plan.layout != op.source:
        total += op.operands * move_us(op, op.source, plan.layout)
    return total + (move_us(op, plan.written, op.target) if plan.written != op.target else 0)


def norm_us(plan: Plan) -> float:
    op, hw = plan.op, plan.op.hw
    statistics = 2 if op.op == "layer_norm" else 1
    passes = 2 * statistics + op.operands + op.vectors
    products = (statistics + (3 if op.weight else 2)) * EXTRA_PHASE * FIDELITIES.index(plan.compute.fidelity)
    if plan.layout.sharded:
        (height, width), subblock, moving = plan.block, plan.subblock_w, 0.0
    else:
        height, width, subblock = ceil_div(op.ht, hw.cores), op.wt, 4
        moving = move_us(op, plan.layout, plan.written, op.operands, min(op.ht, hw.cores)) - hw.op_gap_us
    a_pass = PASS * (FP32_SLOWDOWN if plan.compute.fp32_acc else 1) + SUBBLOCK / subblock
    saving = LEGACY_SAVING * [plan.legacy_reduction, plan.legacy_rsqrt].count(True)
    cycles = height * (width * (passes * a_pass + products) + ROW) * (1 - saving)
    if plan.across > 1:
        cycles += statistics * (EXCHANGE + PEER * plan.across * ceil_div(height, plan.across))
    return hw.op_gap_us + max(cycles / hw.clock_mhz, moving)


def move_us(op: Norm, source: Memory, target: Memory, reads: int = 1, cores: int = 0) -> float:
    """An op that reads `reads` tensors like `x` and writes one."""
    hw, count, size = op.hw, op.ht * op.wt, TILE_BYTES[op.in_dtype]
    cores = cores or target.cores or source.cores or hw.cores
    on_core = ceil_div(count, cores) * reads * MOVE_TILE * size / TILE_BYTES["bfloat16"]
    in_dram = count * size * _in_dram(source, reads, target)
    return hw.op_us(on_core, in_dram)


def roofline(op: Norm) -> tuple[float, str]:
    """Each tensor moved once: through DRAM, or else over every core's own link."""
    hw, size = op.hw, op.ht * op.wt * TILE_BYTES[op.in_dtype]
    in_dram = size * _in_dram(op.source, op.held_tensors, op.target)
    on_chip = size * (op.held_tensors + 1) / (hw.cores * hw.noc_bytes_per_cycle * hw.clock_mhz)
    return max((in_dram / hw.dram_bytes_per_us, "DRAM"), (on_chip, "L1"))


def _in_dram(source: Memory, reads: int, target: Memory) -> int:
    """How many of the tensors that are read, and of the one that is written, lie in DRAM."""
    return [*[source.kind] * reads, target.kind].count("dram")


def numerics(plan: Plan) -> Hashable:
    """Equal for configs that are expected to give equal bits. A row's parts are summed core by core."""
    layout, split = plan.layout, None
    if layout.sharded:
        two_stages = layout.kind == "width" and 1 not in (layout.rectangle or ())
        split = plan.block[1], (layout.rectangle, layout.column_major) if two_stages else None
    return split, plan.compute.fidelity, plan.compute.fp32_acc, plan.legacy_reduction, plan.legacy_rsqrt


def emulate(plan: Plan, inputs: Config) -> list[torch.Tensor]:
    """The sum if it is kept, and the result."""
    op, fidelity, held = plan.op, plan.compute.fidelity, plan.compute.held
    part = plan.block[1] * TILE if plan.layout.sharded else op.width

    def times(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return held(multiplied(b, a, fidelity, torch.mul))

    def mean(values: torch.Tensor) -> torch.Tensor:
        if plan.legacy_reduction:  # it does not reduce in fp32
            values = stored(values, "bfloat16")
        sums = [held(piece.sum(-1, keepdim=True) / op.width) for piece in values.split(part, -1)]
        return held(torch.stack(sums).sum(0))

    x = inputs.x
    if op.residual:
        x = stored(x + inputs.y, op.in_dtype) if op.keep_sum else held(x + inputs.y)
    centred = held(x - mean(x)) if op.op == "layer_norm" else x
    scale = (mean(times(centred, centred)) + op.eps).rsqrt()
    if plan.legacy_rsqrt:
        scale = scale * (1 - LEGACY_RSQRT_ERROR[plan.compute.fp32_acc])
    result = times(centred, held(scale))
    if op.weight:
        result = times(result, inputs.weight.flatten()[: op.width])
    if op.bias:
        result = result + inputs.bias.flatten()[: op.width]
    result = stored(result, op.in_dtype)
    return [x, result] if op.adds_first else [result]
