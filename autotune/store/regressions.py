"""Whether one config got slower, or began to fail, from one study to another."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyResults
from autotune.judge.today import code_edit
from autotune.space.gates import ACCURATE, Figures

LEAST_CHANGE = 0.03  # nights differ by more than the samples within one night show
SIGMAS = 3


@dataclass(frozen=True)
class Regression:
    """`after_us` is None if the config fails now. On another board it is scaled by the two baselines."""

    space: str
    arch: str | None
    grid: str | None
    latency_source: str
    what: str  # baseline, best or earlier winner
    before_us: float | None
    after_us: float | None
    slower_pct: float | None
    noise_pct: float | None
    before_ttnn: str | None
    after_ttnn: str | None
    before_study: str
    study: str
    note: str


@dataclass(frozen=True)
class TimedStudy:
    """A study's results, with what it takes to hold them against another's."""

    results: StudyResults
    drift: float  # the relative scatter of its baseline's time over the night
    figures: Mapping[int, Sequence[Figures]]  # of its inaccurate trials, by id

    @property
    def study(self) -> Study:
        return self.results.study

    @property
    def concluded(self) -> bool:
        """Whether it has had its last word on a winner."""
        return self.results.proof is not None if self.study.measured else self.study.state == "finished"

    @property
    def noise(self) -> float:
        """The relative scatter of one timing: the winner's own, or the baseline's over the night."""
        best = self.results.winners.best
        if best and best.latency_us and best.spread_us:
            return max(best.spread_us / best.latency_us, self.drift)
        return self.drift

    def times(self, trial: Trial) -> tuple[float | None, float | None]:
        """A trial's time, and the baseline's on the same card at about the same time."""
        final, baseline = self.results.finals.get(trial.id), self.results.baseline
        if final and final.latency_us:
            return final.latency_us, self.results.timing(trial).baseline_us
        own = trial.latency_us if trial.is_baseline else trial.score_us
        return own, baseline.score_us if baseline else None


@dataclass(frozen=True)
class Comparison:
    """One config, which passed `before` and has been tried `after`."""

    before: TimedStudy
    old: Trial
    after: TimedStudy
    new: Trial

    @property
    def same_baseline(self) -> bool:
        return self.before.study.baseline_key == self.after.study.baseline_key

    @property
    def other_board(self) -> bool:
        """Only the finals record a board. Without one, the cards' names have to tell."""
        before, after = self.before.study.board, self.after.study.board
        if before and after:
            return before != after
        return before != after and self.old.card != self.new.card

    @property
    def ratio(self) -> float | None:
        """Of the new time to the old, if they can be compared."""
        (old, old_baseline), (new, new_baseline) = self.before.times(self.old), self.after.times(self.new)
        if not (old and new) or self.new.status not in ACCURATE:
            return None
        if not self.other_board:
            return new / old
        if self.new.is_baseline or not (self.same_baseline and old_baseline and new_baseline):
            return None
        return (new / new_baseline) / (old / old_baseline)

    @property
    def broke(self) -> bool:
        """Whether it now fails what it passed then. Stricter rules or other inputs are not ttnn's doing."""
        before, after, status = self.before.study, self.after.study, self.new.status
        same_inputs = before.inputs == after.inputs
        if status == "not_identical":
            return bool(self.old.bit_identical) and self.same_baseline and same_inputs
        if status == "inaccurate":
            figures = self.after.figures[self.new.id]
            by_stricter_limits = after.limits.breach(figures) and not before.limits.breach(figures)
            return same_inputs and not by_stricter_limits
        if status == "l1_overflow":
            return after.reserve_l1 <= before.reserve_l1
        return self.new.failed and not self.new.ruled_out

    def regression(self, what: str) -> Regression | None:
        before, after, ratio = self.before.study, self.after.study, self.ratio
        limit = max(LEAST_CHANGE, SIGMAS * math.hypot(self.before.noise, self.after.noise))
        if self.broke:
            ratio, note = None, f"now {self.new.status}"
        elif ratio and ratio - 1 > limit:
            note = "the same config"
            if self.other_board:
                note += ", by its ratio to the baseline on another board"
        else:
            return None
        if code_edit(before, self.new.variant, after.code):
            note += ", with edited code"
        old, _ = self.before.times(self.old)
        return Regression(
            space=after.space,
            arch=after.arch,
            grid=after.grid,
            latency_source=after.latency_source,
            what=what,
            before_us=old,
            after_us=old * ratio if old and ratio else None,
            slower_pct=100 * (ratio - 1) if ratio else None,
            noise_pct=100 * limit if ratio else None,
            before_ttnn=before.ttnn_version,
            after_ttnn=after.ttnn_version,
            before_study=before.name,
            study=after.name,
            note=note,
        )
