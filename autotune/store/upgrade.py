"""Brings a database of an earlier release to today's tables, for a writer or for a reader."""

from __future__ import annotations

import functools
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.files import folder_lock
from autotune.store.location import Location
from autotune.store.schema import VERSION

SETUP_LOCK = 0x6175746F  # any number, as PostgreSQL's advisory locks have no names


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield connection


@contextmanager
def setup_lock(location: Location, engine: sa.Engine) -> Iterator[None]:
    """Keeps commands that start together from both creating the tables."""
    file = location.file
    if file is None:
        with engine.begin() as connection:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(SETUP_LOCK)))
            yield
    elif not file.parent.is_dir():
        raise UsageError(f"Cannot create {location}: there is no folder {file.parent}.")
    elif not all(os.access(path, os.W_OK) for path in (file, file.parent) if path.exists()):
        raise UsageError(f"Cannot write to {location}: the file or its folder is read-only.")
    else:
        with folder_lock(file.parent):
            yield


def upgrade(location: Location, engine: sa.Engine, revision: str = VERSION) -> None:
    """Create or migrate the tables, in one transaction."""
    with engine.connect() as connection:
        version = location.version(connection)
        if location.file:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # so that no reader blocks a writer
    if version == revision:
        return
    from alembic import command
    from alembic.config import Config

    with transaction(engine) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option(
            "script_location", str(Path(__file__).parent / "migrations").replace("%", "%%")
        )
        command.upgrade(config, revision)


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
        _migrate(location)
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
    _migrate(Location.parse(path))
    return folder


def _migrate(location: Location) -> None:
    engine = location.engine(read_only=False)
    with setup_lock(location, engine):
        upgrade(location, engine)
    engine.dispose()
