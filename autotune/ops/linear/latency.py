"""The estimate: a config as work for `pipeline`, plus the small ops around the matmul."""

from __future__ import annotations

import math
from typing import NamedTuple

from autotune.hardware import CYCLES_PER_TILE_PRODUCT, TILE_BYTES, Hardware, ceil_div
from autotune.ops.activations import OTHER
from autotune.ops.linear.calls import MULTICASTS
from autotune.ops.linear.default import likely_default
from autotune.ops.linear.l1 import packer_accumulates, partial_dtype
from autotune.ops.linear.pipeline import FITTED, Constants, Stream, Work, microseconds
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.problem import Linear
from autotune.ops.subblocks import registers
from autotune.space.memory import Memory

# Cycles a tile. SiLU's is the gap between two profiled matmuls that differ only in it; the rest are guesses.
ACTIVATION_CYCLES = {"none": 0, "relu": 0, "gelu_approx": 300, "tanh": 1200, "gelu": 2400, "silu": 2400}
ACTIVATION_CYCLES[OTHER] = ACTIVATION_CYCLES["tanh"]
BIAS_CYCLES = 64
COPY_CYCLES = 32


def estimate(plan: Plan, constants: Constants = FITTED) -> float:
    """Microseconds for a traced call, with every op in it."""
    op, hw = plan.op, plan.op.hw
    plan = likely_default(plan)
    source, target = plan.source, plan.target
    total = microseconds(work_of(plan), hw, constants)
    if op.gelu_before:
        total += gelu_us(op)
    if source != op.source:
        total += _small_op(op.batch * op.mt * op.kt, op.in_dtype, op.source, source, hw)
    results = op.out_batch * op.mt * op.nt
    if plan.separate_activation:
        total += _small_op(results, op.out_dtype, target, target, hw, ACTIVATION_CYCLES[op.activation])
    if target != op.target:
        total += _small_op(results, op.out_dtype, target, op.target, hw)
    return total


def gelu_us(op: Linear) -> float:
    count = op.batch * op.mt * op.kt
    return _small_op(count, op.in_dtype, op.source, op.source, op.hw, ACTIVATION_CYCLES["gelu"])


def _small_op(count: int, dtype: str, source: Memory, target: Memory, hw: Hardware, each: int = 0) -> float:
    """An op that reads, maps and writes `count` tiles."""
    size, cores = TILE_BYTES[dtype], min(target.cores or source.cores or hw.cores, count)
    on_core = ceil_div(count, cores) * max(each, size / hw.noc_bytes_per_cycle)
    in_dram = count * size * [source.kind, target.kind].count("dram")
    return hw.op_us(on_core, in_dram)


def roofline(op: Linear) -> tuple[float, str]:
    """The least time at the model's own precision, with every core busy and DRAM at its measured rate."""
    hw = op.hw
    products = op.out_batch * op.mt * op.kt * op.nt
    compute = products * CYCLES_PER_TILE_PRODUCT[op.fidelity] / hw.cores / hw.clock_mhz
    tensors = (
        (op.source.kind, op.batch * op.mt * op.kt, op.in_dtype),
        (op.weight_memory, op.weight_batch * op.kt * op.nt, op.weight_dtype),
        (op.target.kind, op.out_batch * op.mt * op.nt, op.out_dtype),
    )
    traffic = sum(count * TILE_BYTES[dtype] for place, count, dtype in tensors if place.startswith("dram"))
    return max((compute, "compute"), (traffic / hw.dram_bytes_per_us, "DRAM"))


class Blocking(NamedTuple):
    """How the result is cut up. Sides are in tiles, and are means where blocks differ."""

    cores: tuple[int, int]  # that share the rows, and the columns
    blocks: float  # on the busiest core
    block: tuple[float, float, int]  # height, width and depth
    subblock: tuple[float, float]


def _blocking(plan: Plan) -> Blocking:
    op = plan.op
    if plan.variant == "minimal":
        down, across = plan.minimal_split
        tall, wide = ceil_div(plan.rows, down), ceil_div(op.nt, across)
        # A block at the edge is cut short for the multiplication.
        blocks_down, blocks_across = ceil_div(tall, plan.M_block_size), ceil_div(wide, plan.N_block_size)
        height, width = tall / blocks_down, wide / blocks_across
        subblock = min(plan.subblock_h, height), min(plan.subblock_w, width)
        return Blocking(
            (down, across), blocks_down * blocks_across, (height, width, plan.K_block_size), subblock
        )
    if plan.variant == "dram_sharded":
        share = ceil_div(op.nt, op.hw.dram_banks)
        subblock = 1, min(share, registers(plan.fp32_dest_acc_en))
        return Blocking((1, ceil_div(op.nt, share)), 1, (1, share, plan.in0_block_w), subblock)
    subblock = plan.out_subblock_h, plan.out_subblock_w
    if plan.variant == "reuse":
        shares = max(1, plan.rows // plan.per_core_M)
        cores = min(shares, plan.grid_x * plan.grid_y)
        blocks = ceil_div(shares, cores) * max(plan.per_core_M // op.mt, 1)
        return Blocking((cores, 1), blocks, (min(plan.per_core_M, op.mt), op.nt, plan.in0_block_w), subblock)
    blocks = plan.passes * (plan.per_core_M // plan.out_block_h) * (plan.per_core_N // plan.out_block_w)
    return Blocking(plan.split, blocks, (plan.out_block_h, plan.out_block_w, plan.in0_block_w), subblock)


def work_of(plan: Plan) -> Work:
    op, variant, steps = plan.op, plan.variant, plan.steps
    (down, across), blocks, (height, width, depth), (sub_h, sub_w) = _blocking(plan)
    in0, in1, out = TILE_BYTES[op.in_dtype], TILE_BYTES[plan.weight_dtype], TILE_BYTES[op.out_dtype]
    source, target = plan.source, plan.target
    rows, columns = float(down), float(across)
    if variant in MULTICASTS:  # the last row and column of cores may have less to do
        rows, columns = plan.rows / plan.per_core_M, op.nt / plan.per_core_N
    # Against batched weights x is read once. minimal_matmul reads and writes shards like any other L1.
    once, far = op.batch / op.out_batch, variant == "minimal"
    # Tiles go to the banks in turn, so a narrow block of rows that fill them evenly lies in few banks.
    k_period, n_period = math.gcd(op.kt, op.hw.dram_banks), math.gcd(op.nt, op.hw.dram_banks)
    in_dram = op.weight_memory != "l1"
    # Whole shards of a bank are read at DRAM's measured rate, which scattered tiles do not reach.
    dram_cost = FITTED.dram_read_share if variant == "dram_sharded" else in_dram
    readers, listeners = (rows, 0) if variant == "reuse" else (columns, down - 1)
    area, subblocks = height * width, height * width / (sub_h * sub_w)
    reloaded = area * TILE_BYTES[partial_dtype(plan)] if steps > 1 and not packer_accumulates(plan) else 0
    finish = area * BIAS_CYCLES if op.bias else 0
    if plan.fuse_activation:
        finish += area * ACTIVATION_CYCLES[op.activation]
    if variant == "minimal":  # Even a block at the edge is copied out whole.
        finish += plan.M_block_size * plan.N_block_size * COPY_CYCLES
    return Work(
        blocks=blocks,
        steps=steps,
        tiles=area,
        subblocks=subblocks,
        math_cycles=area * depth * CYCLES_PER_TILE_PRODUCT[plan.math_fidelity],
        unpacked=subblocks * depth * (sub_h * in0 + sub_w * in1) + reloaded,
        finish_cycles=finish,
        subblock_spread=min(1, sub_w * across / n_period),
        in0=Stream(
            size=height * depth * in0 * once,
            remote=far or not source.sharded,
            in_dram=source.kind == "dram",
            cores=rows,
            listeners=across - 1,
            spread=min(1, depth / k_period),
        ),
        in1=Stream(depth * width * in1, True, dram_cost, readers, listeners, spread=1),
        out=Stream(
            size=area * out,
            remote=far or not target.sharded,
            in_dram=target.kind == "dram",
            cores=rows * columns,
            listeners=0,
            spread=min(1, width * across / n_period),
        ),
    )
