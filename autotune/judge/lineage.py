"""The studies of one call, and what the judge says of a config in view of them all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from autotune.judge.entries import Choice, Entry
from autotune.judge.records import Rules, Study, Trial
from autotune.judge.results import StudyResults
from autotune.judge.today import Judges, ReviewedStudy
from autotune.judge.verdicts import Judge
from autotune.space.pool import Candidate


@dataclass(frozen=True)
class Lineage:
    """The studies of one entry, on one grid and for one problem, in the order in which they last ran."""

    studies: Sequence[ReviewedStudy]
    judges: Judges
    _asked: dict[int, Judge] = field(default_factory=dict)  # by trial id

    @property
    def latest(self) -> Study:
        return self.studies[-1].study

    @cached_property
    def current(self) -> list[ReviewedStudy]:
        """The studies of today's code, each with winners that have not failed."""
        return [
            replace(item, results=self._with_sound_winners(item.results))
            for item in self.studies
            if not item.outdated
        ]

    def failure(self, candidate: Candidate, rules: Rules | None = None) -> Trial | None:
        """The config's last trial, if it has failed on that study's ttnn and by its rules or by `rules`."""
        return next(self._failures(candidate, rules), None)

    def failed_baseline(self, entry: Entry) -> Trial | None:
        """The trial in which the entry's baseline failed as another baseline's rival."""
        failed = self.failure(entry.baseline.candidate)
        return failed if failed and not failed.is_baseline else None

    def objection(self, entry: Entry, choice: Choice) -> str | None:
        """Why a config that a table holds must leave it."""
        if entry.is_baseline(choice):
            return None
        bought_under = entry.provenance.rules if entry.provenance.bought else None
        if failed := self.failure(choice.candidate, bought_under):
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
        then, now = entry.provenance.code, self.studies[-1].code
        if then and now:
            return any(then.get(name) != now.get(name) for name in (choice.variant, entry.baseline.variant))
        if any(item.outdated for item in self.studies if item.study.name == entry.provenance.study):
            return True
        return today is not None and today.task.recipe(choice.candidate) != choice.recipe

    def releases_failed_by(self, entry: Entry) -> set[str | None]:
        """The releases of ttnn on which one of the entry's winners has failed."""
        winners = [choice.candidate for choice in entry.choices.values() if not entry.is_baseline(choice)]
        failed_in = {trial.study_id for winner in winners for trial in self._failures(winner) if trial}
        return {item.study.ttnn_version for item in self.studies if item.study.id in failed_in}

    def _with_sound_winners(self, results: StudyResults) -> StudyResults:
        while fallen := [
            replace(trial, status=failed.status, reason=failed.reason)
            for trial in results.winners.trials
            if not trial.is_baseline and (failed := self.failure(trial.candidate))
        ]:
            results = results.with_trials(fallen)
        return results

    def _failures(self, candidate: Candidate, rules: Rules | None = None) -> Iterator[Trial | None]:
        """The judge's answer for each study that has tried today's code of it on ttnn, the last first."""
        for item in reversed(self.studies):
            if not (item.study.ran_on_ttnn and item.has_todays_code(candidate.variant)):
                continue
            trial = item.results.find(candidate)
            if trial and (trial.failed or (trial.status == "ok" and not trial.is_baseline)):
                if trial.id not in self._asked:
                    (self._asked[trial.id],) = self.judges(item.study, [trial])
                verdict = replace(self._asked[trial.id], study=self._as_today(item, rules)).failure()
                yield replace(trial, status=verdict.status, reason=verdict.reason) if verdict else None

    def _as_today(self, item: ReviewedStudy, rules: Rules | None) -> Study:
        """The study with today's reserve of L1, and with no bits to keep if they are not the model's."""
        study = replace(item.study, reserve_l1=self.latest.reserve_l1, **asdict(rules or item.study.rules))
        return replace(study, baseline_key=None) if item.outdated or item.missed_the_model else study


def lineage_key(study: Study) -> str:
    """Equal for the studies of one call."""
    return repr(
        (study.call or (study.entry, study.space, sorted(study.problem.items())), study.grid, study.arch)
    )
