"""`attention_space`: its variants, their parameters and constraints, and a program config as a baseline.

Values come best guess first. `--set` also reaches those that the defaults leave out.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import TILE, Hardware, ceil_div, tiles
from autotune.lazy import torch, ttnn
from autotune.ops.attention import problem
from autotune.ops.attention.calls import CLASS, CORES_A_HEAD, HIDDEN, as_returned
from autotune.ops.attention.estimates import emulate, estimate, numerics, roofline
from autotune.ops.attention.problem import (
    Plan,
    attention_of,
    decode,
    edits,
    fits,
    keywords,
    plan_of,
    prefill,
    recipe,
    share,
)
from autotune.ops.compute import compute_parameters
from autotune.ops.fields import FieldValues, new_space, refuse_other_members, require_members
from autotune.recipe import Data
from autotune.space.call import GRID
from autotune.space.declare import Baseline, Space
from autotune.space.params import Config, Exhaustive, OnRequest
from autotune.space.rewrite import Rewrite

VARIANTS = ("prefill", "decode", "default")
MAX_CHUNK = 64  # tiles
SLACK = 2  # how many times the least share of the queries a core may be given
REVISION = 1  # raise it when the op's results stop being comparable with earlier ones


def parameters(variant: str) -> Data:
    """The variant's parameters and constraints, as keywords of `Space.variant`."""
    compute = compute_parameters(lambda p: attention_of(p).compute)
    if variant == "default":
        return compute
    any_chunk = range(TILE, MAX_CHUNK * TILE + 1, TILE)
    columns = OnRequest(lambda hw: (hw.grid_x, min(hw.grid_x, 8)), lambda hw: range(hw.grid_x, 0, -1))
    shared = {"exp_approx_mode": (False, True), **compute}
    if variant == "decode":
        return {
            "k_chunk_size": _decode_chunks,
            "grid_x": columns,
            "grid_y": OnRequest(_decode_rows, _all_rows),
            **shared,
            "fp32_dest_acc_en": OnRequest(_first_accumulation, _accumulations),
            "where": (_one_query, lambda p, grid_x, grid_y: grid_x * grid_y >= p.batch, _decode_fits),
        }
    return {
        "q_chunk_size": OnRequest(lambda p: chunk_sizes(attention_of(p).q_len), any_chunk),
        "k_chunk_size": OnRequest(lambda p: chunk_sizes(attention_of(p).k_len)[::-1], any_chunk),
        "grid_x": columns,
        "grid_y": OnRequest(_prefill_rows, _all_rows),
        **shared,
        "where": _prefill_fits,
    }


def _accumulations(p: Config, math_fidelity: str) -> list[bool]:
    return attention_of(p).compute.accumulations(math_fidelity)


def _first_accumulation(p: Config, math_fidelity: str) -> bool:
    return _accumulations(p, math_fidelity)[0]


def chunk_sizes(length: int) -> list[int]:
    """Powers of two, and the sizes that split the length evenly or pad it by at most an eighth."""
    total = tiles(length)
    even = {ceil_div(total, count) for count in range(1, total + 1)}
    sizes = {size for size in even if -total % size <= total / 8 and (size <= 16 or total % size == 0)}
    sizes |= {1 << power for power in range(6) if 1 << power <= total}
    return [size * TILE for size in sorted(sizes) if size <= MAX_CHUNK]


def _all_rows(hw: Hardware) -> range:
    return range(hw.grid_y, 0, -1)


def _prefill_rows(p: Config, q_chunk_size: int, grid_x: int) -> list[int]:
    """The whole height, and for each share that is near the least, the fewest rows that give it."""
    op = attention_of(p)
    fewest = {share(op, q_chunk_size, grid_x * rows): rows for rows in _all_rows(op.hw)}
    least = share(op, q_chunk_size, op.hw.cores)
    return [op.hw.grid_y, *(rows for size, rows in fewest.items() if size <= SLACK * least)]


def _prefill_fits(
    p: Config, q_chunk_size: int, k_chunk_size: int, grid_x: int, grid_y: int, fp32_dest_acc_en: bool
) -> bool:
    op = attention_of(p)
    compute = replace(op.compute, fp32_acc=fp32_dest_acc_en)
    return fits(Plan("prefill", op, compute, grid_x, grid_y, q_chunk_size, k_chunk_size))


def _one_query(p: Config) -> bool:
    op = attention_of(p)
    return op.used_rows == 1 and not (op.causal or op.window) and op.mask == "none"


def _decode_chunks(p: Config) -> Exhaustive[int]:
    """ttnn wants a power of two that divides the keys."""
    return Exhaustive(size for size in (512, 256, 128, 64, 32) if attention_of(p).k_len % size == 0)


def _decode_rows(p: Config, k_chunk_size: int, grid_x: int) -> list[int]:
    """The whole height, and the fewest rows that share each head's chunks among two or more cores."""
    op = attention_of(p)
    counts = range(min(op.k_len // k_chunk_size, CORES_A_HEAD), 1, -1)
    needed = (ceil_div(op.batch * op.kv_heads * count, grid_x) for count in counts)
    return [op.hw.grid_y, *(rows for rows in needed if rows < op.hw.grid_y)]


def _decode_fits(p: Config, k_chunk_size: int) -> bool:
    op = attention_of(p)
    return fits(Plan("decode", op, op.compute, 1, 1, TILE, k_chunk_size))


def baseline_from(program_config: Data | None, fields: FieldValues, hw: Hardware) -> Baseline:
    """The whole baseline for a call with these fields of `attention_space` and this program config.

    `program_config` holds the name of its `class` and its attributes, with the grid as `(x, y)`.
    Raises `UsageError`, with the reason, if no variant makes that call.
    """
    compute = attention_of({**fields, "hw": hw}).compute.parameters
    if program_config is None:
        return Baseline("default", compute, "model")
    given = {name: value for name, value in program_config.items() if value is not None}
    if given.get("class", CLASS) != CLASS:
        raise UsageError(f"No variant uses {given['class']}.")
    refuse_other_members(given, "q_chunk_size", "k_chunk_size", "exp_approx_mode")
    require_members({"class": CLASS, **given}, "q_chunk_size", "k_chunk_size", GRID)
    chunks = {name: int(given[name]) for name in ("q_chunk_size", "k_chunk_size")}
    grid_x, grid_y = map(int, given[GRID])
    if any(size < TILE or size % TILE for size in chunks.values()):
        raise UsageError(f"The chunks of the {CLASS} are not whole tiles.")
    if not (0 < grid_x <= hw.grid_x and 0 < grid_y <= hw.grid_y):
        raise UsageError(f"The grid of the {CLASS}, {grid_x}x{grid_y}, does not fit {hw.grid}.")
    approximate = bool(given.get("exp_approx_mode", True))
    params = {**chunks, "grid_x": grid_x, "grid_y": grid_y, "exp_approx_mode": approximate, **compute}
    return Baseline("prefill", params, "model")


def attention_space(**options: Any) -> Space:
    """Scaled dot-product attention. Its baseline is ttnn's default until set, and its gate `accurate`.

    options: the fields in `docs/ops.md`, and the keywords of `Space`.

    >>> space = attention_space(heads=32, kv_heads=8, q_len=2048, head_dim=128, causal=True, calls=32)
    >>> list(space.variants)
    ['prefill', 'decode', 'default']
    """
    space = new_space("an attention space", problem.FIELDS, {"gate": "accurate", **options})
    space.built_on = (REVISION,)
    space.inputs(problem.inputs)
    space.reference(problem.reference)
    space.miniature(problem.miniature)
    space.check(problem.check)
    space.roofline(lambda p: roofline(problem.attention_of(p)))
    space.hooks["patterns"] = problem.patterns
    space.baseline("default", source="inferred")
    for variant in VARIANTS:
        _declare(space, variant)
    space.screened.update(VARIANTS)
    return space


def _declare(space: Space, variant: str) -> None:
    def setup(device: Any, inputs: Config, config: Config) -> Callable[[], Any]:
        plan = plan_of(variant, config)
        if variant == "decode":
            return decode(plan, device, inputs.host)
        function, mask = prefill(plan, device), vars(inputs).get("mask")
        if mask is not None and plan.op.k_len % TILE and not plan.op.recorded:
            # ttnn attends to a last tile's padding unless the mask's own padding hides it.
            mask = ttnn.fill_implicit_tile_padding(mask, HIDDEN)
        return lambda: function(inputs.q, inputs.k, inputs.v, mask)

    def emulated(inputs: Config, config: Config) -> torch.Tensor:
        plan = plan_of(variant, config)
        return as_returned(
            plan.op.call, emulate(plan, inputs.q, inputs.k, inputs.v, vars(inputs).get("mask"))
        )

    def changed(p: Config, math_fidelity: str, fp32_dest_acc_en: bool) -> Rewrite:
        compute = p.replace(math_fidelity=math_fidelity, fp32_dest_acc_en=fp32_dest_acc_en)
        return edits(plan_of(variant, compute))

    space.variant(
        variant,
        **parameters(variant),
        # One-tile chunks have given garbage, so they get a verdict early, beside their neighbour.
        first=[{"k_chunk_size": 64}, {"k_chunk_size": 32}] if variant == "decode" else (),
        recipe=lambda c: recipe(plan_of(variant, c)),
        changes=changed,
        keywords=lambda c: keywords(plan_of(variant, c)),
        estimate=lambda c: estimate(plan_of(variant, c)),
        emulate=emulated,
        numerics=lambda c: numerics(plan_of(variant, c)),
        view=_as_first_row if variant == "decode" else None,
    )(setup)


def _as_first_row(result: torch.Tensor, config: Config) -> torch.Tensor:
    """Decode's `[1, batch, heads, head_dim]` as row 0 of each head."""
    return torch.nn.functional.pad(result[0, :, :, None], (0, 0, 0, config.q_len - 1))
