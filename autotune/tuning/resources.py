"""What the studies of one run share: the database, the devices and a display."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property

import optuna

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
