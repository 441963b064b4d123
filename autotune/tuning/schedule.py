"""Whose turn it is on the device, and until when. Time goes to the study that can still save the most."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_low

from autotune.tuning.tuner import Tuner

FINALS_SHARE = 0.25  # of the time, at most
FINALS_SECONDS = 600.0  # for each study, at most
TURNS_PER_STUDY = 8
UNKNOWN_HEADROOM = 0.5  # of the best time, where there is no roofline
LEAST_HEADROOM = 0.02
START_SHARE = 0.1  # of the time. A start that took longer is taken to have waited for its card.


@dataclass
class Share:
    """What a study has had of the night."""

    trials_before: int
    cost_us: float | None  # of all its calls in the model, if that is known
    seconds: float = 0.0


@dataclass(frozen=True)
class Turn:
    """A study's use of the device, for its finals or for a stretch of its search."""

    tuner: Tuner
    deadline: float
    finals: bool


@dataclass
class Schedule:
    """Shares the time from `start` to `end`. A study holds its finals as soon as its search is over.

    Starting a study and holding its finals take time of their own, so a space waits until it promises
    more than the studies under way, and for good if the time would not last for all three.
    """

    start: float
    end: float
    measured: bool  # only then are there finals to keep time for
    waiting: dict[Path, float | None] = field(default_factory=dict)  # with `cost_us`, the costliest first
    starts: list[float] = field(default_factory=list)  # the seconds that each took
    finals: list[float] = field(default_factory=list)  # likewise
    shares: dict[Tuner, Share] = field(default_factory=dict)

    @property
    def search_end(self) -> float:
        return self.end - self._kept_for_finals(len(self.shares))

    def next_start(self) -> Path | None:
        """The space whose study is to start now, if any."""
        finals_due = any(tuner.done for tuner in self.shares)
        if not self.waiting or finals_due or (self.starts and not self._has_room()):
            return None
        path, cost_us = next(iter(self.waiting.items()))
        if cost_us is not None and self.shares:
            seconds = self._start_seconds + self._least_turn + self._finals_seconds
            if UNKNOWN_HEADROOM * cost_us < seconds * max(map(self._saving_per_second, self.shares)):
                return None
        del self.waiting[path]
        return path

    def next_turn(self) -> Turn | None:
        if not self.shares:
            return None
        now = time.monotonic()
        studies = len(self.shares) + (len(self.waiting) if self._has_room() else 0)
        for tuner, share in self.shares.items():
            if tuner.done or (share.seconds and now >= self.search_end):
                return Turn(tuner, now + (self.end - now) / studies, finals=True)
        length = (self.search_end - self.start) / (TURNS_PER_STUDY * studies) if studies > 1 else math.inf
        most_promising = max(self.shares, key=self._saving_per_second)
        return Turn(most_promising, min(self.search_end, now + max(length, self._least_turn)), finals=False)

    @property
    def _start_seconds(self) -> float:
        return min(median_low(self.starts or [0.0]), START_SHARE * (self.end - self.start))

    @property
    def _finals_seconds(self) -> float:
        """They open the device in a fresh process, as the first start did."""
        if not (self.measured and self.starts):
            return 0.0
        opening = min(self.starts[0], START_SHARE * (self.end - self.start))
        return min(max(opening, median_low(self.finals or [0.0])), FINALS_SECONDS)

    @property
    def _least_turn(self) -> float:
        """Each turn loads its space again, so a shorter one would get no further than the baseline."""
        return 2 * self._start_seconds if self.measured else 0.0

    def _kept_for_finals(self, studies: int) -> float:
        if not self.measured:
            return 0.0
        ample = min(FINALS_SHARE * (self.end - self.start), FINALS_SECONDS * studies)
        return max(ample, self._finals_seconds * studies)

    def _has_room(self) -> bool:
        """Whether one more study would leave each its first turn and its finals."""
        first_turns = 1 + sum(not share.seconds for share in self.shares.values())
        needed = self._start_seconds + first_turns * self._least_turn
        return time.monotonic() + needed + self._kept_for_finals(len(self.shares) + 1) <= self.end

    def _saving_per_second(self, tuner: Tuner) -> float:
        """Each trial wins less of what is at stake than the last, and far less once they gain nothing."""
        share, baseline = self.shares[tuner], tuner.trials.baseline
        if not share.seconds:  # Each study has a first turn, so that there is something to weigh.
            return math.inf
        facts, trials, leader = tuner.plan.facts, tuner.trials.by_id.values(), tuner.trials.fastest
        if leader is None or leader.score_us is None:
            return 0.0 if len(trials) > 1 else math.inf
        best, calls = leader.score_us, float(facts.calls)
        if share.cost_us and baseline and baseline.score_us:  # A space's `calls` count a trace only once.
            calls = share.cost_us / baseline.score_us
        floor = best * (1 - UNKNOWN_HEADROOM) if facts.roofline_us is None else facts.roofline_us
        at_stake = calls * max(best - floor, LEAST_HEADROOM * best)
        per_trial = at_stake / (len(trials) * sum(trial.number >= leader.number for trial in trials))
        return per_trial * max(1, len(trials) - share.trials_before) / share.seconds
