"""The time of a blocked matmul, from what each core reads, multiplies and writes.

A core computes its share an out-block at a time, and each out-block in steps along K. A step's
operands are read and multicast while the step before is multiplied, and the last step overlaps the
write. The core that writes also reads the weights, so those wait for the write, while the next
out-block's first block of in0 is fetched during it. The formula uses only arithmetic, so
`benchmarks/estimate.py` fits it by passing arrays.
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
    spread: float  # the share of the DRAM banks that those blocks lie in


class Work(NamedTuple):
    """What the busiest core does."""

    blocks: float
    steps: float  # an out-block
    tiles: float  # an out-block
    subblocks: float  # an out-block
    math_cycles: float  # a step
    unpacked: float  # bytes a step
    finish_cycles: float  # an out-block: bias and activation
    subblock_spread: float  # the share of the DRAM banks that the cores' sub-blocks lie in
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
    listener: float  # the share by which each slows a multicast
    dram_read_share: float  # of DRAM's measured rate
    dram_write_share: float
    l1_links: float  # how many links' worth of traffic to interleaved L1 the NoC carries
    read_conflict: float  # transfers slow down by their spread to these powers
    write_conflict: float
    subblock_conflict: float
    overlap: float  # the norm that joins stages: 1 adds their times, and infinity takes the longest


FITTED = Constants(
    pack=11.9,
    subblock=21.8,
    read_latency=173,
    write_latency=54.8,
    multicast_latency=518,
    listener=0.0176,
    dram_read_share=0.645,
    dram_write_share=0.546,
    l1_links=13,
    read_conflict=0.236,
    write_conflict=0.509,
    subblock_conflict=0.114,
    overlap=3.82,
)


def microseconds(work: Work, hw: Hardware, k: Constants = FITTED) -> float:
    link, dram = hw.noc_bytes_per_cycle, hw.dram_bytes_per_us / hw.clock_mhz

    def together(first: float, second: float, norm: float = k.overlap) -> float:
        return (first**norm + second**norm) ** (1 / norm)

    def on_core(stream: Stream) -> float:
        """One core's read, and then its multicast."""
        multicast = (k.multicast_latency + stream.size / link) * (1 + stream.listeners * k.listener)
        return stream.remote * (k.read_latency + stream.size / link) + (stream.listeners > 0) * multicast

    def on_chip(stream: Stream, dram_share: float, conflict: float) -> float:
        """All the cores' transfers, through what they share."""
        from_dram = stream.in_dram / (dram * dram_share * stream.spread**conflict)
        from_l1 = (stream.in_dram == 0) / (link * k.l1_links)
        return stream.remote * stream.size * stream.cores * (from_dram + from_l1)

    core0, core1 = on_core(work.in0), on_core(work.in1)
    chip0 = on_chip(work.in0, k.dram_read_share, k.read_conflict)
    chip1 = on_chip(work.in1, k.dram_read_share, k.read_conflict)
    fetch = together(together(core0, core1), chip0 + chip1)

    math = together(work.math_cycles * MATH_OVERHEAD, work.unpacked / UNPACK_BYTES_PER_CYCLE, 4)
    compute = math + work.tiles * k.pack + work.subblocks * k.subblock

    write_share = k.dram_write_share * work.subblock_spread**k.subblock_conflict
    sending = together(work.out.size / link, on_chip(work.out, write_share, k.write_conflict))
    write = work.out.remote * (work.subblocks * k.write_latency + sending)

    steps = (work.steps - 1) * together(compute, fetch)
    last = together(compute + work.finish_cycles, write)
    handover = together(last + together(core1, chip1), together(core0, chip0), 2)
    cycles = fetch + work.blocks * steps + (work.blocks - 1) * handover + last
    return hw.op_gap_us + cycles / hw.clock_mhz
