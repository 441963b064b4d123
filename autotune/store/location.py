"""Where a database is, how it is reached, and how its tables are created or brought up to date."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.files import exclusive_lock, strict_json
from autotune.store.schema import VERSION, VERSION_TABLE

BUSY_SECONDS = 30
SETUP_LOCK = 0x6175746F  # any number, as PostgreSQL's advisory locks have no names
NO_DRIVER = """PostgreSQL needs its driver: pip install ".[postgres]" in the tuner's clone."""


@dataclass(frozen=True)
class Location:
    url: sa.URL

    @classmethod
    def parse(cls, db: str | Path) -> Location:
        """A path to a SQLite file, or a SQLite or PostgreSQL URL."""
        if "://" not in str(db):
            return cls(sa.URL.create("sqlite", database=str(Path(db).expanduser().resolve())))
        try:
            url = sa.make_url(str(db))
        except (sa.exc.ArgumentError, ValueError):
            raise UsageError("--db is neither a path nor a URL like postgresql://user@host/name.") from None
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return cls.parse(str(url.database))
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise UsageError(f"--db takes a SQLite file or a PostgreSQL URL, not this {url.drivername} URL.")
        if "@" in f"{url.host}{url.database}":  # the rest of a password, which must not be shown as a host
            raise UsageError("Write the @ in the password of --db as %40.")
        return cls(url if "+" in url.drivername else url.set(drivername="postgresql+psycopg"))

    @property
    def file(self) -> Path | None:
        return Path(str(self.url.database)) if self.url.drivername == "sqlite" else None

    def __str__(self) -> str:
        if self.file:
            here = Path.cwd()
            return str(self.file.relative_to(here) if self.file.is_relative_to(here) else self.file)
        secrets = [key for key in self.url.query if "password" in key.lower()]
        public = self.url._replace(password=None, drivername="postgresql").difference_update_query(secrets)
        return public.render_as_string()

    def explain(self, error: BaseException) -> str:
        """The driver's own words."""
        while cause := getattr(error, "orig", None) or error.__cause__:
            error = cause
        text = str(error).strip().partition("\n")[0]
        return text.replace(self.url.password, "***") if self.url.password else text

    def engine(self, *, read_only: bool, pooled: bool = False) -> sa.Engine:
        """Only one that is `pooled` keeps its connections open, and so has to be disposed of."""
        create = partial(sa.create_engine, self.url, poolclass=sa.QueuePool if pooled else sa.NullPool)
        if self.file is None:
            options = "-c TimeZone=UTC" + (" -c default_transaction_read_only=on" if read_only else "")
            arguments = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "options": options}
            try:
                return create(pool_pre_ping=True, connect_args=arguments, json_serializer=strict_json)
            except (ImportError, sa.exc.NoSuchModuleError):
                raise UsageError(NO_DRIVER) from None
        mode = "ro" if read_only else "rwc"
        # Without this, a finished database in a read-only folder could not be opened at all.
        if read_only and not os.access(self.file.parent, os.W_OK) and not Path(f"{self.file}-wal").exists():
            mode += "&immutable=1"
        return create(creator=lambda: self.connect_to_file(mode))

    def connect_to_file(self, mode: str) -> sqlite3.Connection:
        uri = f"file:{quote(str(self.file))}?mode={mode}"
        return sqlite3.connect(uri, BUSY_SECONDS, uri=True, isolation_level=None, check_same_thread=False)


def shown_db(db: str | Path) -> str:
    """A database as it is shown to the user, without any password."""
    return str(Location.parse(db))


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction for writing. On SQLite it takes the write lock at once, and so waits for its turn."""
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
        raise UsageError(f"{location} has format {version}, from a newer ttnn-autotune. Ours is {VERSION}.")
    return version


def upgrade(location: Location, engine: sa.Engine, revision: str = VERSION) -> None:
    """Create or migrate the tables, in one transaction."""
    with setup_lock(location, engine):
        with engine.connect() as connection:
            version = stored_version(location, connection)
            if location.file:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # so that no reader blocks a writer
        if version != revision:
            from alembic import command, config

            with transaction(engine) as connection:
                settings = config.Config(attributes={"connection": connection})
                settings.set_main_option("script_location", "autotune.store:migrations")
                command.upgrade(settings, revision)
