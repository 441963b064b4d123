"""A results database open for writing: created or migrated, with transactions that ride out an outage."""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from sqlalchemy.orm import Session

from autotune.errors import AutotuneError, Interrupted, UsageError
from autotune.store.location import Location, setup_lock, transaction, upgrade

Returned = TypeVar("Returned")

OUTAGE_SECONDS = 900.0
DATABASE_ERRORS = (sa.exc.SQLAlchemyError, StorageInternalError)


class DatabaseLost(AutotuneError):
    """Nothing more can be recorded."""


class Database:
    """An outage is waited out until the monotonic time `night_ends`, and at least for a quarter hour."""

    def __init__(
        self,
        db: str | Path,
        stop: threading.Event | None = None,
        say: Callable[[str], None] = lambda text: None,
        night_ends: float = -math.inf,
    ) -> None:
        self.location = Location.parse(db)
        self.last_outage = -math.inf  # by `time.monotonic`
        self._stop, self._say, self._night_ends = stop or threading.Event(), say, night_ends
        self._lost = False  # once it is, the calls that wind the run up must not each wait again
        self._engine = self.location.engine(read_only=False, pooled=True)
        try:
            upgrade(self.location, self._engine)
            with setup_lock(self.location, self._engine):
                self.optuna = self._open_optuna()
                self.optuna.engine.dispose()
        except (*DATABASE_ERRORS, OSError, RuntimeError) as error:
            self._engine.dispose()
            why = self.location.explain(error)
            raise UsageError(f"Cannot use {self.location} as the database: {why}") from None

    def read(self, work: Callable[[sa.Connection], Returned]) -> Returned:
        return self._persist(work, writing=False)

    def write(self, work: Callable[[sa.Connection], Returned]) -> Returned:
        """Run `work` in one transaction, which the calls that it makes on `self.optuna` join.

        After an outage `work` runs again, even if its commit had in fact gone through.
        """

        def joined(connection: sa.Connection) -> Returned:
            session = Session(connection, join_transaction_mode="rollback_only")
            self.optuna.scoped_session.registry.set(session)
            try:
                return work(connection)
            finally:
                self.optuna.scoped_session.remove()

        return self._persist(joined, writing=True)

    def execute(self, statement: sa.Executable) -> None:
        self.write(lambda connection: connection.execute(statement))

    def close(self) -> None:
        self._engine.dispose()

    def _persist(self, work: Callable[[sa.Connection], Returned], writing: bool) -> Returned:
        """Repeat the work for as long as the outage may pass."""
        patience_ends = None
        while True:
            try:
                with transaction(self._engine) if writing else self._engine.connect() as connection:
                    return work(connection)
            except DATABASE_ERRORS as error:
                why = self.location.explain(error)
                passing = self._may_pass(error, why)
            self.last_outage = time.monotonic()
            if patience_ends is None:
                patience_ends = max(self.last_outage + OUTAGE_SECONDS, self._night_ends)
                if passing:
                    self._say(f"Waiting for {self.location}: {why}")
            if self._lost or not passing or self.last_outage > patience_ends:
                self._lost = True
                raise DatabaseLost(f"Cannot write to {self.location}: {why}. Finished trials are kept.")
            if self._stop.wait(0.5):
                raise Interrupted

    def _may_pass(self, error: Exception, why: str) -> bool:
        if self.location.file:
            return "locked" in why
        lasting = (sa.exc.ProgrammingError, sa.exc.DataError, sa.exc.IntegrityError, sa.exc.InternalError)
        return not isinstance(error, lasting) and "No space left" not in why

    def _open_optuna(self) -> RDBStorage:
        if self.location.file:  # not every path survives being written as a URL
            return RDBStorage("sqlite:///file", {"creator": lambda: self.location.connect_to_file("rwc")})
        url = self.location.url.render_as_string(hide_password=False)
        return RDBStorage(url.replace("{", "{{").replace("}", "}}"))  # Optuna reads it as a format string
