"""Whose turn it is on the device, and until when."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

from autotune.tuning.night import Standing
from autotune.tuning.tuner import Tuner

FINALS_SHARE = 0.25  # of the time, at most
FINALS_SECONDS = 600.0  # for each study, at most
TURNS_PER_STUDY = 8


@dataclass
class Share:
    """What a study has had of the night."""

    trials_before: int
    seconds: float = 0.0


@dataclass(frozen=True)
class Turn:
    tuner: Tuner
    deadline: float
    finals: bool


@dataclass
class Schedule:
    """Shares the time from `start` to `end`. A study holds its finals as soon as its search is over."""

    start: float
    end: float
    measured: bool
    shares: dict[Tuner, Share] = field(default_factory=dict)

    def add(self, tuner: Tuner) -> None:
        self.shares[tuner] = Share(len(tuner.trials))

    def remove(self, tuner: Tuner) -> None:
        self.shares.pop(tuner, None)

    def charge(self, tuner: Tuner, seconds: float) -> None:
        self.shares[tuner].seconds += seconds

    @property
    def search_end(self) -> float:
        if not self.measured:
            return self.end
        return self.end - min(FINALS_SHARE * (self.end - self.start), FINALS_SECONDS * len(self.shares))

    def next_turn(self) -> Turn | None:
        now, studies = time.monotonic(), len(self.shares)
        for tuner, share in self.shares.items():
            if tuner.done or (share.seconds and now >= self.search_end):
                return Turn(tuner, now + (self.end - now) / studies, finals=True)
        if not studies:
            return None
        length = (self.search_end - self.start) / (TURNS_PER_STUDY * studies) if studies > 1 else math.inf
        return Turn(max(self.shares, key=self._promise), min(self.search_end, now + length), finals=False)

    def _promise(self, tuner: Tuner) -> float:
        share = self.shares[tuner]
        if not share.seconds:  # each study has a first turn, so that there is something to weigh
            return math.inf
        return standing(tuner, share.seconds / max(1, len(tuner.trials) - share.trials_before)).promise


def standing(tuner: Tuner, cost: float = 1.0) -> Standing:
    trials = sorted(tuner.trials.by_id.values(), key=lambda trial: trial.number)
    times = [trial.score_us if trial.may_win else None for trial in trials]
    return Standing(tuner.plan.facts.calls, tuner.plan.facts.roofline_us, times, cost)
