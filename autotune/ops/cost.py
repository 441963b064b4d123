"""The general estimate: any op's time on the device, from its tensors, where they live and its cores.

It reads no config, so it ranks ops and placements, and never configs. It presumes a sound one, which ttnn's
default for a matmul often is not once a tensor is in L1. The formula uses only arithmetic, so
`benchmarks/cost.py` fits it by passing arrays.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from autotune.hardware import CYCLES_PER_TILE_PRODUCT, TILE, TILE_BYTES, Hardware, tiles
from autotune.recipe import word
from autotune.space.call import Call, TensorSpec
from autotune.space.memory import SHARDINGS

# These find a function of ttnn or an op code of its profiler, in lower case and without underscores.
COLLECTIVE = re.compile("allgather|allreduce|reducescatter|alltoall|allbroadcast|pointtopoint")
KINDS = {  # the first that matches; any other op applies a function to each element
    "attention": re.compile("sdpa|dotproductattention|latentattention|flashmla"),
    "convolution": re.compile("conv(?!ert)"),
    "matmul": re.compile("matmul|linear|addmm"),
    "window": re.compile("pool|sample"),
    "group_norm": re.compile("groupnorm"),
    "reduction": re.compile("norm|softmax|reduce(?!nc)|^(arg)?(sum|mean|max|min|var|std)$"),
    "series": re.compile(r"gelu|exp(?!and)|erf|log(?!ical)|pow|sigmoid|silu|sin|cos|tan|mish|softplus|div"),
    "sum": re.compile(r"reducenc|\b(add|sub|subtract)$"),
    "shuffle": re.compile("permute|transpose|reshape"),
    "conversion": re.compile("halo"),
    "copy": re.compile(
        "shard|tilize|slice|split|chunk|concat|heads|move|copy|clone|pad|cache|(?<!rotary)embedding"
        "|repeat|tolayout|tomemoryconfig|reallocate|typecast"
    ),
}
WRITES_A_PART = re.compile("slicewrite|shardedtointerleaved|cache|create.*heads|split|chunk")
READS_A_PART = re.compile("slice|concat|embedding|repeat")
IN_BLOCKS = ("attention", "convolution", "matmul", "reduction")  # these ask for many pages before they wait
INTEGER_TILE_BYTES = {"uint8": 1024, "uint16": 2048}  # the others have 32 bits
ROW_TILES = 2  # what a row of tiles costs a reduction, beyond its own tiles
OVERLAP = 3  # the norm that joins the stages: 1 adds their times, and infinity takes the longest
SHARP = 8  # a norm that is nearly a maximum


class Constants(NamedTuple):
    """Times are in cycles. From `attention` on, they are what that kind of op spends on a tile."""

    launch: float = 791
    compute_launch: float = 1610  # more, for any op but a copy
    request: float = 113  # for a core to ask for a page: a tile, or a row of a row-major tensor
    dram_latency: float = 370  # for it to wait for one
    l1_latency: float = 142
    l1_links: float = 1.41  # links' worth of traffic to interleaved L1, for each core on the grid's side
    l1_write: float = 2.13  # a write's cost, over a read's
    dram_write: float = 1.36
    dram_scatter: float = 7.88  # more, where a tile is written in pieces
    unpack: float = 17.4  # a tile product, beyond its arithmetic
    attention: float = 1100  # a tile of scores
    convolution: float = 139  # a tile of gathered input
    window: float = 2580  # pooling and sampling
    group_norm: float = 7260
    reduction: float = 1160
    series: float = 1670  # a function that is approximated, as GELU is
    sum: float = 66.7  # or a tile of a matmul's result
    shuffle: float = 3470  # taking a tile apart
    conversion: float = 89.4  # to another layout or dtype, or into a convolution's windows
    function: float = 250


FITTED = Constants()


class Traffic(NamedTuple):
    """Over the NoC. Shards in L1 have none."""

    pages: float = 0
    dram_pages: float = 0  # among those
    size: float = 0  # in bytes
    dram_size: float = 0


class Demand(NamedTuple):
    """What an op asks of the chip."""

    cores: float
    tiles: float  # on the busiest core, as are the next two
    products: float
    received: float  # bytes that other cores send it, or that it copies within its L1
    product_cycles: float  # of arithmetic, at the op's fidelity
    waits: float  # 1 if a core waits for each page before it asks for the next, else 0
    scatters: float  # 1 if it writes pieces of tiles, else 0
    reads: Traffic
    writes: Traffic


def device_us(call: Call, hw: Hardware, cores: int = 0, fidelity: str = "") -> float | None:
    """As a profile would show it: a trace adds `hw.op_gap_us`. None for a collective, or without tensors.

    `cores` and `fidelity` are what a profile says. By default they follow from the call.
    """
    found = demand_of(call, hw, cores, fidelity)
    return microseconds(*found, hw) if found else None


def microseconds(kind: str, demand: Demand, hw: Hardware, k: Constants = FITTED) -> float:
    link, reads, writes = hw.noc_bytes_per_cycle, demand.reads, demand.writes
    launch = k.launch if kind == "copy" else k.launch + k.compute_launch
    each_tile = {"copy": 0, "matmul": k.sum, **k._asdict()}[kind]

    def on_core(way: Traffic) -> float:
        latency = way.dram_pages * k.dram_latency + (way.pages - way.dram_pages) * k.l1_latency
        return (way.pages * k.request + demand.waits * latency + way.size / link) / demand.cores

    def together(*stages: float, norm: float = OVERLAP) -> float:
        return sum(stage**norm for stage in stages) ** (1 / norm)

    dram, noc = hw.dram_bytes_per_us / hw.clock_mhz, link * k.l1_links * math.sqrt(hw.cores)
    to_dram = writes.dram_size * (k.dram_write + demand.scatters * k.dram_scatter) / dram
    to_l1 = (writes.size - writes.dram_size) * k.l1_write / noc
    compute = demand.tiles * each_tile + demand.products * (demand.product_cycles + k.unpack)
    if kind == "matmul":  # Its cores finish a block at the same time, and wait until it is written.
        compute += together(on_core(writes), to_dram, to_l1)
    busy = together(
        compute,
        on_core(reads) + demand.received / link,
        on_core(writes),
        together((reads.dram_size + writes.dram_size) / dram, to_dram, norm=SHARP),
        (reads.size - reads.dram_size) / noc + to_l1,
    )
    # Nothing overlaps the first read.
    start = launch + (reads.pages > 0) * k.l1_latency + (reads.dram_pages > 0) * k.dram_latency
    return (start + busy) / hw.clock_mhz


def demand_of(call: Call, hw: Hardware, cores: int = 0, fidelity: str = "") -> tuple[str, Demand] | None:
    """The kind of op, and its demand."""
    name = call.name.casefold().replace("_", "")
    inputs = [tensor for tensor in call.tensors.values() if tensor.size]
    results = [tensor for tensor in call.outputs if tensor.size] or inputs[:1]  # it works in place
    if COLLECTIVE.search(name) or not results:
        return None
    inputs = [tensor for tensor in inputs if not tensor.is_integer] or inputs or results  # without indices
    x, result = inputs[0], results[0]
    kind = _kind(name, inputs, result)
    cores = cores or result.place().cores or x.place().cores or hw.cores
    count, products, received = max(_tiles(x), _tiles(result)), 0.0, 0.0
    reads, writes = _traffic(inputs), _traffic([result])
    if kind in ("copy", "conversion"):  # Another input is only the place for its result.
        if WRITES_A_PART.search(name):
            source = min(inputs, key=_tiles)
            count, reads = _tiles(source), _traffic([source])
            writes = _traffic([result], source.size / result.size)
        else:
            share = result.size / x.size if READS_A_PART.search(name) else 1
            count, reads = _tiles(result), _traffic([x], share)
        received = min(_bytes(x), _bytes(result)) / cores if _is_local(x) and _is_local(result) else 0
    elif kind == "reduction":
        count += ROW_TILES * _tile_rows(x)
    elif kind in ("convolution", "matmul") and len(inputs) > 1:
        weights = inputs[1]
        batch = 1 if kind == "convolution" else math.prod(weights.shape[:-2])
        products = _tile_rows(result) * _tiles(weights) / batch
        count = products / tiles(_width(result)) if kind == "convolution" else _tiles(result)
        # Cores that share only the rows each need a whole matrix of weights. Others form a square.
        by_rows = "height" in (x.place().kind, result.place().kind)
        received = _bytes(weights) / batch if by_rows else (_bytes(x) + _bytes(weights)) / math.sqrt(cores)
    elif kind == "attention":
        keys = max(tiles((1, 1, *tensor.shape)[-2]) for tensor in inputs)
        count = _tile_rows(x) * keys / (2 if call.keywords.get("is_causal") else 1)
        products = count * (tiles(_width(x)) + tiles(_width(result)))

    cores = min(cores, math.ceil(_tile_rows(x) if kind == "reduction" else max(count, reads.pages)))
    fidelity = fidelity or word((call.compute or {}).get("kwargs", {}).get("math_fidelity", ""))
    cycles = CYCLES_PER_TILE_PRODUCT.get(fidelity, CYCLES_PER_TILE_PRODUCT["HiFi2"])
    in_blocks = kind in IN_BLOCKS or name.endswith("tilize") or _is_local(x) or _is_local(result)
    scatters = kind == "shuffle" and "reshape" not in name
    on_busiest = math.ceil(count / cores), products / cores, received
    return kind, Demand(cores, *on_busiest, cycles, not in_blocks, scatters, reads, writes)


def _kind(name: str, inputs: Sequence[TensorSpec], result: TensorSpec) -> str:
    x = inputs[0]
    kind = next((kind for kind, pattern in KINDS.items() if pattern.search(name)), "function")
    moves_whole_pages = x.layout == "row_major" or x.shape[-2:] == result.shape[-2:][::-1]
    if kind == "copy" or (kind == "shuffle" and moves_whole_pages):
        return "copy" if (x.layout, x.dtype) == (result.layout, result.dtype) else "conversion"
    broadcasts = [tensor.shape for tensor in inputs[:2]] != [result.shape] * 2
    return "function" if kind == "sum" and broadcasts else kind


def _traffic(tensors: Sequence[TensorSpec], share: float = 1.0) -> Traffic:
    ways = [Traffic()]
    for tensor in tensors:
        if not _is_local(tensor):
            by_rows = tensor.layout == "row_major" and tensor.memory  # One from the host is tiled on its way.
            pages = share * (tensor.size / _width(tensor) if by_rows else _tiles(tensor))
            size, in_dram = share * _bytes(tensor), tensor.place().kind != "l1"
            ways.append(Traffic(pages, pages * in_dram, size, size * in_dram))
    return Traffic(*map(sum, zip(*ways, strict=True)))


def _is_local(tensor: TensorSpec) -> bool:
    return tensor.place().kind in SHARDINGS and tensor.place().buffer != "dram"


def _bytes(tensor: TensorSpec) -> float:
    return _tiles(tensor) * tile_bytes(tensor.dtype)


def tile_bytes(dtype: str) -> int:
    return (TILE_BYTES | INTEGER_TILE_BYTES).get(dtype, TILE_BYTES["float32"])


def _tiles(tensor: TensorSpec) -> float:
    if tensor.layout == "row_major":
        return tensor.size / TILE**2
    return math.prod(tensor.shape[:-2]) * math.prod(map(tiles, tensor.shape[-2:]))


def _tile_rows(tensor: TensorSpec) -> float:
    return _tiles(tensor) / tiles(_width(tensor))


def _width(tensor: TensorSpec) -> int:
    return (1, *tensor.shape)[-1]
