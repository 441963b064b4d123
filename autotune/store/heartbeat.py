"""Which commands are still alive, so that a dead one's trials can be taken over."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import time
import uuid
from datetime import timedelta
from pathlib import Path

import psutil
import sqlalchemy as sa

from autotune.errors import AutotuneError, Interrupted
from autotune.store.database import Database
from autotune.store.schema import owners

BEAT_SECONDS = 10.0
SILENT_SECONDS = 120.0  # after which a command on another host counts as dead


class Heartbeat:
    """This command's row in the table of owners, kept fresh until `close`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._host = _host()
        self.owner = f"{self._host}/{os.getpid()}/{_start_tick(os.getpid())}/{uuid.uuid4().hex[:8]}"
        self._closed = threading.Event()
        database.write(self._beat)
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    def living(self, connection: sa.Connection) -> set[str]:
        seen = {row.owner: row.seen_at for row in connection.execute(sa.select(owners))}
        oldest = seen[self.owner] - timedelta(seconds=SILENT_SECONDS)
        # An outage silences everyone, so after one the others get time to speak again.
        unsure = time.monotonic() - self._database.last_outage < 3 * BEAT_SECONDS
        alive = set()
        for owner, seen_at in seen.items():
            host, pid, tick, _ = owner.rsplit("/", 3)
            if (_start_tick(int(pid)) == tick) if host == self._host else (unsure or seen_at > oldest):
                alive.add(owner)
        return alive

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)
        with contextlib.suppress(AutotuneError, Interrupted):
            self._database.write(lambda c: c.execute(owners.delete().where(owners.c.owner == self.owner)))

    def _beat(self, connection: sa.Connection) -> None:
        now = sa.func.current_timestamp()
        if not connection.execute(
            owners.update().where(owners.c.owner == self.owner).values(seen_at=now)
        ).rowcount:
            connection.execute(owners.insert().values(owner=self.owner, seen_at=now))

    def _keep_beating(self) -> None:
        while not self._closed.wait(BEAT_SECONDS):
            with contextlib.suppress(AutotuneError, Interrupted):  # the loop's own next write reports it
                self._database.write(self._beat)


def _host() -> str:
    """Equal only where process ids mean the same: not across reboots, nor across containers."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
        return f"{socket.gethostname()}:{boot}:{os.stat('/proc/self/ns/pid').st_ino}"
    return socket.gethostname()


def _start_tick(pid: int) -> str | None:
    """Tells a live process from a dead one, and from a later one with its id."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            stat = Path(f"/proc/{pid}/stat")
            with contextlib.suppress(OSError):
                return stat.read_text().rpartition(")")[2].split()[19]
            return str(int(process.create_time()))
    return None
