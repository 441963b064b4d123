"""Rules for a custom 2D matmul, such as fc2's `cmm`, that fetches its first weights during the GELU.

Such a kernel shares the result evenly over `grid_x` x `grid_y` cores and sums K in blocks of `kb`
tiles. It prefetches `pairs` pairs of weight blocks and then reads `lookahead` blocks ahead. All that
is here follows from those meanings; nothing calibrates it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from autotune import TILE, TILE_BYTES, Config, OnRequest, divisors, tiles
from autotune.lazy import torch, ttnn
from autotune.ops.linear import Plan, declaration, estimate, linear_of, numerics, peak_bytes, plan_of, spell

DRAM_LATENCY_US = 0.5
USUAL_PAIRS, USUAL_KB = 3, 16
LIBRARY = declaration("mcast2d")


def as_library(c: Config) -> Plan:
    """The 2D multicast with the same split and the same order of summation."""
    return plan_of("mcast2d", _library_config(c))


def _library_config(c: Config) -> Config:
    height, width = tiles(c.m) // c.grid_y, tiles(c.n) // c.grid_x
    return c.replace(
        per_core_M=height,
        per_core_N=width,
        in0_block_w=c.kb,
        out_block_h=height,
        out_block_w=width,
        out_subblock_h=1,
        out_subblock_w=max(side for side in divisors(width) if side <= 4),
        transpose_mcast=False,
        fuse_batch=True,
        shard_in=False,
        fuse_activation=False,
        math_fidelity=c.fidelity,
        fp32_dest_acc_en=c.fp32_acc,
        packer_l1_acc=c.packer_acc,
    )


def out_memory(c: Config) -> str:
    return f"block:{c.grid_x}x{c.grid_y}:{c.m // c.grid_y}x{c.n // c.grid_x}"


def last_steps(c: Config, device: Any) -> list[Callable[[Any], Any]]:
    """The reshard that another grid than the output's needs."""
    op = linear_of(c)
    if out_memory(c) == spell(op.target):
        return []
    wanted = op.target.build(device, op.out_shape)
    return [lambda result: ttnn.to_memory_config(result, wanted)]


def other_changes(c: Config) -> list[str]:
    """What the model must change besides calling the kernel."""
    wanted = spell(linear_of(c).target)
    return [] if out_memory(c) == wanted else [f"move the result to {wanted}"]


def usual_config(p: Config) -> Config | None:
    """The prefetch that the model uses, cut down to fit a smaller problem; None if the kernel cannot run."""
    if not _supported(p) or tiles(p.k) < 2:
        return None
    pairs = min(USUAL_PAIRS, tiles(p.k) // 2)
    kb = max(kb for kb in divisors(tiles(p.k)) if kb <= USUAL_KB and 2 * pairs * kb <= tiles(p.k))
    return p.replace(pairs=pairs, kb=kb, grid_x=_usual_side(p, 0), grid_y=_usual_side(p, 1))


def _allowed_sides(p: Config, axis: int) -> list[int]:
    total, limit = ((tiles(p.n), p.hw.grid_x), (tiles(p.m), p.hw.grid_y))[axis]
    return [side for side in divisors(total)[::-1] if side <= limit]


def _usual_side(p: Config, axis: int) -> int:
    target, allowed = linear_of(p).target, _allowed_sides(p, axis)
    held = target.rectangle[axis] if target.kind == "block" and target.rectangle else None
    return held if held in allowed else allowed[0]


def _grid_sides(axis: int) -> OnRequest:
    """The side of the output's shard grid, or on request any that divides the result evenly."""
    return OnRequest(lambda p: _usual_side(p, axis), lambda p: _allowed_sides(p, axis))


def _supported(p: Config) -> bool:
    op = linear_of(p)
    whole_tiles = not (op.m % TILE or op.k % TILE or op.n % TILE)
    plain = op.out_batch == 1 and op.activation == "none" and op.in_dtype == op.out_dtype == "bfloat16"
    return whole_tiles and plain and op.bias and op.gelu_before and op.source.kind == "l1"


def _fits_l1(c: Config) -> bool:
    """The least it can need: a column's cores share its prefetch, and a check holds two set-ups."""
    plan = as_library(c)
    block = c.kb * plan.per_core_N * TILE_BYTES[c.weight_dtype]
    ahead = (c.lookahead - 1) * block + 2 * (2 * c.pairs * block) // c.grid_y
    return peak_bytes(plan) + ahead <= c.hw.l1_bytes


def _estimate(c: Config) -> float:
    """The GELU hides the prefetch. The other blocks come from DRAM while earlier ones are multiplied."""
    plan = as_library(c)
    gelu = estimate(plan) - estimate(Plan("mcast2d", linear_of(c.replace(gelu_before=False)), vars(plan)))
    fetch = c.kb * plan.op.nt * TILE_BYTES[c.weight_dtype] / c.hw.dram_bytes_per_us
    in_l1 = Plan("mcast2d", linear_of(c.replace(weight_memory="l1")), vars(plan))
    multiply = estimate(in_l1) - gelu
    wait = (plan.steps - 2 * c.pairs) * (fetch + DRAM_LATENCY_US / c.lookahead)
    return max(gelu, 2 * c.pairs * fetch) + (multiply**3 + wait**3) ** (1 / 3)


def _emulate(inputs: Config, c: Config) -> torch.Tensor:
    return LIBRARY["emulate"](inputs, _library_config(c.replace(grid_x=1, grid_y=1)))


def _numerics(c: Config) -> Hashable:
    return numerics(as_library(c))


# Keywords of `Space.variant`, to go with `pairs`, `lookahead` and `kb`.
DECLARATION: dict[str, Any] = {
    "grid_x": _grid_sides(0),
    "grid_y": _grid_sides(1),
    "weight_dtype": LIBRARY["weight_dtype"],
    "where": (
        _supported,
        lambda pairs, lookahead: pairs >= 0 and lookahead >= 1,
        lambda k, pairs, kb: 2 * pairs * kb <= tiles(k),
        _fits_l1,
    ),
    "estimate": _estimate,
    "calibrated": False,
    "emulate": _emulate,
    "numerics": _numerics,
}
