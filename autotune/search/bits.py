"""Which untried configs will keep the baseline's bits, going by those that were tried."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from autotune.space.outcome import ACCURATE

UNKNOWN, SAME, OTHER, INACCURATE = range(4)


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
