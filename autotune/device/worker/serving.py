"""A worker's main loop, which serves the supervisor's requests and ends with the supervisor."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys
import time
import traceback
from multiprocessing.connection import Connection

from autotune.device.messages import Entered, Stage
from autotune.errors import AutotuneError

ORPHAN_GRACE_SECONDS = 3.0


def watch_supervisor(lifeline: int, channel: int) -> None:
    """Fork a watchdog that ends this process group once the supervisor is gone.

    A thread would not do: a hung device call can hold the GIL for good.
    """
    worker = os.getpid()
    if os.fork():
        os.close(lifeline)
        return
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.close(channel)
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGINT)
        deadline = time.monotonic() + ORPHAN_GRACE_SECONDS
        while os.getppid() == worker and time.monotonic() < deadline:
            time.sleep(0.02)
    finally:
        os.killpg(0, signal.SIGKILL)


def serve(channel: Connection) -> None:
    # Imported only now, so that the watchdog is forked early and stays small.
    from autotune.device.worker.session import Session

    def enter(stage: Stage) -> None:
        channel.send(Entered(stage))
        if stage == "time":
            channel.recv()  # the supervisor has paused whatever else it runs

    session = Session(enter)
    try:
        while request := channel.recv():
            try:
                channel.send(session.answer(request))
            except AutotuneError as error:
                traceback.print_exc()
                channel.send(type(error)(str(error)))
    finally:
        session.close()


def main() -> None:
    channel, lifeline = map(int, sys.argv[1:])
    watch_supervisor(lifeline, channel)
    os.set_inheritable(channel, False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faulthandler.enable()
    with contextlib.suppress(EOFError, KeyboardInterrupt, ConnectionError):
        serve(Connection(channel))
    sys.stdout.flush()
    sys.stderr.flush()
