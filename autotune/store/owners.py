"""Which commands are alive, and so what each study is really doing."""

import contextlib
import os
import socket
import threading
import time
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from autotune.errors import AutotuneError, Interrupted
from autotune.store.database import Database
from autotune.store.schema import owners, studies, trials

SILENT = timedelta(seconds=120)  # after which a command on another host counts as dead
AT_WORK = ("waiting", "running")
BEAT_SECONDS = 10.0


def living(connection: sa.Connection, trust_silence: bool = True) -> set[str]:
    """A command on this host is known by its process, and one elsewhere by its heartbeat."""
    here = _host()
    now = connection.execute(sa.select(sa.func.current_timestamp())).scalar_one().replace(tzinfo=None)

    def is_alive(owner: str, seen_at: datetime) -> bool:
        host, pid, tick, _ = owner.rsplit("/", 3)
        if host == here:
            return _start_tick(int(pid)) == tick
        return seen_at > now - SILENT or not trust_silence

    return {row.owner for row in connection.execute(owners.select()) if is_alive(row.owner, row.seen_at)}


def read_states(connection: sa.Connection) -> dict[int, str]:
    """By study id: waiting, running, stopped, killed or finished. Several commands may share a study."""
    alive = living(connection)
    of_any_study = trials.c.study_id.in_(sa.select(studies.c.id))  # which lets the query use an index
    on_trials = sa.select(trials.c.study_id, trials.c.owner).where(of_any_study, trials.c.status == "running")
    on_finals = sa.select(studies.c.id, studies.c.finals_owner)
    states = {
        study.id: "killed" if study.state in AT_WORK and study.owner not in alive else study.state
        for study in connection.execute(sa.select(studies.c.id, studies.c.state, studies.c.owner))
    }
    at_work = connection.execute(on_trials.union_all(on_finals))
    return states | {study_id: "running" for study_id, owner in at_work if owner in alive}


def _host() -> str:
    """Equal only where process ids mean the same: not across reboots, nor across containers."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return f"{socket.gethostname()}:{boot}:{os.stat('/proc/self/ns/pid').st_ino}"


def _start_tick(pid: int) -> str | None:
    """Tells a live process from a dead one and from a later one. psutil's time would move with the clock."""
    with contextlib.suppress(OSError):
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return None if state == "Z" else fields[18]
    return None


class Heartbeat:
    """This command's row in the table of owners, kept fresh until `close`. It owns trials and finals."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.owner = f"{_host()}/{os.getpid()}/{_start_tick(os.getpid())}/{uuid.uuid4().hex[:8]}"
        self._closed = threading.Event()
        database.write(self._beat)
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    def living(self, connection: sa.Connection) -> set[str]:
        # An outage silences everyone, so after one the others get time to speak again.
        unsure = time.monotonic() - self.database.last_outage < 3 * BEAT_SECONDS
        return living(connection, trust_silence=not unsure) | {self.owner}

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)
        with contextlib.suppress(AutotuneError, Interrupted):
            self.database.execute(owners.delete().where(owners.c.owner == self.owner))

    def _beat(self, connection: sa.Connection) -> None:
        connection.execute(owners.delete().where(owners.c.owner == self.owner))
        connection.execute(owners.insert().values(owner=self.owner, seen_at=sa.func.current_timestamp()))

    def _keep_beating(self) -> None:
        while not self._closed.wait(BEAT_SECONDS):
            with contextlib.suppress(AutotuneError, Interrupted):  # the loop's own next write reports it
                self.database.write(self._beat)
