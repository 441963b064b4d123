"""Matches a run's code to the stored studies: the one that it resumes, and the first release's."""

from __future__ import annotations

from dataclasses import asdict, replace

import sqlalchemy as sa
from optuna.storages import RDBStorage

from autotune.judge.records import Study, StudyFacts
from autotune.judge.today import Today
from autotune.space.identity import identity
from autotune.store import reading
from autotune.store.mirror import Mirror
from autotune.store.schema import now, studies, trials


def open_study(connection: sa.Connection, optuna: RDBStorage, facts: StudyFacts) -> Study:
    """The study that a run resumes, which is created if there is none.

    A name does not see every edit to the code. A fingerprint does, and then starts another study.
    """
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(facts.name))))
    found = reading.read_studies(connection, studies.c.name == facts.name)
    if found and found[0].code not in (None, facts.code):
        stem, _, digest = facts.name.rpartition("-")
        return open_study(connection, optuna, replace(facts, name=f"{stem}-{identity(digest, facts.code)}"))
    if found:
        return found[0]
    row = {**asdict(facts), "optuna_id": Mirror.create(optuna, facts), "anchor": {}, "revision": 0}
    connection.execute(studies.insert(), {**row, "created_at": now(), "updated_at": now()})
    return reading.read_studies(connection, studies.c.name == facts.name)[0]


def fingerprint_released(connection: sa.Connection, today: Today, space: str) -> None:
    """Give today's fingerprints to the first release's studies of this code, so that their failures count."""
    for study in reading.read_studies(connection, studies.c.space == space, studies.c.code.is_(None)):
        own = trials.c.study_id == study.id
        baselines = reading.read_trials(connection, own, trials.c.is_baseline)
        if study.setup and baselines and today.named(study, baselines[0].candidate):
            connection.execute(studies.update().where(studies.c.id == study.id).values(code=today.code))
            for trial in reading.read_trials(connection, own):
                subject = replace(study, code=today.code).subject(trial.candidate)
                connection.execute(trials.update().where(trials.c.id == trial.id).values(subject=subject))
