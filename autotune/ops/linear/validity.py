"""Which configs are valid: each parameter's values, what ttnn runs correctly, and what fits a core's L1.

A parameter's values follow from a plan that holds the parameters before it. They come best guess first, so
the first valid config is what a person would write by hand. The usual values leave out configs that are the
same program as another, or plainly slower.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from autotune.hardware import FIDELITIES, TILE_BYTES, Hardware, ceil_div
from autotune.ops.compute import subblock_sides
from autotune.ops.linear.plan import MINIMAL_BLOCKS, MULTICASTS, PARAMETERS, SPLIT, Plan, rule
from autotune.ops.linear.problem import DTYPES, Linear, linear_of
from autotune.space.memory import L1, first_cores
from autotune.space.params import Config, Exhaustive, OnRequest, Rule, Value, divisors

SMALL_SHARE = 8  # tiles a side; up to here, fewer cores can be faster
SLACK = 1.5  # above it, how much more than the least a core may be given
# minimal_matmul's blocks need not divide anything, nor fit within a core's share.
ROUND_SIDES = (8, 4, 16, 2, 1)
EVERY_SIDE_UP_TO = 16
ROWS, COLUMNS = 0, 1
X, Y = 0, 1
_PLACEMENT = (*SPLIT, "fuse_activation", "weight_dtype")
_BLOCKS = ("out_block_h", "out_block_w", "in0_block_w", *MINIMAL_BLOCKS)
_L1_USE = (*_PLACEMENT, *_BLOCKS, "fp32_dest_acc_en", "packer_l1_acc")


class Offer(NamedTuple):
    usual: Sequence[Value]
    more: Sequence[Value] = ()  # that only `--set` reaches


def parameters(variant: str) -> dict[str, OnRequest]:
    """As keywords of `Space.variant`."""
    order = PARAMETERS[variant]

    def parameter(name: str) -> OnRequest:
        if name == "weight_dtype":
            return OnRequest(_weight_dtypes, _weight_dtypes)
        offer, reads = _OFFERS[name]
        earlier, label = [item for item in order[: order.index(name)] if item in reads], f"values of {name}"
        return OnRequest(
            rule(variant, lambda plan: offer(plan).usual, earlier, label),
            rule(variant, lambda plan: [value for part in offer(plan) for value in part], earlier, label),
        )

    return {name: parameter(name) for name in order}


def bank_readers(own: int, hw: Hardware) -> Exhaustive[int]:
    """How many cores may read one bank of DRAM, the model's number first."""
    return Exhaustive(dict.fromkeys([own, 1, *((2, 3) if hw.arch == "blackhole" else ())]))


def _weight_dtypes(p: Config) -> tuple[str, ...] | None:
    """It is a parameter only if `--set` gave it several values."""
    return (linear_of(p).weight_dtype, *DTYPES) if "weight_dtype" in p.tuned else None


def _both(first: bool) -> Offer:
    return Offer([first, not first])


def _packer_flags(plan: Plan) -> Offer:
    own = plan.op.packer_acc
    return Offer([own], [not own]) if plan.calls == "minimal_matmul" else _both(own)  # which ignores it


def _fusions(plan: Plan) -> Offer:
    op = plan.op
    no_slot = plan.variant == "default" and not op.keyword_fuses
    if op.activation == "none" or no_slot or plan.variant == "reuse" or op.batch < op.weight_batch:
        return Offer([False])
    return _both(op.activation_fused)


def _grid_sides(plan: Plan, axis: int) -> Offer:
    op = plan.op
    limit = op.hw.grid_x if axis == X else op.hw.grid_y
    every = range(limit, 1 if plan.variant == "minimal" else 0, -1)
    if plan.variant == "mcast2d":
        total, held = _extent(plan, COLUMNS if (axis == X) != plan.transpose_mcast else ROWS)
        holding = [cores for share in held if (cores := ceil_div(total, share)) <= limit]
        return Offer(holding + _core_counts(total, limit), every)
    # The cores fill the grid by rows, so it may be as wide as the model's shards.
    shards = [item.rectangle for item in (op.target, op.source) if item.kind == MULTICASTS.get(plan.variant)]
    widths = [width for width, height in filter(None, shards) if height > 1 and axis == X]
    return Offer([*widths, limit], every)


def _shares(plan: Plan, side: int) -> Offer:
    op = plan.op
    if plan.variant == "reuse":
        heights = [*divisors(op.mt)[:-1], *(op.mt * count for count in divisors(op.batch))]
        return Offer(heights if side == ROWS else [op.nt])
    if plan.variant == "dram_sharded":
        held = [op.target.shard_tiles()[COLUMNS]] if op.target.sharded else []
        even = [ceil_div(op.nt, plan.in0_cores), ceil_div(op.nt, op.hw.dram_banks)]
        return Offer(held + even, range(ceil_div(op.nt, op.hw.cores), op.nt + 1))
    total, held = _extent(plan, side)
    if plan.variant == "mcast2d":
        most = plan.grid_x if (side == COLUMNS) != plan.transpose_mcast else plan.grid_y
        counts, held = [most], [share for share in held if ceil_div(total, share) == most]
    else:
        most = plan.grid_x * plan.grid_y if (side == COLUMNS) == (plan.variant == "mcast1d_in0") else 1
        counts, held = _core_counts(total, most), [share for share in held if ceil_div(total, share) <= most]
    even = [share for cores in counts for share in _even_shares(total, cores)]
    return Offer(held + even, range(ceil_div(total, most), total + 9))  # up to a sub-block of padding


def _extent(plan: Plan, side: int) -> tuple[int, list[int]]:
    """The result's tiles along a side, and the shares of them that use the model's shards in place."""
    op = plan.op
    total, layouts = (plan.rows, (op.target, op.source)) if side == ROWS else (op.nt, (op.target,))
    return total, [item.shard_tiles()[side] for item in layouts if item.kind == MULTICASTS[plan.variant]]


def _core_counts(total: int, limit: int) -> list[int]:
    """The numbers of cores worth sharing `total` tiles among, most first."""
    largest = max(SMALL_SHARE, SLACK * ceil_div(total, limit))
    shares = dict.fromkeys(ceil_div(total, cores) for cores in range(limit, 0, -1))
    return [ceil_div(total, share) for share in shares if share <= largest]


def _even_shares(total: int, cores: int) -> list[int]:
    """The least share, and padded ones on the same cores that divide into better sub-blocks."""
    least = ceil_div(total, cores)
    padded = (ceil_div(least, step) * step for step in (2, 4, 8) if least > SMALL_SHARE)
    return [least, *(share for share in padded if ceil_div(total, share) == ceil_div(total, least))]


def _input_shardings(plan: Plan) -> Offer:
    if plan.variant == "reuse":
        return Offer([reads_in_place(plan)])
    if plan.op.source.sharded:
        return Offer([reads_in_place(plan)], [False])
    if not plan.fuse_batch or (plan.variant != "mcast2d" and plan.grid_x != plan.op.hw.grid_x):
        return Offer([False])
    if plan.variant == "mcast1d_in0" and plan.per_core_M != plan.rows:
        return Offer([False])
    # Sharding pays where a few cores would otherwise fetch the whole input for the rest.
    pays = plan.variant != "mcast1d_in1" and plan.split[COLUMNS] > 1
    return _both(False) if pays else Offer([False], [True])


def _storage_cores(plan: Plan) -> Offer:
    op = plan.op
    counts = (op.source.cores, *divisors(op.kt)[::-1])
    return Offer([cores for cores in counts if 0 < cores <= op.hw.cores and op.kt % cores == 0])


def _depths(plan: Plan) -> Offer:
    op, depth = plan.op, plan.op.kt
    if plan.variant == "dram_sharded":
        depth //= plan.in0_cores
    elif plan.shard_in and plan.variant == "reuse":
        return Offer([depth])
    elif plan.shard_in and op.source.sharded:
        depth = op.source.shard_tiles()[COLUMNS]
    return Offer(divisors(depth)[::-1])


def _block_heights(plan: Plan) -> Offer:
    # A sharded result is written in the order that it is computed, which must be row by row.
    by_rows = plan.out_block_w != plan.per_core_N and plan.target.sharded
    return Offer([1] if by_rows else divisors(plan.per_core_M)[::-1])


def _subblock_widths(plan: Plan) -> Offer:
    block = {"reuse": "per_core_N", "minimal": "N_block_size"}.get(plan.variant, "out_block_w")
    return Offer(subblock_sides(getattr(plan, block), plan.fp32_dest_acc_en))


def _subblock_heights(plan: Plan) -> Offer:
    if plan.variant == "minimal":
        return Offer(subblock_sides(plan.M_block_size, plan.fp32_dest_acc_en, beside=plan.subblock_w))
    if plan.out_subblock_w != plan.per_core_N and plan.target.sharded:
        return Offer([1])
    height = min(plan.per_core_M, plan.op.mt) if plan.variant == "reuse" else plan.out_block_h
    return Offer(subblock_sides(height, plan.fp32_dest_acc_en, beside=plan.out_subblock_w))


def _minimal_blocks(total: int, cores: int) -> Offer:
    share = ceil_div(total, cores)
    rounded = [size for size in ROUND_SIDES if size <= share]
    fitting = [size for size in divisors(share)[::-1] if size <= 32]
    small = range(1, min(total, EVERY_SIDE_UP_TO) + 1)
    return Offer([*rounded, *fitting, *small], range(1, max(share, 32) + 1))


# Each parameter's offer, and the parameters that it reads.
_OFFERS: dict[str, tuple[Callable[[Plan], Offer], Sequence[str]]] = {
    "fuse_batch": (lambda plan: Offer([plan.op.weight_batch == 1], [False]), ()),
    "transpose_mcast": (lambda plan: _both(plan.op.source.column_major or plan.op.target.column_major), ()),
    "grid_x": (lambda plan: _grid_sides(plan, X), SPLIT),
    "grid_y": (lambda plan: _grid_sides(plan, Y), SPLIT),
    "per_core_M": (lambda plan: _shares(plan, ROWS), SPLIT),
    "per_core_N": (lambda plan: _shares(plan, COLUMNS), SPLIT),
    "shard_in": (_input_shardings, SPLIT),
    "in0_cores": (_storage_cores, ()),
    "reshard": (lambda plan: Offer([plan.op.source.sharded or plan.op.target.sharded]), ()),
    "out_block_w": (lambda plan: Offer(divisors(plan.per_core_N)[::-1]), ["per_core_N"]),
    "out_block_h": (_block_heights, [*SPLIT, "out_block_w"]),
    "in0_block_w": (_depths, ["shard_in", "in0_cores"]),
    "M_block_size": (lambda plan: _minimal_blocks(plan.rows, plan.minimal_split[ROWS]), SPLIT),
    "K_block_size": (lambda plan: _minimal_blocks(plan.op.kt, 1), ()),
    "N_block_size": (lambda plan: _minimal_blocks(plan.op.nt, plan.minimal_split[COLUMNS]), SPLIT),
    "fp32_dest_acc_en": (lambda plan: _both(plan.op.fp32_acc), ()),
    "packer_l1_acc": (_packer_flags, ()),
    "fuse_activation": (_fusions, ()),
    "out_subblock_w": (_subblock_widths, ["per_core_N", "out_block_w", "fp32_dest_acc_en"]),
    "out_subblock_h": (_subblock_heights, [*SPLIT, "out_block_h", "out_subblock_w", "fp32_dest_acc_en"]),
    "subblock_w": (_subblock_widths, ["N_block_size", "fp32_dest_acc_en"]),
    "subblock_h": (_subblock_heights, ["M_block_size", "subblock_w", "fp32_dest_acc_en"]),
    "math_fidelity": (lambda plan: Offer(plan.op.compute.fidelities(), FIDELITIES), ()),
}


def fits(plan: Plan) -> bool:
    return peak_bytes(plan) <= plan.op.hw.l1_bytes


def peak_bytes(plan: Plan) -> int:
    depth = plan.in0_block_w if plan.shard_in else None  # It decides nothing but an input's shards.
    held, sharded_out = _tensor_bytes(plan.variant, plan.op, (*map(vars(plan).get, _PLACEMENT), depth))
    return held + buffer_bytes(plan, sharded_out)


@functools.lru_cache(maxsize=4096)
def _tensor_bytes(variant: str, op: Linear, placement: tuple[Value | None, ...]) -> tuple[int, bool]:
    """Freed intermediates still count: buffers grow from the bottom of L1 and cannot use the holes."""
    plan = Plan(variant, op, dict(zip((*_PLACEMENT, "in0_block_w"), placement, strict=True)))
    hw, source, target = op.hw, plan.source, plan.target
    rows, out_rows = op.batch * op.mt, op.out_batch * op.mt
    held = op.source.l1_bytes(rows, op.kt, op.in_dtype, hw) * (2 if op.gelu_before else 1)
    if source != op.source:
        held += source.l1_bytes(rows, op.kt, op.in_dtype, hw)
    if op.weight_memory == "l1":
        for dtype in {op.weight_dtype, plan.weight_dtype}:
            held += L1.l1_bytes(op.weight_batch * op.kt, op.nt, dtype, hw)
    result = target.l1_bytes(out_rows, op.nt, op.out_dtype, hw)
    as_wanted = op.target.l1_bytes(out_rows, op.nt, op.out_dtype, hw)
    later = max(result, as_wanted) if plan.separate_activation else 0
    if target != op.target:
        later += as_wanted
    return held + result + later, target.sharded


def packer_accumulates(plan: Plan) -> bool:
    """ttnn drops `packer_l1_acc` when K has too few blocks to gain from it."""
    if plan.variant == "minimal":
        return plan.steps > 1
    eager = plan.variant in ("dram_sharded", "mcast1d_in0") or plan.op.bias
    return plan.packer_l1_acc and plan.steps > (1 if eager else 2)


def partial_dtype(plan: Plan) -> str:
    """How partial sums are held between blocks of K."""
    if plan.fp32_dest_acc_en:
        return "float32"
    return "bfloat16" if plan.variant == "minimal" or packer_accumulates(plan) else plan.op.out_dtype


def buffer_bytes(plan: Plan, sharded_out: bool) -> int:
    op = plan.op
    if plan.variant == "default":
        return 0
    in0, in1, out = TILE_BYTES[op.in_dtype], TILE_BYTES[plan.weight_dtype], TILE_BYTES[op.out_dtype]
    partial, bias = TILE_BYTES[partial_dtype(plan)], TILE_BYTES[op.bias_dtype] if op.bias else 0
    if plan.variant == "minimal":
        height, width = plan.M_block_size, plan.N_block_size
        operands = 2 * plan.K_block_size * (height * in0 + width * in1)
        return operands + height * width * (2 * out + partial) + width * bias
    # A sharded result is written in place, and partial sums of its dtype share its buffer.
    depth, written = plan.in0_block_w, 0 if sharded_out else out
    apart = 0 if partial == out else partial
    if plan.variant == "dram_sharded":
        width = ceil_div(op.nt, op.hw.dram_banks)
        operands = depth * (2 * in0 + 3 * width * in1 if plan.steps > 1 else in0 + width * in1)
        # ttnn pads a core's columns to whole sub-blocks.
        return operands + (width + 7) * (out + apart + bias)
    if plan.variant == "reuse":
        height = 0 if plan.shard_in else min(plan.per_core_M, op.mt)
        return 2 * depth * (height * in0 + op.nt * in1) + plan.per_core_M * op.nt * (written + apart)

    height, width = plan.out_block_h, plan.out_block_w
    copies = 2 if plan.steps > 1 or (op.batch > 1 and not plan.fuse_batch) else 1
    first = copies * height * depth * in0
    if op.batch < op.weight_batch:
        first = plan.per_core_M * op.kt * in0
    if sharded_out and height != plan.per_core_M:
        apart = partial
    return first + copies * width * depth * in1 + height * width * (written + apart) + width * bias


def constraints(variant: str) -> list[Rule]:
    safe = (rule(variant, is_safe, reads.split()) for is_safe, reads in safety_rules(variant))
    return [rule(variant, applies), *safe, rule(variant, fits, _L1_USE)]


def safety_rules(variant: str) -> list[tuple[Callable[[Plan], bool], str]]:
    """ttnn accepts what these refuse, and then goes wrong. Each comes with the parameters that it reads."""
    if variant == "reuse":
        return [(_reuses_safely, "grid_x grid_y per_core_M in0_block_w packer_l1_acc")]
    padding = _pads_safely, "fuse_batch per_core_M per_core_N"
    blocks = _keeps_input_whole, "per_core_M per_core_N out_block_h out_block_w"
    return [padding, blocks] if variant in MULTICASTS else []


def applies(plan: Plan) -> bool:
    """Whether the variant can compute this problem at all."""
    op = plan.op
    if plan.variant == "dram_sharded":
        layouts = [layout for layout in (op.source, op.target) if layout.sharded]
        by_width = all(layout.kind == "width" and not layout.column_major for layout in layouts)
        return op.out_batch * op.mt == 1 and by_width and op.weight_memory != "l1"
    if plan.variant == "reuse":
        return op.batch == op.weight_batch > 1
    if plan.variant == "minimal":
        return op.weight_batch == 1 and min(op.hw.grid_x, op.hw.grid_y) > 1
    return op.batch >= op.weight_batch or plan.variant in ("mcast1d_in1", "default")


def reads_in_place(plan: Plan) -> bool:
    """Whether this split of the work can read the model's sharded input as it is."""
    given, op = plan.op.source, plan.op
    if plan.variant == "reuse":
        whole_rows = given.kind == "height" and given.shard_tiles() == (plan.per_core_M, op.kt)
        return whole_rows and given.cores * plan.per_core_M == plan.rows
    if given.kind != MULTICASTS[plan.variant] or given.column_major != plan.transpose_mcast:
        return False
    height, width = given.shard_tiles()
    if height != plan.per_core_M or not plan.fuse_batch or op.kt % width:
        return False
    if given.cores != plan.split[0] * (op.kt // width):
        return False
    if plan.variant == "mcast2d":
        assert given.rectangle
        return given.rectangle[0 if plan.transpose_mcast else 1] == plan.split[0]
    placed = first_cores(given.cores, plan.grid_x)
    same_cores = given.rectangle == placed and (placed is not None or plan.grid_x == op.hw.grid_x)
    return same_cores and given.cores <= plan.grid_x * plan.grid_y


def _pads_safely(plan: Plan) -> bool:
    """A first row of cores that is padded writes past the result, and the result itself looks right.

    mcast1d_in1 gives wrong values unless each core has exactly all the columns.
    """
    if plan.variant == "mcast1d_in1" and plan.per_core_N != plan.op.nt:
        return False
    return plan.per_core_M <= plan.rows or plan.variant == "mcast1d_in0"


def _keeps_input_whole(plan: Plan) -> bool:
    """One input against batched weights hangs if a core has several out-blocks."""
    one_block = (plan.out_block_h, plan.out_block_w) == (plan.per_core_M, plan.per_core_N)
    return one_block or plan.op.batch >= plan.op.weight_batch


def _reuses_safely(plan: Plan) -> bool:
    """Several parts of a matrix on a core give wrong values. Several matrices hang if the packer adds."""
    if plan.per_core_M < plan.op.mt:
        return plan.rows // plan.per_core_M <= plan.grid_x * plan.grid_y
    return plan.per_core_M == plan.op.mt or not packer_accumulates(plan)
