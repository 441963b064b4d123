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
from autotune.store.schema import VERSION, attempts, studies, trials
from autotune.store.upgrade import migrate, stored_version

Record = dict[str, Any]  # a row of our own SQL, on its way to JSON or to a table on the screen

# SQLite stores these as text or integers, so a view's columns have to be told their types.
_TYPES = {
    column.name: column.type
    for table in (studies, trials, attempts)
    for column in table.c
    if isinstance(column.type, sa.JSON | sa.Boolean | sa.DateTime)
}


class NoResults(UsageError):
    """The database is there, and empty."""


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


def records(connection: sa.Connection, sql: str, **values: object) -> list[Record]:
    """The rows of our own SQL, with the same Python types from either database."""
    return [dict(row) for row in connection.execute(sa.text(sql).columns(**_TYPES), values).mappings()]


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
            version = stored_version(location, connection)
        if version is None:
            raise NoResults(f"{location} holds no results yet.")
        if version == VERSION:
            return engine
        engine.dispose()
        if location.file:
            folder = _migrated_copy(location, _change_times(location.file))
            return Location.parse(Path(folder.name, "copy.db")).engine(read_only=True)
        migrate(location)
        return engine
    except sa.exc.DBAPIError as error:
        raise UsageError(f"Cannot read {location}: {location.explain(error)}") from None


def _change_times(file: Path) -> tuple[int, ...]:
    """Of a SQLite file and its write-ahead log. A reader leaves an empty log, which is no change."""
    paths = [path for path in (file, Path(f"{file}-wal")) if path.exists()]
    return tuple(path.stat().st_mtime_ns for path in paths if path.stat().st_size)


@functools.lru_cache(maxsize=2)
def _migrated_copy(location: Location, change_times: tuple[int, ...]) -> tempfile.TemporaryDirectory[str]:
    """The folder of the copy, which is deleted when it leaves the cache. `change_times` only key that."""
    folder = tempfile.TemporaryDirectory(prefix="autotune-")
    path = Path(folder.name, "copy.db")
    original = location.engine(read_only=True).raw_connection()
    with closing(original), closing(sqlite3.connect(path)) as copy:
        original.backup(copy)
    migrate(Location.parse(path))
    return folder
