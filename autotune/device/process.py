"""The one way to start, watch and end a process that may hold a device: a worker, or the user's model."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Event, Lock, current_thread, main_thread
from typing import Any, ClassVar, cast

import psutil

from autotune.aliases import PACKAGE
from autotune.device import watchdog
from autotune.device.failures import WorkerLost
from autotune.device.job import Answer, Entered, Request, Stage
from autotune.errors import AutotuneError, Interrupted

TICK_SECONDS = 0.05
STALL_SECONDS = 1.0  # a tick this long means that the supervisor itself was not running
INTERRUPT_GRACE_SECONDS = 5.0  # for a hung process to close its device
LOG_LIMIT_BYTES = 10 << 20
TAIL_BYTES = 4000
READ_BYTES = 1 << 16  # a pipe holds no more
CLOSE_SECONDS = 30.0
COMPILER_POLL_SECONDS = 0.5
GROWTH_LIMIT_BYTES = 2 << 30

# The worker must run this very package, even where it is not installed, without the rest of
# its folder shadowing anything.
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import autotune; del sys.path[0]; "
    "from autotune.device.worker.session import main; main()"
)


class Clock:
    """Counts the seconds in which a watched process could run, so it stands still whenever the host does."""

    def __init__(self) -> None:
        self.now, self.paused = 0.0, False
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
        self._path, self._tail_bytes, self._tail = path, tail_bytes, b""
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
        with suppress(OSError):  # a full disk or a deleted folder costs only the log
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
        self, words: Sequence[str], log: Log | None = None, locks: Sequence[int] = (), **options: Any
    ) -> None:
        self.clock, self.alive, self._log = Clock(), True, log
        if log:
            options |= {"stdin": DEVNULL, "stdout": log.sink, "stderr": log.sink}
        self._process = Popen(words, start_new_session=True, **options)
        self.pid = self._process.pid
        guard = [sys.executable, watchdog.__file__, str(self.pid)]
        self._watchdog = Popen(
            guard, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, pass_fds=locks, start_new_session=True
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
        with suppress(ProcessLookupError):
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


class WorkerProcess(Process):
    """`deadlines` gives each stage its seconds. `lock` is the slot's.

    Those in the background stand still while any other is timing, since the host's clock times it.
    """

    _timing: ClassVar[set[WorkerProcess]] = set()
    _background: ClassVar[set[WorkerProcess]] = set()
    _pausing = Lock()

    def __init__(
        self, env: Mapping[str, str], log: Path, deadlines: Mapping[Stage, float], stop: Event, lock: int
    ) -> None:
        self.deadlines, self._stop, self.log = deadlines, stop, Log(log)
        self.longest_run = 0.0  # the seconds of the longest wait for the device
        self._least_memory = float("inf")
        self._channel, theirs = Pipe()
        with theirs:
            words = [sys.executable, "-u", "-c", _BOOT, str(PACKAGE.parent), str(theirs.fileno())]
            super().__init__(words, self.log, [lock], env=env, pass_fds=[theirs.fileno()])

    def ask(self, request: Request[Answer], excused: Callable[[bool], bool] | None = None) -> Answer:
        """Send a request, and wait for its answer.

        `excused` is told at each tick whether the worker printed anything, and may restart the deadline.
        """
        self.log.clear_tail()
        self.clock.wake()
        self._start_deadline("set-up")
        try:
            self._channel.send(request)
            while not self._stop.is_set():
                printed = self.tick(self._channel)
                if excused and excused(printed):
                    self._start_deadline(self._stage)
                if self._channel.poll():
                    message = self._channel.recv()
                    self.log.copy()
                    if self._stage in ("run", "compile"):
                        self.longest_run = max(self.longest_run, self.clock.now - self._running_since)
                    if isinstance(message, AutotuneError):
                        raise message
                    if not isinstance(message, Entered):
                        return cast(Answer, message)
                    self._count_among(self._timing, message.stage == "time")
                    if message.stage == "time":
                        self._channel.send("go")
                    self._start_deadline(message.stage)
                elif self.status is not None:
                    raise EOFError
                elif lost := self._missed_deadline():
                    self.kill()
                    raise lost
            self.kill()
            raise Interrupted
        except (EOFError, ConnectionError):
            raise self._died() from None
        finally:
            self._count_among(self._timing, False)

    def is_bloated(self) -> bool:
        """ttnn keeps every kernel that it has loaded, so only a new process frees their memory."""
        with suppress(psutil.Error):
            memory = psutil.Process(self.pid).memory_info().rss
            self._least_memory = min(self._least_memory, memory)
            return memory - self._least_memory > GROWTH_LIMIT_BYTES
        return False

    def to_background(self) -> None:
        self._count_among(self._background, True)

    def close(self) -> None:
        """Ask the worker to close its device and leave."""
        self._count_among(self._background, False)
        if self.alive:
            with suppress(OSError):
                self._channel.send(None)
                self._await_exit(CLOSE_SECONDS)
            self.kill()

    def kill(self) -> None:
        self._count_among(self._background, False)
        super().kill()
        self._channel.close()

    def _start_deadline(self, stage: Stage) -> None:
        self._stage: Stage = "run" if stage == "time" else stage
        self._since = self._running_since = self._polled_at = self.clock.now

    def _missed_deadline(self) -> WorkerLost | None:
        now, limit, run_limit = self.clock.now, self.deadlines[self._stage], self.deadlines["run"]
        if self._stage != "compile":
            reason = f"no answer for {limit:.0f} s in the {self._stage} stage"
            return WorkerLost("hang", reason) if now - self._since > limit else None
        if now - self._since > limit:
            status = "compile_error" if self._is_compiling() else "hang"
            return WorkerLost(status, f"a first call took over {limit:.0f} s")
        # A first call compiles and then runs. Only the time with no compiler counts as running.
        if now - self._polled_at > COMPILER_POLL_SECONDS:
            self._polled_at = now
            if self._is_compiling():
                self._running_since = now
        if now - self._running_since > run_limit:
            return WorkerLost("hang", f"no answer for {run_limit:.0f} s in a first call")
        return None

    def _count_among(self, group: set[WorkerProcess], member: bool) -> None:
        """Join or leave a group, and stop or continue the workers concerned, with their compilers."""
        with self._pausing:
            (group.add if member else group.discard)(self)
            for worker in {self, *self._background}:
                paused = bool(self._timing) and worker in self._background
                if paused != worker.clock.paused:
                    worker.clock.paused = paused
                    worker.signal(signal.SIGSTOP if paused else signal.SIGCONT)

    def _is_compiling(self) -> bool:
        """Whether the worker runs another program. Its own forks do not count."""
        with suppress(psutil.Error):
            for child in psutil.Process(self.pid).children():
                with suppress(psutil.Error):
                    if _BOOT not in child.cmdline():
                        return True
        return False

    def _await_exit(self, seconds: float) -> None:
        end = self.clock.now + seconds
        while self.status is None and self.clock.now < end:
            self.tick()

    def _died(self) -> WorkerLost:
        self._await_exit(INTERRUPT_GRACE_SECONDS)
        self.kill()
        code = self.status or 0
        with suppress(ValueError):
            return WorkerLost("crash", f"the worker died of {signal.Signals(-code).name}")
        return WorkerLost("crash", f"the worker exited with status {code}")


def stopping_on_signals(stop: Event) -> AbstractContextManager[None]:
    """Ctrl-C and SIGTERM set `stop`, so that the run ends in good order. A closed terminal ends nothing."""
    return handling_signals(lambda number, frame: None if number == signal.SIGHUP else stop.set())


@contextmanager
def handling_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Within the block, the signals that would end this process go to `handler`. Only the main thread can."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    with ExitStack() as restoring:
        for number in numbers if current_thread() is main_thread() else ():
            restoring.callback(signal.signal, number, signal.signal(number, handler))
        yield
