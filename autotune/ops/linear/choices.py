"""Each variant's parameters.

Values come best guess first, so the first valid config is what a person would write by hand. The
default values leave out configs that are the same program as another, or plainly slower; `--set`
reaches those too.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from autotune.hardware import FIDELITIES, ceil_div
from autotune.ops.linear.plan import GRID, MULTICASTS, SPLIT, Plan, rule
from autotune.ops.linear.problem import weight_dtypes
from autotune.ops.linear.validity import reads_in_place
from autotune.space.declare import Rule
from autotune.space.params import OnRequest, divisors

SMALL_SHARE = 8  # tiles a side; up to here, fewer cores can be faster
SLACK = 1.5  # above it, how much more than the least a core may be given
# minimal_matmul's blocks need not divide anything, nor fit within a core's share.
ROUND_SIDES = (8, 4, 16, 2, 1)
EVERY_SIDE_UP_TO = 16


def parameters(variant: str) -> dict[str, Any]:
    """The variant's parameters, as keywords of `Space.variant`."""

    def by(function: Callable[..., Any], reads: str = "", **keywords: Any) -> Rule:
        return rule(variant, functools.partial(function, **keywords), reads)

    def on_request(function: Callable[..., Any], reads: str = "", **keywords: Any) -> OnRequest:
        return OnRequest(*(by(function, reads, every=every, **keywords) for every in (False, True)))

    grid = {f"grid_{axis}": on_request(_grid_sides, "fuse_batch transpose_mcast", axis=axis) for axis in "xy"}
    accumulation = {
        "fp32_dest_acc_en": by(lambda plan: (plan.op.fp32_acc, not plan.op.fp32_acc)),
        "packer_l1_acc": on_request(_packer_flags),
        "fuse_activation": by(_fusions),
        "weight_dtype": weight_dtypes,
    }
    depth = {"in0_block_w": by(_depths, "shard_in in0_cores")}
    subblock = {
        "out_subblock_w": by(_subblock_widths, "out_block_w fp32_dest_acc_en"),
        "out_subblock_h": by(_subblock_heights, f"{SPLIT} out_block_h out_subblock_w fp32_dest_acc_en"),
    }
    if variant in MULTICASTS:
        own = {
            "fuse_batch": on_request(_batch_fusions),
            **({"transpose_mcast": by(_orientations)} if variant == "mcast2d" else {}),
            **grid,
            "per_core_M": on_request(_shares, GRID, side=0),
            "per_core_N": on_request(_shares, GRID, side=1),
            "shard_in": on_request(_input_shardings, f"{GRID} per_core_M per_core_N"),
            "out_block_w": lambda per_core_N: divisors(per_core_N)[::-1],
            "out_block_h": by(_block_heights, f"{SPLIT} out_block_w"),
            **depth,
            **accumulation,
            **subblock,
        }
    elif variant == "reuse":
        own = {
            **grid,
            "per_core_M": by(_reuse_shares),
            "per_core_N": by(lambda plan: plan.op.nt),
            "shard_in": by(reads_in_place, "per_core_M"),
            **depth,
            **accumulation,
            **subblock,
        }
    elif variant == "dram_sharded":
        own = {
            "in0_cores": by(_storage_cores),
            "per_core_N": on_request(_storage_widths, "in0_cores"),
            **depth,
            **accumulation,
        }
    elif variant == "minimal":
        own = {
            **grid,
            **{f"{side}_block_size": on_request(_minimal_blocks, GRID, side=side) for side in "MKN"},
            **accumulation,
            "subblock_w": by(_subblock_widths, "N_block_size fp32_dest_acc_en"),
            "subblock_h": by(_subblock_heights, "M_block_size subblock_w fp32_dest_acc_en"),
        }
    else:
        own = {"reshard": by(lambda plan: plan.op.source.sharded or plan.op.target.sharded), **accumulation}
    return {**own, "math_fidelity": on_request(_fidelities)}


def _fidelities(plan: Plan, every: bool) -> Sequence[str]:
    """A higher fidelity than the model's is never faster."""
    own = FIDELITIES.index(plan.op.fidelity)
    return FIDELITIES[own::-1] + (FIDELITIES[own + 1 :] if every else ())


def _packer_flags(plan: Plan, every: bool) -> Sequence[bool]:
    ignored = plan.calls == "minimal_matmul" and not every
    return (plan.op.packer_acc,) if ignored else (plan.op.packer_acc, not plan.op.packer_acc)


def _fusions(plan: Plan) -> Sequence[bool]:
    op = plan.op
    no_slot = plan.variant == "default" and op.op == "linear" and op.core_grid == "none"
    if op.activation == "none" or no_slot or plan.variant == "reuse" or op.batch < op.weight_batch:
        return (False,)
    return op.activation_fused, not op.activation_fused


def _batch_fusions(plan: Plan, every: bool) -> Sequence[bool]:
    if plan.op.weight_batch > 1:
        return (False,)
    return (True, False) if every else (True,)


def _orientations(plan: Plan) -> Sequence[bool]:
    transposed = plan.op.source.column_major or plan.op.target.column_major
    return transposed, not transposed


def _held_shares(plan: Plan, side: int) -> list[int]:
    """The tiles a core with which the matmul reads or writes the model's shards in place."""
    layouts = (plan.op.target, plan.op.source) if side == 0 else (plan.op.target,)
    kind = MULTICASTS[plan.variant]
    return [layout.shard_tiles(0, 0)[side] for layout in layouts if layout.kind == kind]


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


def _grid_sides(plan: Plan, axis: str, every: bool) -> Sequence[int]:
    op = plan.op
    limit = op.hw.grid_x if axis == "x" else op.hw.grid_y
    if plan.variant == "mcast2d":
        side = int((axis == "x") != plan.transpose_mcast)
        total = op.nt if side else plan.rows
        held = [ceil_div(total, share) for share in _held_shares(plan, side)]
        usual = [cores for cores in held if cores <= limit] + _core_counts(total, limit)
    else:
        kind = MULTICASTS.get(plan.variant)
        shards = [layout.rectangle for layout in (op.target, op.source) if layout.kind == kind]
        usual = [*(shard[0] for shard in shards if shard and shard[1] > 1 and axis == "x"), limit]
    least = 2 if plan.variant == "minimal" else 1
    return _distinct([*usual, *range(limit, least - 1, -1)] if every else usual)


def _shares(plan: Plan, side: int, every: bool) -> Sequence[int]:
    """`per_core_M` for side 0 and `per_core_N` for side 1."""
    total = plan.op.nt if side else plan.rows
    if plan.variant == "mcast2d":
        limit = plan.grid_x if bool(side) != plan.transpose_mcast else plan.grid_y
        counts = [limit]
    else:
        limit = plan.grid_x * plan.grid_y if bool(side) == (plan.variant == "mcast1d_in0") else 1
        counts = _core_counts(total, limit)
    held = [share for share in _held_shares(plan, side) if ceil_div(total, share) <= limit]
    if plan.variant == "mcast2d":
        held = [share for share in held if ceil_div(total, share) == limit]
    usual = held + [share for cores in counts for share in _even_shares(total, cores)]
    return _distinct([*usual, *range(ceil_div(total, limit), total + 9)] if every else usual)


def _input_shardings(plan: Plan, every: bool) -> Sequence[bool]:
    if plan.op.source.sharded:
        return ((True, False) if every else (True,)) if reads_in_place(plan) else (False,)
    if not plan.fuse_batch or (plan.variant != "mcast2d" and plan.grid_x != plan.op.hw.grid_x):
        return (False,)
    if plan.variant == "mcast1d_in0" and plan.per_core_M != plan.rows:
        return (False,)
    # Sharding pays where a few cores would otherwise fetch the whole input for the rest.
    return (False, True) if every or (plan.variant != "mcast1d_in1" and plan.split[1] > 1) else (False,)


def _block_heights(plan: Plan) -> Sequence[int]:
    # A sharded result is written in the order that it is computed, which must be row by row.
    if plan.out_block_w != plan.per_core_N and plan.target.sharded:
        return (1,)
    return divisors(plan.per_core_M)[::-1]


def _depths(plan: Plan) -> Sequence[int]:
    op = plan.op
    if plan.variant == "dram_sharded":
        return divisors(op.kt // plan.in0_cores)[::-1]
    if plan.variant == "reuse" and plan.shard_in:
        return (op.kt,)
    return divisors(op.source.shard_tiles(0, 0)[1] if plan.shard_in and op.source.sharded else op.kt)[::-1]


def _registers(plan: Plan) -> int:
    return 4 if plan.fp32_dest_acc_en else 8


def _subblock_widths(plan: Plan) -> Sequence[int]:
    if plan.variant == "minimal":
        width = plan.N_block_size
    else:
        width = plan.op.nt if plan.variant == "reuse" else plan.out_block_w
    return [side for side in divisors(width)[::-1] if side <= _registers(plan)]


def _subblock_heights(plan: Plan) -> Sequence[int]:
    if plan.variant == "minimal":
        height, width = plan.M_block_size, plan.subblock_w
    else:
        height = min(plan.per_core_M, plan.op.mt) if plan.variant == "reuse" else plan.out_block_h
        width = plan.out_subblock_w
        if width != plan.per_core_N and plan.target.sharded:
            return (1,)
    return [side for side in divisors(height)[::-1] if side * width <= _registers(plan)]


def _reuse_shares(plan: Plan) -> Sequence[int]:
    op = plan.op
    return [*divisors(op.mt)[:-1], *(op.mt * count for count in divisors(op.batch))]


def _storage_cores(plan: Plan) -> Sequence[int]:
    op = plan.op
    return _distinct(
        cores
        for cores in (op.source.cores, *divisors(op.kt)[::-1])
        if 0 < cores <= op.hw.cores and op.kt % cores == 0
    )


def _storage_widths(plan: Plan, every: bool) -> Sequence[int]:
    op = plan.op
    held = [op.target.shard_tiles(0, 0)[1]] if op.target.sharded else []
    usual = [*held, ceil_div(op.nt, plan.in0_cores), ceil_div(op.nt, op.hw.dram_banks)]
    return _distinct([*usual, *range(ceil_div(op.nt, op.hw.cores), op.nt + 1)] if every else usual)


def _minimal_blocks(plan: Plan, side: str, every: bool) -> Sequence[int]:
    down, across = plan.minimal_split
    total, cores = {"M": (plan.rows, down), "K": (plan.op.kt, 1), "N": (plan.op.nt, across)}[side]
    share = ceil_div(total, cores)
    fitting = [size for size in divisors(share)[::-1] if size <= 32]
    rounded = [size for size in ROUND_SIDES if size <= share]
    usual = [*rounded, *fitting, *range(1, min(total, EVERY_SIDE_UP_TO) + 1)]
    return _distinct([*usual, *range(1, max(share, 32) + 1)] if every else usual)


def _distinct(values: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(values))
