"""What a space, as it is today, says of the configs and the studies that are on record."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from autotune.errors import AutotuneError, UsageError
from autotune.judge.records import Description, Study, StudyFacts, Trial
from autotune.judge.results import StudyResults
from autotune.judge.verdicts import Judge
from autotune.recipe import Data
from autotune.space.fingerprint import fingerprints
from autotune.space.pool import Candidate
from autotune.space.task import Task

REPAIR = "accept other bits than today's, which are inaccurate"


@dataclass(frozen=True)
class PastWinner:
    """A config that won an earlier night. `unlisted` is as in `Description`."""

    candidate: Candidate
    unlisted: Collection[str] = ()
    grid: str | None = None  # if it won on just one


@dataclass
class Today:
    """A space as its file is now, with the baseline that its configs are held against."""

    task: Task
    baseline: Candidate
    _described: dict[Candidate, Description] = field(default_factory=dict)

    @cached_property
    def code(self) -> Mapping[str, str]:
        return fingerprints(self.task.space, self.task.modules)

    def refusal(self, candidate: Candidate, asked_for: Collection[str]) -> str | None:
        """Why the space rules a config out. Values that were once `asked_for` need not be in its lists."""
        try:
            if constraint := self.task.broken_constraint(candidate):
                return constraint
            gone = [name for name in self.task.unlisted(candidate) if name not in asked_for]
        except UsageError as error:
            return str(error)
        return f"it no longer lists {gone[0]}={candidate.params[gone[0]]}" if gone else None

    def objection(self, candidate: Candidate, asked_for: Collection[str]) -> str | None:
        """The refusal, as a reason to take a config out of a table."""
        refusal = self.refusal(candidate, asked_for)
        return f"today's space rules it out: {refusal}" if refusal else None

    def missed_the_model(self, study: StudyFacts) -> bool:
        """Whether the space takes its baseline from the model's table, and this study did not get it."""
        return bool(self.task.space.model_table) and study.baseline_source != "model"

    def describe(self, candidate: Candidate, study: Study) -> Description:
        if candidate not in self._described:
            self._described[candidate] = self._describe(candidate, study)
        description = self._described[candidate]
        if study.repairing and study.gate == "exact" and candidate != self.baseline:
            return replace(description, rewrite=description.rewrite.noting(REPAIR), drop_in=False)
        return description

    def review(self, trial: Trial, study: Study, listed: bool = False) -> Trial:
        """The trial as the space describes it today. One that is `listed` for this run is allowed."""
        if edit := code_edit(study, trial.variant, self.code):
            return replace(trial, ruled_out=edit)
        if study.closed and (variant := self.task.space.variants.get(trial.variant)) and variant.needs:
            return replace(trial, ruled_out=f"it is not known which version of {variant.needs} it ran")
        if not (listed or trial.is_baseline) and (refusal := self.refusal(trial.candidate, trial.unlisted)):
            return replace(trial, ruled_out=refusal)
        try:
            return replace(trial, **vars(self.describe(trial.candidate, study)))
        except UsageError as error:
            return replace(trial, ruled_out=str(error))

    def is_stale(self, trial: Trial, study: StudyFacts) -> bool:
        """Whether its time is an estimate that today's formula does not give."""
        if study.measured or not (trial.latency_us or trial.status == "ok"):
            return False
        try:
            return not math.isclose(self.task.estimate(trial.candidate) or 0, trial.latency_us or 0)
        except UsageError:  # The space no longer has this config.
            return False

    def _describe(self, candidate: Candidate, study: Study) -> Description:
        task = self.task
        rewrite = task.rewrite(candidate, self.baseline)
        # An uncalibrated estimate compares with nothing outside its own variant.
        calibrated = all(task.variant(item.variant).calibrated for item in (candidate, self.baseline))
        return Description(
            ranked=study.measured or calibrated or candidate == self.baseline,
            rewrite=rewrite,
            drop_in=rewrite.drop_in,
            recipe=task.recipe(candidate),
            unlisted=[] if candidate == self.baseline else task.unlisted(candidate),
        )


def code_edit(study: StudyFacts, variant: str, code: Mapping[str, str] | None) -> str | None:
    """Says so if a variant's fingerprint is no longer the study's. Without both, nothing is known."""
    if study.code and code and study.code.get(variant) != code.get(variant):
        return f"the code of {variant} was edited"
    return None


def accumulation_of(recipe: Data) -> bool | None:
    """Whether a recipe accumulates in fp32, or None if it passes no compute config."""
    return (recipe.get("compute") or {}).get("kwargs", {}).get("fp32_dest_acc_en")


def overlap(one: bool | None, other: bool | None) -> bool:
    """Whether entries of one name with these accumulations answer the same look-up."""
    return one == other or None in (one, other)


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
    study, baseline, today = results.study, results.baseline, None
    if baseline is None:
        return ReviewedStudy(results, now.code)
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
        rivals = [trial for trial in results.trials if trial.id in results.finals or results.is_proven(trial)]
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
    # A baseline that came from the model's table says nothing of the space.
    if today is None:
        both_declared = "model" not in (study.baseline_source, now.baseline_source)
        edited = both_declared and study.device == now.device and study.baseline_key != now.baseline_key
    else:
        task, declared = today.task, today.task.ask("baseline")
        from_the_model = study.baseline_source == "model" and task.space.model_table
        edited = bool(declared and not from_the_model and task.complete(declared) != today.baseline)
    return "its baseline was edited" if edited else None
