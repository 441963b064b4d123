"""A results database open for writing: created or migrated, with transactions that ride out an outage."""

from __future__ import annotations

import fcntl
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import optuna
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from sqlalchemy.orm import Session

from autotune.errors import AutotuneError, Interrupted, UsageError
from autotune.store.location import Location
from autotune.store.schema import VERSION

Result = TypeVar("Result")

OUTAGE_SECONDS = 900.0
SETUP_LOCK = 0x6175746F  # any number, as PostgreSQL's advisory locks have no names
DATABASE_ERRORS = (sa.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError)


class DatabaseLost(AutotuneError):
    """Nothing more can be recorded."""


class Database:
    def __init__(
        self, db: str | Path, stop: threading.Event | None = None, say: Callable[[str], None] | None = None
    ) -> None:
        self.location = Location.parse(db)
        self._stop, self._say = stop or threading.Event(), say
        self.last_outage, self._patience = -math.inf, OUTAGE_SECONDS
        self._engine = self.location.engine(read_only=False)
        try:
            with self._setup_lock():
                self._migrate()
                self.optuna = self._open_optuna()
                self.optuna.engine.dispose()
        except (*DATABASE_ERRORS, OSError, RuntimeError) as error:
            self._engine.dispose()
            raise UsageError(
                f"Cannot use {self.location} as the database: {self.location.explain(error)}"
            ) from None

    def read(self, work: Callable[[sa.Connection], Result]) -> Result:
        def attempt() -> Result:
            with self._engine.connect() as connection:
                return work(connection)

        return self._persist(attempt)

    def write(self, work: Callable[[sa.Connection], Result]) -> Result:
        """Run `work` in one transaction, which the calls that it makes on `self.optuna` join.

        After an outage `work` runs again, even if its commit had in fact gone through.
        """

        def attempt() -> Result:
            with self._transaction() as connection:
                session = Session(connection, join_transaction_mode="rollback_only")
                self.optuna.scoped_session.registry.set(session)
                try:
                    return work(connection)
                finally:
                    self.optuna.scoped_session.remove()

        return self._persist(attempt)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            if self.location.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _persist(self, attempt: Callable[[], Result]) -> Result:
        since = None
        while True:
            try:
                return attempt()
            except DATABASE_ERRORS as error:
                why = self.location.explain(error)
                if since is None and self._passing(error, why) and self._say:
                    self._say(f"Waiting for {self.location}: {why}")
                self.last_outage = time.monotonic()
                since = since or self.last_outage
                if not self._passing(error, why) or time.monotonic() - since >= self._patience:
                    self._patience = 0.0  # the calls that wind the run up must not each wait again
                    raise DatabaseLost(
                        f"Cannot write to {self.location}: {why}. Finished trials are kept."
                    ) from None
                if self._stop.wait(0.5):
                    raise Interrupted from None

    def _passing(self, error: Exception, why: str) -> bool:
        """Whether waiting may help."""
        if self.location.file:
            return "locked" in why
        lasting = (sa.exc.ProgrammingError, sa.exc.DataError, sa.exc.IntegrityError, sa.exc.InternalError)
        return not isinstance(error, lasting) and "No space left" not in why

    def _open_optuna(self) -> optuna.storages.RDBStorage:
        if self.location.file:  # not every path survives being written as a URL
            return optuna.storages.RDBStorage(
                "sqlite:///file", {"creator": lambda: self.location.connect_to_file("rwc")}
            )
        url = self.location.url.render_as_string(hide_password=False)
        escaped = url.replace("{", "{{").replace("}", "}}")  # Optuna reads it as a format string
        return optuna.storages.RDBStorage(escaped)

    def _migrate(self) -> None:
        with self._engine.connect() as connection:
            version = self.location.version(connection)
            if self.location.file:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # so that no reader blocks a writer
        if version != VERSION:
            with self._transaction() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option(
                    "script_location", str(Path(__file__).parent / "migrations").replace("%", "%%")
                )
                command.upgrade(config, "head")

    @contextmanager
    def _setup_lock(self) -> Iterator[None]:
        """Keeps commands that start together from both creating the tables."""
        file = self.location.file
        with ExitStack() as stack:
            if file is None:
                connection = stack.enter_context(self._engine.begin())
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(SETUP_LOCK)))
            elif not file.parent.is_dir():
                raise UsageError(f"Cannot create {self.location}: there is no folder {file.parent}.")
            elif not all(os.access(path, os.W_OK) for path in (file, file.parent) if path.exists()):
                raise UsageError(f"Cannot write to {self.location}: the file or its folder is read-only.")
            else:
                folder = os.open(file.parent, os.O_RDONLY)
                stack.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield
