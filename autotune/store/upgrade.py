"""Brings a database of an earlier release to today's tables, for a writer or for a reader."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.files import exclusive_lock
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
        with exclusive_lock(file.parent):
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


def migrate(location: Location) -> None:
    engine = location.engine(read_only=False)
    with setup_lock(location, engine):
        upgrade(location, engine)
    engine.dispose()
