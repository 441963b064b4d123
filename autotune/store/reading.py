"""Reads the judge's records from our tables."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields

import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.judge.records import Attempt, Finalist, Proof, Study, Trial, record_from
from autotune.judge.results import DriftReading, ProbeTiming, StudyResults
from autotune.judge.verdicts import Judge
from autotune.space.gates import Figures, Outcome
from autotune.store.schema import attempts, drift, finals, probes, proofs, studies, trials

Condition = sa.ColumnElement[bool]

JUDGED_AT_ONCE = 500  # a statement takes only so many values
_ATTEMPTS = (
    sa.select(*(column for column in attempts.c if column.name != "log"))
    .add_columns(trials.c.study_id, trials.c.subject, trials.c.is_baseline.label("as_baseline"))
    .join_from(attempts, trials, attempts.c.trial_id == trials.c.id)
    .order_by(attempts.c.id)
)
_STUDIES = studies.select().order_by(studies.c.updated_at, studies.c.id)
_TRIALS = sa.select(*(trials.c[field.name] for field in fields(Trial))).order_by(trials.c.number)
_PROBES = probes.select().where(probes.c.trial_id == trials.c.id).order_by(probes.c.probe, trials.c.number)


class NotFound(UsageError):
    """No such study or trial."""


def read_studies(connection: sa.Connection, *where: Condition) -> list[Study]:
    """The one that ran last comes last."""
    return [Study(**row) for row in connection.execute(_STUDIES.where(*where)).mappings()]


def read_study(connection: sa.Connection, study_id: int) -> Study:
    for study in read_studies(connection, studies.c.id == study_id):
        return study
    raise NotFound(f"The database has no study {study_id}.")


def read_trials(connection: sa.Connection, *where: Condition) -> list[Trial]:
    return [Trial(**row) for row in connection.execute(_TRIALS.where(*where)).mappings()]


def read_proofs(connection: sa.Connection, *study_ids: int) -> dict[int, Proof]:
    """Each study's latest proof, by the study's id."""
    query = proofs.select().where(proofs.c.study_id.in_(study_ids)).order_by(proofs.c.id)
    return {row.study_id: record_from(Proof, row._mapping) for row in connection.execute(query)}


def read_proof(connection: sa.Connection, study_id: int) -> Proof | None:
    return read_proofs(connection, study_id).get(study_id)


def read_finals(connection: sa.Connection, *study_ids: int) -> dict[int, dict[int, Finalist]]:
    """Each study's finalists, by the study's id and then the trial's."""
    found: dict[int, dict[int, Finalist]] = {study_id: {} for study_id in study_ids}
    for row in connection.execute(finals.select().where(finals.c.study_id.in_(study_ids))):
        found[row.study_id][row.trial_id] = record_from(Finalist, row._mapping)
    return found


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
    readings = drift.select().where(drift.c.study_id == study_id).order_by(drift.c.id)
    return StudyResults(
        read_study(connection, study_id),
        read_trials(connection, own),
        read_proof(connection, study_id),
        read_finals(connection, study_id)[study_id],
        [record_from(DriftReading, row) for row in connection.execute(readings).mappings()],
        [ProbeTiming(*row) for row in connection.execute(_PROBES.where(own))],
    )


def read_figures(connection: sa.Connection, trial_ids: Iterable[int]) -> dict[int, list[Figures]]:
    query = sa.select(trials.c.id, trials.c.figures).where(trials.c.id.in_(list(trial_ids)))
    return {row.id: [Figures(**item) for item in row.figures] for row in connection.execute(query)}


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
            values = dict(row._asdict(), study=study_of(row.study_id), outcome=outcome_of(row))
            by_subject[row.subject or row.trial_id].append(record_from(Attempt, values))
        for trial in some:
            ran = by_subject[trial.subject or trial.id]
            of_its_code = [attempt for attempt in ran if study.ran_the_same(attempt.study, trial.variant)]
            found.append(Judge(study, trial, of_its_code))
    return found


def outcome_of(attempt: sa.Row) -> Outcome:
    figures = [Figures(**item) for item in attempt.figures]
    return record_from(Outcome, dict(attempt._asdict(), reason=attempt.reason or "", figures=figures))
