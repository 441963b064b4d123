"""Judges a stored study again after edits to its space: does it still prove anything, and who wins it?"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from autotune.errors import AutotuneError
from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyResults
from autotune.judge.today import Today, code_edit
from autotune.judge.verdicts import Judge
from autotune.space.task import Task

Judges = Callable[[Study, Sequence[Trial]], Sequence[Judge]]  # finds the attempts at a study's trials


@dataclass(frozen=True)
class ReviewedStudy:
    """A study as it stands today."""

    results: StudyResults
    code: Mapping[str, str] | None  # today's fingerprints, as far as they are known
    today: Today | None = None
    doubt: str | None = None  # why it could not be held against its space file
    outdated: str | None = None  # what has changed since, so that it proves nothing

    @property
    def study(self) -> Study:
        return self.results.study

    @property
    def missed_the_model(self) -> bool:
        return self.today is not None and self.today.missed_the_model(self.study)

    def has_todays_code(self, variant: str) -> bool:
        return not (self.outdated if self.study.closed else code_edit(self.study, variant, self.code))


def review(results: StudyResults, task: Task | None, now: Study, judges: Judges) -> ReviewedStudy:
    """Hold a study against its space. Where the `task` is not loaded, its last run says how it is `now`."""
    study, baseline = results.study, results.baseline
    if baseline is None:
        return ReviewedStudy(results, now.code)
    today = None
    if task:
        today = Today(task, baseline.candidate)
        now = replace(study, call=task.call_digest, problem=task.fields, entry=task.entry, code=today.code)
    try:
        outdated = _edit_since(results, baseline, now, today)
    except AutotuneError as error:
        outdated = f"its baseline is no longer valid ({error})"
    if outdated:
        return ReviewedStudy(results, now.code, today, outdated=outdated)

    def as_today(trial: Trial) -> Trial:
        if today is None:
            return replace(trial, ruled_out=code_edit(study, trial.variant, now.code) or trial.ruled_out)
        described = today.review(trial, study)
        if not described.ruled_out and described.recipe != trial.recipe:
            return replace(described, ruled_out="its recipe was edited")
        return described

    # Only the trials that could win are worth the time of a review.
    if results.proof:
        rivals = [trial for trial in results.trials if trial.id in results.finals]
    else:
        rivals = [trial for trial in results.trials if trial.status == "ok" or trial.ruled_out]
    changed = [new for trial in rivals if (new := as_today(trial)) != trial]
    results = results.with_trials(judge.judged() for judge in judges(study, changed))
    if task is None:
        return ReviewedStudy(results, now.code)
    patterns = task.patterns(baseline.candidate, guessed=study.baseline_source == "inferred")
    results = replace(results, study=replace(study, patterns=patterns))
    return ReviewedStudy(results, now.code, today, "its study kept no fingerprint" if study.closed else None)


def _edit_since(results: StudyResults, baseline: Trial, now: Study, today: Today | None) -> str | None:
    study, timed = results.study, [baseline, *results.winners.trials]
    if (study.call or study.problem, study.entry) != (now.call or now.problem, now.entry):
        return "its problem was edited"
    if today and not study.closed and any(today.is_stale(trial, study) for trial in timed):
        return "its estimate was changed"
    if code_edit(study, baseline.variant, now.code):
        return "its code was edited"
    return "its baseline was edited" if _has_another_baseline(study, now, today) else None


def _has_another_baseline(study: Study, now: Study, today: Today | None) -> bool:
    """One that came from the model's table says nothing of the space."""
    if today is None:
        both_declared = "model" not in (study.baseline_source, now.baseline_source)
        return both_declared and study.device == now.device and study.baseline_key != now.baseline_key
    task, declared = today.task, today.task.ask("baseline")
    from_the_model = study.baseline_source == "model" and task.space.model_table
    return bool(declared and not from_the_model and task.complete(declared) != today.baseline)
