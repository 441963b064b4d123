"""One study read whole, for the summary, the export and the dashboard."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from autotune.judge.records import Finalist, Proof, Study, Timing, Trial
from autotune.judge.winners import Winners, winners
from autotune.space.outcome import UNFINISHED, Figures
from autotune.space.pool import Candidate


@dataclass(frozen=True)
class DriftReading:
    card: str | None
    taken_at: datetime
    latency_us: float
    clock_mhz: int | None


@dataclass(frozen=True)
class ProbeTiming:
    trial_id: int
    probe: str
    latency_us: float | None
    reason: str | None  # why it could not run


@dataclass(frozen=True)
class StudyResults:
    study: Study
    trials: Sequence[Trial]
    proof: Proof | None
    finals: Mapping[int, Finalist]  # by trial id
    drift: Sequence[DriftReading]
    probes: Sequence[ProbeTiming]

    @property
    def baseline(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.is_baseline), None)

    @cached_property
    def winners(self) -> Winners:
        return winners(self.trials, self.proof)

    @property
    def awaits_finals(self) -> bool:
        return self.study.measured and self.proof is None

    @property
    def fallen_winners(self) -> list[Trial]:
        """The proof's winners that may no longer win."""
        return [trial for trial in self.trials if self.is_proven(trial) and not trial.may_win]

    def has_compared(self, candidate: Candidate) -> bool:
        """Whether a config had its chance against the winners, as it had not if it ran after the finals."""
        trial = self.find(candidate)
        if trial is None or trial.ruled_out or trial.status in UNFINISHED:
            return False
        if trial.failed or trial.id in self.finals or self.proof is None:
            return True
        in_time = trial.finished_at is not None and trial.finished_at <= self.proof.proved_at
        return trial.status == "ok" and in_time

    def is_proven(self, trial: Trial) -> bool:
        return self.proof is not None and trial.id in (self.proof.winner_id, self.proof.drop_in_id)

    def find(self, candidate: Candidate) -> Trial | None:
        return next((trial for trial in self.trials if trial.candidate == candidate), None)

    def with_trials(self, judged: Iterable[Trial]) -> StudyResults:
        """With these trials in place of those that have their ids."""
        by_id = {trial.id: trial for trial in judged}
        return replace(self, trials=[by_id.get(trial.id, trial) for trial in self.trials])

    def timing(self, trial: Trial) -> Timing:
        """A measured speed-up comes from the finals or not at all."""
        if final := self.finals.get(trial.id):
            against = self.finals.get(self.baseline.id) if self.baseline else None
            baseline_us = final.baseline_us or (against.latency_us if against else None)
            return Timing(final.latency_us, baseline_us, final.speedup, final.speedup_low, final.speedup_high)
        before = self.baseline.latency_us if self.baseline and trial.ranked else None
        if before and trial.latency_us and not self.study.measured:
            return Timing(trial.latency_us, before, before / trial.latency_us)
        return Timing(trial.latency_us, before)


@dataclass(frozen=True)
class StudyReport:
    """A study's results, and what else the run that left them knows."""

    results: StudyResults
    valid_configs: int = 0
    refused: int = 0  # configs that ttnn turned down before they were trials
    notes: Sequence[str] = ()
    by_hand_id: int | None = None
    soaked: Mapping[int, int] = field(default_factory=dict)  # calls, by trial id
    figures: Mapping[int, Sequence[Figures]] = field(default_factory=dict)  # of the trials to show, by id
