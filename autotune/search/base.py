"""What every sampler keeps track of, and the two that need nothing more."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from autotune.space.pool import Mask, Pool, Rows

Floats = NDArray[np.floating]


class Observation(NamedTuple):
    latency: float | None
    rejected: bool
    hazard: bool


class Sampler(ABC):
    """Proposes rows of a pool that nobody has tried or is trying."""

    steered = False  # by the user, whose asks are not bent towards a preferred part of the pool

    def __init__(self, pool: Pool, *, seed: int) -> None:
        self.pool = pool
        self._rng = np.random.default_rng(seed % 2**64)
        self._free = np.ones(len(pool), bool)
        self._pending: set[int] = set()
        self._outcomes: dict[int, Observation] = {}

    def propose(self, allowed: Mask | None = None) -> int | None:
        """The next row to try, out of `allowed`, or None if none is left. The row is not marked."""
        choices = self._free if allowed is None else self._free & allowed
        return int(self._choose(choices, allowed)) if choices.any() else None

    def hint(self, studies: Sequence[Mapping[int, float]]) -> None:  # noqa: B027
        """Latencies by row in related studies, the nearest first, in place of any that were given before.

        Each study may have its own scale, and a failure is infinite. These rows do not count as tried.
        """

    def pending(self, row: int) -> None:
        """Some worker is running this row."""
        if row not in self._outcomes:
            self._free[row] = False
            self._pending.add(row)

    def observe(
        self, row: int, latency: float | None, *, rejected: bool = False, hazard: bool = False
    ) -> None:
        """This row has finished. A later call for the same row replaces this one.

        latency: None if it was not timed. A rejected row may have been.
        rejected: it failed to run or failed a gate.
        hazard: it hung or crashed, which implies `rejected`.
        """
        if not is_time(latency):
            latency = None
        self._free[row] = False
        self._pending.discard(row)
        self._outcomes[row] = Observation(latency, rejected or hazard, hazard)

    @abstractmethod
    def _choose(self, choices: Mask, allowed: Mask | None) -> int:
        """One of `choices`, the free rows of `allowed`. There is at least one."""


class RandomSampler(Sampler):
    """Every row once, in an order that the seed fixes."""

    def __init__(self, pool: Pool, *, seed: int) -> None:
        super().__init__(pool, seed=seed)
        self._order = self._rng.permutation(len(pool))

    def _choose(self, choices: Mask, allowed: Mask | None) -> int:
        return int(self._order[choices[self._order].argmax()])


class ExhaustiveSampler(Sampler):
    """Every row once, in the pool's order."""

    def _choose(self, choices: Mask, allowed: Mask | None) -> int:
        return int(choices.argmax())


def is_time(latency: float | None) -> TypeGuard[float]:
    """Whether a latency has a logarithm that a model can learn from."""
    return latency is not None and 0 < latency < math.inf


def draw(rng: np.random.Generator, mask: Mask, count: int) -> Rows:
    """Up to `count` distinct rows of `mask` in random order, without listing a large mask."""
    if len(mask) > 64 * count and np.count_nonzero(mask) * 8 > len(mask):
        rows = rng.choice(len(mask), 32 * count, replace=False)
        if mask[rows].any():
            return rows[mask[rows]][:count]
    rows = np.flatnonzero(mask)
    return rng.choice(rows, min(count, len(rows)), replace=False)
