"""Shows how a run is going."""

import math
import sys
import time
from contextlib import suppress

from rich import progress as bars
from rich.console import Console

from autotune.judge.records import StudyFacts, Trial
from autotune.space.gates import HAZARDS
from autotune.words import duration, printable, show

LINE_SECONDS = 2.0  # between plain lines of progress, apart from a new best


class Progress:
    """On standard error: a bar on a terminal, and plain lines anywhere else."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar: bars.Progress | None = None
        self._searching, self._last_line = False, -math.inf

    def say(self, text: str) -> None:
        if not self._bar:
            return show(text, err=True)
        with suppress(OSError):
            self._console.print(printable(text))

    def begin(self, facts: StudyFacts, total: int, deadline: float) -> None:
        """A stretch of a study's search starts. `total` is the study's count of trials at its end."""
        self.end()
        self._searching, self._total, self._deadline = True, total, deadline
        self._started, self._trials = time.monotonic(), 0
        if sys.stderr and sys.stderr.isatty():
            name = bars.TextColumn("{task.description}", markup=False)
            state = bars.TextColumn("{task.fields[state]}", markup=False)
            columns = bars.SpinnerColumn(), name, bars.BarColumn(20), state
            self._bar = bars.Progress(*columns, console=self._console, transient=True)
            self._bar.add_task(facts.space, total=1.0, state="the baseline first")
            self._bar.start()

    def trial(self, facts: StudyFacts, trial: Trial, best: Trial | None, done: int) -> None:
        """A trial has finished. `best` is the best so far, and `done` the study's count."""
        name, now = f"{facts.space} trial {trial.number}", time.monotonic()
        if trial.status in HAZARDS:
            self.say(f"{name}: {trial.status}, {trial.reason}")
        if not self._searching:
            return
        self._trials += 1
        total = max(self._total, done)  # Trials that were cut short run again, whatever the budget.
        spent = now - self._started
        left = max(0.0, min(self._deadline - now, spent / self._trials * (total - done)))
        so_far = f"best {best.latency_us:.2f} us ({facts.latency_source})" if best else "no time yet"
        state = f"{done:,}/{total:,}  {so_far}  {duration(left)} left"
        line_due = now - self._last_line > LINE_SECONDS or (best and best.id == trial.id)
        if self._bar:
            share = max(done / total, spent / (spent + left))
            self._bar.update(self._bar.task_ids[0], completed=min(share, 0.999), state=state)
        elif line_due and trial.status not in HAZARDS:
            self._last_line = now
            self.say(f"{name} {trial.variant}: {trial.status}  {state}")

    def end(self) -> None:
        if self._bar:
            with suppress(OSError):
                self._bar.stop()
        self._searching, self._bar = False, None
