"""Finds the stored study that a run resumes, or starts one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict

import sqlalchemy as sa
from optuna.storages import RDBStorage

from autotune.judge.records import Study, StudyFacts, Trial
from autotune.space.identity import identity
from autotune.store import reading
from autotune.store.mirror import Mirror
from autotune.store.schema import now, studies, trials


def open_study(
    connection: sa.Connection, optuna: RDBStorage, facts: StudyFacts, is_stale: Callable[[Trial], bool]
) -> Study:
    """The last study with the run's key, unless one of its times `is_stale`."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(facts.space))))
    namesakes = reading.read_studies(connection, studies.c.space == facts.space)
    for study in reversed(namesakes):
        if study.resumes_as(facts):
            estimated = (
                [] if study.measured else reading.read_trials(connection, trials.c.study_id == study.id)
            )
            if not any(map(is_stale, estimated)):
                return study
    name = f"{facts.space}-{facts.device}-{facts.digest}"
    while name in {study.name for study in namesakes}:
        name = f"{facts.space}-{facts.device}-{identity(name)}"
    row = {**asdict(facts), "name": name, "optuna_id": Mirror.create(optuna, name, facts)}
    connection.execute(
        studies.insert(), {**row, "anchor": {}, "revision": 0, "created_at": now(), "updated_at": now()}
    )
    return reading.read_studies(connection, studies.c.name == name)[0]
