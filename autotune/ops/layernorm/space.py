"""`layernorm_space`: its variants, their parameters and constraints, and a program config as a baseline.

Values come best guess first, and the model's own layout before any other.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import Hardware, ceil_div
from autotune.ops.compute import compute_parameters, subblock_sides
from autotune.ops.fields import FieldValues, new_space, refuse_other_members, require_members
from autotune.ops.layernorm import problem
from autotune.ops.layernorm.estimates import emulate, estimate, numerics, roofline
from autotune.ops.layernorm.problem import (
    CLASSES,
    LEGACY,
    Norm,
    Plan,
    edits,
    keywords,
    norm_of,
    peak_bytes,
    plan_of,
    program,
    recipe,
    shards,
)
from autotune.recipe import Data
from autotune.space.declare import Baseline, Space
from autotune.space.memory import L1, Memory
from autotune.space.params import Config, OnRequest, closed, divisors

VARIANTS = ("sharded", "interleaved", "default")
SLACK = 4  # how many times fewer cores than the most a grid may have, unless it is asked for
REVISION = 1  # raise it when the op's results stop being comparable with earlier ones


def parameters(variant: str) -> Data:
    """The variant's parameters and constraints, as keywords of `Space.variant`."""
    compute = compute_parameters(lambda p: norm_of(p).compute)
    legacy = dict.fromkeys(LEGACY, (False, True))
    if variant == "default":
        return compute
    if variant == "interleaved":
        return {**legacy, **compute, "where": _interleaved_fits}
    sharded: Data = {
        "sharding": lambda p: ("width", "block") if norm_of(p).source.kind == "width" else ("block", "width"),
        "column_major": OnRequest(_orientations, (False, True)),
        "grid_x": lambda p: _own_first(norm_of(p), 0),
        "grid_y": OnRequest(_worthwhile_rows, lambda p: _own_first(norm_of(p), 1)),
        "block_h": _block_heights,
        "block_w": _block_widths,
        **legacy,
        **compute,
        "subblock_w": lambda block_w, fp32_dest_acc_en: subblock_sides(block_w, fp32_dest_acc_en),
    }
    return {**closed(sharded), "where": _sharded_fits}


def _block_heights(p: Config, sharding: str, column_major: bool, grid_x: int, grid_y: int) -> tuple[int, ...]:
    return _split(norm_of(p), sharding, column_major, grid_x, grid_y)[:1]


def _block_widths(p: Config, sharding: str, column_major: bool, grid_x: int, grid_y: int) -> tuple[int, ...]:
    return _split(norm_of(p), sharding, column_major, grid_x, grid_y)[1:]


def _orientations(p: Config, sharding: str) -> list[bool]:
    source = norm_of(p).source
    own = source.column_major and source.kind == sharding
    return [own, not own] if sharding == "block" else [own]


def _own_first(op: Norm, axis: int) -> list[int]:
    own = [op.source.rectangle[axis]] if op.source.rectangle else []
    return [*own, *range((op.hw.grid_x, op.hw.grid_y)[axis], 0, -1)]


def _split(op: Norm, sharding: str, column_major: bool, grid_x: int, grid_y: int) -> tuple[int, ...]:
    """A core's tiles, or nothing if this grid would leave a core empty or the rows uneven."""
    if sharding == "width":
        across, down = grid_x * grid_y, 1
    else:
        across, down = (grid_y, grid_x) if column_major else (grid_x, grid_y)
    width = ceil_div(op.wt, across)
    return (op.ht // down, width) if op.ht % down == 0 and ceil_div(op.wt, width) == across else ()


def _worthwhile_rows(p: Config, sharding: str, column_major: bool, grid_x: int) -> list[int]:
    op = norm_of(p)
    if sharding == "width":
        most = min(op.wt, op.hw.cores)
    else:
        most = min(op.ht, op.hw.grid_y) * min(op.wt, op.hw.grid_x)
    own = (op.source.kind, op.source.column_major, op.source.rectangle)
    return [
        rows
        for rows in _own_first(op, 1)
        if SLACK * grid_x * rows >= most or (sharding, column_major, (grid_x, rows)) == own
    ]


def _sharded_fits(
    p: Config,
    sharding: str,
    column_major: bool,
    grid_x: int,
    grid_y: int,
    block_h: int,
    block_w: int,
    fp32_dest_acc_en: bool,
) -> bool:
    op, layout = norm_of(p), shards(sharding, column_major, grid_x, grid_y, block_h, block_w)
    return _fits(op, layout, fp32_dest_acc_en)


def _interleaved_fits(p: Config) -> bool:
    op = norm_of(p)
    return _fits(op, L1 if op.source.sharded else op.source, False)


def _fits(op: Norm, layout: Memory, fp32_acc: bool) -> bool:
    """A model that norms in place may count on it, so such an input is never moved."""
    plan = Plan("sharded", op, replace(op.compute, fp32_acc=fp32_acc), layout)
    return peak_bytes(plan) <= op.hw.l1_bytes and (layout == op.source or not op.inplace)


def baseline_from(program_config: Data | None, fields: FieldValues, hw: Hardware) -> Baseline:
    """The whole baseline for a call with these fields of `layernorm_space` and this program config.

    `program_config` holds the name of its `class` and its attributes. Its `inplace` must also be among
    the fields. Raises `UsageError`, with the reason, if no variant makes that call.
    """
    op = norm_of({**fields, "hw": hw})
    if program_config is None:
        return Baseline("default", op.compute.parameters, "model")
    given = {name: value for name, value in program_config.items() if value is not None}
    variant = "sharded" if op.source.sharded else "interleaved"
    if given.get("class") != CLASSES[variant]:
        raise UsageError(
            f"An input in {op.in_memory} takes a {CLASSES[variant]}, not a {given.get('class')}."
        )
    refuse_other_members(given, *LEGACY, "inplace", "block_h", "block_w", "subblock_w")
    if bool(given.get("inplace")) != op.inplace:
        raise UsageError(f"The config and the field inplace={op.inplace} disagree.")
    params = {**{name: bool(given.get(name)) for name in LEGACY}, **op.compute.parameters}
    if variant == "interleaved":
        return Baseline(variant, params, "model")
    require_members(given, "block_h", "block_w", "subblock_w")
    block_h, block_w, subblock_w = (int(given[name]) for name in ("block_h", "block_w", "subblock_w"))
    if (block_h, block_w) != op.source.shard_tiles(op.ht, op.wt) or subblock_w not in divisors(block_w):
        raise UsageError(f"The blocks of the {given['class']} do not suit in_memory={op.in_memory}.")
    grid_x, grid_y = op.source.rectangle or (op.source.cores, 1)
    layout: Data = {
        "sharding": op.source.kind,
        "column_major": op.source.column_major,
        "grid_x": grid_x,
        "grid_y": grid_y,
    }
    blocks = {"block_h": block_h, "block_w": block_w, "subblock_w": subblock_w}
    return Baseline(variant, {**layout, **blocks, **params}, "model")


def layernorm_space(**options: Any) -> Space:
    """A layer or RMS norm. Its baseline is ttnn's default until set, and its gate `accurate`.

    options: the fields in `docs/ops.md`, and the keywords of `Space`.

    >>> space = layernorm_space(op="rms_norm", rows=32, width=4096, bias=False, in_memory="width:8x4")
    >>> list(space.variants)
    ['sharded', 'interleaved', 'default']
    """
    space = new_space("a layer-norm space", problem.FIELDS, {"gate": "accurate", **options})
    space.built_on = (REVISION,)
    space.inputs(lambda p: problem.inputs(norm_of(p)))
    space.reference(lambda inputs, p: problem.reference(norm_of(p), inputs))
    space.miniature(problem.miniature)
    space.check(lambda p: problem.check(norm_of(p)))
    space.roofline(lambda p: roofline(norm_of(p)))
    space.hooks["patterns"] = problem.patterns
    space.baseline("default", source="inferred")
    for variant in VARIANTS:
        _declare(space, variant)
    space.screened.update(VARIANTS)
    return space


def _declare(space: Space, variant: str) -> None:
    space.variant(
        variant,
        **parameters(variant),
        recipe=lambda c: recipe(plan_of(variant, c)),
        changes=lambda c: edits(plan_of(variant, c)),
        keywords=lambda c: keywords(plan_of(variant, c)),
        estimate=lambda c: estimate(plan_of(variant, c)),
        emulate=lambda inputs, c: emulate(plan_of(variant, c), inputs),
        numerics=lambda c: numerics(plan_of(variant, c)),
    )(lambda device, inputs, c: program(plan_of(variant, c), device, inputs))
