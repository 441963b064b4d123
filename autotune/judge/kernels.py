"""What all the studies of one kernel say together, since a failure in one of them counts in the others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from autotune.judge.entries import Choice, Entry
from autotune.judge.records import Study, Trial
from autotune.judge.review import ReviewedStudy
from autotune.judge.verdicts import Judge
from autotune.space.outcome import BLAMELESS
from autotune.space.pool import Candidate

Judges = Callable[[Study, Sequence[Trial]], Sequence[Judge]]


@dataclass(frozen=True)
class Kernel:
    """The studies of one entry, on one grid and for one problem, in the order in which they last ran."""

    studies: Sequence[ReviewedStudy]
    judges: Judges | None = None  # finds the attempts at trials, where the database is at hand

    @property
    def latest(self) -> Study:
        return self.studies[-1].study

    @cached_property
    def current(self) -> list[ReviewedStudy]:
        """The studies of today's code. A config that passed in one and failed in a later one has failed."""
        return [
            replace(item, results=item.results.reviewed(self._corrected))
            for item in self.studies
            if not item.outdated
        ]

    def failure(self, candidate: Candidate) -> Trial | None:
        """The trial that failed, if the last study to run this config on ttnn found it so."""
        trial = self._last_trials.get(candidate)
        return trial if trial and trial.failed else None

    def failed_baseline(self, entry: Entry) -> Trial | None:
        """The trial in which the entry's baseline failed as another baseline's rival."""
        failed = self.failure(entry.baseline.candidate)
        return failed if failed and not failed.is_baseline else None

    def objection(self, entry: Entry, choice: Choice) -> str | None:
        """Why a config that a table holds must leave it."""
        if entry.is_baseline(choice):
            return None
        if failed := self._failure_under(entry, choice):
            return f"it is {failed.status}: {failed.reason}"
        today = next((item.today for item in reversed(self.studies) if item.today), None)
        if today and (today.task.call_digest or today.task.fields) == (
            entry.provenance.call or entry.provenance.problem
        ):
            return today.objection(choice.candidate, choice.unlisted)
        return None

    def was_edited(self, entry: Entry, choice: Choice) -> bool:
        """Whether the config's code, or its baseline's, has changed since the entry was proved."""
        today = self.studies[-1].today
        then, now = entry.provenance.code, today.code if today else self.latest.code
        if then and now:
            return any(then.get(name) != now.get(name) for name in (choice.variant, entry.baseline.variant))
        if any(item.outdated for item in self.studies if item.study.name == entry.provenance.study):
            return True
        return today is not None and today.task.recipe(choice.candidate) != choice.recipe

    def releases_failed_by(self, entry: Entry) -> set[str | None]:
        """The releases of ttnn on which one of the entry's winners has failed."""
        winners = [choice.candidate for choice in entry.choices.values() if not entry.is_baseline(choice)]
        return {
            item.study.ttnn_version
            for item in self.studies
            for trial in item.results.trials
            if trial.failed and trial.candidate in winners and self._counts_today(item, trial)
        }

    def _failure_under(self, entry: Entry, choice: Choice) -> Trial | None:
        """What the model's budget bought is judged by the rules that it was bought under."""
        failed = self.failure(choice.candidate)
        if failed is None or entry.provenance.model_min_pcc is None or self.judges is None:
            return failed
        study = next(item.study for item in self.studies if item.study.id == failed.study_id)
        (judge,) = self.judges(replace(study, **asdict(entry.provenance.rules)), [failed])
        return None if judge.verdict().status in BLAMELESS else judge.judged()

    @cached_property
    def _last_trials(self) -> dict[Candidate, Trial]:
        return {
            trial.candidate: trial
            for item in self.studies
            if item.study.ran_on_ttnn
            for trial in item.results.trials
            if self._counts_today(item, trial)
        }

    def _counts_today(self, item: ReviewedStudy, trial: Trial) -> bool:
        if trial.ruled_out or not item.has_todays_code(trial.variant, self.latest):
            return False
        if trial.status == "l1_overflow":
            return item.study.same_l1(self.latest)
        if trial.status == "not_identical":
            return not (item.outdated or item.missed_the_model)
        # A baseline passes whatever it has failed before, so its passing clears nothing.
        return trial.failed or (trial.status == "ok" and not trial.is_baseline)

    def _corrected(self, trial: Trial) -> Trial:
        if trial.status == "ok" and not trial.is_baseline and (failed := self.failure(trial.candidate)):
            return replace(trial, status=failed.status, reason=failed.reason)
        return trial


def kernels_of(studies: Iterable[ReviewedStudy], judges: Judges | None = None) -> list[Kernel]:
    groups: dict[str, list[ReviewedStudy]] = {}
    for item in studies:
        groups.setdefault(kernel_key(item.study), []).append(item)
    return [Kernel(group, judges) for group in groups.values()]


def kernel_key(study: Study) -> str:
    """Equal for the studies of one kernel."""
    return repr(
        (study.call or (study.entry, study.space, sorted(study.problem.items())), study.grid, study.arch)
    )
