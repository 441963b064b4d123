"""Which commands are alive, and so what each study is really doing."""

from __future__ import annotations

import contextlib
import os
import socket
import uuid
from datetime import timedelta
from pathlib import Path

import psutil
import sqlalchemy as sa

from autotune.store.schema import owners, studies, trials

SILENT = timedelta(seconds=120)  # after which a command on another host counts as dead
AT_WORK = ("waiting", "running")


def new_owner() -> str:
    return f"{_host()}/{os.getpid()}/{_start_tick(os.getpid())}/{uuid.uuid4().hex[:8]}"


def living(connection: sa.Connection, trust_silence: bool = True) -> set[str]:
    """A command on this host is known by its process, and one elsewhere by its heartbeat."""
    here, alive = _host(), set()
    now = connection.execute(sa.select(sa.func.current_timestamp())).scalar_one().replace(tzinfo=None)
    for owner, seen_at in connection.execute(sa.select(owners.c.owner, owners.c.seen_at)):
        host, pid, tick, _ = owner.rsplit("/", 3)
        heard = seen_at > now - SILENT or not trust_silence
        if (_start_tick(int(pid)) == tick) if host == here else heard:
            alive.add(owner)
    return alive


def read_states(connection: sa.Connection) -> dict[int, str]:
    """By study id: waiting, running, stopped, killed or finished. Several commands may share a study."""
    alive, states = living(connection), {}
    on_trials = sa.select(trials.c.study_id, trials.c.owner).where(
        trials.c.study_id.in_(sa.select(studies.c.id)), trials.c.status == "running"
    )
    running = connection.execute(on_trials).all()
    for study in connection.execute(
        sa.select(studies.c.id, studies.c.state, studies.c.owner, studies.c.finals_owner)
    ):
        workers = {row.owner for row in running if row.study_id == study.id} | {study.finals_owner} - {None}
        if workers & alive:
            states[study.id] = "running"
        elif study.state in AT_WORK:
            states[study.id] = study.state if study.owner in alive else "killed"
        else:  # the first release kept no state, but left a trial running if it was killed
            states[study.id] = "killed" if workers and study.owner is None else study.state
    return states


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
