"""A run's hold on one device: its lock, the worker that all spaces share, and how the device has fared."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from autotune.device.job import Device, Opening
from autotune.device.paths import cache_home
from autotune.device.process import WorkerProcess

TRACE_REGION_BYTES = 64 << 20


@dataclass
class Worker:
    """A process that has the device open."""

    process: WorkerProcess
    opening: Opening
    device: Device
    cache_marks: list[Path]  # files of the kernel cache that were there when it opened
    loaded_by: object = None  # the starter whose space is loaded
    shared: bool = False  # whether it has held another space
    prepared: bool = False  # whether that space has its inputs, and its baseline's bits


@dataclass
class Outage:
    """A spell in which a card gives no healthy worker."""

    since: float
    retry_at: float = 0.0
    recoveries: int = 0
    announced: bool = False


@dataclass(eq=False)
class Slot:
    """The sole use of a card, or of a simulator's private folder, until `release`."""

    name: str
    card: int | None
    lock: int
    taken_at: float = field(default_factory=time.monotonic)
    peers: list[Slot] = field(default_factory=list, repr=False)  # the run's other cards
    worker: Worker | None = None
    last_pid: int | None = None  # of a worker, which a wedged card can keep alive through a kill
    trace_region: int = TRACE_REGION_BYTES
    p300: bool = False  # whether the card is one chip of a p300
    opened_as: list[Opening] = field(default_factory=list)  # each way in which it has opened
    outage: Outage | None = None
    resets: int = 0
    retired: str | None = None  # why, once the card is lost to every study of the run

    @property
    def folder(self) -> Path:
        return cache_home() / self.name

    @property
    def cache(self) -> Path:
        return self.folder / "kernels"

    @property
    def log(self) -> Path:
        return self.folder / "worker.log"

    @property
    def worth_trying(self) -> bool:
        """Whether the device may give a worker now: it is not retired, and no retry is still ahead."""
        outage = self.outage
        return not self.retired and (outage is None or outage.retry_at <= time.monotonic())

    def close_worker(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            worker.process.close()

    def release(self) -> None:
        self.close_worker()
        os.close(self.lock)
