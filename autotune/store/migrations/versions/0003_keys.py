"""Each study's key in columns of its own.

A study whose fingerprints cannot be taken again loses them, which closes it: it takes no more trials, and
its failures count against any code of the same kernel.
"""

import os
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from alembic import op

from autotune.files import file_digest
from autotune.judge.records import subject_of
from autotune.space.identity import identity
from autotune.space.pool import Candidate
from autotune.space.tensor_files import split_key

revision = "0003"
down_revision = "0002"

Row = Mapping[Any, Any]
NEW_COLUMNS = [
    sa.Column("call", sa.Text),
    sa.Column("tuned", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("reserve_l1", sa.Integer, nullable=False, server_default="0"),
    sa.Column("emulation", sa.Text),
]
# The fields by which a built-in op's problem is known.
BUILT_IN = ({"function", "call"}, {"activation_fused"}, {"used_dim"}, {"keep_sum"}, {"residual_memory"})


def _table(name: str, plain: str, structured: str) -> sa.TableClause:
    as_json = (sa.column(column, sa.JSON(none_as_null=True)) for column in structured.split())
    return sa.table(name, *map(sa.column, plain.split()), *as_json)


STUDIES = _table(
    "autotune_studies", "id device arch grid call reserve_l1", "problem setup code patterns inputs tuned"
)
TRIALS = _table("autotune_trials", "id study_id variant subject", "config")


def upgrade() -> None:
    connection = op.get_bind()
    lineages = dict(connection.execute(sa.text("SELECT id, lineage FROM autotune_studies")).tuples().all())
    _change_columns(connection)
    for study in connection.execute(sa.select(STUDIES).with_only_columns(*_known(STUDIES))).mappings().all():
        key = _key(study, lineages[study["id"]])
        connection.execute(STUDIES.update().where(STUDIES.c.id == study["id"]).values(key))
        if study["device"] in ("card", "sim"):
            _name_subjects(connection, {**study, **key})
    # The first release kept no state, but left a trial running if it was killed.
    op.execute(
        "UPDATE autotune_studies SET state = 'running' WHERE owner IS NULL"
        " AND id IN (SELECT study_id FROM autotune_trials WHERE status = 'running')"
    )


def _known(table: sa.TableClause) -> list[sa.ColumnClause[Any]]:
    return [column for column in table.c if column.name != "inputs"]


def _change_columns(connection: sa.Connection) -> None:
    # Older versions of SQLite cannot drop a column, so one that is no longer needed is used again.
    op.execute("ALTER TABLE autotune_studies RENAME COLUMN lineage TO inputs")
    op.execute("ALTER TABLE autotune_studies RENAME COLUMN call TO patterns")
    if connection.dialect.name == "postgresql":
        op.execute("ALTER TABLE autotune_studies ALTER COLUMN inputs TYPE json USING '{}'")
    for column in NEW_COLUMNS:
        op.add_column("autotune_studies", column)


def _key(study: Row, lineage: str) -> dict[str, object]:
    problem, setup, records = dict(study["problem"]), dict(study["setup"]), study["patterns"]
    if study["device"] == "replay":
        return {"inputs": {"sweep": lineage}, "code": {}}
    if problem.get("dispatch") in ("worker", "eth"):  # It was a field as well as an option.
        del problem["dispatch"]
    return {
        "problem": problem,
        "call": identity(records[0]["key"]) if records else None,
        "tuned": sorted(name for name, values in setup["set"].items() if len(values) > 1),
        "reserve_l1": setup["reserve_l1"],
        "inputs": {name: _digest(file) or lineage for name, file in setup["inputs"].items()},
        "code": None if any(fields <= problem.keys() for fields in BUILT_IN) else study["code"],
    }


def _digest(reference: str) -> str | None:
    path, key = split_key(reference)
    return identity(file_digest(path), key) if os.access(path, os.R_OK) else None


def _name_subjects(connection: sa.Connection, study: Row) -> None:
    for trial in connection.execute(TRIALS.select().where(TRIALS.c.study_id == study["id"])).mappings().all():
        candidate = Candidate(trial["variant"], trial["config"])
        subject = subject_of(study["call"] or study["problem"], study["arch"], study["grid"], candidate)
        connection.execute(TRIALS.update().where(TRIALS.c.id == trial["id"]).values(subject=subject))
