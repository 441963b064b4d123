"""A worker process, seen from its supervisor: requests with deadlines, and a sure end."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import psutil

from autotune.errors import Interrupted
from autotune.space.loader import PACKAGE

INTERRUPT_GRACE_SECONDS = 5.0
COMPILER_POLL_SECONDS = 0.5
CLOSE_SECONDS = 30.0
LOG_TAIL_BYTES = 4000
LOG_LIMIT_BYTES = 50 << 20

# The worker must run this very package, even where it is not installed, without the rest of
# its folder shadowing anything.
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import autotune; del sys.path[0]; "
    "from autotune.device.worker.__main__ import main; main()"
)


class WorkerLost(Exception):
    """The worker missed a deadline or died. It has been stopped."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class WorkerProcess:
    """`deadlines` gives each stage its seconds. `locks` stay held for as long as the worker lives."""

    def __init__(
        self,
        env: Mapping[str, str],
        log: Path,
        deadlines: Mapping[str, float],
        stop: threading.Event,
        locks: Sequence[int] = (),
    ) -> None:
        self._log, self._deadlines, self._stop = log, deadlines, stop
        self.longest_run = 0.0
        if log.exists() and log.stat().st_size > LOG_LIMIT_BYTES:
            log.replace(log.with_suffix(".old"))
        self._channel, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()
        with log.open("ab") as output:
            self._log_start = output.tell()
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOT, str(PACKAGE.parent), str(theirs.fileno()), str(lifeline)],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(theirs.fileno(), lifeline, *locks),
                start_new_session=True,
            )
        theirs.close()
        os.close(lifeline)

    @property
    def alive(self) -> bool:
        return not self._channel.closed

    def request(self, name: str, *arguments: Any) -> Any:
        """Call a method of the worker's session."""
        self._log_start = self._log.stat().st_size if self._log.exists() else 0
        stage = "set-up"
        since = active = time.monotonic()
        try:
            self._channel.send((name, arguments))
            while True:
                if self._stop.is_set():
                    self.kill()
                    raise Interrupted
                if self._channel.poll(0.05):
                    kind, value = self._channel.recv()
                    if stage in ("run", "compile"):
                        self.longest_run = max(self.longest_run, time.monotonic() - active)
                    if kind == "done":
                        return value
                    if kind == "error":
                        raise value
                    stage, since, active = value, time.monotonic(), time.monotonic()
                elif self._process.poll() is not None:
                    raise EOFError
                elif stage == "compile":
                    # A first call compiles and then runs. Only the time with no compiler counts as running.
                    if time.monotonic() - active > COMPILER_POLL_SECONDS and self._compiling():
                        active = time.monotonic()
                    self._enforce("compile", since, "compile_error", "a first call took over {:.0f} s")
                    self._enforce("run", active, "hang", "no answer for {:.0f} s in a first call")
                else:
                    self._enforce(stage, since, "hang", f"no answer for {{:.0f}} s in the {stage} stage")
        except (EOFError, ConnectionError):
            raise self._died() from None

    def log_tail(self) -> str:
        """The end of what the last request wrote."""
        with contextlib.suppress(OSError), self._log.open("rb") as file:
            file.seek(max(self._log_start, self._log.stat().st_size - LOG_TAIL_BYTES))
            return file.read().decode(errors="replace").replace("\0", "")
        return ""

    def close(self) -> None:
        """Ask the worker to close its device and leave."""
        if self.alive:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                self._channel.send(None)
                self._process.wait(CLOSE_SECONDS)
            self.kill()

    def kill(self) -> None:
        """Interrupt first, since a kill can wedge dispatch; then kill the whole process group."""
        if not self.alive:
            return
        for number in (signal.SIGINT, signal.SIGKILL):
            # The watchdog keeps the group, and so its id, alive until the SIGKILL.
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self._process.pid, number)
                self._process.wait(INTERRUPT_GRACE_SECONDS)
        self._channel.close()
        os.close(self._lifeline)

    def _enforce(self, deadline: str, since: float, status: str, reason: str) -> None:
        if time.monotonic() - since > self._deadlines[deadline]:
            status = status if self._compiling() else "hang"
            self.kill()
            raise WorkerLost(status, reason.format(self._deadlines[deadline]))

    def _compiling(self) -> bool:
        with contextlib.suppress(psutil.Error):
            return len(psutil.Process(self._process.pid).children()) > 1  # one is the watchdog
        return False

    def _died(self) -> WorkerLost:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(INTERRUPT_GRACE_SECONDS)
        self.kill()
        code = self._process.returncode or 0
        with contextlib.suppress(ValueError):
            return WorkerLost("crash", f"the worker died of {signal.Signals(-code).name}")
        return WorkerLost("crash", f"the worker exited with status {code}")
