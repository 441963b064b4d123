"""Read-only access to a database that a study may be writing, for our own SQL and for the user's."""

from __future__ import annotations

import functools
import json
import re
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from autotune.errors import AutotuneError, UsageError
from autotune.store.location import Location, stored_version, upgrade
from autotune.store.schema import VERSION, attempts, studies, trials

if TYPE_CHECKING:
    import psycopg

Record = dict[str, Any]  # a row of our own SQL, on its way to JSON or to a table on the screen
QueryResult = tuple[list[str], Sequence[Sequence[object]]]  # the columns' names, and the values

# SQLite stores these as text or integers, so a view's columns have to be told their types.
_TYPES = {
    column.name: column.type
    for table in (studies, trials, attempts)
    for column in table.c
    if isinstance(column.type, sa.JSON | sa.Boolean | sa.DateTime)
}

REFUSED = "query only reads: it takes one SELECT, and cannot write, attach, copy or load anything."
VIEWS = ("results", "best", "finals", "attempts", "probes", "drift")
JSON_COLUMNS = ("config", "problem")
READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE)
PRAGMAS_ABOUT = ("table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list")
PRAGMAS_BARE = ("integrity_check", "quick_check", "journal_mode", "page_count", "page_size", "database_list")

# A superuser's functions can write files even in a read-only transaction.
_STEP_DOWN = """
    SELECT set_config('search_path', (
               SELECT string_agg(quote_ident(name), ',') FROM unnest(current_schemas(false)) name), true),
           set_config('role', rolname, true)
    FROM pg_roles WHERE rolname = 'pg_read_all_data' AND current_setting('is_superuser') = 'on'
"""


class NoResults(UsageError):
    """The database is there, and empty."""


@contextmanager
def snapshot(db: str | Path) -> Iterator[sa.Connection]:
    """A read-only connection whose statements all see the same moment. Leave it before any slow work."""
    location, engine = Location.parse(db), open_for_reading(db)
    try:
        with engine.connect() as connection:
            one_moment = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
            connection.exec_driver_sql("BEGIN" if location.file else one_moment)
            yield connection
    except sa.exc.DBAPIError as error:
        raise AutotuneError(f"Cannot read {location}: {location.explain(error)}") from None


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
        if version != VERSION and location.file:
            # A reader leaves an empty write-ahead log, which is no change.
            files = [path.stat() for path in (location.file, Path(f"{location.file}-wal")) if path.exists()]
            folder = _migrated_copy(location, tuple(file.st_mtime_ns for file in files if file.st_size))
            return Location.parse(Path(folder.name, "copy.db")).engine(read_only=True)
        if version != VERSION:
            upgrade(location, location.engine(read_only=False))
        return engine
    except sa.exc.DBAPIError as error:
        raise UsageError(f"Cannot read {location}: {location.explain(error)}") from None


@functools.lru_cache(maxsize=2)
def _migrated_copy(location: Location, change_times: tuple[int, ...]) -> tempfile.TemporaryDirectory[str]:
    """The folder of the copy, which is deleted when it leaves the cache. `change_times` only key that."""
    folder = tempfile.TemporaryDirectory(prefix="autotune-")
    copy = Location.parse(Path(folder.name, "copy.db"))
    original = location.engine(read_only=True).raw_connection()
    with closing(original), closing(copy.connect_to_file("rwc")) as target:
        original.backup(target)
    upgrade(copy, copy.engine(read_only=False))
    return folder


def run_sql(db: str | Path, sql: str) -> QueryResult:
    location = Location.parse(db)
    if re.search(r"[\0\ud800-\udfff]", sql):
        raise UsageError("The SQL is not valid text.")
    with snapshot(db) as connection:
        driver = connection.connection.driver_connection
        assert driver is not None
        try:
            return _on_sqlite(driver, sql) if location.file else _on_postgres(driver, sql)
        except (connection.dialect.loaded_dbapi.Error, sqlite3.Warning) as error:
            why = location.explain(error)
            if re.search("one statement|multiple commands", why):
                raise UsageError("query takes one statement at a time.") from None
            misnamed = re.search("no such table|relation .* does not exist", why)
            hint = f" The views are {', '.join(VIEWS)}." if misnamed else ""
            raise UsageError(f"The query failed: {why.rstrip('.')}.{hint}") from None


def _on_sqlite(connection: sqlite3.Connection, sql: str) -> QueryResult:
    denied = []

    def authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
        if _only_reads(action, (first or "").lower(), second):
            return sqlite3.SQLITE_OK
        denied.append(action)
        return sqlite3.SQLITE_DENY

    connection.rollback()  # one statement is its own snapshot
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.set_authorizer(authorize)
    connection.set_progress_handler(lambda: 0, 100_000)  # gives Ctrl-C a chance
    try:
        cursor = connection.execute(sql)
        rows = cursor.fetchall()
    except sqlite3.Error as error:
        if str(error) == "interrupted":
            raise KeyboardInterrupt from None
        if denied or re.search("readonly|may not be modified|because it is a view", str(error)):
            raise UsageError(REFUSED) from None
        raise
    if cursor.description is None:
        raise UsageError(REFUSED)
    names = [column[0] for column in cursor.description]
    if any(name in JSON_COLUMNS for name in names):
        rows = [list(map(_parsed, names, row)) for row in rows]
    return names, rows


def _only_reads(action: int, first: str, second: str | None) -> bool:
    if action == sqlite3.SQLITE_FUNCTION:
        return second not in ("load_extension", "fts3_tokenizer")
    if action == sqlite3.SQLITE_PRAGMA:
        return first in PRAGMAS_ABOUT or (first in PRAGMAS_BARE and second is None)
    # SQLite asks this when it sets up json_each and its kind. It never lets a statement do it.
    return action in READS or (action, first) == (sqlite3.SQLITE_UPDATE, "sqlite_master")


def _on_postgres(connection: psycopg.Connection, sql: str) -> QueryResult:
    """A named cursor takes one query and no other statement. Its read-only transaction is never committed."""
    connection.execute(_STEP_DOWN)
    try:
        with connection.cursor("query") as cursor:
            cursor.execute(sql)
            return [column.name for column in cursor.description or ()], cursor.fetchall()
    except connection.Error as error:
        query = re.match(r"(?i)\s*(select|with|values|table|\(|--|/\*)", sql)
        if re.search("read-only|read-write|data-modifying|INTO", str(error).partition("\n")[0]) or not query:
            raise UsageError(REFUSED) from None
        raise


def _parsed(name: str, value: object) -> object:
    """SQLite's JSON text as the object that PostgreSQL would give."""
    if name in JSON_COLUMNS and isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            return json.loads(value)
    return value
