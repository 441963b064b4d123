"""The data that the page asks the server for, by path."""

from __future__ import annotations

import re
from collections import Counter

import sqlalchemy as sa

from autotune.store import schema
from autotune.store.owners import read_states
from autotune.store.snapshot import snapshot
from autotune.web.model import model
from autotune.web.overview import overview
from autotune.web.study import NotFound, details, study


def read(db: str, path: str) -> object:
    """The data that the page asks for."""
    pages = {"/data/pulse": pulse, "/data/overview": overview, "/data/model": model}
    if path in pages:
        return pages[path](db)
    if found := re.fullmatch(r"/data/study/([0-9]{1,9})(?:/trial/([0-9]{1,9}))?", path):
        if found[2] is None:
            return study(db, int(found[1]))
        return details(db, int(found[1]), int(found[2]))[int(found[2])]
    raise NotFound("There is no such page.")


def pulse(db: str) -> dict[int | str, str]:
    """For each study, a stamp that changes whenever its page would, as another study of its entry can."""
    studies, drift = schema.studies.c, schema.drift.c
    with snapshot(db) as connection:
        states = read_states(connection)
        readings = dict(
            connection.execute(sa.select(drift.study_id, sa.func.count()).group_by("study_id")).all()
        )
        rows = connection.execute(sa.select(studies.id, studies.entry, studies.revision).order_by("id")).all()
        of_the_model = [
            connection.scalar(sa.select(sa.func.max(table.c.id)))
            for table in (schema.discoveries, schema.checks)
        ]
    writes: Counter[str] = Counter()
    for row in rows:
        writes[row.entry] += row.revision
    stamps = {row.id: f"{writes[row.entry]} {readings.get(row.id)} {states[row.id]}" for row in rows}
    return {**stamps, "model": str(of_the_model)} if any(of_the_model) else stamps
