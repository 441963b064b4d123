"""A card or the simulator, behind a supervised worker that is restarted whenever it is lost."""

from __future__ import annotations

import re
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from autotune.device import cards, disk
from autotune.device.base import Runner
from autotune.device.environment import environment
from autotune.device.job import Device, Job
from autotune.device.process import WorkerLost, WorkerProcess
from autotune.device.worker.failures import FULL_DISK
from autotune.errors import AutotuneError, UsageError
from autotune.space.gates import Limits
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate

RECOVERIES = 2
MAX_RESETS = 20
TRIALS_PER_WORKER = 250  # ttnn keeps every kernel that it has loaded, so only a restart frees them
TRIALS_PER_CACHE_CHECK = 10
CARD_RUN_SECONDS = 30.0
HOST_SECONDS = 1800.0
SIMULATOR_LIMIT = re.compile(
    r"((Unsupported|Unimplemented|Untested)Functionality|MissingSpecification|AssertionFailure).*"
)
SIMULATOR_FAULT = re.compile(r"(UndefinedBehavior|UnpredictableValueUsed|NonContractualBehavior).*")


class CardLost(AutotuneError):
    """The card could not be brought back, and is retired."""


@dataclass(frozen=True)
class Supervision:
    stop: threading.Event
    say: Callable[[str], None]
    compile_seconds: float = 300.0
    run_seconds: float | None = None  # None: fixed on a card, and from the baseline's pace on the simulator
    reset: bool = False
    cache_limit: int = 10 << 30
    min_free_disk: int = 1 << 30


class DeviceRunner(Runner):
    def __init__(self, job: Job, slot: cards.Slot, rules: Supervision) -> None:
        self.job, self.slot, self.rules = job, slot, rules
        self.name = None if slot.card is None else f"{socket.gethostname()}:{slot.card}"
        self.log, self.cache = slot.folder / "worker.log", slot.folder / "kernels"
        # On a card, the model's opener arranges its own grid.
        grid = None if job.opener and job.device == "card" else job.grid
        self.env = environment(job.device, slot.folder, arch=job.arch, grid=grid)
        if slot.card is not None:
            self.env["TT_VISIBLE_DEVICES"] = cards.selector(slot.card)
        run = rules.run_seconds or (CARD_RUN_SECONDS if job.device == "card" else HOST_SECONDS)
        self.deadlines = {
            **dict.fromkeys(("set-up", "compile"), rules.compile_seconds),
            "run": run,
            "check": HOST_SECONDS,
        }
        self._worker: WorkerProcess | None = None
        self._baseline: tuple[Candidate, Limits, str] | None = None
        self._trials = 0

    def open(self) -> Device:
        """Start a worker and open the device."""
        self.rest()
        self._make_room()
        self._worker = WorkerProcess(self.env, self.log, self.deadlines, self.rules.stop, [self.slot.lock])
        self._trials = 0
        self.device: Device = self.ask("open", self.job)
        return self.device

    def anchor(self, baseline: Candidate, limits: Limits) -> Outcome:
        if self._worker is None:  # since it was opened, another study may have wedged the card
            self._recover(self.open)
        self.ask("prepare")
        outcome = self._run("anchor", baseline, limits, True)
        self._baseline = baseline, limits, outcome.digest
        if self.job.device == "sim" and not self.rules.run_seconds and self._worker:
            self.deadlines["run"] = max(CARD_RUN_SECONDS, 50 * self._worker.longest_run)
        return outcome

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        self._trials += 1
        return self._run("evaluate", candidate, limits, best_us)

    def screen(self, candidate: Candidate) -> str | None:
        self.ready()
        outcome = self._run("screen", candidate)
        return outcome.reason if outcome.failure in ("invalid", "l1_overflow") else None

    def sample(self, candidate: Candidate) -> Outcome:
        self.ready()
        return self._run("sample", candidate)

    def soak(self, candidate: Candidate, limits: Limits, calls: int, seconds: float) -> Outcome:
        self.ready()
        return self._run("soak", candidate, limits, calls, seconds)

    def clock_mhz(self) -> int | None:
        return None if self.slot.card is None else cards.clock_mhz(self.slot.card)

    def ready(self) -> None:
        full = (
            self._trials % TRIALS_PER_CACHE_CHECK == 1
            and disk.cache_bytes(self.cache) > self.rules.cache_limit
        )
        try:
            disk.require_room(self.slot.folder, self.rules.min_free_disk)
        except disk.LowDisk:
            full = True
        if full or self._trials >= TRIALS_PER_WORKER:
            self.rest()
        if self._worker is None:
            self._recover(self._restart)

    def rest(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None

    def ask(self, request: str, *arguments: Any) -> Any:
        """A request that is no trial, so that losing the worker is an error."""
        assert self._worker is not None
        try:
            return self._worker.request(request, *arguments)
        except WorkerLost as lost:
            last = self._worker.log_tail().strip().rpartition("\n")[2][:300]
            self._worker = None
            raise AutotuneError(
                f"The {self.job.device} worker failed: {lost}. {self.log} ends: {last}"
            ) from None

    def _run(self, request: str, *arguments: Any) -> Outcome:
        worker = self._worker
        assert worker is not None
        try:
            outcome: Outcome = worker.request(request, *arguments)
        except WorkerLost as lost:
            outcome = _explain(lost, worker.log_tail())
        if outcome.failure == "hang":
            worker.kill()
        if not worker.alive:
            self._worker = None
        if not outcome.failure:
            return outcome
        log = worker.log_tail()
        if outcome.failure == "interrupted" or FULL_DISK.search(log):
            raise disk.LowDisk(f"The disk that holds {self.slot.folder} is full.")
        return replace(outcome, log=log)

    def _make_room(self) -> None:
        if disk.cache_bytes(self.cache) > self.rules.cache_limit:
            disk.prune(self.cache, self.rules.cache_limit // 2)
        try:
            disk.require_room(self.slot.folder, self.rules.min_free_disk)
        except disk.LowDisk:
            disk.prune(self.cache, 0)
            disk.require_room(self.slot.folder, self.rules.min_free_disk)

    def _recover(self, restart: Callable[[], object]) -> None:
        """Restart; where resets are allowed and that is not enough, reset and restart, twice at most."""
        slot = self.slot
        if slot.retired:
            raise CardLost(slot.retired)
        card = slot.card if self.rules.reset else None
        for attempt in range(RECOVERIES + (card is not None)):
            if attempt and card is not None:
                slot.resets += 1
                complaint = (
                    cards.reset(card) if slot.resets <= MAX_RESETS else f"{MAX_RESETS} resets are the limit"
                )
                self.rules.say(f"Card {card}: {complaint or 'reset; checking its health'}.")
            try:
                restart()
                return
            except (UsageError, disk.LowDisk):
                raise
            except AutotuneError as error:
                fault = str(error)
                self.rest()
        advice = " With --reset, the study would try tt-smi." if self.name and not self.rules.reset else ""
        slot.retired = f"{slot.name} is retired after {RECOVERIES} failed recoveries. {fault}{advice}"
        raise CardLost(slot.retired)

    def _restart(self) -> None:
        assert self._baseline is not None
        baseline, limits, digest = self._baseline
        self.open()
        self.ask("prepare")
        again = self._run("anchor", baseline, limits, False)
        if again.digest != digest:
            raise AutotuneError(f"The baseline no longer gives the same bits. {again.reason}".strip())


def _explain(lost: WorkerLost, log: str) -> Outcome:
    """The simulator ends the process both on what it lacks and on what a kernel must not do."""
    if limit := SIMULATOR_LIMIT.search(log):
        return Outcome(
            "unsupported", f"beyond the simulator, which is no fault of the config: {limit[0][:300]}"
        )
    if fault := SIMULATOR_FAULT.search(log):
        return Outcome("crash", f"the simulator stopped it: {fault[0][:300]}")
    return Outcome("hang" if "TIMEOUT: device timeout" in log else lost.status, str(lost))
