"""Reads the judge's records from our tables."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

import sqlalchemy as sa

from autotune.judge.records import Attempt, Finalist, Proof, Study, Trial
from autotune.judge.results import DriftReading, ProbeTiming, StudyResults
from autotune.judge.verdicts import Judge
from autotune.space.gates import Figures, Outcome
from autotune.store.schema import attempts, drift, finals, probes, proofs, studies, trials

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Kind = TypeVar("Kind", bound="DataclassInstance")
Condition = sa.ColumnElement[bool]

JUDGED_AT_ONCE = 500  # a statement takes only so many values
_ATTEMPTS = (
    sa.select(*(column for column in attempts.c if column.name != "log"))
    .add_columns(trials.c.study_id, trials.c.subject, trials.c.is_baseline)
    .join_from(attempts, trials, attempts.c.trial_id == trials.c.id)
    .order_by(attempts.c.id)
)


def _select(kind: type[Kind], table: sa.Table) -> sa.Select:
    """The columns that make a record of this kind."""
    return sa.select(*(table.c[field.name] for field in fields(kind)))


def _read(connection: sa.Connection, kind: type[Kind], query: sa.Select) -> list[Kind]:
    return [kind(**row) for row in connection.execute(query).mappings()]


def _read_by_study(connection: sa.Connection, kind: type[Kind], query: sa.Select) -> dict[int, list[Kind]]:
    """`query` selects a `study_id` beside the columns of the record."""
    found = defaultdict(list)
    for row in map(dict, connection.execute(query).mappings()):
        study_id = row.pop("study_id")
        found[study_id].append(kind(**row))
    return found


_STUDIES = _select(Study, studies).order_by(studies.c.updated_at, studies.c.id)
_TRIALS = _select(Trial, trials).order_by(trials.c.number)
_PROOFS = _select(Proof, proofs).add_columns(proofs.c.study_id).order_by(proofs.c.id)
_FINALS = _select(Finalist, finals).add_columns(finals.c.study_id)
_DRIFT = _select(DriftReading, drift).order_by(drift.c.id)
_PROBES = _select(ProbeTiming, probes).order_by(probes.c.probe, trials.c.number)


def read_studies(connection: sa.Connection, *where: Condition) -> list[Study]:
    """The one that ran last comes last."""
    return _read(connection, Study, _STUDIES.where(*where))


def read_study(connection: sa.Connection, study_id: int) -> Study:
    return read_studies(connection, studies.c.id == study_id)[0]


def read_trials(connection: sa.Connection, *where: Condition) -> list[Trial]:
    return _read(connection, Trial, _TRIALS.where(*where))


def read_proofs(connection: sa.Connection, *where: Condition) -> dict[int, Proof]:
    """Each study's latest proof, by the study's id."""
    by_study = _read_by_study(connection, Proof, _PROOFS.where(*where))
    return {study_id: found[-1] for study_id, found in by_study.items()}


def read_proof(connection: sa.Connection, study_id: int) -> Proof | None:
    return read_proofs(connection, proofs.c.study_id == study_id).get(study_id)


def read_finals(connection: sa.Connection, *where: Condition) -> dict[int, dict[int, Finalist]]:
    """Each study's finalists, by the study's id and then the trial's."""
    by_study = _read_by_study(connection, Finalist, _FINALS.where(*where))
    return {study_id: {item.trial_id: item for item in found} for study_id, found in by_study.items()}


def read_finalists(connection: sa.Connection, study_id: int) -> dict[int, Finalist]:
    return read_finals(connection, finals.c.study_id == study_id).get(study_id, {})


def read_leaders(connection: sa.Connection, study_id: int, count: int) -> list[int]:
    """The ids of a study's fastest trials and fastest drop-ins, so that the judge need not see thousands."""
    passed = (trials.c.study_id == study_id, trials.c.status == "ok", trials.c.ranked)
    leaders: list[int] = []
    for rivals in (passed, (*passed, trials.c.drop_in)):
        first = sa.select(trials.c.id).where(*rivals).limit(count)
        first = first.order_by(trials.c.score_us, trials.c.number)  # as an index does
        # Untimed trials lead only where none has a time.
        timed = connection.scalars(first.where(trials.c.score_us.is_not(None))).all()
        leaders += timed or connection.scalars(first).all()
    return leaders


def read_results(connection: sa.Connection, study_id: int) -> StudyResults:
    own = trials.c.study_id == study_id
    return StudyResults(
        read_study(connection, study_id),
        read_trials(connection, own),
        read_proof(connection, study_id),
        read_finalists(connection, study_id),
        _read(connection, DriftReading, _DRIFT.where(drift.c.study_id == study_id)),
        _read(connection, ProbeTiming, _PROBES.where(probes.c.trial_id == trials.c.id, own)),
    )


def read_figures(connection: sa.Connection, trial_ids: Iterable[int]) -> dict[int, list[Figures]]:
    query = sa.select(trials.c.id, trials.c.figures).where(trials.c.id.in_(list(trial_ids)))
    return {row.id: [Figures(**item) for item in row.figures] for row in connection.execute(query)}


def died_in(connection: sa.Connection, trial_id: int) -> bool:
    """Whether a command died during the last attempt at a trial."""
    query = sa.select(attempts.c.died).where(attempts.c.trial_id == trial_id)
    return bool(connection.scalar(query.order_by(attempts.c.id.desc()).limit(1)))


def judges(connection: sa.Connection, study: Study, judged: Sequence[Trial]) -> list[Judge]:
    """A judge for each of the study's trials, with the attempts at its config in every study."""
    study_of = functools.cache(lambda other: study if other == study.id else read_study(connection, other))
    found = []
    for start in range(0, len(judged), JUDGED_AT_ONCE):
        some = judged[start : start + JUDGED_AT_ONCE]
        subjects = [trial.subject for trial in some if trial.subject]
        concerned = trials.c.id.in_([trial.id for trial in some]) | trials.c.subject.in_(subjects)
        by_subject = defaultdict(list)  # or by trial id, where a trial has no subject
        for row in connection.execute(_ATTEMPTS.where(concerned)).all():
            by_subject[row.subject or row.trial_id].append(_attempt(row, study_of(row.study_id)))
        for trial in some:
            ran = by_subject[trial.subject or trial.id]
            of_its_code = [attempt for attempt in ran if study.ran_the_same(attempt.study, trial.variant)]
            found.append(Judge(study, trial, of_its_code))
    return found


def _attempt(row: sa.Row, study: Study) -> Attempt:
    figures = [Figures(**item) for item in row.figures]
    stored = {name: getattr(row, name) for name in ("complete", "latency_us", "calls", "needs_retry")}
    outcome = Outcome(row.failure, row.reason or "", figures, **stored)
    return Attempt(row.trial_id, study, row.is_baseline, row.test, row.retry, outcome)
