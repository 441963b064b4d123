"""Decides which part of the pool each trial comes from, and lets the sampler choose within it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

import numpy as np

from autotune.search.base import Sampler
from autotune.space.outcome import HAZARDS
from autotune.space.pool import Mask
from autotune.tuning.plan import Plan

OTHER_BITS_EVERY = 10  # under the exact gate, one trial in this many asks what other bits would buy
DROP_IN_EVERY = 3
PRIOR_PICKS = 5
UNKNOWN, SAME_BITS, OTHER_BITS, INACCURATE = range(4)


class Picker:
    """Configs that declare equal `numerics` form a class, and one result tells of the whole class."""

    def __init__(self, plan: Plan, sampler: Sampler, exact: bool) -> None:
        self._plan, self._sampler, self._exact = plan, sampler, exact
        self._open = np.arange(len(plan.pool)) < plan.listed
        self._told = np.zeros(len(plan.pool), bool)
        self._queue = deque(plan.first)
        self._untried_variants = list(plan.pool.values[0])
        self._undeclared = plan.numerics < 0
        self._classes = np.full(plan.numerics.max() + 2, UNKNOWN, np.int8)  # the last is for undeclared
        self._verdicts = self._classes[plan.numerics]
        self._picks = 0

    def next(self) -> int | None:
        """A row that nobody has run or been handed, or None when there is none."""
        while self._queue:
            if self._open[row := self._queue.popleft()]:
                self.running(row)
                return row
        self._picks += 1
        for mask in self._preferences():
            # Finished rows stay in, since the best of them is the one to beat.
            allowed = mask & (self._open | self._told)
            if (mask & self._open).any() and (chosen := self._sampler.propose(allowed)) is not None:
                self.running(chosen)
                return chosen
        return None

    def running(self, row: int) -> None:
        if self._open[row] and not self._told[row]:
            self._sampler.pending(row)
        self._close(row)

    def again(self, row: int) -> None:
        """Hand this row out next, although it has been handed out before."""
        if row < self._plan.listed:
            self._open[row] = True
            self._queue.appendleft(row)

    def finished(self, row: int, status: str, score: float | None, identical: bool | None) -> None:
        self._close(row)
        if not self._told[row]:
            self._told[row] = True
            blameless = status in ("ok", "unsupported")
            self._sampler.observe(row, score, rejected=not blameless, hazard=status in HAZARDS)
        group = self._plan.numerics[row]
        known = verdict = self._classes[group]
        if status in ("ok", "not_identical"):
            verdict = SAME_BITS if identical or known == SAME_BITS else OTHER_BITS
        elif status == "inaccurate" and known == UNKNOWN:
            verdict = INACCURATE
        if group >= 0 and verdict != known:
            self._classes[group] = verdict
            self._verdicts = self._classes[self._plan.numerics]

    def _close(self, row: int) -> None:
        self._open[row] = False
        variant = self._plan.pool.values[0][self._plan.pool.codes[row, 0]]
        if variant in self._untried_variants:
            self._untried_variants.remove(variant)

    def _preferences(self) -> Iterator[Mask]:
        plan, verdicts = self._plan, self._verdicts
        accurate = verdicts != INACCURATE
        hopeful = (verdicts == SAME_BITS) | self._undeclared if self._exact else accurate
        # Every variant gets an early trial, once any prior has had its best guesses.
        while self._untried_variants and (plan.prior is None or self._picks > PRIOR_PICKS):
            variant = plan.pool.where(variant=self._untried_variants.pop(0))
            yield from (variant & hopeful, variant)
        if self._exact and self._picks % OTHER_BITS_EVERY == 0:
            yield accurate & ~hopeful
        if self._picks % DROP_IN_EVERY == 0:
            yield hopeful & plan.drop_in
            yield (verdicts == UNKNOWN) & plan.drop_in & self._lonely_baseline()
        yield hopeful
        yield from (
            (verdicts == UNKNOWN) & plan.drop_in,
            verdicts == UNKNOWN,
            accurate,
            self._open | self._told,
        )

    def _lonely_baseline(self) -> bool:
        """Whether no drop-in but the baseline is known to keep the bits, as with ttnn's own default."""
        return int(((self._verdicts == SAME_BITS) & self._plan.drop_in).sum()) <= 1
