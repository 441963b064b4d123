"""A worker process, seen from its supervisor: its requests, and the deadline of each stage."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import ClassVar, cast

import psutil

from autotune.aliases import PACKAGE
from autotune.device.failures import WorkerLost
from autotune.device.job import Answer, Entered, Request, Stage
from autotune.device.process import INTERRUPT_GRACE_SECONDS, Clock, Log, Process
from autotune.errors import AutotuneError, Interrupted

CLOSE_SECONDS = 30.0
COMPILER_POLL_SECONDS = 0.5
GROWTH_LIMIT_BYTES = 2 << 30

# The worker must run this very package, even where it is not installed, without the rest of
# its folder shadowing anything.
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import autotune; del sys.path[0]; "
    "from autotune.device.worker.session import main; main()"
)


class Deadline:
    """That of one stage, from now on. `limits` gives each stage its seconds."""

    def __init__(self, stage: Stage, limits: Mapping[Stage, float], clock: Clock) -> None:
        self.stage: Stage = "run" if stage == "time" else stage
        self._limits, self._clock = limits, clock
        self.restart()

    def restart(self) -> None:
        self._since = self._running_since = self._polled_at = self._clock.now

    @property
    def run_seconds(self) -> float:
        """How long the worker has been waiting for the device."""
        return self._clock.now - self._running_since if self.stage in ("run", "compile") else 0.0

    def missed(self, is_compiling: Callable[[], bool]) -> WorkerLost | None:
        now, limit, run_limit = self._clock.now, self._limits[self.stage], self._limits["run"]
        if now - self._since > limit:
            if self.stage != "compile":
                return WorkerLost("hang", f"no answer for {limit:.0f} s in the {self.stage} stage")
            status = "compile_error" if is_compiling() else "hang"
            return WorkerLost(status, f"a first call took over {limit:.0f} s")
        if self.stage != "compile":
            return None
        # A first call compiles and then runs. Only the time with no compiler counts as running.
        if now - self._polled_at > COMPILER_POLL_SECONDS:
            self._polled_at = now
            if is_compiling():
                self._running_since = now
        if self.run_seconds > run_limit:
            return WorkerLost("hang", f"no answer for {run_limit:.0f} s in a first call")
        return None


class WorkerProcess(Process):
    """`deadlines` gives each stage its seconds. `lock` is the slot's.

    Those in the background stand still while any other is timing, since the host's clock times it.
    """

    _timing: ClassVar[set[WorkerProcess]] = set()
    _background: ClassVar[set[WorkerProcess]] = set()
    _pausing = threading.Lock()

    def __init__(
        self,
        env: Mapping[str, str],
        log: Path,
        deadlines: Mapping[Stage, float],
        stop: threading.Event,
        lock: int,
    ) -> None:
        self.deadlines, self._stop = deadlines, stop
        self.log = Log(log)
        self.longest_run = 0.0  # the seconds of the longest wait for the device
        self._least_memory = float("inf")
        self._channel, theirs = Pipe()
        with theirs:
            words = [sys.executable, "-u", "-c", _BOOT, str(PACKAGE.parent), str(theirs.fileno())]
            super().__init__(words, env, self.log, [lock], pass_fds=[theirs.fileno()])

    def ask(self, request: Request[Answer], excused: Callable[[bool], bool] | None = None) -> Answer:
        """Send a request, and wait for its answer.

        `excused` is told at each tick whether the worker printed anything, and may restart the deadline.
        """
        self.log.clear_tail()
        self.clock.wake()
        deadline = Deadline("set-up", self.deadlines, self.clock)
        try:
            self._channel.send(request)
            while not self._stop.is_set():
                printed = self.tick(self._channel)
                if excused and excused(printed):
                    deadline.restart()
                if self._channel.poll():
                    message = self._channel.recv()
                    self.log.copy()
                    self.longest_run = max(self.longest_run, deadline.run_seconds)
                    if isinstance(message, AutotuneError):
                        raise message
                    if not isinstance(message, Entered):
                        return cast(Answer, message)
                    self._count_among(self._timing, message.stage == "time")
                    if message.stage == "time":
                        self._channel.send("go")
                    deadline = Deadline(message.stage, self.deadlines, self.clock)
                elif self.status is not None:
                    raise EOFError
                elif lost := deadline.missed(self._is_compiling):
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
        with contextlib.suppress(psutil.Error):
            memory = psutil.Process(self.pid).memory_info().rss
            self._least_memory = min(self._least_memory, memory)
            return memory - self._least_memory > GROWTH_LIMIT_BYTES
        return False

    def to_background(self) -> None:
        """Until it is closed."""
        self._count_among(self._background, True)

    def close(self) -> None:
        """Ask the worker to close its device and leave."""
        self._count_among(self._background, False)
        if self.alive:
            with contextlib.suppress(OSError):
                self._channel.send(None)
                self._await_exit(CLOSE_SECONDS)
            self.kill()

    def kill(self) -> None:
        self._count_among(self._background, False)
        super().kill()
        self._channel.close()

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
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.pid).children():
                with contextlib.suppress(psutil.Error):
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
        with contextlib.suppress(ValueError):
            return WorkerLost("crash", f"the worker died of {signal.Signals(-code).name}")
        return WorkerLost("crash", f"the worker exited with status {code}")
