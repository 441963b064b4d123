"""Tells the judge how configs did in the model, as attempts at the test `model`.

A config that is wrong wherever it runs stays out until `check --retry` passes it. One that only failed
this check's limits, or only beside another entry, is let back in by any later check that it passes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from autotune.judge.entries import Entry
from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyResults
from autotune.model.checking.blame import Guilt
from autotune.model.checking.outputs import PLAINLY_WRONG, Gate
from autotune.space.outcome import Figures, Outcome
from autotune.store import reading
from autotune.store.database import Database
from autotune.store.locked import LockedStudy
from autotune.store.schema import studies, trials

PRUNED = "pruned"
# An attempt's `calls` say how hard a test must be to clear it.
FOR_NOW, FOR_GOOD = 0, 1


def remember(database: Database, guilty: Sequence[Guilt], pruned: bool) -> None:
    """What may yet be forgiven is remembered only once it is `pruned`."""

    def write(connection: sa.Connection) -> None:
        for guilt in guilty:
            for locked, trial in _trial_of(connection, database, guilt.taken):
                outcome = _outcome(guilt, locked.study)
                if pruned or outcome.calls == FOR_GOOD:
                    locked.add_attempt(trial, "model", outcome)
                    locked.judge_attempt(trial)

    database.write(write)


def acquit(database: Database, entries: Sequence[Entry], gate: Gate, retry: bool) -> None:
    """These entries have passed in the model."""

    def write(connection: sa.Connection) -> None:
        for entry in entries:
            for locked, trial in _trial_of(connection, database, entry):
                if trial.status == PRUNED or (
                    trial.status == "not_identical" and gate.name == "exact" and retry
                ):
                    passed = Outcome(complete=True, calls=FOR_GOOD if retry else FOR_NOW)
                    locked.add_attempt(trial, "model", passed, retry=True)
                    locked.judge_attempt(trial)

    database.write(write)


def add_soak(database: Database, entry: Entry, outcome: Outcome) -> None:
    def write(connection: sa.Connection) -> None:
        for locked, trial in _trial_of(connection, database, entry):
            locked.add_attempt(trial, "soak", outcome)
            locked.judge_attempt(trial)

    database.write(write)


def forgiving(database: Database, results: StudyResults) -> StudyResults:
    """As if nothing had been pruned for now, for a run that is about to ask the model again."""
    judged = {}
    pruned = [trial for trial in results.trials if trial.status == PRUNED]
    for judge in database.read(lambda connection: reading.judges(connection, results.study, pruned)):
        lasting = [
            attempt
            for attempt in judge.attempts
            if (attempt.outcome.failure, attempt.outcome.calls) != (PRUNED, FOR_NOW)
        ]
        judged[judge.trial.id] = replace(
            judge.trial, status=replace(judge, attempts=lasting).verdict().status
        )
    return results.reviewed(lambda trial: judged.get(trial.id, trial))


def _trial_of(
    connection: sa.Connection, database: Database, entry: Entry
) -> Iterator[tuple[LockedStudy, Trial]]:
    """None if the study is in another database, or the entry was edited and is no longer that trial's."""
    choice = entry.drop_in
    for study in reading.read_studies(connection, studies.c.name == entry.provenance.study):
        locked = LockedStudy.lock(connection, database.optuna, study.id)
        for trial in locked.trials(~trials.c.is_baseline, trials.c.status != "running"):
            if choice and (trial.candidate, trial.recipe) == (choice.candidate, choice.recipe):
                yield locked, trial


def _outcome(guilt: Guilt, study: Study) -> Outcome:
    fault, found = guilt.fault, guilt.difference
    others = [entry.name for entry in guilt.group if entry != guilt.taken]
    reason = f"in the model{' together with ' * bool(others)}{', '.join(others)}: {fault.reason}"
    if others or fault.kind == "slower" or "UnsupportedFunctionality" in fault.reason:
        return Outcome(PRUNED, reason, calls=FOR_NOW)
    if fault.kind != "differs" or found.not_finite or PLAINLY_WRONG.breach(replace(found, mismatch=None)):
        return Outcome(PRUNED, reason, calls=FOR_GOOD)
    # Other integers, or other numbers of reads, can follow from one changed bit.
    figures = [Figures("model's", "its outputs", found.elements, found.differing)]
    if study.gate == "exact" and not study.repairing and found.differing:
        return Outcome(figures=figures, complete=True)  # Other bits, which a looser gate forgives.
    return Outcome(PRUNED, reason, figures, calls=FOR_NOW)
