"""Whose turn it is on the device, and until when. Time goes to the study that can still save the most."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

from autotune.tuning.tuner import Tuner

FINALS_SHARE = 0.25  # of the time, at most
FINALS_SECONDS = 600.0  # for each study, at most
TURNS_PER_STUDY = 8
UNKNOWN_HEADROOM = 0.5  # of the best time, where there is no roofline
LEAST_HEADROOM = 0.02


@dataclass
class Share:
    """What a study has had of the night."""

    trials_before: int
    seconds: float = 0.0


@dataclass(frozen=True)
class Turn:
    """A study's use of the device, for its finals or for a stretch of its search."""

    tuner: Tuner
    deadline: float
    finals: bool


@dataclass
class Schedule:
    """Shares the time from `start` to `end`. A study holds its finals as soon as its search is over."""

    start: float
    end: float
    measured: bool  # only then are there finals to keep time for
    _shares: dict[Tuner, Share] = field(default_factory=dict)

    def add(self, tuner: Tuner) -> None:
        self._shares[tuner] = Share(len(tuner.trials))

    def remove(self, tuner: Tuner) -> None:
        self._shares.pop(tuner, None)

    def charge(self, tuner: Tuner, seconds: float) -> None:
        self._shares[tuner].seconds += seconds

    @property
    def search_end(self) -> float:
        if not self.measured:
            return self.end
        return self.end - min(FINALS_SHARE * (self.end - self.start), FINALS_SECONDS * len(self._shares))

    def next_turn(self) -> Turn | None:
        now, studies = time.monotonic(), len(self._shares)
        if not studies:
            return None
        for tuner, share in self._shares.items():
            if tuner.loop.done or (share.seconds and now >= self.search_end):
                return Turn(tuner, now + (self.end - now) / studies, finals=True)
        length = (self.search_end - self.start) / (TURNS_PER_STUDY * studies) if studies > 1 else math.inf
        most_promising = max(self._shares, key=self._saving_per_second)
        return Turn(most_promising, min(self.search_end, now + length), finals=False)

    def _saving_per_second(self, tuner: Tuner) -> float:
        share = self._shares[tuner]
        if not share.seconds:  # Each study has a first turn, so that there is something to weigh.
            return math.inf
        trials = max(1, len(tuner.trials) - share.trials_before)
        return saving_per_trial(tuner) * trials / share.seconds


def saving_per_trial(tuner: Tuner) -> float:
    """The saving per inference to expect from the study's next trial.

    Calls times headroom is what is at stake. The share of it that one more trial wins falls with
    the trials so far, and faster once they have stopped bringing anything.
    """
    facts, trials, leader = tuner.plan.facts, tuner.trials.by_id.values(), tuner.trials.fastest
    if leader is None or leader.score_us is None:
        return 0.0 if len(trials) > 1 else math.inf
    best = leader.score_us
    floor = best * (1 - UNKNOWN_HEADROOM) if facts.roofline_us is None else facts.roofline_us
    headroom = max(best - floor, LEAST_HEADROOM * best)
    since_the_best = [trial for trial in trials if trial.number >= leader.number]
    return facts.calls * headroom / (len(trials) * len(since_the_best))
