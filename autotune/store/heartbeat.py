"""Tells other commands that this one is alive, so that they do not take its trials over."""

from __future__ import annotations

import contextlib
import threading
import time

import sqlalchemy as sa

from autotune.errors import AutotuneError, Interrupted
from autotune.store.database import Database
from autotune.store.owners import living, new_owner
from autotune.store.schema import owners

BEAT_SECONDS = 10.0


class Heartbeat:
    """This command's row in the table of owners, kept fresh until `close`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.owner = new_owner()
        self._closed = threading.Event()
        database.write(self._beat)
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    def living(self, connection: sa.Connection) -> set[str]:
        # An outage silences everyone, so after one the others get time to speak again.
        unsure = time.monotonic() - self._database.last_outage < 3 * BEAT_SECONDS
        return living(connection, trust_silence=not unsure) | {self.owner}

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)
        with contextlib.suppress(AutotuneError, Interrupted):
            leave = owners.delete().where(owners.c.owner == self.owner)
            self._database.write(lambda connection: connection.execute(leave))

    def _beat(self, connection: sa.Connection) -> None:
        now = sa.func.current_timestamp()
        updated = connection.execute(owners.update().where(owners.c.owner == self.owner).values(seen_at=now))
        if not updated.rowcount:
            connection.execute(owners.insert().values(owner=self.owner, seen_at=now))

    def _keep_beating(self) -> None:
        while not self._closed.wait(BEAT_SECONDS):
            with contextlib.suppress(AutotuneError, Interrupted):  # the loop's own next write reports it
                self._database.write(self._beat)
