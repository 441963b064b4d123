"""Short, consistent reads of a database that a study may be writing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from autotune.errors import AutotuneError
from autotune.store.location import Location
from autotune.store.upgrade import open_for_reading

Record = dict[str, Any]

# SQLite stores these as text or integers, so a view's columns have to be told their types.
TYPES: dict[str, Any] = {
    **dict.fromkeys(("config", "problem"), sa.JSON),
    **dict.fromkeys(("is_baseline", "bit_identical", "ranked", "drop_in", "retry"), sa.Boolean),
    **dict.fromkeys(("created_at", "updated_at", "finals_at", "started_at", "finished_at"), sa.DateTime),
}


@contextmanager
def snapshot(db: str | Path) -> Iterator[sa.Connection]:
    """A read-only connection whose statements all see the same moment. Leave it before any slow work."""
    location, engine = Location.parse(db), open_for_reading(db)
    try:
        with engine.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if location.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
            )
            yield connection
    except sa.exc.DBAPIError as error:
        raise AutotuneError(f"Cannot read {location}: {location.explain(error)}") from None
    finally:
        engine.dispose()


def records(connection: sa.Connection, sql: str, **values: Any) -> list[Record]:
    """The rows of our own SQL, with the same Python types from either database."""
    return [dict(row) for row in connection.execute(sa.text(sql).columns(**TYPES), values).mappings()]
