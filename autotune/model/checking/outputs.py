"""Compares the tensors that two runs of a model read back."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from autotune.defaults import DEFAULT_MIN_PCC, MODEL_GATES
from autotune.errors import UsageError, unknown
from autotune.judge.entries import Entry
from autotune.space.comparing import changed_bits, correlation, relative_error
from autotune.space.gates import require_valid_pcc

REL_L2_RANGE = (0.01, 0.25)  # of the limit: a few roundings to bfloat16, and plainly wrong
SKETCH = 64  # elements by which the reads of parallel processes are paired


@dataclass(frozen=True)
class TensorRead:
    """`file` is named for its contents. `reader` is the process and the thread."""

    site: str
    reader: str
    file: Path

    def values(self) -> NDArray[np.number]:
        return np.load(self.file, allow_pickle=False)


@dataclass(frozen=True)
class Difference:
    """The PCC and the error are those of the worst output. No gate forgives a `mismatch`."""

    outputs: int = 0
    elements: int = 0
    differing: int = 0
    pcc: float = 1.0
    rel_l2: float = 0.0
    site: str = ""  # of the worst output
    mismatch: str | None = None
    not_finite: int = 0  # elements that are NaN or infinite in only one of the runs
    rejection: str | None = None  # by the command's own test, which no gate forgives either

    @property
    def of_values(self) -> Difference:
        """Without what one changed bit can lead to: other integers, other reads or a failed test."""
        return replace(self, mismatch=None, rejection=None)

    def __add__(self, other: Difference) -> Difference:
        return Difference(
            outputs=self.outputs + other.outputs,
            elements=self.elements + other.elements,
            differing=self.differing + other.differing,
            pcc=min(self.pcc, other.pcc),
            rel_l2=max(self.rel_l2, other.rel_l2),
            site=self.site if self.site and self.rel_l2 >= other.rel_l2 else other.site,
            mismatch=self.mismatch or other.mismatch,
            not_finite=self.not_finite + other.not_finite,
        )


@dataclass(frozen=True)
class ModelGate:
    """Equal bits, unless there is a `min_pcc`. Then only `share` of the error that it allows may be used.

    With `by_command`, the test in the model's command alone decides.
    A gate that `keeps_budgets` holds an entry that was bought under an accuracy budget to that budget.
    """

    min_pcc: float | None = None
    share: float = 1.0
    keeps_budgets: bool = False
    by_command: bool = False

    @classmethod
    def of(cls, name: str | None, min_pcc: float | None) -> ModelGate:
        if name not in (None, *MODEL_GATES):
            raise unknown("gate", name, MODEL_GATES)
        require_valid_pcc(min_pcc)
        if min_pcc is not None and name in ("exact", "command"):
            meaning = "asks for equal bits" if name == "exact" else "leaves accuracy to the command's test"
            raise UsageError(f"--gate {name} {meaning}, so it takes no --min-pcc.")
        if min_pcc is None and name == "accurate":
            min_pcc = DEFAULT_MIN_PCC
        return cls(min_pcc, keeps_budgets=name is None and min_pcc is None, by_command=name == "command")

    def budget_of(self, entry: Entry) -> ModelGate | None:
        """The budget that the entry was bought under, if this gate holds it to that."""
        facts = entry.provenance
        budget = ModelGate(facts.model_min_pcc, by_command=facts.by_command)
        return budget if self.keeps_budgets and facts.bought else None

    def for_entries(self, entries: Sequence[Entry]) -> ModelGate:
        """The gate for a run in which these entries change calls."""
        budgets = filter(None, map(self.budget_of, entries))
        return min(budgets, key=lambda budget: (not budget.by_command, budget.min_pcc), default=self)

    @property
    def name(self) -> str:
        return "exact" if self.exact else "command" if self.by_command else "accurate"

    @property
    def exact(self) -> bool:
        return self.min_pcc is None and not self.by_command

    @property
    def max_rel_l2(self) -> float:
        """PCC is blind to a gain or an offset, so the error may be no larger than noise of that PCC is.

        >>> round(ModelGate(0.999).max_rel_l2, 3)
        0.045
        """
        assert self.min_pcc is not None
        return float(np.clip(math.sqrt(2 * (1 - self.min_pcc)), *REL_L2_RANGE))

    def spent(self, found: Difference) -> float:
        """The part of the allowed error that is used. Independent errors add up in it."""
        if found.rejection:
            return math.inf
        if self.by_command or not (found.differing or found.mismatch):
            return 0.0
        if found.mismatch or self.min_pcc is None:
            return math.inf
        decorrelated = (1 - found.pcc) / max(1 - self.min_pcc, 1e-15)
        return max(decorrelated, (found.rel_l2 / self.max_rel_l2) ** 2) / self.share

    def breach(self, found: Difference) -> str | None:
        if self.spent(found) <= 1:
            return None
        if reason := found.rejection or found.mismatch:
            return reason
        figures = f"PCC {found.pcc:.6f}, relative error {found.rel_l2:.3g} at {found.site}"
        if self.min_pcc is None:
            return f"{found.differing:,} of {found.elements:,} elements have other bits ({figures})"
        margin = ", less the margin" if self.share < 1 else ""
        return f"{figures}, where {self.min_pcc:g} and {self.max_rel_l2:.3g} are the limits{margin}"


PLAINLY_WRONG = ModelGate(0.9)  # what fails this is no matter of rounding


def compare(before: Sequence[TensorRead], after: Sequence[TensorRead]) -> Difference:
    """Reads are paired by the line that makes them, in their order."""
    total = Difference()
    for site in dict.fromkeys(read.site for read in (*before, *after)):
        wanted, got = ([read for read in reads if read.site == site] for reads in (before, after))
        if len(wanted) != len(got):
            total += Difference(mismatch=f"the reads at {site} number {len(got)}, not {len(wanted)}")
            continue
        for one, other in _pairs(wanted, got):
            total += _difference(one.values(), other.values(), site)
    return total


def _pairs(wanted: list[TensorRead], got: list[TensorRead]) -> Iterator[tuple[TensorRead, TensorRead]]:
    """Processes and threads come in any order, so their reads are paired by likeness."""
    if len({read.reader for read in wanted}) == len({read.reader for read in got}) == 1:
        yield from zip(wanted, got, strict=True)
        return
    by_contents, changed = defaultdict(list), []
    for read in wanted:
        by_contents[read.file.name].append(read)
    for read in got:
        if equal := by_contents[read.file.name]:
            yield equal.pop(), read
        else:
            changed.append(read)
    free = [read for equal in by_contents.values() for read in equal]
    sketches = np.array(list(map(_sketch, free)))
    for read in changed:
        nearest = np.square(sketches - _sketch(read)).sum(axis=1).argmin()
        sketches[nearest] = np.inf
        yield free[nearest], read


def _sketch(read: TensorRead) -> NDArray[np.float32]:
    flat = read.values().reshape(-1)
    some = np.resize(flat[:: max(1, flat.size // SKETCH)], SKETCH).astype(np.float32)
    return np.arcsinh(np.nan_to_num(some))


def _difference(want: NDArray[np.number], got: NDArray[np.number], site: str) -> Difference:
    if (want.shape, want.dtype) != (got.shape, got.dtype):
        kinds = f"{got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
        return Difference(1, want.size, want.size, site=site, mismatch=f"the read at {site} is {kinds}")
    changed = changed_bits(want, got)
    if not (differing := int(changed.sum())):
        return Difference(1, want.size)
    if want.dtype.kind != "f":
        mismatch = f"{differing:,} of {want.size:,} integers at {site} differ"
        return Difference(1, want.size, differing, site=site, mismatch=mismatch)
    finite = np.isfinite(want) & np.isfinite(got)
    if lost := int((changed & ~finite & ~(np.isnan(want) & np.isnan(got))).sum()):
        mismatch = f"{lost:,} elements at {site} are NaN or infinite in only one of the runs"
        return Difference(1, want.size, differing, site=site, mismatch=mismatch, not_finite=lost)
    a, b = want[finite].astype(np.float64), got[finite].astype(np.float64)
    rel_l2 = relative_error(a, b) if a.any() else float(b.any())
    # A constant has no correlation, so its relative error alone judges it.
    pcc = (correlation(a, b) or 0.0) if a.size and a.min() < a.max() else 1.0
    return Difference(1, want.size, differing, pcc, rel_l2, site)
