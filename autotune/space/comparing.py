"""Compares a config's results with the reference and with the baseline's bits, which gives its figures."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autotune.lazy import torch
from autotune.space.gates import Rejected
from autotune.space.input_sets import IDENTITY_SET
from autotune.space.inputs import Output
from autotune.space.outcome import Figures
from autotune.space.wrong_tiles import CoreMap, locate

Vector = TypeVar("Vector", "torch.Tensor", np.ndarray)  # of one dimension
WORST = 0.25  # an error counts among the worst from this share of the largest


class Checker:
    """Holds a space's references and its baseline's outputs, and compares results with both."""

    def __init__(self, references: Mapping[str, Mapping[str, Output]]) -> None:
        self.references = dict(references)
        self.baseline: Mapping[str, Sequence[torch.Tensor]] = {}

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

    def figures(
        self, inputs: str, parts: Sequence[torch.Tensor], shards: Mapping[str, CoreMap | None] | None = None
    ) -> list[Figures]:
        """`shards` says, by output, which cores hold which tiles."""
        found = []
        baseline = self.baseline.get(inputs, parts)
        for (name, output), part, before in zip(
            self.references[inputs].items(), parts, baseline, strict=True
        ):
            held = shards.get(name) if shards else None
            changed = torch.from_numpy(changed_bits(part, before))
            figures = Figures(
                inputs,
                name,
                part.numel(),
                int(changed.sum()),
                gate=output.gate,
                max_change=_max_change(part[changed], before[changed]),
                differing_at=locate(changed, held),
            )
            if inputs != IDENTITY_SET:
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


def digest(results: Mapping[str, Sequence[torch.Tensor]]) -> str:
    summary = hashlib.sha256()
    for parts in results.values():
        for part in parts:
            summary.update(part.numpy().tobytes())
    return summary.hexdigest()


def _max_change(a: torch.Tensor, b: torch.Tensor) -> float:
    """The largest finite difference."""
    return float((a.double() - b.double()).abs().nan_to_num(0, 0).max()) if a.numel() else 0.0


def _with_errors(
    figures: Figures, result: torch.Tensor, reference: torch.Tensor, shards: CoreMap | None
) -> Figures:
    """The figures with their errors, worked out in float64 wherever the reference is finite."""
    where = f"{figures.output} on the {figures.inputs} inputs"
    got, want = result.double(), reference.double()
    finite = want.isfinite()
    if not finite.any():
        raise Rejected("inaccurate", f"the reference has no finite value for {where}")
    bad = finite & ~got.isfinite()
    if bad.any():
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
