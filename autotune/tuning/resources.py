"""What the studies of one run share. Each thing is taken when it is first needed."""

from __future__ import annotations

import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property

from autotune.device.job import Job
from autotune.device.runner import DeviceRunner
from autotune.device.slot import Slot
from autotune.store.database import Database
from autotune.store.heartbeat import Heartbeat
from autotune.tuning.devices import slots_of, supervision
from autotune.tuning.options import Options
from autotune.tuning.progress import Progress


@dataclass
class Resources:
    """Closing `cleanup` gives everything back."""

    options: Options
    device: str
    night_ends: float = 0.0  # by `time.monotonic`; a database that is away is awaited until then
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
        rules = supervision(self.options, self.stop, self.progress, self.patient_until)
        runners = [DeviceRunner(job, slot, rules) for slot in self.slots]
        self.progress.say(f"Opening the {self.device} device. ttnn's output goes to {self.slots[0].log}.")
        return runners
