"""The one way to start, watch and end a process that may hold a device: a worker, or the user's model."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from autotune.device import watchdog

TICK_SECONDS = 0.05
STALL_SECONDS = 1.0  # a tick this long means that the supervisor itself was not running
INTERRUPT_GRACE_SECONDS = 5.0  # for a hung process to close its device
LOG_LIMIT_BYTES = 10 << 20
TAIL_BYTES = 4000
READ_BYTES = 1 << 16  # a pipe holds no more


class Clock:
    """Counts the seconds in which a watched process could run, so it stands still whenever the host does."""

    def __init__(self) -> None:
        self.now = 0.0
        self.paused = False
        self.wake()

    def wake(self) -> None:
        """Go on after a time in which nobody called `tick`, and forget any earlier stall."""
        self.stalled, self._ticked = False, time.monotonic()

    def tick(self) -> None:
        before, self._ticked = self._ticked, time.monotonic()
        if self._ticked - before > STALL_SECONDS:
            self.stalled = True
        elif not self.paused:
            self.now += self._ticked - before


class Log:
    """Copies a pipe to `path`, which moves to `.old` when it is full, and remembers the end of it.

    Since it is a pipe, no process can fill the disk with what it prints, or fail because the disk is full.
    """

    def __init__(self, path: Path, tail_bytes: int = TAIL_BYTES) -> None:
        self._path, self._tail_bytes = path, tail_bytes
        self._tail = b""
        self.source, self.sink = os.pipe()
        os.set_blocking(self.source, False)

    @property
    def tail(self) -> str:
        """The end of what was printed since `clear_tail`."""
        return self._tail.decode(errors="replace").replace("\0", "")

    @property
    def last_line(self) -> str:
        return self.tail.strip().rpartition("\n")[2]

    def clear_tail(self) -> None:
        self.copy()
        self._tail = b""

    def copy(self) -> bool:
        """Take what is in the pipe, and say whether there was anything."""
        try:
            printed = os.read(self.source, READ_BYTES)
        except BlockingIOError:
            return False
        self._tail = (self._tail + printed)[-self._tail_bytes :]
        with contextlib.suppress(OSError):  # a full disk or a deleted folder costs only the log
            with self._path.open("ab") as file:
                file.write(printed)
                full = file.tell() > LOG_LIMIT_BYTES
            if full:
                self._path.replace(self._path.with_suffix(".old"))
        return True

    def close(self) -> None:
        self.copy()
        os.close(self.source)
        os.close(self.sink)


class Process:
    """It has a session of its own, so no terminal signals it, and a watchdog ends it if we are killed.

    The watchdog holds the `locks` until then. With a `log` the process has no input, and without one it
    has our streams. `options` are those of `Popen`.
    """

    def __init__(
        self,
        words: Sequence[str],
        env: Mapping[str, str],
        log: Log | None = None,
        locks: Sequence[int] = (),
        **options: Any,
    ) -> None:
        self.clock, self.alive, self._log = Clock(), True, log
        if log:
            options |= {"stdin": subprocess.DEVNULL, "stdout": log.sink, "stderr": log.sink}
        self._process = subprocess.Popen(words, env=env, start_new_session=True, **options)
        self.pid = self._process.pid
        self._watchdog = subprocess.Popen(
            [sys.executable, watchdog.__file__, str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=locks,
            start_new_session=True,
        )

    @property
    def status(self) -> int | None:
        """Its exit status, or minus the signal that ended it. None while it runs."""
        return self._process.poll()

    def tick(self, *also: Connection) -> bool:
        """Wait a moment for the process, and say whether it printed anything."""
        wait([self._log.source, *also] if self._log else also, TICK_SECONDS)
        self.clock.tick()
        return self._log is not None and self._log.copy()

    def signal(self, number: int) -> None:
        """Signal its whole group, as a terminal would."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self) -> None:
        """End whatever is left of it and of all that it has started."""
        if self.alive:
            self.alive = False
            watchdog.end_family(self.pid, INTERRUPT_GRACE_SECONDS, self.tick)
            self._process.poll()
            self._watchdog.kill()
            self._watchdog.communicate()
            if self._log:
                self._log.close()


def stopping_on_signals(stop: threading.Event) -> AbstractContextManager[None]:
    """Ctrl-C and SIGTERM set `stop`, so that the run ends in good order. A closed terminal ends nothing."""
    return handling_signals(lambda number, frame: None if number == signal.SIGHUP else stop.set())


@contextmanager
def handling_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Within the block, the signals that would end this process go to `handler`. Only the main thread can."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
