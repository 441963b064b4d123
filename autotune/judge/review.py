"""Judges a stored study again after edits to its space: does it still prove anything, and who wins it?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from autotune.errors import AutotuneError
from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyResults
from autotune.judge.today import Today, code_edit
from autotune.judge.verdicts import Judge
from autotune.space.task import Task

PROBLEM_EDITED = "its problem was edited"
CODE_EDITED = "its code was edited"
BASELINE_EDITED = "its baseline was edited"


@dataclass(frozen=True)
class ReviewedStudy:
    """A study as it stands today. If its space could not be loaded, its stored verdicts stand."""

    results: StudyResults
    today: Today | None = None
    doubt: str | None = None  # why its space could not be loaded
    outdated: str | None = None  # what has changed since, so that it proves nothing

    @property
    def study(self) -> Study:
        return self.results.study

    @property
    def missed_the_model(self) -> bool:
        return self.today is not None and self.today.missed_the_model(self.study)

    def has_todays_code(self, variant: str, latest: Study) -> bool:
        """Without the space, the kernel's latest study stands for today."""
        now = self.today.code if self.today else latest.code
        if self.study.code and now:
            return not code_edit(self.study, variant, now)
        return not self.outdated


def review_by_space(
    results: StudyResults, task: Task, judges: Callable[[Sequence[Trial]], Sequence[Judge]]
) -> ReviewedStudy:
    """Hold a study against its space file. `judges` finds the attempts at some of its trials."""
    study, baseline = results.study, results.baseline
    if baseline is None:
        return ReviewedStudy(results)
    today = Today(task, baseline.candidate)
    try:
        outdated = _edit_since(study, [baseline, *results.winners.trials], today)
    except AutotuneError as error:
        outdated = f"its baseline is no longer valid ({error})"
    if outdated:
        return ReviewedStudy(results, today, outdated=outdated)

    def review(trial: Trial) -> Trial:
        now = today.review(trial, study)
        if not now.ruled_out and now.recipe != trial.recipe:
            return replace(now, ruled_out="its recipe was edited")
        return now

    # Only the trials that could win are worth the time of a review.
    if results.proof:
        rivals = [trial for trial in results.trials if trial.id in results.finals]
    else:
        rivals = [trial for trial in results.trials if trial.status == "ok" or trial.ruled_out]
    judged = [judge.judged() for judge in judges([review(trial) for trial in rivals])]
    patterns = task.patterns(baseline.candidate, guessed=study.baseline_source == "inferred")
    results = replace(results.with_trials(judged), study=replace(study, patterns=patterns))
    return ReviewedStudy(results, today, "its study kept no fingerprint" if study.closed else None)


def review_by_last_run(results: StudyResults, last: Study) -> ReviewedStudy:
    """Hold a study against what the `last` run of its space stored, for readers that run no space file."""
    study, baseline = results.study, results.baseline
    both_declared = "model" not in (study.baseline_source, last.baseline_source)
    if (study.call or study.problem, study.entry) != (last.call or last.problem, last.entry):
        return ReviewedStudy(results, outdated=PROBLEM_EDITED)
    if baseline and code_edit(study, baseline.variant, last.code):
        return ReviewedStudy(results, outdated=CODE_EDITED)
    if both_declared and study.device == last.device and study.baseline_key != last.baseline_key:
        return ReviewedStudy(results, outdated=BASELINE_EDITED)

    def review(trial: Trial) -> Trial:
        edit = code_edit(study, trial.variant, last.code)
        return replace(trial, status="invalid", ruled_out=edit) if edit else trial

    return ReviewedStudy(results.reviewed(review))


def _edit_since(study: Study, timed: Sequence[Trial], today: Today) -> str | None:
    task, baseline = today.task, today.baseline
    same_problem = study.call == task.call_digest and (study.call or study.problem == task.fields)
    if not same_problem or study.entry != task.entry:
        return PROBLEM_EDITED
    if not study.closed and any(today.is_stale(trial, study) for trial in timed):
        return "its estimate was changed"
    if code_edit(study, baseline.variant, today.code):
        return CODE_EDITED
    declared = task.ask("baseline")
    from_the_model = study.baseline_source == "model" and task.space.model_table
    if declared and not from_the_model and task.complete(declared) != baseline:
        return BASELINE_EDITED
    return None
