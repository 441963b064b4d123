"""A worker's main loop, which serves the supervisor's requests."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys
import traceback
from multiprocessing.connection import Connection

from autotune.device.job import Entered, Stage
from autotune.device.worker.session import Session
from autotune.errors import AutotuneError


def serve(channel: Connection) -> None:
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
    channel = int(sys.argv[1])
    os.set_inheritable(channel, False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faulthandler.enable()
    with contextlib.suppress(EOFError, KeyboardInterrupt, ConnectionError):
        serve(Connection(channel))
    sys.stdout.flush()
    sys.stderr.flush()
