"""The estimate: a config as work for `pipeline`, plus the small ops around the matmul.

A core computes its share an out-block at a time, and each out-block in steps along K. A step's
operands are read and multicast while the step before is multiplied, and the last step overlaps the
write. The core that writes also reads the weights, so those wait for the write, while the next
out-block's first block of in0 is fetched during it. With only one step, in0 has one buffer, so that fetch
waits for the multiplication and overlaps less. Unless the packer adds the steps, each after the first also
reloads the partial sums. The formula uses only arithmetic, so `benchmarks/estimate.py` fits it to arrays.
"""

import math
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from autotune.errors import UNREADABLE, UsageError
from autotune.hardware import (
    CYCLES_PER_TILE_PRODUCT,
    PEAK_DRAM_BYTES_PER_US,
    TILE_BYTES,
    Hardware,
    ceil_div,
    hardware,
)
from autotune.ops.activations import OTHER
from autotune.ops.compute import registers
from autotune.ops.cost import SHARP
from autotune.ops.fields import FieldValues
from autotune.ops.linear.plan import MULTICASTS, Plan, likely_default
from autotune.ops.linear.problem import FIELDS, Linear, linear_of
from autotune.ops.linear.validity import fits, packer_accumulates, partial_dtype
from autotune.recipe import Data
from autotune.space.memory import SHARDINGS, Memory
from autotune.space.params import field_value
from autotune.space.pool import Candidate

# Cycles a tile. SiLU's is the gap between two profiled matmuls that differ only in it; the rest are guesses.
ACTIVATION_CYCLES = {"none": 0, "relu": 0, "gelu_approx": 300, "tanh": 1200, "gelu": 2400, "silu": 2400}
ACTIVATION_CYCLES[OTHER] = ACTIVATION_CYCLES["tanh"]
BIAS_CYCLES = 64
COPY_CYCLES = 32
# A space never lists a config that overflows L1, but a sweep may hold one, and it often looks fastest.
OVERFLOW_PENALTY = 4
DRAM_COLUMNS = 2  # each with half of the banks. Writes queue for a column, and reads for a bank.


class Stream(NamedTuple):
    """An operand's block for one step, or the result's out-block."""

    tiles: float
    size: float  # bytes
    remote: float  # 0 if the block is in the core's own L1, else 1
    in_dram: float  # 1, or 0 for other cores' L1
    cores: float  # that each move such a block at the same time
    listeners: float  # that each of those multicasts it to
    spread: float  # how evenly those blocks load DRAM, up to 1


class Work(NamedTuple):
    """What the busiest core does."""

    blocks: float
    steps: float  # an out-block
    tiles: float  # an out-block
    subblocks: float  # an out-block
    products: float  # of tiles, a step
    product_cycles: float  # at the fidelity
    unpacked: float  # bytes a step
    reloaded: float  # bytes of partial sums a step, unless the packer adds them
    finish_cycles: float  # an out-block: bias and activation
    subblock_spread: float  # the share of the DRAM banks that the cores' sub-blocks lie in
    from_banks: float  # 1 if each core streams its weights from a DRAM bank of its own, else 0
    in0: Stream
    in1: Stream
    out: Stream


class Constants(NamedTuple):
    """Times are in cycles."""

    product: float = 3.49  # beyond its arithmetic
    unpack_rate: float = 84  # bytes a cycle
    pack: float = 5.04  # a tile, each step
    subblock: float = 24  # handing the registers to the packer
    reload_rate: float = 31.7  # bytes of partial sums a cycle, out of the registers and back
    reload_subblock: float = 102  # switching the unpacker to them and back
    request: float = 40.4  # for a core to ask for a tile
    read_latency: float = 46.8
    multicast_latency: float = 728
    listener: float = 0.0121  # the share by which each slows a multicast
    in0_share: float = 0.615  # of DRAM's measured rate. The operands are read over different NoCs.
    in1_share: float = 0.873
    write_share: float = 0.589
    least_page: float = 711  # bytes: a smaller tile takes DRAM as long
    l1_links: float = 7.99  # how many links' worth of traffic to interleaved L1 the NoC carries
    read_conflict: float = 0.245  # transfers slow down by their spread to these powers
    write_conflict: float = 0.739
    subblock_conflict: float = 0.128
    restart: float = 1.3  # how much longer the weights' first block takes after a write
    overlap: float = 6.15  # the norm that joins stages: 1 adds their times, and infinity takes the longest


FITTED = Constants()


def microseconds(work: Work, hw: Hardware, k: Constants = FITTED) -> float:
    link, dram = hw.noc_bytes_per_cycle, hw.dram_bytes_per_us / hw.clock_mhz

    def together(first: float, second: float, norm: float = k.overlap) -> float:
        return (first**norm + second**norm) ** (1 / norm)

    def on_core(stream: Stream, scattered: float = 1) -> float:
        """One core's read, and then its multicast. A bank's own shards are not `scattered` over pages."""
        read = k.read_latency + together(stream.tiles * k.request, stream.size / link, SHARP)
        multicast = (k.multicast_latency + stream.size / link) * (1 + stream.listeners * k.listener)
        return stream.remote * scattered * read + (stream.listeners > 0) * multicast

    def on_chip(stream: Stream, dram_share: float, conflict: float, scattered: float = 1) -> float:
        """All the cores' transfers, through what they share."""
        paged = together(stream.size, scattered * stream.tiles * k.least_page, SHARP)
        from_dram = stream.in_dram * paged / (dram * dram_share * stream.spread**conflict)
        from_l1 = (1 - stream.in_dram) * stream.size / (link * k.l1_links)
        return stream.remote * stream.cores * (from_dram + from_l1)

    scattered = 1 - work.from_banks
    core0, core1 = on_core(work.in0), on_core(work.in1, scattered)
    chip0 = on_chip(work.in0, k.in0_share, k.read_conflict)
    peak_share = PEAK_DRAM_BYTES_PER_US[hw.arch] / hw.dram_bytes_per_us
    in1_share = scattered * k.in1_share + work.from_banks * peak_share
    chip1 = on_chip(work.in1, in1_share, k.read_conflict, scattered)
    fetch = together(together(core0, core1), chip0 + chip1)

    math = together(work.products * (work.product_cycles + k.product), work.unpacked / k.unpack_rate, SHARP)
    compute = math + work.tiles * k.pack + work.subblocks * k.subblock
    reload = work.reloaded / k.reload_rate + (work.reloaded > 0) * work.subblocks * k.reload_subblock

    write_share = k.write_share * work.subblock_spread**k.subblock_conflict
    write = work.out.remote * together(work.out.size / link, on_chip(work.out, write_share, k.write_conflict))

    first, middle = together(compute, fetch), together(compute + reload, fetch)
    steps = (work.steps > 1) * (first + (work.steps - 2) * middle)
    last = together(compute + reload + work.finish_cycles, write)
    one_buffer = work.steps == 1
    next_in0, next_in1 = together(core0 + one_buffer * compute, chip0), k.restart * together(core1, chip1)
    handover = together(last + next_in1, next_in0, one_buffer * 2 + (1 - one_buffer) * k.overlap)
    cycles = fetch + work.blocks * steps + (work.blocks - 1) * handover + last
    return hw.op_gap_us + cycles / hw.clock_mhz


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
        total += _small_op(results, op.out_dtype, op.target, op.target, hw, ACTIVATION_CYCLES[op.activation])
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
    """The least time at the model's own precision, with every core busy and DRAM at its best rate."""
    hw = op.hw
    products = op.out_batch * op.mt * op.kt * op.nt
    compute = products * CYCLES_PER_TILE_PRODUCT[op.fidelity] / hw.cores / hw.clock_mhz
    tensors = (
        (op.source.kind, op.batch * op.mt * op.kt, op.in_dtype),
        (op.weight_memory, op.weight_batch * op.kt * op.nt, op.weight_dtype),
        (op.target.kind, op.out_batch * op.mt * op.nt, op.out_dtype),
    )
    traffic = sum(count * TILE_BYTES[dtype] for place, count, dtype in tensors if place.startswith("dram"))
    one_row = op.out_batch * op.mt == 1  # Then `dram_sharded` applies.
    rate = PEAK_DRAM_BYTES_PER_US[hw.arch] if one_row else hw.dram_bytes_per_us
    return max((compute, "compute"), (traffic / rate, "DRAM"))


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


@lru_cache(4096)
def _spread(loops: tuple[tuple[float, float], ...], banks: int, parts: int) -> float:
    """The mean load of DRAM's equal `parts` over that of the busiest.

    Tiles go to the banks in turn. `loops` run over the tiles in flight, each with a count and a stride.
    """
    loads = [1] + [0] * (banks - 1)
    for count, stride in loops:
        offsets = Counter(index * int(stride) % banks for index in range(math.ceil(count))).items()
        loads = [sum(loads[bank - offset] * times for offset, times in offsets) for bank in range(banks)]
    size = banks // parts
    return sum(loads) / parts / max(sum(loads[first : first + size]) for first in range(0, banks, size))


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
    tall, wide = (plan.per_core_M, plan.per_core_N) if variant in MULTICASTS else (height, width)
    banks = op.hw.dram_banks
    in0_tiles = (down, tall * op.kt), (height, op.kt), (depth, 1)
    out_tiles = (down, tall * op.nt), (height, op.nt), (across, wide), (width, 1)
    transposed = op.recorded and op.recorded.keywords.get("transpose_b")  # Its rows then run along K too.
    from_banks = variant == "dram_sharded"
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
        products=area * depth,
        product_cycles=CYCLES_PER_TILE_PRODUCT[plan.math_fidelity],
        unpacked=subblocks * depth * (sub_h * in0 + sub_w * in1),
        reloaded=reloaded,
        finish_cycles=finish,
        subblock_spread=min(1, sub_w * across / math.gcd(op.nt, banks)),
        from_banks=from_banks,
        in0=Stream(
            tiles=height * depth * once,
            size=height * depth * in0 * once,
            remote=far or not source.sharded,
            in_dram=source.kind == "dram",
            cores=rows,
            listeners=max(across, source.cores if from_banks else 0) - 1,
            spread=_spread(in0_tiles, banks, banks),
        ),
        in1=Stream(
            tiles=depth * width,
            size=depth * width * in1,
            remote=True,
            in_dram=op.weight_memory != "l1",
            cores=readers,
            listeners=listeners,
            spread=min(1, depth / math.gcd(op.kt, banks)) if transposed else 1,
        ),
        out=Stream(
            tiles=area,
            size=area * out,
            remote=far or not target.sharded,
            in_dram=target.kind == "dram",
            cores=rows * columns,
            listeners=0,
            spread=_spread(out_tiles, banks, DRAM_COLUMNS),
        ),
    )


def replay_plans(fields: FieldValues) -> Callable[[Candidate], Plan]:
    """Reads a recorded sweep's rows as plans, given its constant columns."""
    if missing := [size for size in "mkn" if size not in fields]:
        raise UsageError(f"A sweep of linear needs one value for each of {', '.join(missing)}.")
    hw = hardware(fields.get("arch"), fields.get("device_grid"))
    typed = {name: field_value(name, value, FIELDS[name]) for name, value in fields.items() if name in FIELDS}
    op = linear_of({**typed, "hw": hw})
    if not (op.source.fits(hw) and op.target.fits(hw)):
        raise UsageError(f"The sweep's layouts need more cores than the {hw.grid} grid has.")
    defaults = {
        "grid_x": hw.grid_x,
        "grid_y": hw.grid_y,
        "out_subblock_h": 1,
        "out_subblock_w": 1,
        "transpose_mcast": False,
        "fuse_batch": op.weight_batch == 1,
        "shard_in": op.source.sharded,
        "reshard": False,
        **op.precision,
        "fuse_activation": op.activation != "none",
        **{name: value for name, value in fields.items() if name not in FIELDS},
    }

    def plan(candidate: Candidate) -> Plan:
        variant, params = candidate.variant, {**defaults, **candidate.params}
        whole = {"out_block_h": params.get("per_core_M"), "out_block_w": params.get("per_core_N")}
        params = {**whole, "in0_cores": params["grid_x"] * params["grid_y"], **params}
        planned = Plan(variant, op, params)
        # A sweep that gives only the kind of a sharding ran each config on the shards that suit it.
        suited = {}
        if variant == "dram_sharded":
            suited = {"in_memory": planned.source, "out_memory": planned.target}
        elif MULTICASTS.get(variant) == op.out_memory:
            suited = {"out_memory": planned.own_shards}
        ran: Data = {name: str(shards) for name, shards in suited.items() if typed.get(name) in SHARDINGS}
        if params.get("transpose_b"):
            ran["recorded_call"] = op.call.patched({"transpose_b": True})
        return Plan(variant, linear_of({**typed, **ran, "hw": hw}), params) if ran else planned

    return plan


def replay_prior(fields: FieldValues) -> Callable[[Candidate], float | None]:
    """The estimate for the rows of a recorded sweep, or None for a row that it cannot read."""
    plan = replay_plans(fields)

    def prior(candidate: Candidate) -> float | None:
        try:
            planned = plan(candidate)
            latency = estimate(planned) * (1 if fits(planned) else OVERFLOW_PENALTY)
        except UNREADABLE:  # Its variant or parameters are not those of `linear_space`.
            return None
        return latency if isinstance(latency, float) and 0 < latency < math.inf else None

    return prior
