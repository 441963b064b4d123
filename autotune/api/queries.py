"""`query` from Python."""

from __future__ import annotations

import re
from pathlib import Path

from autotune.defaults import DEFAULT_DB
from autotune.errors import UsageError, unknown
from autotune.report.queries import NAMED
from autotune.store.sql import VIEWS, QueryResult, run_sql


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
