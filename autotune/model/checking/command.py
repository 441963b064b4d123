"""Runs the model's command once, and ends it if it hangs."""

from __future__ import annotations

import contextlib
import math
import signal
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from autotune.device.deadlines import INTERRUPT_GRACE_SECONDS, Clock
from autotune.device.failures import DEVICE_TIMEOUT
from autotune.errors import AutotuneError, Interrupted
from autotune.hardware import Hardware
from autotune.model.checking.hook import PULSE, SEEN
from autotune.model.launch import environment_for, failure_of, start_command

POLL_SECONDS = 0.1
COMPILERS = ("riscv", "cc1plus", "lto1")
LAST_LINES = 12
LOG_BYTES = 100_000  # of the end of its output that are kept


@dataclass(frozen=True)
class Durations:
    """In seconds, without those in which kernels were compiled. `silence` is the longest between calls."""

    total: float = math.inf
    silence: float = math.inf


@dataclass(frozen=True)
class Ending:
    """How a run of the command ended. `failure` is None if it ended well."""

    failure: str | None
    hung: bool
    took: Durations
    log: str

    @property
    def last_lines(self) -> str:
        """Of the command's output. A native backtrace and nanobind's list of leaks tell nothing."""
        noise = (" --- ", " - leaked", " - ... skipped", "nanobind:", "See https://nanobind")
        lines = [line[:200] for line in self.log.splitlines() if line.strip() and not line.startswith(noise)]
        shown = "".join(f"\n  | {line}" for line in lines[-LAST_LINES:])
        return f" Its last lines:{shown}" if shown else " It printed nothing."

    def require_success(self, error: type[AutotuneError] = AutotuneError) -> None:
        if self.failure:
            raise error(f"{self.failure} No entry is blamed.{self.last_lines}")


@dataclass(frozen=True)
class ModelCommand:
    """`simulated` is the simulator's chip. Without one, the command opens whatever it would by itself."""

    words: Sequence[str]
    simulated: Hardware | None
    stop: threading.Event

    def run(self, folder: Path, module: str, limits: Durations, **settings: object) -> Ending:
        """Each of its processes calls the hook in `module`, with the `folder` and the `settings`."""
        hook, path = {"module": module, "folder": str(folder), **settings}, folder / "log"
        with path.open("wb") as log, environment_for(self.simulated) as env:
            process = start_command(self.words, env, hook, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            try:
                took, hang = self._wait(process, folder / SEEN / PULSE, limits)
            finally:
                _end(process)
        text = path.read_bytes()[-LOG_BYTES:].decode(errors="replace")
        failure = hang or failure_of(process.returncode)
        device_hung = failure and DEVICE_TIMEOUT.search(text)
        return Ending(failure, bool(hang or device_hung), took, text)

    def _wait(
        self, process: subprocess.Popen[bytes], pulse: Path, limits: Durations
    ) -> tuple[Durations, str | None]:
        clock, hang = Clock(), None
        beats, last_beat, longest = 0, 0.0, 0.0
        while process.poll() is None and not hang and not self.stop.wait(POLL_SECONDS):
            clock.paused = _is_compiling(process)
            clock.tick()
            if pulse.exists() and pulse.stat().st_size != beats:
                beats, last_beat = pulse.stat().st_size, clock.now
            silence = clock.now - last_beat
            longest = max(longest, silence)
            if silence > limits.silence:
                hang = f"The command hung: it made no ttnn call for {silence:.0f} s."
            elif clock.now > limits.total:
                hang = f"The command did not end within {clock.now:.0f} s."
        if self.stop.is_set():
            raise Interrupted
        return Durations(clock.now, longest), hang


def _family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def _is_compiling(process: subprocess.Popen[bytes]) -> bool:
    with contextlib.suppress(psutil.Error):
        return any(member.name().startswith(COMPILERS) for member in _family(process))
    return False


def _end(process: subprocess.Popen[bytes]) -> None:
    alive = _family(process) if process.poll() is None else []
    for number in (signal.SIGINT, signal.SIGKILL):
        for member in alive:
            with contextlib.suppress(psutil.Error):
                member.send_signal(number)
        alive = psutil.wait_procs(alive, INTERRUPT_GRACE_SECONDS)[1]
