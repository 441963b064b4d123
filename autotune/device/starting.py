"""Puts a space on a device: in the worker that is running if that can serve, and else in a new one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from autotune.device import cards, disk
from autotune.device.environment import environment, select_one_chip
from autotune.device.failures import WorkerLost
from autotune.device.job import Device, Job, Opening, Supervision
from autotune.device.messages import Answer, Request, Stage
from autotune.device.recovery import AWAITED_LOCK, CardLost, Obstacle, Recovery, StartFailed, obstacle_in
from autotune.device.slot import Slot, Worker
from autotune.device.worker.session import Session
from autotune.device.worker_process import WorkerProcess
from autotune.errors import AutotuneError, CodeChanged, UsageError

CARD_RUN_SECONDS = 30.0
HOST_SECONDS = 1800.0
NEEDS_A_MESH = "mesh graph descriptor path must be specified"


class DeviceStarter:
    """Starts workers that open one slot's device in one way."""

    def __init__(self, opening: Opening, slot: Slot, supervision: Supervision) -> None:
        self.opening, self.slot, self.supervision = opening, slot, supervision
        usual_run = CARD_RUN_SECONDS if opening.device == "card" else HOST_SECONDS
        self.deadlines: dict[Stage, float] = {
            "set-up": supervision.compile_seconds,
            "compile": supervision.compile_seconds,
            "run": supervision.run_seconds or usual_run,
            "check": HOST_SECONDS,
        }

    def check_health(self) -> None:
        """Have a worker find the device healthy, and leave it again. Faults get the usual recovery."""
        recovery = self._recovery()
        recovery.run(lambda: self._new_worker(recovery))
        self.slot.close_worker()

    def environment(self) -> dict[str, str]:
        opening, slot = self.opening, self.slot
        # On a card, the model's opener arranges its own grid.
        grid = None if opening.opener and opening.device == "card" else opening.grid
        env = environment(opening.device, slot.folder, arch=opening.arch, grid=grid)
        env["PYTHONHASHSEED"] = "0"  # inputs that are seeded by `hash` must not differ between workers
        select_one_chip(env, slot.selector, slot.p300)
        return env

    def _recovery(self) -> Recovery:
        return Recovery(self.slot, self.supervision, has_opened=self.opening in self.slot.opened_as)

    def _new_worker(self, recovery: Recovery, before_opening: Request[None] | None = None) -> Worker:
        slot, supervision = self.slot, self.supervision
        slot.close_worker()
        disk.make_room(slot.cache, supervision.cache_limit, supervision.min_free_disk)
        if slot.card is not None and slot.selector is None:
            raise StartFailed(Obstacle.ABSENT, f"{cards.node(slot.card)} is gone.")
        selector = slot.selector
        process = WorkerProcess(self.environment(), slot.log, self.deadlines, supervision.stop, slot.lock)
        slot.last_pid = process.pid
        try:
            if before_opening:
                self._ask(process, before_opening)
            self._require_same_card(selector)
            device = self._open(process, recovery)
            self._require_same_card(selector)
        except BaseException as error:
            process.close()
            if isinstance(error, StartFailed) and NEEDS_A_MESH in str(error) and not slot.p300:
                slot.p300 = True  # the driver did not tell the board's type
                return self._new_worker(recovery, before_opening)
            raise
        slot.worker = Worker(process, self.opening, device, disk.mark(slot.cache))
        if self.opening not in slot.opened_as:
            slot.opened_as.append(self.opening)
            for note in device.notes:
                supervision.say(f"Warning: {note}")
        return slot.worker

    def _require_same_card(self, selector: str | None) -> None:
        if self.slot.selector != selector:
            raise StartFailed(Obstacle.ABSENT, "The host's cards changed while its worker started.")

    def _open(self, process: WorkerProcess, recovery: Recovery) -> Device:
        """Open the device and check its health. Waiting for another process's lock is not hanging."""

        def excused(printed: bool) -> bool:
            if awaited := AWAITED_LOCK.search(process.log.last_line):
                try:
                    recovery.wait_for_lock(awaited)
                except StartFailed:
                    process.kill()
                    raise
            return printed and bool(AWAITED_LOCK.search(process.log.tail))

        try:
            return process.ask(Request(Session.open, self.opening, self.slot.trace_region), excused)
        except WorkerLost as lost:
            # ttnn says only once that it waits. The next worker shows whether the lock is still taken.
            obstacle = Obstacle.LOCKED if AWAITED_LOCK.search(process.log.tail) else Obstacle.WEDGED
            raise StartFailed(obstacle, self._explain(process, lost)) from None
        except (StartFailed, UsageError):
            raise
        except AutotuneError as error:
            raise StartFailed(obstacle_in(str(error)), str(error)) from None

    def _ask(self, process: WorkerProcess, request: Request[Answer]) -> Answer:
        try:
            return process.ask(request)
        except WorkerLost as lost:
            self.slot.close_worker()
            raise StartFailed(Obstacle.SPACE, self._explain(process, lost)) from None
        except CodeChanged:
            self.slot.close_worker()  # ttnn would go on running the kernels that it has loaded
            raise

    def _explain(self, process: WorkerProcess, lost: WorkerLost) -> str:
        last = process.log.last_line[:300]
        return f"The {self.opening.device} worker failed: {lost}. {self.slot.log} ends: {last}"


class Starter(DeviceStarter):
    """Starts one space's workers on one slot. `device` is what the last of them found."""

    def __init__(self, job: Job, slot: Slot, supervision: Supervision) -> None:
        super().__init__(job.opening, slot, supervision)
        self.job = job
        self.device: Device | None = None

    def start(self, then: Callable[[], None]) -> None:
        """Load the space, and call `then` to finish setting it up. Faults get the usual recovery."""
        slot = self.slot
        if slot.worker and slot.worker.opening.serves(self.opening, slot.worker.device):
            try:
                return self._load(then)
            except CodeChanged:
                raise
            except AutotuneError:
                pass  # another space may have spoilt the process, so a new one decides
        recovery = self._recovery()
        recovery.run(lambda: self._start_afresh(recovery, then))

    def start_once(self, then: Callable[[], None]) -> None:
        """As `start`, in a new worker and with no recovery."""
        self._start_afresh(Recovery(self.slot, self.supervision, has_opened=True), then)

    def ask(self, request: Request[Answer]) -> Answer:
        """A request that is no trial, so that losing the worker is an error."""
        assert self.slot.worker is not None
        return self._ask(self.slot.worker.process, request)

    def _start_afresh(self, recovery: Recovery, then: Callable[[], None]) -> None:
        self._attach(self._new_worker(recovery, Request(Session.load, self.job)))
        then()

    def _load(self, then: Callable[[], None]) -> None:
        worker = self.slot.worker
        assert worker is not None
        if worker.loaded_by is not self:
            worker.loaded_by, worker.shared, worker.prepared = None, True, False
            worker.process.deadlines = self.deadlines
            self.ask(Request(Session.load, self.job))
            self._attach(worker)
        then()

    def _attach(self, worker: Worker) -> None:
        found = self.ask(Request(Session.attach))
        if self.device and found.kind != self.device.kind:
            raise CardLost(
                f"{self.slot.name} opened as {found.kind}, but the study is on {self.device.kind}."
            )
        self.device = found if self.slot.card is None else replace(found, board=cards.board(self.slot.card))
        worker.loaded_by = self
