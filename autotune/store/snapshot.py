"""Short, consistent reads of a database that a study may be writing."""

from __future__ import annotations

import functools
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from autotune.errors import AutotuneError, UsageError
from autotune.store.location import Location
from autotune.store.schema import VERSION
from autotune.store.upgrade import migrate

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


def open_for_reading(db: str | Path) -> sa.Engine:
    """A read-only engine on a results database.

    An older SQLite file is left as it is, and a migrated copy is read. A server is migrated in place.
    """
    location = Location.parse(db)
    if location.file and not location.file.is_file():
        raise UsageError(f"There is no database at {location}. Run a study first, or name another with --db.")
    engine = location.engine(read_only=True)
    try:
        with engine.connect() as connection:
            version = location.version(connection)
        if version is None:
            raise UsageError(f"{location} holds no results yet.")
        if version == VERSION:
            return engine
        engine.dispose()
        if location.file:
            files = (location.file, Path(f"{location.file}-wal"))
            stamp = tuple(file.stat().st_mtime_ns for file in files if file.exists() and file.stat().st_size)
            return Location.parse(Path(_migrated_copy(location, stamp).name, "copy.db")).engine(
                read_only=True
            )
        migrate(location)
        return engine
    except sa.exc.DBAPIError as error:
        raise UsageError(f"Cannot read {location}: {location.explain(error)}") from None


@functools.lru_cache(maxsize=2)
def _migrated_copy(location: Location, stamp: tuple[int, ...]) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="autotune-")
    path = Path(folder.name, "copy.db")
    original = location.engine(read_only=True).raw_connection()
    with closing(original), closing(sqlite3.connect(path)) as copy:
        original.backup(copy)
    migrate(Location.parse(path))
    return folder
