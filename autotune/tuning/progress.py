"""Progress on standard error: a bar on a terminal, and plain lines anywhere else."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from typing import TYPE_CHECKING

from rich import progress as bars
from rich.console import Console

from autotune.words import duration, printable, show

if TYPE_CHECKING:
    from autotune.judge.records import StudyFacts, Trial

LINE_SECONDS = 2.0  # between plain lines, apart from a new best


class Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar: bars.Progress | None = None
        self._last_line = -math.inf

    def say(self, text: str) -> None:
        if not self._bar:
            return show(text, err=True)
        with contextlib.suppress(OSError):
            self._console.print(printable(text))

    def begin(self, facts: StudyFacts, total: int, deadline: float) -> None:
        self.end()
        self._name, self._source = facts.space, facts.latency_source
        self._total, self._deadline = total, deadline
        self._start, self._count = time.monotonic(), 0
        if sys.stderr and sys.stderr.isatty():
            text = [bars.TextColumn(f"{{task.fields[{name}]}}", markup=False) for name in ("name", "state")]
            columns = (bars.SpinnerColumn(), text[0], bars.BarColumn(20), text[1])
            self._bar = bars.Progress(*columns, console=self._console, transient=True)
            self._task = self._bar.add_task("", total=1.0, name=self._name, state="the baseline first")
            self._bar.start()

    def trial(self, trial: Trial, best: Trial | None, done: int) -> None:
        """A trial has finished. `best` is the best so far, and `done` the study's count."""
        if not hasattr(self, "_start"):
            return
        self._count += 1
        self._total = max(self._total, done)  # trials that were cut short run again, whatever the budget
        now = time.monotonic()
        left = max(0.0, min(self._deadline - now, (now - self._start) / self._count * (self._total - done)))
        so_far = f"best {best.latency_us:.2f} us ({self._source})" if best else "no time yet"
        state = f"{done:,}/{self._total:,}  {so_far}  {duration(left)} left"
        if self._bar:
            share = max(done / self._total, (now - self._start) / (now - self._start + left))
            self._bar.update(self._task, completed=min(share, 0.999), state=state)
        if trial.status in ("hang", "crash"):
            self.say(f"{self._name} trial {trial.number}: {trial.status}, {trial.reason}")
        elif not self._bar and (now - self._last_line > LINE_SECONDS or (best and best.id == trial.id)):
            self._last_line = now
            self.say(f"{self._name} trial {trial.number} {trial.variant}: {trial.status}  {state}")

    def end(self) -> None:
        if self._bar:
            with contextlib.suppress(OSError):
                self._bar.stop()
        self._bar = None
