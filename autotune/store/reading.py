"""Reads the judge's records from our tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeVar

import sqlalchemy as sa

from autotune.judge.records import Attempt, Finalist, Proof, Study, Trial
from autotune.judge.results import DriftReading, ProbeTiming, StudyResults
from autotune.judge.verdicts import Judge
from autotune.space.outcome import Figures, Outcome
from autotune.store.schema import attempts, drift, finals, probes, proofs, studies, trials

Record = TypeVar("Record")
Condition = sa.ColumnElement[bool]


def select(kind: type[Any], table: sa.Table) -> sa.Select[Any]:
    """The columns that make a record of this kind."""
    return sa.select(*(table.c[field.name] for field in fields(kind)))


def read(connection: sa.Connection, kind: type[Record], query: sa.Select[Any]) -> list[Record]:
    return [kind(**row) for row in connection.execute(query).mappings()]


_STUDIES = select(Study, studies).order_by(studies.c.updated_at, studies.c.id)
_TRIALS = select(Trial, trials).order_by(trials.c.number)


def read_studies(connection: sa.Connection, *where: Condition) -> list[Study]:
    """The one that ran last comes last."""
    return read(connection, Study, _STUDIES.where(*where))


def read_study(connection: sa.Connection, study_id: int) -> Study:
    return read_studies(connection, studies.c.id == study_id)[0]


def read_trials(connection: sa.Connection, *where: Condition) -> list[Trial]:
    return read(connection, Trial, _TRIALS.where(*where))


def read_proof(connection: sa.Connection, study_id: int) -> Proof | None:
    """The latest."""
    query = select(Proof, proofs).where(proofs.c.study_id == study_id).order_by(proofs.c.id.desc())
    return next(iter(read(connection, Proof, query.limit(1))), None)


def read_finalists(connection: sa.Connection, study_id: int) -> dict[int, Finalist]:
    query = select(Finalist, finals).where(finals.c.study_id == study_id)
    return {finalist.trial_id: finalist for finalist in read(connection, Finalist, query)}


def read_drift(connection: sa.Connection, study_id: int) -> list[DriftReading]:
    query = select(DriftReading, drift).where(drift.c.study_id == study_id).order_by(drift.c.id)
    return read(connection, DriftReading, query)


def read_probes(connection: sa.Connection, study_id: int) -> list[ProbeTiming]:
    query = select(ProbeTiming, probes).join(trials).where(trials.c.study_id == study_id)
    return read(connection, ProbeTiming, query.order_by(probes.c.probe, trials.c.number))


def read_results(connection: sa.Connection, study_id: int) -> StudyResults:
    return StudyResults(
        read_study(connection, study_id),
        read_trials(connection, trials.c.study_id == study_id),
        read_proof(connection, study_id),
        read_finalists(connection, study_id),
        read_drift(connection, study_id),
        read_probes(connection, study_id),
    )


def read_figures(connection: sa.Connection, trial_ids: Iterable[int]) -> dict[int, list[Figures]]:
    query = sa.select(trials.c.id, trials.c.figures).where(trials.c.id.in_(list(trial_ids)))
    return {row.id: [Figures(**item) for item in row.figures] for row in connection.execute(query)}


_ATTEMPTS = (
    sa.select(
        *(column for column in attempts.c if column.name != "log"),
        trials.c.study_id,
        trials.c.subject,
        trials.c.is_baseline,
    )
    .join_from(attempts, trials)
    .order_by(attempts.c.id)
)
JUDGED_AT_ONCE = 500  # a statement takes only so many values


def judges(connection: sa.Connection, study: Study, judged: Sequence[Trial]) -> list[Judge]:
    """A judge for each of the study's trials, with the attempts at its config in every study."""
    known = {study.id: study}
    by_subject: dict[str | int, list[Attempt]] = {}
    for start in range(0, len(judged), JUDGED_AT_ONCE):
        some = judged[start : start + JUDGED_AT_ONCE]
        subjects = [trial.subject for trial in some if trial.subject]
        concerned = trials.c.id.in_([trial.id for trial in some]) | trials.c.subject.in_(subjects)
        for row in connection.execute(_ATTEMPTS.where(concerned)).mappings().all():
            if row["study_id"] not in known:
                known[row["study_id"]] = read_study(connection, row["study_id"])
            attempt = _attempt(row, known[row["study_id"]])
            by_subject.setdefault(row["subject"] or row["trial_id"], []).append(attempt)
    return [Judge(study, trial, by_subject.get(trial.subject or trial.id, [])) for trial in judged]


def _attempt(row: Mapping[Any, Any], study: Study) -> Attempt:
    outcome = Outcome(
        row["failure"],
        row["reason"] or "",
        [Figures(**item) for item in row["figures"]],
        complete=row["complete"],
        latency_us=row["latency_us"],
        calls=row["calls"],
    )
    return Attempt(row["trial_id"], study, row["is_baseline"], row["test"], row["retry"], outcome)
