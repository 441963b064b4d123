"""Tells the judge how configs did in the model, as attempts at the test `model`.

A config that is wrong wherever it runs stays out until `check --retry` passes it. One that only failed
this check's limits, only once, or only beside another entry, is let back in by any later check that it
passes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from autotune.judge.entries import Entry
from autotune.judge.records import Study, Test, Trial
from autotune.judge.results import StudyResults
from autotune.model.checking.blame import Guilt
from autotune.model.checking.outputs import PLAINLY_WRONG, ModelGate
from autotune.space.outcome import Figures, Outcome
from autotune.store import reading
from autotune.store.database import Database
from autotune.store.locked import LockedStudy
from autotune.store.schema import studies, trials

PRUNED = "pruned"


def add_failure(database: Database, guilt: Guilt, pruned: bool) -> None:
    """A failure that may yet be forgiven is recorded only if its entry is `pruned`, or if a later
    check might not see it.
    """

    def failure(study: Study, trial: Trial) -> Outcome | None:
        outcome = _outcome(guilt, study)
        return outcome if pruned or outcome.needs_retry or not guilt.recurred else None

    _add_attempts(database, [guilt.taken], "model", failure)


def add_passes(database: Database, entries: Sequence[Entry], gate: ModelGate, retry: bool) -> None:
    """These entries have passed in the model, which matters for those that had failed in it."""

    def passed(study: Study, trial: Trial) -> Outcome | None:
        bits_retried = trial.status == "not_identical" and gate.name == "exact" and retry
        return Outcome(complete=True) if trial.status == PRUNED or bits_retried else None

    _add_attempts(database, entries, "model", passed, retry)


def add_soak(database: Database, entry: Entry, outcome: Outcome) -> None:
    _add_attempts(database, [entry], "soak", lambda study, trial: outcome)


def forgiving(database: Database, results: StudyResults) -> StudyResults:
    """As if nothing had been pruned for now, for a run that is about to ask the model again."""
    judged = []
    pruned = [trial for trial in results.trials if trial.status == PRUNED]
    for judge in database.read(lambda connection: reading.judges(connection, results.study, pruned)):
        lasting = [
            item for item in judge.attempts if item.outcome.failure != PRUNED or item.outcome.needs_retry
        ]
        verdict = replace(judge, attempts=lasting).verdict()
        judged.append(replace(judge.trial, status=verdict.status))
    return results.with_trials(judged)


def _add_attempts(
    database: Database,
    entries: Sequence[Entry],
    test: Test,
    outcome_of: Callable[[Study, Trial], Outcome | None],
    retry: bool = False,
) -> None:
    def write(connection: sa.Connection) -> None:
        for entry in entries:
            for study in reading.read_studies(connection, studies.c.name == entry.provenance.study):
                locked = LockedStudy.lock(connection, database.optuna, study.id)
                for trial in _trials_behind(entry, locked):
                    if outcome := outcome_of(locked.study, trial):
                        locked.add_attempt(trial, test, outcome, retry=retry)
                        locked.judge_attempt(trial)

    database.write(write)


def _trials_behind(entry: Entry, locked: LockedStudy) -> list[Trial]:
    """There is none if the entry was edited by hand."""
    choice = entry.drop_in
    finished = locked.trials(~trials.c.is_baseline, trials.c.status != "running")
    return [
        trial
        for trial in finished
        if choice and (trial.candidate, trial.recipe) == (choice.candidate, choice.recipe)
    ]


def _outcome(guilt: Guilt, study: Study) -> Outcome:
    fault, found = guilt.fault, guilt.difference
    others = [entry.name for entry in guilt.group if entry != guilt.taken]
    company = f" together with {', '.join(others)}" if others else ""
    reason = f"in the model{company}: {fault.reason}"
    if others or not guilt.recurred or fault.kind == "slower" or fault.beyond_the_simulator:
        return Outcome(PRUNED, reason)
    if fault.kind != "differs" or found.not_finite or PLAINLY_WRONG.breach(replace(found, mismatch=None)):
        return Outcome(PRUNED, reason, needs_retry=True)
    # Other integers, or other numbers of reads, can follow from one changed bit.
    figures = [Figures("model's", "its outputs", found.elements, found.differing)]
    if guilt.taken.provenance.gate == "exact" and not study.repairing and found.differing:
        return Outcome(figures=figures, complete=True)  # Other bits, which a looser gate forgives.
    return Outcome(PRUNED, reason, figures)
