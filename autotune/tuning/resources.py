"""What the studies of one run share: the display of their progress, the database and the devices."""

import math
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property

import optuna
from rich import progress as bars
from rich.console import Console

from autotune.defaults import TTNN_DEVICES
from autotune.device.job import Job, Supervision
from autotune.device.runner import DeviceRunner
from autotune.device.slot import Slot, present_cards, take_cards, take_folder
from autotune.errors import AutotuneError, UsageError
from autotune.judge.records import StudyFacts, Trial
from autotune.space.gates import HAZARDS
from autotune.store.database import Database
from autotune.store.owners import Heartbeat
from autotune.tuning.options import Options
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


def choose_device(options: Options) -> str:
    if options.device != "auto":
        return options.device
    return "card" if options.cards or present_cards() else "estimate"


def check_device_options(options: Options, device: str) -> None:
    if options.cards and device != "card":
        raise UsageError(f"--cards needs --device card, not {device}.")
    for flag, given in (("--soak", options.soak), ("--compile-ahead", options.compile_ahead)):
        if given and device not in TTNN_DEVICES:
            raise UsageError(f"{flag} needs a card or the simulator, not {device}.")


def take_slots(device: str, wanted: Sequence[int], cleanup: ExitStack) -> list[Slot]:
    """Lock the cards, or a folder for the simulator, until `cleanup` closes."""
    try:
        slots = take_cards(wanted) if device == "card" else [take_folder(device)]
    except OSError as error:
        raise AutotuneError(f"Cannot lock the {device} device: {error}") from None
    return [cleanup.enter_context(closing(slot)) for slot in slots]


def slots_of(options: Options, device: str, cleanup: ExitStack, most: int | None = None) -> list[Slot]:
    """Those that the caller lends, or else newly taken ones. They have no worker once `cleanup` closes."""
    slots = [*options.slots][:most] or take_slots(device, options.cards[:most], cleanup)
    for slot in slots:
        cleanup.callback(slot.close_worker)
    return slots


class Resources:
    """Each thing is taken when it is first needed, and closing `cleanup` gives everything back.

    A database that is away is awaited until `night_ends`, a time of `time.monotonic`. Only an explicit
    `--time` makes a run wait as long for a card, or for a space that is edited.
    """

    def __init__(self, options: Options, device: str, night_ends: float, stop: threading.Event) -> None:
        self._options, self.device, self._night_ends = options, device, night_ends
        self.progress, self.cleanup = Progress(), ExitStack()
        self.supervision = Supervision(stop, self.progress.say, options, night_ends if options.time else None)

    @cached_property
    def database(self) -> Database:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        database = Database(self._options.db, self.supervision.stop, self.progress.say, self._night_ends)
        return self.cleanup.enter_context(closing(database))

    @cached_property
    def heartbeat(self) -> Heartbeat:
        return self.cleanup.enter_context(closing(Heartbeat(self.database)))

    @cached_property
    def slots(self) -> list[Slot]:
        _ = self.database  # A bad --db is reported before the device takes its time to open.
        return slots_of(self._options, self.device, self.cleanup)

    def runners(self, job: Job) -> list[DeviceRunner]:
        """One for each card or for the simulator, and none for the `estimate` device."""
        if self.device == "estimate":
            return []
        self.progress.say(f"Opening the {self.device} device. ttnn's output goes to {self.slots[0].log}.")
        return [DeviceRunner(job, slot, self.supervision) for slot in self.slots]
