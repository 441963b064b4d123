"""Puts a space on a device: in the worker that is running if that can serve, and else in a new one."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace

from autotune.device import cards, disk
from autotune.device.environment import environment
from autotune.device.failures import WorkerLost
from autotune.device.job import Device, Job, Supervision
from autotune.device.messages import Answer, Request, Stage
from autotune.device.paths import one_chip_mesh
from autotune.device.process import WorkerProcess
from autotune.device.recovery import AWAITED_LOCK, CardLost, Cause, Recovery, StartFailed, cause_of
from autotune.device.slot import Slot, Worker
from autotune.device.worker.session import Session
from autotune.errors import AutotuneError, CodeChanged, UsageError

CARD_RUN_SECONDS = 30.0
HOST_SECONDS = 1800.0
NEEDS_A_MESH = "mesh graph descriptor path must be specified"


class Starter:
    """Starts one space's workers on one slot. `device` is what the last of them found."""

    def __init__(self, job: Job, slot: Slot, supervision: Supervision) -> None:
        self.job, self.slot, self.supervision = job, slot, supervision
        self.device: Device | None = None
        self.deadlines: dict[Stage, float] = {
            "set-up": supervision.compile_seconds,
            "compile": supervision.compile_seconds,
            "run": supervision.run_seconds or (CARD_RUN_SECONDS if job.device == "card" else HOST_SECONDS),
            "check": HOST_SECONDS,
        }

    def start(self, then: Callable[[], None]) -> None:
        """Load the space, and call `then` to finish setting it up. Faults get the usual recovery."""
        slot, opening = self.slot, self.job.opening
        if slot.worker and slot.worker.opening.serves(opening, slot.worker.device):
            try:
                return self._load(then)
            except CodeChanged:
                raise
            except AutotuneError:
                pass  # another space may have spoilt the process, so a new one decides
        recovery = Recovery(slot, self.supervision, has_opened=opening in slot.opened_as)
        recovery.run(lambda: self._start_afresh(recovery, then))

    def start_once(self, then: Callable[[], None]) -> None:
        """As `start`, in a new worker and with no recovery."""
        self._start_afresh(Recovery(self.slot, self.supervision, has_opened=True), then)

    def ask(self, request: Request[Answer]) -> Answer:
        """A request that is no trial, so that losing the worker is an error."""
        assert self.slot.worker is not None
        return self._ask(self.slot.worker.process, request)

    def environment(self) -> dict[str, str]:
        job, slot = self.job, self.slot
        # On a card, the model's opener arranges its own grid.
        grid = None if job.opener and job.device == "card" else job.grid
        env = environment(job.device, slot.folder, arch=job.arch, grid=grid)
        env["PYTHONHASHSEED"] = "0"  # inputs that are seeded by `hash` must not differ between workers
        if slot.card is not None:
            env["TT_VISIBLE_DEVICES"] = cards.selector(slot.card)
        if slot.p300:
            env.setdefault("TT_MESH_GRAPH_DESC_PATH", os.fspath(one_chip_mesh()))
        return env

    def _start_afresh(self, recovery: Recovery, then: Callable[[], None]) -> None:
        slot, job, supervision = self.slot, self.job, self.supervision
        slot.close_worker()
        env = self.environment()
        disk.make_room(slot.cache, supervision.cache_limit, supervision.min_free_disk)
        process = WorkerProcess(env, slot.log, self.deadlines, supervision.stop, slot.lock)
        slot.last_pid = process.pid
        try:
            self._ask(process, Request(Session.load, job))
            device = self._open(process, recovery)
        except BaseException as error:
            process.close()
            if isinstance(error, StartFailed) and NEEDS_A_MESH in str(error) and not slot.p300:
                slot.p300 = True  # the driver did not tell the board's type
                return self._start_afresh(recovery, then)
            raise
        slot.worker = Worker(process, job.opening, device, disk.mark(slot.cache))
        if job.opening not in slot.opened_as:
            slot.opened_as.append(job.opening)
            for note in device.notes:
                supervision.say(f"Warning: {note}")
        self._attach(slot.worker)
        then()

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
            return process.ask(Request(Session.open, self.slot.trace_region), excused)
        except WorkerLost as lost:
            # ttnn says only once that it waits. The next worker shows whether the lock is still taken.
            cause = Cause.LOCKED if AWAITED_LOCK.search(process.log.tail) else Cause.WEDGED
            raise StartFailed(cause, self._explain(process, lost)) from None
        except (StartFailed, UsageError):
            raise
        except AutotuneError as error:
            raise StartFailed(cause_of(error), str(error)) from None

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

    def _ask(self, process: WorkerProcess, request: Request[Answer]) -> Answer:
        try:
            return process.ask(request)
        except WorkerLost as lost:
            self.slot.close_worker()
            raise StartFailed(Cause.SPACE, self._explain(process, lost)) from None
        except CodeChanged:
            self.slot.close_worker()  # ttnn would go on running the kernels that it has loaded
            raise

    def _explain(self, process: WorkerProcess, lost: WorkerLost) -> str:
        last = process.log.last_line[:300]
        return f"The {self.job.device} worker failed: {lost}. {self.slot.log} ends: {last}"
