"""The time of a blocked matmul, from what each core reads, multiplies and writes.

A core computes its share an out-block at a time, and each out-block in steps along K. In a step the
two operands are fetched (read, then multicast) while the step before is multiplied. The formula uses
only arithmetic, so `benchmarks/estimate.py` fits it by passing arrays.
"""

from __future__ import annotations

from typing import NamedTuple

from autotune.hardware import Hardware


class Stream(NamedTuple):
    """An operand's block for one step, or the result's out-block."""

    size: float  # bytes for one core; 0 if they are in its own L1
    in_dram: float  # 1 or 0
    cores: float  # that each move such a block at the same time
    listeners: float  # that each of those multicasts it to
    banks: float  # the share of the DRAM banks that one block lies in


class Work(NamedTuple):
    """What the busiest core does."""

    blocks: float
    steps: float
    math_cycles: float  # a step
    unpacked: float  # bytes a step
    packed: float  # bytes a step
    subblocks: float  # a step
    finish_cycles: float  # an out-block: bias and activation
    in0: Stream
    in1: Stream
    out: Stream


class Constants(NamedTuple):
    """Times are in cycles, and rates are shares of the chip's own."""

    launch: float = 3000
    math_overhead: float = 1.1
    unpack_bytes_per_cycle: float = 90
    subblock: float = 30
    read_latency: float = 500
    noc_share: float = 0.6
    multicast_latency: float = 300
    listener: float = 5
    dram_read_share: float = 1.0
    dram_write_share: float = 0.7
    overlap: float = 3


FITTED = Constants()


def cycles(work: Work, hw: Hardware, k: Constants = FITTED) -> float:
    blocks, steps, math_cycles, unpacked, packed, subblocks, finish, in0, in1, out = work
    noc, dram = hw.noc_bytes_per_cycle * k.noc_share, hw.dram_bytes_per_us / hw.clock_mhz
    p = k.overlap
    compute = ((math_cycles * k.math_overhead) ** 4 + (unpacked / k.unpack_bytes_per_cycle) ** 4) ** 0.25
    compute += subblocks * k.subblock
    fetch0, fetch1 = (
        (size > 0) * k.read_latency
        + size / noc
        + (n > 0) * (k.multicast_latency + n * k.listener + size / noc)
        for size, _, _, n, _ in (in0, in1)
    )
    reads = (in0.size * in0.cores * in0.in_dram + in1.size * in1.cores * in1.in_dram) / (
        dram * k.dram_read_share
    )
    write = out.size / noc + out.size * out.cores * out.in_dram / (dram * k.dram_write_share)
    step = (compute**p + fetch0**p + fetch1**p + reads**p) ** (1 / p)
    return k.launch + blocks * (steps * step + finish + write) + compute
