"""What the studies of one run share. Each thing is taken when it is first needed."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property

from autotune.defaults import TTNN_DEVICES
from autotune.device.job import Job, Supervision
from autotune.device.runner import DeviceRunner
from autotune.device.slot import Slot, present_cards, take_cards, take_folder
from autotune.errors import AutotuneError, UsageError
from autotune.store.database import Database
from autotune.store.owners import Heartbeat
from autotune.tuning.options import Options
from autotune.tuning.progress import Progress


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
    for slot in slots:
        cleanup.callback(slot.release)
    return slots


def slots_of(options: Options, device: str, cleanup: ExitStack, most: int | None = None) -> list[Slot]:
    """Those that the caller lends, or else newly taken ones. They have no worker once `cleanup` closes."""
    slots = [*options.slots][:most] or take_slots(device, options.cards[:most], cleanup)
    for slot in slots:
        cleanup.callback(slot.close_worker)
    return slots


@dataclass
class Resources:
    """Closing `cleanup` gives everything back."""

    options: Options
    device: str
    night_ends: float  # by `time.monotonic`; a database that is away is awaited until then
    progress: Progress = field(default_factory=Progress)
    stop: threading.Event = field(default_factory=threading.Event)
    cleanup: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def database(self) -> Database:
        database = Database(self.options.db, self.stop, self.progress.say, self.night_ends)
        return self.cleanup.enter_context(closing(database))

    @cached_property
    def heartbeat(self) -> Heartbeat:
        return self.cleanup.enter_context(closing(Heartbeat(self.database)))

    @cached_property
    def slots(self) -> list[Slot]:
        _ = self.database  # A bad --db is reported before the device takes its time to open.
        return slots_of(self.options, self.device, self.cleanup)

    @property
    def patient_until(self) -> float | None:
        """Only an explicit `--time` makes a run wait all night for a card, or for a space that is edited."""
        return self.night_ends if self.options.time else None

    def runners(self, job: Job) -> list[DeviceRunner]:
        """One for each card or for the simulator, and none for the `estimate` device."""
        if self.device == "estimate":
            return []
        rules = Supervision(self.stop, self.progress.say, self.options, self.patient_until)
        runners = [DeviceRunner(job, slot, rules) for slot in self.slots]
        self.progress.say(f"Opening the {self.device} device. ttnn's output goes to {self.slots[0].log}.")
        return runners
