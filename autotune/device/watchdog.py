"""Ends a process with all that it has started. As a script, it does so once its standard input closes.

It is a process of its own, since a supervisor that is killed cannot act, and a hung call can hold the GIL.
"""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable

import psutil

ORPHAN_GRACE_SECONDS = 3.0


def family(leader: int) -> set[psutil.Process]:
    """The processes of the leader's session, and their descendants that have left it."""
    members = set()
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader and (member := psutil.Process(pid)) not in members:
                members |= {member, *member.children(recursive=True)}
    return members


def end_family(leader: int, grace: float, pause: Callable[[], object]) -> None:
    """Interrupt first, since a kill can wedge dispatch. The leader has `grace` seconds to leave."""
    members: set[psutil.Process] = set()
    for number in (signal.SIGINT, signal.SIGKILL):
        members |= family(leader)
        for member in members:
            with contextlib.suppress(psutil.Error):
                member.send_signal(number)
        awaited = [member for member in members if number == signal.SIGKILL or member.pid == leader]
        end = time.monotonic() + grace
        while any(map(_lives, awaited)) and time.monotonic() < end:
            pause()


def _lives(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


if __name__ == "__main__":
    sys.stdin.read()
    end_family(int(sys.argv[1]), ORPHAN_GRACE_SECONDS, lambda: time.sleep(0.02))
