"""The named queries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from autotune.store.contenders import read_contenders
from autotune.store.history import read_history
from autotune.store.snapshot import Record, records, snapshot
from autotune.store.sql import QueryResult
from autotune.tables.outlook import prospects_of


@dataclass(frozen=True)
class Query:
    """`columns` names, with spaces between, the keys of the records that are shown."""

    columns: str
    read: Callable[[sa.Connection], list[Record]]

    def run(self, db: str | Path) -> QueryResult:
        with snapshot(db) as connection:
            found = self.read(connection)
        names = self.columns.split()
        return names, [[row[name] for name in names] for row in found]


def _best(connection: sa.Connection) -> list[Record]:
    """A study that `export` draws on shows what it would take, which a later study may have corrected."""
    prospects = prospects_of(connection, read_contenders(connection))
    taken = {item.source.study.name: item for item in prospects if item.exported and item.proven}
    rows = []
    for row in records(connection, "SELECT * FROM best ORDER BY space, created_at"):
        prospect = taken.get(row["study"])
        winner = prospect.winner if prospect else {}
        rows.append({**row, **winner, "exported": prospect is not None})
    return rows


def _rejections(connection: sa.Connection) -> list[Record]:
    return records(
        connection,
        """
        SELECT s.name AS study, s.space, g.status, g.trials, t.number AS example_trial, t.reason
        FROM (
            SELECT study_id, status, COUNT(*) AS trials, MIN(number) AS first_number FROM autotune_trials
            WHERE status NOT IN ('ok', 'running') GROUP BY study_id, status
        ) g
        JOIN autotune_studies s ON s.id = g.study_id
        JOIN autotune_trials t ON t.study_id = g.study_id AND t.number = g.first_number
        ORDER BY s.space, s.id, g.trials DESC, g.status
        """,
    )


def _regressions(connection: sa.Connection) -> list[Record]:
    history = read_history(connection, read_contenders(connection))
    return [row for study in history for row in study["regressions"]]


def _history(connection: sa.Connection) -> list[Record]:
    history = read_history(connection, read_contenders(connection))
    return [
        {
            **study,
            "change_pct": study["change"] and 100 * study["change"],
            "regression": ", ".join(row["what"] for row in study["regressions"]) or None,
        }
        for study in sorted(history, key=lambda study: (study["space"], study["series"]))
    ]


NAMED = {
    "best": Query(
        "space study latency_source baseline_us latency_us speedup speedup_low speedup_high calls "
        "drop_in trial variant config exported",
        _best,
    ),
    "rejections": Query("space study status trials example_trial reason", _rejections),
    "regressions": Query(
        "space arch grid latency_source what before_us after_us slower_pct noise_pct before_ttnn "
        "after_ttnn before_study study note",
        _regressions,
    ),
    "history": Query(
        "space arch grid latency_source created_at ttnn_version trials baseline_us latency_us speedup "
        "change_pct regression study",
        _history,
    ),
}
