"""Runs one space's configs on a card or the simulator, in a worker that is replaced whenever it is lost."""

import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from autotune.device import disk
from autotune.device.failures import FULL_DISK, Obstacle, WorkerLost
from autotune.device.job import Answer, Device, Job, LiveRunner, Request, Supervision
from autotune.device.recovery import CardAway, CardLost, DeviceStarter, StartFailed
from autotune.device.slot import Slot, Worker, board, clock_mhz
from autotune.device.worker.loaded import LoadedSpace
from autotune.device.worker.session import Session
from autotune.errors import AutotuneError, CodeChanged, UsageError
from autotune.files import stamp
from autotune.space.gates import HAZARDS, Cause, Limits, Outcome
from autotune.space.pool import Candidate

TRIALS_PER_CACHE_CHECK = 10
TRACE_REGION_GROWTH = 4
LARGEST_TRACE_REGION = 1 << 30
LEAST_RUN_SECONDS = 30.0  # on the simulator
SIMULATOR_SLACK = 50  # a config may take this many times as long as the baseline did


class DeviceRunner(DeviceStarter, LiveRunner):
    """The runners of one slot share its worker, and each loads its space again when its turn comes."""

    device: Device  # as the last worker found it

    def __init__(self, job: Job, slot: Slot, supervision: Supervision) -> None:
        super().__init__(job.opening, slot, supervision)
        self.job = job
        self.name = None if slot.card is None else f"{socket.gethostname()}:{slot.card}"
        self.compiles_ahead = True  # until that is found not to work here
        self.kind: str | None = None  # of device that the study is on, once that is known
        self._baseline: tuple[Candidate, Limits, Outcome] | None = None
        self._input_digests: set[str] = set()
        self._stamps = {path: stamp(path) for path in job.files}
        self._trials = 0  # since the cache was last measured

    def open(self) -> Device:
        """Load the space on an open device, and refuse it if each process would draw other inputs."""
        self._start(prepare=False)
        if self.job.device != "mock":
            self._confirm_inputs()
        return self.device

    def anchor(self, baseline: Candidate, limits: Limits) -> Outcome:
        if self._baseline and self._worker:
            self._worker.loaded_by = None  # so that the space is loaded again, without the last baseline
        self._baseline = None
        self.ready()
        shared = self._worker and self._worker.shared
        request = Request(LoadedSpace.anchor, baseline, limits, whole=True)
        outcome = self._run(request)
        if outcome.failure and shared:  # another space may have spoilt the process
            self.rest()
            outcome = self._run(request)
        self._baseline = baseline, limits, outcome
        if self.job.device == "sim" and not self.supervision.options.run_timeout and self._worker:
            longest = self._worker.process.longest_run
            self.deadlines["run"] = max(LEAST_RUN_SECONDS, SIMULATOR_SLACK * longest)
        return outcome

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        outcome = self._run(Request(LoadedSpace.evaluate, candidate, limits, best_us))
        self._trials += 1
        return outcome

    def refuses(self, candidate: Candidate) -> bool:
        return self._run(Request(LoadedSpace.screen, candidate)).failure in ("invalid", "l1_overflow")

    def sample(self, candidate: Candidate) -> Outcome:
        return self._run(Request(LoadedSpace.sample, candidate))

    def soak(self, candidate: Candidate, limits: Limits, calls: int, seconds: float) -> Outcome:
        return self._run(Request(LoadedSpace.soak, candidate, limits, calls, seconds))

    def probe(self, name: str, candidate: Candidate) -> Outcome:
        return self._run(Request(LoadedSpace.probe, name, candidate))

    def clock_mhz(self) -> int | None:
        return None if self.slot.card is None else clock_mhz(self.slot.card)

    def ready(self) -> None:
        if self.slot.worker and self._needs_room(self.slot.worker):
            self.rest()
        if self._worker is None:
            self._start(prepare=True)

    def rest(self) -> None:
        self.slot.close_worker()

    def ask(self, request: Request[Answer]) -> Answer:
        """A request that is no trial, so that losing the worker is an error."""
        assert self.slot.worker is not None
        return self._ask(self.slot.worker.process, request)

    @property
    def _worker(self) -> Worker | None:
        """The slot's worker, if this space is ready in it."""
        worker = self.slot.worker
        return worker if worker and worker.prepared and worker.loaded_by is self else None

    def _needs_room(self, worker: Worker) -> bool:
        """Whether the worker must go, so that its memory is freed or the kernel cache can be cut back."""
        if self._trials >= TRIALS_PER_CACHE_CHECK or worker is not self._worker:
            self._trials = 0
            cache_bytes = disk.cache_bytes(self.slot.cache)
            if worker.process.is_bloated() or cache_bytes > self.supervision.options.cache_limit:
                return True
        return disk.free_bytes(self.slot.folder) < self.supervision.options.min_free_disk

    def _start(self, prepare: bool) -> None:
        """Load the space, in the slot's worker if that will do. Faults get the usual recovery."""
        worker = self.slot.worker
        if worker and worker.opening.serves(self.opening, worker.device):
            try:
                if worker.loaded_by is not self:
                    worker.loaded_by, worker.shared, worker.prepared = None, True, False
                    worker.process.deadlines = self.deadlines
                    self.ask(Request(Session.load, self.job))
                return self._set_up(worker, prepare)
            except CodeChanged:
                raise
            except AutotuneError:
                pass  # another space may have spoilt the process, so a new one decides
        self._recovering(lambda: self._set_up(self._new_worker(Request(Session.load, self.job)), prepare))

    def _set_up(self, worker: Worker, prepare: bool) -> None:
        if worker.loaded_by is not self:
            found, card = self.ask(Request(Session.attach)), self.slot.card
            if self.kind not in (None, found.kind):
                raise CardLost(f"{self.slot.name} opened as {found.kind}, but the study is on {self.kind}.")
            self.device, self.kind, worker.loaded_by = found, found.kind, self
            self.board = None if card is None else (board(card) or self.name)
        if prepare:
            self._prepare(worker)

    def _prepare(self, worker: Worker) -> None:
        """Upload the inputs, and believe the device only if the baseline gives the bits that it gave."""
        self.ask(Request(LoadedSpace.prepare))
        if self._baseline and self._baseline[2].cause is Cause.REGISTER_OVERRUN:
            self.ask(Request(LoadedSpace.forgo_baseline))
        elif self._baseline:
            baseline, limits, first = self._baseline
            again = self._try(worker, Request(LoadedSpace.anchor, baseline, limits, whole=False))
            if again.digest != first.digest:
                if not again.failure:
                    self._confirm_inputs()
                message = f"The baseline no longer gives the same bits. {again.reason}"
                raise StartFailed(Obstacle.BASELINE, message.strip())
        worker.prepared = True

    def _confirm_inputs(self) -> None:
        self._input_digests.update(self.ask(Request(Session.draw_inputs)))
        if len(self._input_digests) > 1:
            raise UsageError(
                f"The inputs of {self.job.space.stem} differ from one process to the next, so its results "
                "cannot be compared. In @space.inputs, draw them with torch, which the tuner seeds, or from "
                "a generator with a fixed seed. Leave input files as they are while a study runs."
            )

    def _run(self, request: Request[Outcome]) -> Outcome:
        """A trial's request. A failure that the host may have caused is no verdict, and it runs again."""
        self.ready()
        assert self._worker is not None
        worker = self._worker
        outcome = self._try(worker, request)
        stalled = worker.process.clock.stalled and outcome.failure in HAZARDS
        # A running ttnn believes that what it has compiled is still there, and fails if it is not.
        if stalled or (outcome.failure and not all(mark.exists() for mark in worker.cache_marks)):
            self.rest()
            self.ready()
            outcome = self._try(self._worker, request)
        if outcome.cause is Cause.TRACE_OVERFLOW:
            outcome = self._with_more_room(outcome, request)
        self._confirm_code()
        return outcome

    def _confirm_code(self) -> None:
        """ttnn reads a kernel's source when it compiles it, so an edit may have reached the last trial."""
        stamps = {path: stamp(path) for path in self._stamps}
        if not (touched := [path for path in stamps if stamps[path] != self._stamps[path]]):
            return
        self.ready()
        try:
            self.ask(Request(Session.confirm))
        except UsageError as error:
            # A Python file that is half edited does not load, but the worker runs the one that it read.
            if any(path.suffix != ".py" for path in touched):
                self.rest()
                raise CodeChanged(str(error)) from None
        self._stamps = stamps

    def _with_more_room(self, outcome: Outcome, request: Request[Outcome]) -> Outcome:
        """An overflow of the trace region spoils its process. A larger region is kept only if it helps."""
        slot, usual = self.slot, self.slot.trace_region
        while outcome.cause is Cause.TRACE_OVERFLOW and slot.trace_region < LARGEST_TRACE_REGION:
            slot.trace_region *= TRACE_REGION_GROWTH
            try:
                self._set_up(self._new_worker(Request(Session.load, self.job)), prepare=True)
            except StartFailed as fault:
                self.rest()
                if fault.obstacle is Obstacle.REFUSED:  # the device has no room for such a region
                    break
                self.ready()
            assert self._worker is not None
            outcome = self._try(self._worker, request)
        if outcome.cause is Cause.TRACE_OVERFLOW:
            slot.trace_region = usual
            self.rest()
        return outcome

    def _try(self, worker: Worker, request: Request[Outcome]) -> Outcome:
        process = worker.process
        try:
            outcome = process.ask(request)
        except WorkerLost as lost:
            outcome = lost.as_outcome(process.log.tail)
        if outcome.failure == "hang":
            process.kill()
        # A tensor that is deallocated while its call is screened keeps its memory until the process ends.
        if not process.alive or outcome.cause is Cause.FREED_INPUT:
            self.rest()
        if not outcome.failure:
            return outcome
        if outcome.failure == "interrupted" or FULL_DISK.search(process.log.tail):
            raise disk.LowDisk(f"The disk that holds {self.slot.folder} is full.")
        return replace(outcome, log=process.log.tail)


def open_all(runners: Sequence[DeviceRunner]) -> tuple[Device, list[DeviceRunner]]:
    """Open a space on a run's cards. Returns once one has opened, and each of the others has had a try.

    The runners that opened come before those that may yet. The device's notes tell of the lost ones.
    """
    opened: list[DeviceRunner] = []
    losses, away = [], list(runners)
    while away and not opened:
        with ThreadPoolExecutor(len(away)) as threads:
            tries = {runner: threads.submit(runner.open) for runner in away}
        away = []
        for runner, attempt in tries.items():
            try:
                attempt.result()
                opened.append(runner)
            except CardAway:
                away.append(runner)
            except CardLost as error:
                losses.append(str(error))
        if away and not opened:
            runners[0].supervision.pause()
    if not opened:
        raise CardLost(" ".join(losses))
    device = opened[0].device
    for runner in opened:
        if runner.device != device:
            names = f"{opened[0].slot.name} and {runner.slot.name}"
            raise AutotuneError(f"{names} differ ({device.kind} and {runner.device.kind}). Tune them apart.")
    for runner in away:
        runner.kind = device.kind  # which it must turn out to be
    return replace(device, notes=[*losses, *device.notes]), [*opened, *away]
