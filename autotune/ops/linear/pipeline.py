"""The time of a blocked matmul, from what each core reads, multiplies and writes.

A core computes its share an out-block at a time, and each out-block in steps along K. A step's
operands are read and multicast while the step before is multiplied, and the last step overlaps the
write. The formula uses only arithmetic, so `benchmarks/estimate.py` fits it by passing arrays.
"""

from __future__ import annotations

from typing import NamedTuple

from autotune.hardware import Hardware

# The recorded sweeps are bound by memory and cannot tell these two, so they are set by hand.
MATH_OVERHEAD = 1.1
UNPACK_BYTES_PER_CYCLE = 90


class Stream(NamedTuple):
    """An operand's block for one step, or the result's out-block."""

    size: float  # bytes
    remote: float  # 0 if the block is in the core's own L1, else 1
    in_dram: float  # 1, or 0 for other cores' L1
    cores: float  # that each move such a block at the same time
    listeners: float  # that each of those multicasts it to


class Work(NamedTuple):
    """What the busiest core does."""

    blocks: float
    steps: float  # an out-block
    tiles: float  # an out-block
    subblocks: float  # an out-block
    math_cycles: float  # a step
    unpacked: float  # bytes a step
    finish_cycles: float  # an out-block: bias and activation
    spread: float  # the share of the DRAM banks that a block of in0 lies in
    in0: Stream
    in1: Stream
    out: Stream


class Constants(NamedTuple):
    """Times are in cycles."""

    pack: float  # a tile, each step
    subblock: float  # handing the registers to the packer
    read_latency: float
    write_latency: float  # a sub-block
    multicast_latency: float
    listener: float  # its signal that it is ready
    noc_share: float  # of a link's rate, that one core's reads and writes reach
    dram_read_share: float  # of DRAM's measured rate
    dram_write_share: float
    l1_links: float  # how many links' worth of traffic to interleaved L1 the NoC carries
    bank_conflict: float  # reads slow down by the spread to this power
    overlap: float  # the norm that joins stages: 1 adds their times, and infinity takes the longest


FITTED = Constants(
    pack=8.45, subblock=18.6, read_latency=366, write_latency=50.8, multicast_latency=178, listener=15.2,
    noc_share=0.782, dram_read_share=0.654, dram_write_share=0.572, l1_links=40.7, bank_conflict=0.264,
    overlap=2.64,
)  # fmt: skip


def microseconds(work: Work, hw: Hardware, k: Constants = FITTED) -> float:
    in0, in1, out, p = work.in0, work.in1, work.out, k.overlap
    link, dram = hw.noc_bytes_per_cycle, hw.dram_bytes_per_us / hw.clock_mhz

    def on_core(stream: Stream) -> float:
        """One core's read, and then its multicast."""
        multicast = k.multicast_latency + stream.listeners * k.listener + stream.size / link
        read = k.read_latency + stream.size / (link * k.noc_share)
        return stream.remote * read + (stream.listeners > 0) * multicast

    def on_chip(stream: Stream, dram_share: float) -> float:
        """All the cores' transfers, through what they share."""
        each_byte = stream.in_dram / (dram * dram_share) + (stream.in_dram == 0) / (link * k.l1_links)
        return stream.remote * stream.size * stream.cores * each_byte

    reads = on_chip(in0, k.dram_read_share * work.spread**k.bank_conflict) + on_chip(in1, k.dram_read_share)
    fetch = (on_core(in0) ** p + on_core(in1) ** p + reads**p) ** (1 / p)
    math = ((work.math_cycles * MATH_OVERHEAD) ** 4 + (work.unpacked / UNPACK_BYTES_PER_CYCLE) ** 4) ** 0.25
    compute = math + work.tiles * k.pack + work.subblocks * k.subblock
    sending = ((out.size / (link * k.noc_share)) ** p + on_chip(out, k.dram_write_share) ** p) ** (1 / p)
    write = out.remote * (work.subblocks * k.write_latency + sending)
    step = (compute**p + fetch**p) ** (1 / p)
    last = ((compute + work.finish_cycles) ** p + write**p) ** (1 / p)
    return hw.op_gap_us + work.blocks * (fetch + (work.steps - 1) * step + last) / hw.clock_mhz
