"""What `--db` names, and connecting to it. Passwords stay inside the URL object."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.files import strict_json

BUSY_SECONDS = 30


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

    def engine(self, *, read_only: bool) -> sa.Engine:
        if self.file is None:
            options = "-c TimeZone=UTC"
            if read_only:
                options += " -c default_transaction_read_only=on"
            arguments = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "options": options}
            try:
                return sa.create_engine(
                    self.url, pool_pre_ping=True, connect_args=arguments, json_serializer=strict_json
                )
            except (ImportError, sa.exc.NoSuchModuleError):
                raise UsageError(
                    'PostgreSQL needs its driver: pip install ".[postgres]" in the tuner\'s clone.'
                ) from None
        mode = "ro" if read_only else "rwc"
        # Without this, a finished database in a read-only folder could not be opened at all.
        if read_only and not os.access(self.file.parent, os.W_OK) and not Path(f"{self.file}-wal").exists():
            mode += "&immutable=1"
        return sa.create_engine(self.url, creator=lambda: self.connect_to_file(mode))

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
