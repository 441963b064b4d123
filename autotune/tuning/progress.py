"""Progress on standard error: a bar on a terminal, and plain lines anywhere else."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from dataclasses import dataclass, field

from rich import progress as bars
from rich.console import Console

from autotune.judge.records import StudyFacts, Trial
from autotune.space.gates import HAZARDS
from autotune.words import duration, printable, show

LINE_SECONDS = 2.0  # between plain lines, apart from a new best


@dataclass
class _Stretch:
    """The stretch of a search that is under way."""

    total: int  # the study's count of trials at its end
    deadline: float
    started: float = field(default_factory=time.monotonic)
    trials: int = 0


class Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._stretch: _Stretch | None = None
        self._bar: bars.Progress | None = None
        self._last_line = -math.inf

    def say(self, text: str) -> None:
        if not self._bar:
            return show(text, err=True)
        with contextlib.suppress(OSError):
            self._console.print(printable(text))

    def begin(self, facts: StudyFacts, total: int, deadline: float) -> None:
        """A stretch of a study's search starts."""
        self.end()
        self._stretch = _Stretch(total, deadline)
        if sys.stderr and sys.stderr.isatty():
            self._bar = bars.Progress(
                bars.SpinnerColumn(),
                bars.TextColumn("{task.description}", markup=False),
                bars.BarColumn(20),
                bars.TextColumn("{task.fields[state]}", markup=False),
                console=self._console,
                transient=True,
            )
            self._bar.add_task(facts.space, total=1.0, state="the baseline first")
            self._bar.start()

    def trial(self, facts: StudyFacts, trial: Trial, best: Trial | None, done: int) -> None:
        """A trial has finished. `best` is the best so far, and `done` the study's count."""
        name, stretch, now = f"{facts.space} trial {trial.number}", self._stretch, time.monotonic()
        if trial.status in HAZARDS:
            self.say(f"{name}: {trial.status}, {trial.reason}")
        if stretch is None:
            return
        stretch.trials += 1
        stretch.total = max(stretch.total, done)  # Trials that were cut short run again, whatever the budget.
        spent = now - stretch.started
        left = max(0.0, min(stretch.deadline - now, spent / stretch.trials * (stretch.total - done)))
        so_far = f"best {best.latency_us:.2f} us ({facts.latency_source})" if best else "no time yet"
        state = f"{done:,}/{stretch.total:,}  {so_far}  {duration(left)} left"
        line_due = now - self._last_line > LINE_SECONDS or (best and best.id == trial.id)
        if self._bar:
            share = max(done / stretch.total, spent / (spent + left))
            self._bar.update(self._bar.task_ids[0], completed=min(share, 0.999), state=state)
        elif line_due and trial.status not in HAZARDS:
            self._last_line = now
            self.say(f"{name} {trial.variant}: {trial.status}  {state}")

    def end(self) -> None:
        if self._bar:
            with contextlib.suppress(OSError):
                self._bar.stop()
        self._stretch = self._bar = None
