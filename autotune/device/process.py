"""A worker process, seen from its supervisor: starting it, asking it, and ending it for sure."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import cast

import psutil

from autotune.aliases import PACKAGE
from autotune.device.deadlines import INTERRUPT_GRACE_SECONDS, Clock, Deadline
from autotune.device.failures import WorkerLost
from autotune.device.log import WorkerLog
from autotune.device.messages import Answer, Entered, Request, Stage
from autotune.errors import AutotuneError, Interrupted

CLOSE_SECONDS = 30.0
TICK_SECONDS = 0.05
GROWTH_LIMIT_BYTES = 2 << 30

# The worker must run this very package, even where it is not installed, without the rest of
# its folder shadowing anything.
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import autotune; del sys.path[0]; "
    "from autotune.device.worker.serving import main; main()"
)


class Quiet:
    """Pauses the workers in the background while any other is timing, since the host's clock times it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timing: set[WorkerProcess] = set()
        self._background: set[WorkerProcess] = set()

    @contextmanager
    def in_background(self, process: WorkerProcess) -> Iterator[None]:
        with self._lock:
            self._background.add(process)
            if self._timing:
                process.pause()
        try:
            yield
        finally:
            with self._lock:
                self._background.remove(process)
                process.resume()

    def begin_timing(self, worker: WorkerProcess) -> None:
        with self._lock:
            if not self._timing:
                for process in self._background:
                    process.pause()
            self._timing.add(worker)

    def end_timing(self, worker: WorkerProcess) -> None:
        with self._lock:
            if self._timing == {worker}:
                for process in self._background:
                    process.resume()
            self._timing.discard(worker)


QUIET = Quiet()


class WorkerProcess:
    """`deadlines` gives each stage its seconds. The worker holds the slot's `lock` while it lives."""

    def __init__(
        self,
        env: Mapping[str, str],
        log: Path,
        deadlines: Mapping[Stage, float],
        stop: threading.Event,
        lock: int,
    ) -> None:
        self.deadlines, self._stop = deadlines, stop
        self.log = WorkerLog(log)
        self.longest_run = 0.0  # the seconds of the longest wait for the device
        self.clock = Clock()
        self._least_memory = float("inf")
        self._channel, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", _BOOT, str(PACKAGE.parent), str(theirs.fileno()), str(lifeline)],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=self.log.sink,
            stderr=self.log.sink,
            pass_fds=(theirs.fileno(), lifeline, lock),
            start_new_session=True,
        )
        self.pid = self._process.pid
        theirs.close()
        os.close(lifeline)

    @property
    def alive(self) -> bool:
        return not self._channel.closed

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
                printed = self._tick(self._channel)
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
                    deadline = self._begin(message.stage)
                elif self._process.poll() is not None:
                    raise EOFError
                elif lost := deadline.missed(self._is_compiling):
                    self.kill()
                    raise lost
            self.kill()
            raise Interrupted
        except (EOFError, ConnectionError):
            raise self._died() from None
        finally:
            QUIET.end_timing(self)

    def is_bloated(self) -> bool:
        """ttnn keeps every kernel that it has loaded, so only a new process frees their memory."""
        with contextlib.suppress(psutil.Error):
            memory = psutil.Process(self.pid).memory_info().rss
            self._least_memory = min(self._least_memory, memory)
            return memory - self._least_memory > GROWTH_LIMIT_BYTES
        return False

    def pause(self) -> None:
        """Stop the worker and its compilers. The watchdog goes on, in case the supervisor is killed."""
        self.clock.paused = True
        with contextlib.suppress(ProcessLookupError, psutil.Error):
            os.killpg(self.pid, signal.SIGSTOP)
            forks, _ = self._children()
            for fork in forks:
                fork.resume()

    def resume(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGCONT)
        self.clock.paused = False

    def close(self) -> None:
        """Ask the worker to close its device and leave."""
        if self.alive:
            with contextlib.suppress(OSError):
                self._channel.send(None)
                self._await_exit(CLOSE_SECONDS)
            self.kill()

    def kill(self) -> None:
        """Interrupt first, since a kill can wedge dispatch; then kill the whole process group."""
        if not self.alive:
            return
        for number in (signal.SIGINT, signal.SIGKILL):
            # The watchdog keeps the group, and so its id, alive until the SIGKILL.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)
                self._await_exit(INTERRUPT_GRACE_SECONDS)
        self._channel.close()
        self.log.close()
        os.close(self._lifeline)

    def _tick(self, *also: Connection) -> bool:
        """Wait a moment for the worker, and say whether it printed anything."""
        wait([self.log.fileno(), *also], TICK_SECONDS)
        self.clock.tick()
        return self.log.copy()

    def _begin(self, stage: Stage) -> Deadline:
        QUIET.end_timing(self)
        if stage == "time":
            QUIET.begin_timing(self)
            self._channel.send("go")
        return Deadline(stage, self.deadlines, self.clock)

    def _is_compiling(self) -> bool:
        _, programs = self._children()
        return bool(programs)

    def _children(self) -> tuple[list[psutil.Process], list[psutil.Process]]:
        """The worker's own forks, such as its watchdog, and the programs that it runs: compilers."""
        forks, programs = [], []
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.pid).children():
                with contextlib.suppress(psutil.Error):
                    if _BOOT in child.cmdline():
                        forks.append(child)
                    else:
                        programs.append(child)
        return forks, programs

    def _await_exit(self, seconds: float) -> None:
        end = self.clock.now + seconds
        while self._process.poll() is None and self.clock.now < end:
            self._tick()

    def _died(self) -> WorkerLost:
        self._await_exit(INTERRUPT_GRACE_SECONDS)
        self.kill()
        code = self._process.returncode or 0
        with contextlib.suppress(ValueError):
            return WorkerLost("crash", f"the worker died of {signal.Signals(-code).name}")
        return WorkerLost("crash", f"the worker exited with status {code}")
