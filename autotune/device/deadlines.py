"""When a silent process counts as hung."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping

from autotune.device.failures import WorkerLost
from autotune.device.messages import Stage

COMPILER_POLL_SECONDS = 0.5
INTERRUPT_GRACE_SECONDS = 5.0  # for a hung process to close its device, since a kill can wedge dispatch
STALL_SECONDS = 1.0  # a tick this long means that the supervisor itself was not running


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
