"""Each variant's parameters.

Values come best guess first, so the first valid config is what a person would write by hand. The
default values leave out configs that are the same program as another, or plainly slower. `--set`
reaches those too, and then a rule is asked with `every`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from autotune.hardware import Hardware, ceil_div
from autotune.ops.compute import subblock_sides
from autotune.ops.linear.calls import MULTICASTS
from autotune.ops.linear.plan import SPLIT, Plan, plan_of, rule
from autotune.ops.linear.problem import Linear, linear_of, weight_dtypes
from autotune.ops.linear.validity import reads_in_place
from autotune.space.params import Config, Exhaustive, OnRequest, Rule, closed, divisors

SMALL_SHARE = 8  # tiles a side; up to here, fewer cores can be faster
SLACK = 1.5  # above it, how much more than the least a core may be given
# minimal_matmul's blocks need not divide anything, nor fit within a core's share.
ROUND_SIDES = (8, 4, 16, 2, 1)
EVERY_SIDE_UP_TO = 16
ROWS, COLUMNS = 0, 1

Parameters = dict[str, Rule | OnRequest]


def parameters(variant: str) -> dict[str, OnRequest]:
    """The variant's parameters, as keywords of `Space.variant`."""
    accumulation: Parameters = {
        "fp32_dest_acc_en": _accumulations,
        "packer_l1_acc": _on_request(_packer_flags, variant=variant),
        "fuse_activation": partial(_fusions, variant=variant),
        "weight_dtype": weight_dtypes,
    }
    subblock_heights = rule(
        variant, _subblock_heights, (*SPLIT, "out_block_h", "out_subblock_w", "fp32_dest_acc_en")
    )
    own: Parameters
    if variant in MULTICASTS:
        own = {
            "fuse_batch": _on_request(_batch_fusions),
            **(_split_2d() if variant == "mcast2d" else _split_1d(variant)),
            "shard_in": _on_request(_input_shardings, variant=variant),
            "out_block_w": lambda per_core_N: divisors(per_core_N)[::-1],
            "out_block_h": partial(_block_heights, variant=variant),
            "in0_block_w": _multicast_depths,
            **accumulation,
            "out_subblock_w": out_subblock_w,
            "out_subblock_h": subblock_heights,
        }
    elif variant == "reuse":
        own = {
            **_whole_grid(least=1),
            "per_core_M": _reuse_shares,
            "per_core_N": lambda p: linear_of(p).nt,
            "shard_in": lambda c: reads_in_place(plan_of("reuse", c)),
            "in0_block_w": _reuse_depths,
            **accumulation,
            "out_subblock_w": _reuse_subblock_widths,
            "out_subblock_h": subblock_heights,
        }
    elif variant == "dram_sharded":
        own = {
            "in0_cores": _storage_cores,
            "per_core_N": _on_request(_storage_widths),
            "in0_block_w": lambda p, in0_cores: divisors(linear_of(p).kt // in0_cores)[::-1],
            **accumulation,
        }
    elif variant == "minimal":
        own = {
            **_whole_grid(least=2),
            **{f"{side}_block_size": _on_request(_minimal_blocks, side=side) for side in "MKN"},
            **accumulation,
            "subblock_w": lambda N_block_size, fp32_dest_acc_en: subblock_sides(
                N_block_size, fp32_dest_acc_en
            ),
            "subblock_h": _minimal_subblock_heights,
        }
    else:
        own = {"reshard": _has_shards, **accumulation}
    return closed({**own, "math_fidelity": _on_request(_fidelities)})


def bank_readers(own: int, hw: Hardware) -> Exhaustive[int]:
    """How many cores may read one bank of DRAM, the model's number first."""
    return Exhaustive(dict.fromkeys([own, 1, *((2, 3) if hw.arch == "blackhole" else ())]))


def _on_request(function: Rule, **keywords: object) -> OnRequest:
    return OnRequest(partial(function, every=False, **keywords), partial(function, every=True, **keywords))


def _split_2d() -> Parameters:
    return {
        "transpose_mcast": _orientations,
        "grid_x": _on_request(_grid_sides_2d, axis="x"),
        "grid_y": _on_request(_grid_sides_2d, axis="y"),
        "per_core_M": _on_request(_shares_2d, side=ROWS),
        "per_core_N": _on_request(_shares_2d, side=COLUMNS),
    }


def _split_1d(variant: str) -> Parameters:
    return {
        **_whole_grid(least=1, sharding=MULTICASTS[variant]),
        "per_core_M": _on_request(_shares_1d, variant=variant, side=ROWS),
        "per_core_N": _on_request(_shares_1d, variant=variant, side=COLUMNS),
    }


def _whole_grid(least: int, sharding: str | None = None) -> Parameters:
    """The whole grid, and one as wide as the model's shards of this kind, which the cores fill by rows."""

    def grid_x(p: Config, *, every: bool) -> list[int]:
        op = linear_of(p)
        rectangles = [layout.rectangle for layout in (op.target, op.source) if layout.kind == sharding]
        held = [width for width, height in filter(None, rectangles) if height > 1]
        return _distinct([*held, p.hw.grid_x], range(p.hw.grid_x, least - 1, -1) if every else ())

    def grid_y(p: Config, *, every: bool) -> list[int]:
        return _distinct([p.hw.grid_y], range(p.hw.grid_y, least - 1, -1) if every else ())

    return {"grid_x": _on_request(grid_x), "grid_y": _on_request(grid_y)}


def _fidelities(p: Config, *, every: bool) -> Sequence[str]:
    return linear_of(p).compute.fidelities(every)


def _accumulations(p: Config) -> Sequence[bool]:
    own = linear_of(p).fp32_acc
    return own, not own


def _packer_flags(p: Config, *, variant: str, every: bool) -> Sequence[bool]:
    op = linear_of(p)
    ignored = Plan(variant, op, {}).calls == "minimal_matmul" and not every
    return (op.packer_acc,) if ignored else (op.packer_acc, not op.packer_acc)


def _fusions(p: Config, *, variant: str) -> Sequence[bool]:
    op = linear_of(p)
    no_slot = variant == "default" and op.op == "linear" and op.core_grid == "none"
    if op.activation == "none" or no_slot or variant == "reuse" or op.batch < op.weight_batch:
        return (False,)
    return op.activation_fused, not op.activation_fused


def _batch_fusions(p: Config, *, every: bool) -> Sequence[bool]:
    if linear_of(p).weight_batch > 1:
        return (False,)
    return (True, False) if every else (True,)


def _has_shards(p: Config) -> bool:
    op = linear_of(p)
    return op.source.sharded or op.target.sharded


def _orientations(p: Config) -> Sequence[bool]:
    op = linear_of(p)
    transposed = op.source.column_major or op.target.column_major
    return transposed, not transposed


def _grid_sides_2d(
    p: Config, fuse_batch: bool, transpose_mcast: bool, *, axis: str, every: bool
) -> list[int]:
    op, limit = linear_of(p), p.hw.grid_x if axis == "x" else p.hw.grid_y
    side = COLUMNS if (axis == "x") != transpose_mcast else ROWS
    total = _length(op, fuse_batch, side)
    held = [ceil_div(total, share) for share in _held_shares(op, "block", side)]
    usual = [cores for cores in held if cores <= limit] + _core_counts(total, limit)
    return _distinct(usual, range(limit, 0, -1) if every else ())


def _shares_2d(
    p: Config, fuse_batch: bool, transpose_mcast: bool, grid_x: int, grid_y: int, *, side: int, every: bool
) -> list[int]:
    op, cores = linear_of(p), grid_x if (side == COLUMNS) != transpose_mcast else grid_y
    total = _length(op, fuse_batch, side)
    held = [share for share in _held_shares(op, "block", side) if ceil_div(total, share) == cores]
    return _distinct(held, _even_shares(total, cores), _any_share(total, cores) if every else ())


def _shares_1d(
    p: Config, fuse_batch: bool, grid_x: int, grid_y: int, *, variant: str, side: int, every: bool
) -> list[int]:
    op, shared = linear_of(p), COLUMNS if variant == "mcast1d_in0" else ROWS
    total, limit = _length(op, fuse_batch, side), grid_x * grid_y if side == shared else 1
    held = [share for share in _held_shares(op, MULTICASTS[variant], side) if ceil_div(total, share) <= limit]
    even = [share for cores in _core_counts(total, limit) for share in _even_shares(total, cores)]
    return _distinct(held, even, _any_share(total, limit) if every else ())


def _length(op: Linear, fuse_batch: bool, side: int) -> int:
    return op.nt if side == COLUMNS else op.rows(fuse_batch)


def _held_shares(op: Linear, sharding: str, side: int) -> list[int]:
    """The tiles a core with which the matmul reads or writes the model's shards in place."""
    layouts = (op.target, op.source) if side == ROWS else (op.target,)
    return [layout.shard_tiles()[side] for layout in layouts if layout.kind == sharding]


def _core_counts(total: int, limit: int) -> list[int]:
    """The numbers of cores worth sharing `total` tiles among, most first."""
    largest = max(SMALL_SHARE, SLACK * ceil_div(total, limit))
    shares = (ceil_div(total, cores) for cores in range(limit, 0, -1))
    return _distinct(ceil_div(total, share) for share in shares if share <= largest)


def _even_shares(total: int, cores: int) -> list[int]:
    """The least share, and padded ones on the same cores that divide into better sub-blocks."""
    least = ceil_div(total, cores)
    padded = (ceil_div(least, step) * step for step in (2, 4, 8) if least > SMALL_SHARE)
    return [least, *(share for share in padded if ceil_div(total, share) == ceil_div(total, least))]


def _any_share(total: int, cores: int) -> range:
    """From the least share up to all the tiles and a sub-block of padding."""
    return range(ceil_div(total, cores), total + 9)


def _input_shardings(c: Config, *, variant: str, every: bool) -> Sequence[bool]:
    plan = plan_of(variant, c)
    if plan.op.source.sharded:
        if not reads_in_place(plan):
            return (False,)
        return (True, False) if every else (True,)
    if not plan.fuse_batch or (variant != "mcast2d" and plan.grid_x != plan.op.hw.grid_x):
        return (False,)
    if variant == "mcast1d_in0" and plan.per_core_M != plan.rows:
        return (False,)
    # Sharding pays where a few cores would otherwise fetch the whole input for the rest.
    return (False, True) if every or (variant != "mcast1d_in1" and plan.split[COLUMNS] > 1) else (False,)


def _block_heights(c: Config, *, variant: str) -> Sequence[int]:
    # A sharded result is written in the order that it is computed, which must be row by row.
    if c.out_block_w != c.per_core_N and plan_of(variant, c).target.sharded:
        return (1,)
    return divisors(c.per_core_M)[::-1]


def _multicast_depths(p: Config, shard_in: bool) -> Sequence[int]:
    op = linear_of(p)
    return divisors(op.source.shard_tiles()[COLUMNS] if shard_in and op.source.sharded else op.kt)[::-1]


def _reuse_depths(p: Config, shard_in: bool) -> Sequence[int]:
    depth = linear_of(p).kt
    return (depth,) if shard_in else divisors(depth)[::-1]


def _subblock_heights(plan: Plan) -> Sequence[int]:
    if plan.out_subblock_w != plan.per_core_N and plan.target.sharded:
        return (1,)
    height = min(plan.per_core_M, plan.op.mt) if plan.variant == "reuse" else plan.out_block_h
    return subblock_sides(height, plan.fp32_dest_acc_en, beside=plan.out_subblock_w)


def out_subblock_w(out_block_w: int, fp32_dest_acc_en: bool) -> Exhaustive[int]:
    return subblock_sides(out_block_w, fp32_dest_acc_en)


def _minimal_subblock_heights(M_block_size: int, subblock_w: int, fp32_dest_acc_en: bool) -> Sequence[int]:
    return subblock_sides(M_block_size, fp32_dest_acc_en, beside=subblock_w)


def _reuse_subblock_widths(per_core_N: int, fp32_dest_acc_en: bool) -> Sequence[int]:
    return subblock_sides(per_core_N, fp32_dest_acc_en)


def _reuse_shares(p: Config) -> Sequence[int]:
    op = linear_of(p)
    return [*divisors(op.mt)[:-1], *(op.mt * count for count in divisors(op.batch))]


def _storage_cores(p: Config) -> Sequence[int]:
    op = linear_of(p)
    counts = (op.source.cores, *divisors(op.kt)[::-1])
    return _distinct(cores for cores in counts if 0 < cores <= op.hw.cores and op.kt % cores == 0)


def _storage_widths(p: Config, in0_cores: int, *, every: bool) -> Sequence[int]:
    op = linear_of(p)
    held = [op.target.shard_tiles()[COLUMNS]] if op.target.sharded else []
    even = [ceil_div(op.nt, in0_cores), ceil_div(op.nt, op.hw.dram_banks)]
    return _distinct(held, even, range(ceil_div(op.nt, op.hw.cores), op.nt + 1) if every else ())


def _minimal_blocks(p: Config, grid_x: int, grid_y: int, *, side: str, every: bool) -> Sequence[int]:
    plan = Plan("minimal", linear_of(p), {"grid_x": grid_x, "grid_y": grid_y})
    down, across = plan.minimal_split
    total, cores = {"M": (plan.rows, down), "K": (plan.op.kt, 1), "N": (plan.op.nt, across)}[side]
    share = ceil_div(total, cores)
    rounded = [size for size in ROUND_SIDES if size <= share]
    fitting = [size for size in divisors(share)[::-1] if size <= 32]
    small = range(1, min(total, EVERY_SIDE_UP_TO) + 1)
    return _distinct(rounded, fitting, small, range(1, max(share, 32) + 1) if every else ())


def _distinct(*groups: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(value for group in groups for value in group))
