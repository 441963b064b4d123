"""`query` from Python."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from autotune.defaults import DEFAULT_DB
from autotune.errors import UsageError, unknown
from autotune.report.rows import NAMED
from autotune.store.schema import trials
from autotune.store.snapshot import VIEWS, QueryResult, records, run_sql, snapshot


def query(question: str = "best", *, db: str | Path = DEFAULT_DB) -> list[dict[str, object]]:
    """The rows of a named query or of one read-only SQL statement."""
    names, rows = answer(question, db)
    return [dict(zip(names, row, strict=True)) for row in rows]


def answer(question: str, db: str | Path) -> QueryResult:
    word = question.strip().lower()
    if word in NAMED:
        return NAMED[word].run(db)
    if word in VIEWS:
        raise UsageError(f'{word} is a view, not a named query. Try: query "SELECT * FROM {word}"')
    if re.fullmatch(r"[\w-]*", word):
        raise unknown("named query", question, NAMED)
    return run_sql(db, question)


def load_results(
    db: str | Path = DEFAULT_DB, *, space: str | None = None, study: str | None = None
) -> pd.DataFrame:
    """A row per trial: the `results` view's columns, then a column per parameter.

    `db` is a SQLite file or a PostgreSQL URL; `space` and `study` narrow the rows. A parameter is
    missing (`pd.NA`) where a variant has none, and is called `param_NAME` if the view has a column
    `NAME`. Times compare only within a study, and only where `ranked` is true.
    """
    wanted = {name: value for name, value in (("space", space), ("study", study)) if value is not None}
    where = " AND ".join(f"{name} = :{name}" for name in wanted) or "1 = 1"
    with snapshot(db) as connection:
        for name, value in wanted.items():
            known = connection.scalars(sa.text(f"SELECT {name} FROM best")).all()
            if value not in known:
                raise unknown(name, value, known)
        names = list(connection.execute(sa.text("SELECT * FROM results LIMIT 0")).keys())
        rows = records(connection, f"SELECT * FROM results WHERE {where} ORDER BY study, trial", **wanted)

    frame = pd.DataFrame(rows, columns=names).astype(_dtypes(names))
    parameters = {}
    for name in dict.fromkeys(name for row in rows for name in row["config"]):
        values = pd.Series([row["config"].get(name) for row in rows], dtype=object)
        parameters[f"param_{name}" if name in names else name] = values.convert_dtypes()
    return pd.concat([frame, pd.DataFrame(parameters, index=frame.index)], axis=1)


def _dtypes(names: Collection[str]) -> dict[str, str]:
    """Those that pandas cannot infer from a column whose values are missing."""
    dtypes = {}
    for column in trials.c:
        if isinstance(column.type, sa.Boolean):
            dtypes[column.name] = "boolean" if column.nullable else "bool"
        elif isinstance(column.type, sa.DateTime):
            dtypes[column.name] = "datetime64[ns]"
        elif isinstance(column.type, sa.Double):
            dtypes[column.name] = "float64"
    return {name: dtype for name, dtype in dtypes.items() if name in names}
