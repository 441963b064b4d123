"""Compares a config's results with the reference and with the baseline's bits, which gives its figures."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autotune.hardware import TILE, ceil_div, has_padding
from autotune.lazy import torch, ttnn
from autotune.lookup import describe
from autotune.space.gates import Figures, Rejected
from autotune.space.inputs import IDENTITY_SET, Output
from autotune.space.memory import Core, Memory
from autotune.words import plural

LISTED = 6
CoreMap = Callable[[int, int], Core]  # from a tile's row and column to the core that holds it
CoreMaps = Mapping[str, CoreMap | None]  # by output
Parts = Sequence["torch.Tensor"]  # of each output, what counts
Vector = TypeVar("Vector", "torch.Tensor", np.ndarray)  # of one dimension
WORST = 0.25  # an error counts among the worst from this share of the largest


def core_map_of(tensor: Any) -> CoreMap | None:
    """A device tensor's shards, if it is tiled and they are in L1."""
    place = Memory.of(describe(tensor.memory_config()))
    in_whole_tiles = place.shard and not has_padding(place.shard)
    if not in_whole_tiles or place.buffer != "l1" or tensor.layout != ttnn.TILE_LAYOUT:
        return None
    grid, by_rows = tensor.memory_config().shard_spec.grid, not place.column_major
    cores = [(core.x, core.y) for core in ttnn.corerange_to_cores(grid, None, by_rows)]
    if place.kind == "block":
        across = len({x if by_rows else y for x, y in cores})
    else:
        across = len(cores) if place.kind == "width" else 1
    height, width = place.shard_tiles()
    return lambda row, column: cores[row // height * across + column // width]


def locate(wrong: ArrayLike, shards: CoreMap | None = None) -> str:
    """The tiles in which `wrong` is true. Rows of tiles count on through the leading dimensions.

    >>> wrong = torch.zeros(64, 128, dtype=torch.bool)
    >>> wrong[40, 70] = True
    >>> locate(wrong, lambda row, column: (column // 2, row))
    'tile (row, column) (1, 2), on core (x, y) (1, 1)'
    """
    mask = torch.as_tensor(wrong)
    if not mask.any():
        return ""
    height, width = (1, 1, *mask.shape)[-2:]
    padded = torch.nn.functional.pad(mask.reshape(-1, height, width), (0, -width % TILE, 0, -height % TILE))
    hit = padded.reshape(-1, TILE, ceil_div(width, TILE), TILE).any(3).any(1)
    if hit.all():
        return "every tile"
    tiles = [(row, column) for row, column in hit.nonzero().tolist()]
    if len(tiles) <= LISTED:
        text = f"{plural(len(tiles), 'tile')} (row, column) {_listed(tiles)}"
    else:
        rows, columns = (_spans(side) for side in zip(*tiles, strict=True))
        text = f"{len(tiles):,} of {hit.numel():,} tiles, in rows {rows} and columns {columns}"
    if shards is None:
        return text
    cores = sorted({shards(*tile) for tile in tiles})
    return f"{text}, on {plural(len(cores), 'core')} (x, y) {_listed(cores)}"


def _spans(numbers: Iterable[int]) -> str:
    """
    >>> _spans([7, 0, 1, 2, 1])
    '0-2, 7'
    """
    present = set(numbers)
    starts = sorted(number for number in present if number - 1 not in present)
    ends = sorted(number for number in present if number + 1 not in present)
    return _listed([a if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True)])


def _listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
    return ", ".join(map(str, items[:LISTED])) + more


class Checker:
    """Holds a space's references and its baseline's outputs, and compares results with both."""

    def __init__(self, references: Mapping[str, Mapping[str, Output]]) -> None:
        self.references = dict(references)
        self.baseline: Mapping[str, Parts] = {}

    def meaningful(self, inputs: str, results: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """The parts of the results that count, once their number and shapes are right."""
        expected = self.references[inputs]
        if len(results) != len(expected):
            raise Rejected("wrong_layout", f"gave {len(results)} outputs, not {len(expected)}")
        parts = []
        for (name, output), result in zip(expected.items(), results, strict=True):
            if result.shape != output.tensor.shape:
                shapes = f"{list(result.shape)}, not {list(output.tensor.shape)}"
                raise Rejected("wrong_layout", f"{name} has shape {shapes}")
            part = output.part_of(result)
            parts.append(part.to(torch.float32 if part.is_floating_point() else torch.int64).contiguous())
        return parts

    def forgo_baseline(self) -> None:
        """For a baseline that gives no outputs, so that no result has its bits."""
        self.baseline = {
            inputs: [torch.full(item.part_of(item.tensor).shape, math.nan) for item in outputs.values()]
            for inputs, outputs in self.references.items()
        }

    def figures(self, inputs: str, parts: Parts, shards: CoreMaps | None = None) -> list[Figures]:
        found = []
        expected, baseline = self.references[inputs], self.baseline.get(inputs, parts)
        for (name, output), part, before in zip(expected.items(), parts, baseline, strict=True):
            held = shards.get(name) if shards else None
            changed = torch.from_numpy(changed_bits(part, before))
            gate = output.gate if output.known else "exact"
            figures = Figures(inputs, name, part.numel(), int(changed.sum()), gate=gate, max_change=0.0)
            if figures.differing:
                most = (part[changed].double() - before[changed].double()).abs().nan_to_num(0, 0).max()
                figures = replace(figures, max_change=float(most), differing_at=locate(changed, held))
            if output.known and inputs != IDENTITY_SET:
                figures = _with_errors(figures, part, output.part_of(output.tensor), held)
            found.append(figures)
        return found


def changed_bits(one: ArrayLike, other: ArrayLike) -> NDArray[np.bool_]:
    """Which elements differ in their bits: 0.0 is not -0.0, and a NaN equals itself."""
    a, b = np.asarray(one), np.asarray(other)
    if a.dtype != b.dtype:
        return np.ones(a.shape, dtype=bool)
    return np.asarray(a.view(f"u{a.itemsize}") != b.view(f"u{a.itemsize}"))


def differing(a: ArrayLike, b: ArrayLike) -> int:
    """How many elements differ in their bits."""
    return int(changed_bits(a, b).sum())


def relative_error(want: Vector, got: Vector) -> float:
    """In the L2 norm. Where only zeros are wanted, it is the absolute error."""
    return math.sqrt(float((got - want) @ (got - want)) / (float(want @ want) or 1.0))


def digest(results: Mapping[str, Parts]) -> str:
    summary = hashlib.sha256()
    for part in itertools.chain(*results.values()):
        summary.update(part.numpy().tobytes())
    return summary.hexdigest()


def _with_errors(figures: Figures, got: torch.Tensor, want: torch.Tensor, shards: CoreMap | None) -> Figures:
    """The figures with their errors, worked out in float64 wherever the reference is finite."""
    where = f"{figures.output} on the {figures.inputs} inputs"
    got, want = got.double(), want.double()
    finite = want.isfinite()
    if not finite.any():
        raise Rejected("inaccurate", f"the reference has no finite value for {where}")
    if (bad := finite & ~got.isfinite()).any():
        reason = f"{int(bad.sum()):,} elements are NaN or infinite in {where}, in {locate(bad, shards)}"
        raise Rejected("inaccurate", reason)
    error = torch.where(finite, got - want, 0).abs()
    got, want = (got.flatten(), want.flatten()) if finite.all() else (got[finite], want[finite])
    max_abs = float(error.max())
    max_error = max_abs / (float(want.abs().max()) or 1.0)
    precision = torch.bfloat16 if torch.equal(got, got.bfloat16().double()) else torch.float32
    pcc = correlation(got, want)
    return replace(
        figures,
        # A constant has no correlation, so it must simply be the reference, to bfloat16's precision.
        pcc=float(max_error <= 2**-8) if pcc is None else pcc,
        rel_l2=relative_error(want, got),
        max_error=max_error,
        max_abs=max_abs,
        mean_abs=float(error.sum()) / want.numel(),
        misrounded=int((got.to(precision) != want.to(precision)).sum()),
        worst_at=locate(error > WORST * max_abs, shards),
    )


def correlation(one: Vector, other: Vector) -> float | None:
    """Pearson's, or None if either is constant.

    >>> round(correlation(np.array([1.0, 2.0, 3.0]), np.array([1.0, 3.0, 2.0])), 9)
    0.5
    """
    if one.min() == one.max() or other.min() == other.max():
        return None
    one, other = one - one.mean(), other - other.mean()
    return min(1.0, float(one @ other) / math.sqrt(float(one @ one)) / math.sqrt(float(other @ other)))
