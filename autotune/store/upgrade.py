"""Creates our tables, or brings those of an earlier release up to date."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.files import exclusive_lock
from autotune.store.location import Location, transaction
from autotune.store.schema import VERSION, VERSION_TABLE

SETUP_LOCK = 0x6175746F  # any number, as PostgreSQL's advisory locks have no names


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


def stored_version(location: Location, connection: sa.Connection) -> str | None:
    """The format of our tables, or None in an empty database. Anyone else's is refused."""
    inspector = sa.inspect(connection)
    names = inspector.get_table_names() + inspector.get_view_names()
    if not names:
        return None
    if VERSION_TABLE not in names:
        found = ", ".join(sorted(names)[:5])
        raise UsageError(f"{location} is another program's database (it holds {found}). Use another --db.")
    version = str(connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")))
    if version > VERSION:
        raise UsageError(
            f"{location} has format {version}, from a newer ttnn-autotune; this one reads up to {VERSION}."
        )
    return version


def upgrade(location: Location, engine: sa.Engine, revision: str = VERSION) -> None:
    """Create or migrate the tables, in one transaction."""
    with engine.connect() as connection:
        version = stored_version(location, connection)
        if location.file:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # so that no reader blocks a writer
    if version == revision:
        return
    from alembic import command
    from alembic.config import Config

    with transaction(engine) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "autotune.store:migrations")
        command.upgrade(config, revision)


def migrate(location: Location) -> None:
    """As `upgrade`, for a reader, which has no engine that can write."""
    engine = location.engine(read_only=False)
    with setup_lock(location, engine):
        upgrade(location, engine)
    engine.dispose()
