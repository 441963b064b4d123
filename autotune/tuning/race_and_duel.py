"""The statistics of the finals: who is fastest, and whether it truly beats the baseline.

A race picks a champion. A duel with the baseline, on samples that played no part in that choice,
then gives the speed-up. Both interleave their samples and compare within a round, so drift cancels.
"""

import math
import random
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Generic, TypeVar

import numpy as np
from scipy.special import stdtrit

Entrant = TypeVar("Entrant", bound=Hashable)

CONFIDENCE = 0.99
EARLY_CONFIDENCE = 0.9999  # to end a duel before its last look
TIE = 0.005  # a smaller difference is no difference


@dataclass(frozen=True)
class Rounds:
    """The least and the most of a race, and those after which a duel may end."""

    least: int = 8
    most: int = 120
    duel_looks: Sequence[int] = (10, 40, 200)


class Withdrawn(Exception):
    """Raised by `sample` for an entrant that failed."""


@dataclass(frozen=True)
class Duel:
    samples: int
    latency_us: float
    baseline_us: float
    speedup: float
    speedup_low: float
    speedup_high: float

    @property
    def won(self) -> bool:
        return self.speedup_low > 1 and self.speedup > 1 + TIE

    @property
    def lost(self) -> bool:
        return self.speedup_high < 1 and self.speedup < 1 - TIE


@dataclass
class Contest(Generic[Entrant]):
    sample: Callable[[Entrant], float]  # times an entrant once
    seed: int = 0
    deadline: float = math.inf  # past it, the least number of rounds has to do
    rounds: Rounds = field(default_factory=Rounds)

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)

    def race(self, entrants: Sequence[Entrant]) -> tuple[Entrant | None, dict[Entrant, list[float]]]:
        """The fastest, and everyone's samples. One who is clearly behind the leader drops out."""
        samples: dict[Entrant, list[float]] = {entrant: [] for entrant in entrants}
        racing = list(entrants)
        for done in range(1, self.rounds.most + 1):
            if len(racing) <= 1:
                break
            for entrant in self._random.sample(racing, len(racing)):
                try:
                    samples[entrant].append(self.sample(entrant))
                except Withdrawn:
                    racing.remove(entrant)
                    del samples[entrant]
            if done >= self.rounds.least and racing:
                logs = {entrant: np.log(samples[entrant]) for entrant in racing}
                leader, *rest = sorted(racing, key=lambda entrant: logs[entrant].mean())
                behind = {entrant: interval(logs[entrant] - logs[leader], CONFIDENCE) for entrant in rest}
                # Whoever cannot be ahead of the leader by more than a tie is not worth more samples.
                racing = [leader, *(entrant for entrant in rest if behind[entrant][0] < -TIE / 2)]
                if time.monotonic() > self.deadline:
                    break
        return (racing[0] if racing else None), samples

    def duel(self, challenger: Entrant, baseline: Entrant) -> Duel:
        pair, looks = (challenger, baseline), self.rounds.duel_looks
        samples: tuple[list[float], list[float]] = ([], [])
        for done in range(1, looks[-1] + 1):
            for side in self._random.sample((0, 1), 2):
                samples[side].append(self.sample(pair[side]))
            gains = np.log(samples[1]) - np.log(samples[0])
            if done in looks:
                low, high = interval(gains, EARLY_CONFIDENCE)
                if low > TIE or high < TIE:
                    break
            if done >= looks[0] and time.monotonic() > self.deadline:
                break
        low, high = interval(gains, CONFIDENCE)
        latency, before = map(geometric_mean, samples)  # since noise scales with the time
        return Duel(done, latency, before, before / latency, math.exp(low), math.exp(high))


def interval(values: np.ndarray, confidence: float) -> tuple[float, float]:
    """Student's, of the mean."""
    half = stdtrit(len(values) - 1, (1 + confidence) / 2) * values.std(ddof=1) / math.sqrt(len(values))
    return float(values.mean() - half), float(values.mean() + half)
