"""Questions to the database: the named queries, SQL, and all results as a data frame."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from autotune.defaults import DEFAULT_DB
from autotune.errors import UsageError, unknown
from autotune.store.history import read_contenders, read_history
from autotune.store.schema import trials
from autotune.store.snapshot import VIEWS, QueryResult, Record, records, run_sql, snapshot
from autotune.tables.outlook import lineages_of, new_table, winner_of

# What pandas cannot infer from a column whose values are missing.
DTYPES = {sa.Boolean: "bool", sa.DateTime: "datetime64[ns]", sa.Double: "float64"}
REJECTIONS = """
    SELECT s.name AS study, s.space, g.status, g.trials, t.number AS example_trial, t.reason
    FROM (
        SELECT study_id, status, COUNT(*) AS trials, MIN(number) AS first_number FROM autotune_trials
        WHERE status NOT IN ('ok', 'running') GROUP BY study_id, status
    ) g
    JOIN autotune_studies s ON s.id = g.study_id
    JOIN autotune_trials t ON t.study_id = g.study_id AND t.number = g.first_number
    ORDER BY s.space, s.id, g.trials DESC, g.status
"""


def query(question: str = "best", *, db: str | Path = DEFAULT_DB) -> list[dict[str, object]]:
    """The rows of a named query or of one read-only SQL statement."""
    names, rows = answer(question, db)
    return [dict(zip(names, row, strict=True)) for row in rows]


def answer(question: str, db: str | Path) -> QueryResult:
    word = question.strip().lower()
    if word in NAMED:
        read, columns = NAMED[word]
        with snapshot(db) as connection:
            return columns.split(), [[row[name] for name in columns.split()] for row in read(connection)]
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

    typed = (column for column in trials.c if column.name in names and type(column.type) in DTYPES)
    dtypes = {column.name: DTYPES[type(column.type)] for column in typed} | {"bit_identical": "boolean"}
    frame = pd.DataFrame(rows, columns=names).astype(dtypes)
    parameters = {}
    for name in dict.fromkeys(name for row in rows for name in row["config"]):
        values = pd.Series([row["config"].get(name) for row in rows], dtype=object)
        parameters[f"param_{name}" if name in names else name] = values.convert_dtypes()
    return pd.concat([frame, pd.DataFrame(parameters, index=frame.index)], axis=1)


def _best(connection: sa.Connection) -> list[Record]:
    """A study that `export` draws on shows what it would take, which a later study may have corrected."""
    results = read_contenders(connection)
    offers = new_table(lineages_of(connection, results.values(), load_spaces=False))
    winners = (winner_of(offer) for offer in offers if not offer.source.results.awaits_finals)
    taken = {results[winner["id"]].study.name: winner for winner in winners if winner}
    rows = records(connection, "SELECT * FROM best ORDER BY space, created_at")
    return [{**row, **taken.get(row["study"], {}), "exported": row["study"] in taken} for row in rows]


def _regressions(connection: sa.Connection) -> list[Record]:
    history = read_history(connection, read_contenders(connection))
    return [row for study in history for row in study["regressions"]]


def _history(connection: sa.Connection) -> list[Record]:
    history = read_history(connection, read_contenders(connection))
    for study in history:
        study["change_pct"] = study["change"] and 100 * study["change"]
        study["regression"] = ", ".join(row["what"] for row in study["regressions"]) or None
    return sorted(history, key=lambda study: (study["space"], study["series"]))


# Each query's records, and the keys of those that are shown.
NAMED: dict[str, tuple[Callable[[sa.Connection], list[Record]], str]] = {
    "best": (
        _best,
        "space study latency_source baseline_us latency_us speedup speedup_low speedup_high calls "
        "drop_in trial variant config exported",
    ),
    "rejections": (partial(records, sql=REJECTIONS), "space study status trials example_trial reason"),
    "regressions": (
        _regressions,
        "space arch grid latency_source what before_us after_us slower_pct noise_pct before_ttnn "
        "after_ttnn before_study study note",
    ),
    "history": (
        _history,
        "space arch grid latency_source created_at ttnn_version trials baseline_us latency_us speedup "
        "change_pct regression study",
    ),
}
