"""Rows as a table, CSV or JSON, safe for a terminal and for a spreadsheet."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import shlex
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import sqlalchemy as sa

from autotune.store.history import read_contenders, read_history
from autotune.store.snapshot import QueryResult, Record, records, snapshot
from autotune.tables.outlook import prospects_of
from autotune.words import printable

Cells = Sequence[Sequence[object]]
WIDEST_PADDING = 80  # one long cell must not push every other row's next column off the screen


def plain(value: object) -> object:
    """The value in JSON's types. What JSON cannot hold, such as NaN, is None."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if isinstance(value, (float, Decimal)):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value.hex() if isinstance(value, bytes) else str(value)


def as_json(names: Sequence[str], rows: Cells) -> str:
    keys: list[str] = []
    for name in names:  # a join can give two columns one name
        key, count = name, 1
        while key in keys or (count > 1 and key in names):
            count += 1
            key = f"{name}_{count}"
        keys.append(key)
    lines = [json.dumps(dict(zip(keys, map(plain, row), strict=True))) for row in rows]
    return "[\n  " + ",\n  ".join(lines) + "\n]\n" if lines else "[]\n"


def as_csv(names: Sequence[str], rows: Cells) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(_csv_cell, row) for row in (names, *rows))
    return out.getvalue()


def as_table(names: Sequence[str], rows: Cells) -> str:
    columns = []
    for index, name in enumerate(names):
        values = [row[index] for row in rows]
        cells = [re.sub(r"[\t\n]", " ", printable(_table_cell(value))) for value in (name, *values)]
        width = min(max(map(len, cells)), WIDEST_PADDING)
        cells.insert(1, "-" * (width if index < len(names) - 1 else len(cells[0])))
        numbers = any(type(value) in (int, float, Decimal) for value in values)
        columns.append([cell.rjust(width) if numbers else cell.ljust(width) for cell in cells])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def _csv_cell(value: object) -> object:
    value = plain(value)
    if isinstance(value, (bool, dict, list)):
        return json.dumps(value)
    if isinstance(value, str):  # A spreadsheet would run text that starts like a formula.
        return printable(f"'{value}" if re.match(r"\t|\s*[-=+@]", value) else value)
    return value


def _table_cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    value = plain(value)
    if isinstance(value, dict):
        return " ".join(f"{name}={item}" for name, item in value.items())
    if isinstance(value, float):
        return _number(value)
    if isinstance(value, (bool, list)):
        return json.dumps(value)
    return "-" if value is None else str(value)


def _number(value: float) -> str:
    if 1e5 <= abs(value) < 1e15:
        return f"{value:.1f}"
    if 0.99 < value < 1:  # The last digits of a PCC are the ones that matter.
        return f"{value:.7g}"
    return f"{value:.5g}"


FORMATS = {"table": as_table, "csv": as_csv, "json": as_json}


WIDTH = 100


def wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def command_lines(words: Sequence[str], lead: str = "    ", width: float = WIDTH) -> list[str]:
    r"""A shell command that can be pasted, continued on further lines where it is long.

    >>> print(*command_lines(["python", "my model.py", "--layers", "32"], width=30), sep="\n")
        python 'my model.py' \
          --layers 32
    """
    lines = [lead + shlex.quote(words[0])]
    for word in map(shlex.quote, words[1:]):
        if len(f"{lines[-1]} {word} \\") <= width:
            lines[-1] += f" {word}"
        else:
            lines[-1] += " \\"
            lines.append(f"      {word}")
    return lines


def cut(text: str, width: int = WIDTH) -> str:
    """The text, ending in dots if it is too long. Unlike `textwrap.shorten`, this cuts a long name too."""
    return text if len(text) <= width else textwrap.wrap(text, width - 3)[0] + "..."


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
