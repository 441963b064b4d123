"""One study read whole: which of its trials wins, and who enters its finals."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from autotune.judge.records import Finalist, Proof, Study, Timing, Trial
from autotune.space.gates import UNFINISHED, Figures
from autotune.space.pool import Candidate

MAX_FINALISTS = 16
MIN_FINALISTS = 3
FINALIST_MARGIN = 1.12  # times the fastest: about three times the noise of a difference


@dataclass(frozen=True)
class Winners:
    best: Trial | None
    drop_in: Trial | None

    @property
    def trials(self) -> list[Trial]:
        """The winners that there are. One trial may stand here twice."""
        return [trial for trial in (self.best, self.drop_in) if trial]


def winners(trials: Sequence[Trial], proof: Proof | None) -> Winners:
    """The proof's winners while they may win, and else the baseline. Without a proof, the fastest."""
    passed = [trial for trial in trials if trial.may_win]
    if proof is None:
        return Winners(fastest(passed), fastest(trial for trial in passed if trial.drop_in))
    ranking = [trial for id_ in (proof.winner_id, proof.drop_in_id) for trial in passed if trial.id == id_]
    ranking += [trial for trial in passed if trial.is_baseline]
    return Winners(next(iter(ranking), None), next((trial for trial in ranking if trial.drop_in), None))


def proof_stands(proof: Proof, trials: Mapping[int, Trial]) -> bool:
    """Whether a proof's winners may still win, each in its own class. `trials` are by id."""
    winner = trials[proof.winner_id]
    if not winner.may_win or (winner.drop_in and winner.id != proof.drop_in_id):
        return False
    return proof.drop_in_id is None or (trials[proof.drop_in_id].may_win and trials[proof.drop_in_id].drop_in)


def fastest(trials: Iterable[Trial]) -> Trial | None:
    """Ties go to the earliest trial, which is the baseline."""
    return min(trials, key=lambda item: (item.score_us is None, item.score_us, item.number), default=None)


def entrants(trials: Iterable[Trial], incumbents: Collection[str], drop_in: bool) -> list[int]:
    """The ids of those who meet the baseline in the finals. `incumbents` are the keys of past winners."""
    passed = (trial for trial in trials if trial.may_win and not trial.is_baseline)
    rivals = [trial for trial in passed if trial.drop_in or not drop_in]
    leaders = front_runners({trial.id: trial.score_us for trial in rivals if trial.score_us})
    past_winners = [trial.id for trial in rivals if trial.candidate.key in incumbents]
    return list(dict.fromkeys([*leaders, *past_winners]))


def front_runners(times: Mapping[int, float]) -> list[int]:
    """The top few, and any more that noise alone could have put behind the fastest."""
    order = sorted(times, key=times.__getitem__)[:MAX_FINALISTS]
    close = [entrant for entrant in order if times[entrant] <= FINALIST_MARGIN * times[order[0]]]
    return order[: max(len(close), MIN_FINALISTS)]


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
    drift: Sequence[DriftReading] = ()
    probes: Sequence[ProbeTiming] = ()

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
