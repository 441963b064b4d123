"""The estimate: a config as work for `pipeline`, plus the small ops around the matmul."""

from __future__ import annotations

import math

from autotune.hardware import CYCLES_PER_TILE_PRODUCT, TILE_BYTES, Hardware, ceil_div
from autotune.ops.compute import registers
from autotune.ops.linear.default import likely_default
from autotune.ops.linear.l1 import packer_accumulates, partial_dtype
from autotune.ops.linear.pipeline import FITTED, Constants, Stream, Work, microseconds
from autotune.ops.linear.plan import MULTICASTS, Plan
from autotune.ops.linear.problem import Linear
from autotune.space.memory import Memory

# Cycles a tile. SiLU's is the gap between two profiled matmuls that differ only in it; the rest are guesses.
ACTIVATION_CYCLES = {"none": 0, "relu": 0, "gelu_approx": 300, "tanh": 1200, "gelu": 2400, "silu": 2400}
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
    in_dram = count * size * ((source.kind == "dram") + (target.kind == "dram"))
    return hw.op_gap_us + max(on_core / hw.clock_mhz, in_dram / hw.dram_bytes_per_us)


def roofline(op: Linear) -> tuple[float, str]:
    """The least time at the model's own precision, with every core busy and DRAM at its measured rate."""
    hw = op.hw
    products = op.out_batch * op.mt * op.kt * op.nt
    compute = products * CYCLES_PER_TILE_PRODUCT[op.fidelity] / hw.cores / hw.clock_mhz
    traffic = (
        (op.source.kind == "dram") * op.batch * op.mt * op.kt * TILE_BYTES[op.in_dtype]
        + (op.weight_memory != "l1") * op.weight_batch * op.kt * op.nt * TILE_BYTES[op.weight_dtype]
        + (op.target.kind == "dram") * op.out_batch * op.mt * op.nt * TILE_BYTES[op.out_dtype]
    )
    return max((compute, "compute"), (traffic / hw.dram_bytes_per_us, "DRAM"))


def work_of(plan: Plan) -> Work:
    op, variant, steps = plan.op, plan.variant, plan.steps
    copied = 0
    height: float
    width: float
    sub_h: float
    sub_w: float
    if variant in MULTICASTS:
        down, across = plan.split
        depth, height, width = plan.in0_block_w, plan.out_block_h, plan.out_block_w
        sub_h, sub_w = plan.out_subblock_h, plan.out_subblock_w
        blocks = plan.passes * (plan.per_core_M // plan.out_block_h) * (plan.per_core_N // plan.out_block_w)
    elif variant == "minimal":
        down, across = plan.minimal_split
        tall, wide = ceil_div(plan.rows, down), ceil_div(op.nt, across)
        # A block at the edge is cut short for the multiplication, but is copied out whole.
        blocks_down, blocks_across = ceil_div(tall, plan.M_block_size), ceil_div(wide, plan.N_block_size)
        depth, height, width = plan.K_block_size, tall / blocks_down, wide / blocks_across
        copied = plan.M_block_size * plan.N_block_size
        sub_h, sub_w = min(plan.subblock_h, height), min(plan.subblock_w, width)
        blocks = blocks_down * blocks_across
    elif variant == "reuse":
        shares = max(1, plan.rows // plan.per_core_M)
        down, across = min(shares, plan.grid_x * plan.grid_y), 1
        depth, height, width = plan.in0_block_w, min(plan.per_core_M, op.mt), op.nt
        sub_h, sub_w = plan.out_subblock_h, plan.out_subblock_w
        blocks = ceil_div(shares, down) * max(plan.per_core_M // op.mt, 1)
    else:
        share = ceil_div(op.nt, op.hw.dram_banks)
        depth, height, width = plan.in0_block_w, 1, share
        down, across, blocks = 1, ceil_div(op.nt, share), 1
        sub_h, sub_w = 1, min(share, registers(plan.fp32_dest_acc_en))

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
    reloaded = area * TILE_BYTES[partial_dtype(plan)] * (steps > 1 and not packer_accumulates(plan))
    finish = area * (op.bias * BIAS_CYCLES + plan.fuse_activation * ACTIVATION_CYCLES[op.activation])
    return Work(
        blocks=blocks,
        steps=steps,
        tiles=area,
        subblocks=subblocks,
        math_cycles=area * depth * CYCLES_PER_TILE_PRODUCT[plan.math_fidelity],
        unpacked=subblocks * depth * (sub_h * in0 + sub_w * in1) + reloaded,
        finish_cycles=finish + copied * COPY_CYCLES,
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
