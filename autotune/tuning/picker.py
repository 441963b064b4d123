"""Decides which part of the pool each trial comes from, and lets the sampler choose within it."""

import itertools
import math
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from autotune.search.base import Sampler
from autotune.space.gates import ACCURATE, BLAMELESS, HAZARDS
from autotune.space.pool import Mask
from autotune.tuning.planning import StudyPlan

UNKNOWN, SAME, OTHER, INACCURATE = range(4)

GAIN = 0.01  # a smaller one is not worth more trials
# A search has settled once it has gone without a gain for this many trials, times the root of the number
# of configs. An estimate finds the right region at once, so less patience is needed with one.
PATIENCE = 3.0
GUIDED_PATIENCE = 2.0
MOST_PATIENCE = 250

DROP_INS_FIRST = 8  # trials after the baseline
OTHERS_EVERY = 5  # after those, one trial in this many goes to the rest
OTHER_BITS_EVERY = 10  # under the exact gate, one in this many asks what other bits would buy
# Once drop-ins have gained nothing in this many trials, they get only one trial in DROP_IN_EVERY.
DROP_IN_PATIENCE = 50
DROP_IN_EVERY = 3
PRIOR_PICKS = 5


class BitForecast:
    """Configs that declare equal `numerics` form a class, and one result tells of the whole class.

    A declaration can be wrong: that of ttnn's default is a guess. So a variant's own result in a class
    counts before those of the other variants, which vote.
    """

    def __init__(self, classes: NDArray[np.intp], variants: NDArray[np.integer]) -> None:
        self._classes, self._variants = classes, variants
        self._seen = np.full((classes.max() + 2, variants.max() + 1), UNKNOWN, np.int8)
        self.undeclared = classes < 0  # these index the last class, which stays unknown
        self._forecast()

    def add(self, row: int, status: str, identical: bool) -> None:
        cell = self._classes[row], self._variants[row]
        known = verdict = self._seen[cell]
        if status in ACCURATE:
            verdict = SAME if identical or known == SAME else OTHER
        elif status == "inaccurate" and known == UNKNOWN:
            verdict = INACCURATE
        if verdict != known and not self.undeclared[row]:
            self._seen[cell] = verdict
            self._forecast()

    def _forecast(self) -> None:
        same, other, inaccurate = ((self._seen == kind).sum(1) for kind in (SAME, OTHER, INACCURATE))
        vote = np.select([same > other, other > same, inaccurate > same], [SAME, OTHER, INACCURATE], UNKNOWN)
        by_cell = np.where(self._seen == UNKNOWN, vote[:, None], self._seen).astype(np.int8)
        by_row = by_cell[self._classes, self._variants]
        self.same, self.unknown, self.accurate = by_row == SAME, by_row == UNKNOWN, by_row != INACCURATE


class Plateau:
    """Follows a search's results, in the order in which they came."""

    stale = 0  # trials since the last gain
    _mark = math.inf

    def add(self, latency: float | None) -> None:
        """`latency` is None for a trial that cannot win. Small gains count once they add up."""
        self.stale += 1
        if latency and latency < self._mark * (1 - GAIN):
            self._mark, self.stale = latency, 0

    def settled(self, configs: int, guided: bool) -> bool:
        patience = (GUIDED_PATIENCE if guided else PATIENCE) * math.sqrt(configs)
        return self.stale >= min(patience, MOST_PATIENCE)


class Picker:
    """Most trials go to configs that could reach the table: drop-ins that are likely to pass the gate.

    With `exact`, the gate asks for the baseline's bits. With `drop_in_only`, no other config is handed out.
    """

    def __init__(self, plan: StudyPlan, sampler: Sampler, exact: bool, drop_in_only: bool = False) -> None:
        self._plan, self._sampler, self._exact = plan, sampler, exact
        self.searched = np.arange(len(plan.pool)) < plan.listed
        if drop_in_only:
            self.searched &= plan.drop_in
        self._open = self.searched.copy()  # rows that may still be handed out
        self._told = np.zeros(len(plan.pool), bool)  # rows whose results the sampler has
        self._queue = deque(plan.first)
        self._untried_variants = dict.fromkeys(plan.pool.values[0])
        self._bits = BitForecast(plan.numerics, plan.pool.codes[:, 0])
        self._all, self._drop_ins = Plateau(), Plateau()
        self._begun: set[int] = set()  # by any command, so that a resumed study keeps the shares

    def next(self, until_settled: bool = False) -> int | None:
        """A row that nobody has run or been handed, or None when there is none."""
        while self._queue:
            if self._open[row := self._queue.popleft()]:
                self.running(row)
                return row
        return None if until_settled and self.settled else self._choose(self.searched)

    def among(self, rows: Mask) -> int:
        """One of these rows, which the user asked for: an untried one, if there is any."""
        if np.count_nonzero(rows & self._open) > 1 and (chosen := self._choose(rows)) is not None:
            return chosen
        wanted: list[int] = np.flatnonzero(rows).tolist()
        return next((row for row in wanted if row not in self._begun), wanted[0])

    @property
    def settled(self) -> bool:
        """Whether more trials are unlikely to gain 1%, on the best config and on the best drop-in."""
        guided, size = self._plan.prior is not None, int(np.count_nonzero(self.searched))
        return self._all.settled(size, guided) and self._drop_ins.settled(size, guided)

    def _choose(self, rows: Mask) -> int | None:
        preferences = () if self._sampler.steered else self._preferences()
        for preferred in itertools.chain(preferences, [rows]):
            if (preferred & rows & self._open).any():
                # Finished rows stay in, since the best of them is the one to beat.
                chosen = self._sampler.propose(preferred & rows & (self._open | self._told))
                if chosen is not None:
                    self.running(chosen)
                    return chosen
        return None

    def running(self, row: int) -> None:
        """This command or another has started the row."""
        if self._open[row] and not self._told[row]:
            self._sampler.pending(row)
        self._close(row)

    def again(self, row: int) -> None:
        """Hand this row out next, although it has been handed out before."""
        if self.searched[row]:
            self._open[row] = True
            self._queue.appendleft(row)

    def finished(self, row: int, status: str, score: float | None, identical: bool | None) -> None:
        self._close(row)
        if not self._told[row]:
            self._told[row] = True
            self._sampler.observe(row, score, rejected=status not in BLAMELESS, hazard=status in HAZARDS)
            if status != "invalid":  # a refusal costs next to nothing
                self._all.add(score if status == "ok" else None)
                self._drop_ins.add(score if status == "ok" and self._plan.drop_in[row] else None)
        self._bits.add(row, status, bool(identical))

    def _close(self, row: int) -> None:
        self._open[row] = False
        self._begun.add(row)
        variant = self._plan.pool.values[0][self._plan.pool.codes[row, 0]]
        self._untried_variants.pop(variant, None)

    def _preferences(self) -> Iterator[Mask]:
        """Parts of the pool for this trial. The first that has an untried row is taken."""
        bits, drop_in, turn = self._bits, self._plan.drop_in, len(self._begun)
        hopeful = bits.same | bits.undeclared if self._exact else bits.accurate
        if self._exact and turn > DROP_INS_FIRST and (turn + 1) % OTHER_BITS_EVERY == 0:
            yield bits.accurate & ~hopeful
        if self._is_for_drop_ins(turn):
            yield from self._new_variants(turn, hopeful & drop_in)
            yield hopeful & drop_in
            # No drop-in but the baseline is known to keep its bits, so the other classes are probed.
            if np.count_nonzero(bits.same & drop_in) <= 1:
                yield bits.unknown & drop_in
        yield from self._new_variants(turn, hopeful, self.searched)
        unprobed = bits.unknown & drop_in & ~hopeful
        yield unprobed | (hopeful & (~drop_in | self._told))
        yield from (hopeful, bits.unknown, bits.accurate)

    def _is_for_drop_ins(self, turn: int) -> bool:
        if self._drop_ins.stale >= DROP_IN_PATIENCE:
            return turn % DROP_IN_EVERY == 0
        return turn <= DROP_INS_FIRST or (turn + 1) % OTHERS_EVERY != 0

    def _new_variants(self, turn: int, *parts: Mask) -> Iterator[Mask]:
        """Every variant gets an early trial, once any prior has had its best guesses."""
        if self._plan.prior is None or turn > PRIOR_PICKS:
            for name in self._untried_variants:
                variant = self._plan.pool.where(variant=name)
                yield from (variant & part for part in parts)
