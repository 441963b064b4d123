"""Runs one space's configs on a card or the simulator, in a worker that is replaced whenever it is lost."""

from __future__ import annotations

import re
import socket
from dataclasses import replace
from typing import Any

from autotune.device import cards, disk, kernel_cache
from autotune.device.base import Runner
from autotune.device.failures import FULL_DISK, TRACE_REGION
from autotune.device.job import Device, Job, Supervision
from autotune.device.process import WorkerLost
from autotune.device.recovery import Cause, StartFailed
from autotune.device.slot import Slot, Worker
from autotune.device.starting import CARD_RUN_SECONDS, Starter
from autotune.errors import CodeChanged, UsageError
from autotune.space.gates import FREES_INPUT, Limits
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate

TRIALS_PER_CACHE_CHECK = 10
TRACE_REGION_GROWTH = 4
LARGEST_TRACE_REGION = 1 << 30
SIMULATOR_LIMIT = re.compile(
    r"((Unsupported|Unimplemented|Untested)Functionality|MissingSpecification|AssertionFailure).*"
)
WORMHOLE_HINT = " (Wormhole's stops so under fp32 accumulation; try --set fp32_acc=false)"
SIMULATOR_FAULT = re.compile(r"(UndefinedBehavior|UnpredictableValueUsed|NonContractualBehavior).*")


class DeviceRunner(Runner):
    """The runners of one slot share its worker, and each loads its space again when its turn comes."""

    def __init__(self, job: Job, slot: Slot, rules: Supervision) -> None:
        self.job, self.slot, self.rules = job, slot, rules
        self.name = None if slot.card is None else f"{socket.gethostname()}:{slot.card}"
        self.starter = Starter(job, slot, rules)
        self.log, self.cache = self.starter.log, self.starter.cache
        self.compiles_ahead = True  # until that is found not to work here
        self._baseline: tuple[Candidate, Limits, str] | None = None
        self._inputs: str | None = None  # their digest
        self._stamps = {path: disk.stamp(path) for path in job.files}
        self._trials = 0

    @property
    def device(self) -> Device:
        assert self.starter.device is not None
        return self.starter.device

    @property
    def board(self) -> str | None:
        """Tells cards apart: by type and serial number where those are known, and else by place."""
        return self.device.board or self.name

    def open(self) -> Device:
        """Load the space on an open device, and refuse it if each process would draw other inputs."""
        self.starter.start(lambda: None)
        if self.job.device != "mock":
            self._confirm_inputs()
        return self.device

    def expect(self, device: Device) -> None:
        """Say what a card that could not be opened yet must turn out to be."""
        self.starter.device = device

    def anchor(self, baseline: Candidate, limits: Limits) -> Outcome:
        if self._baseline and self._worker:
            self._worker.loaded_by = None
        self._baseline = None
        self.ready()
        shared = self._worker and self._worker.shared
        outcome = self._run("anchor", baseline, limits, True)
        if outcome.failure and shared:  # another space may have spoilt the process
            self.rest()
            outcome = self._run("anchor", baseline, limits, True)
        self._baseline = baseline, limits, outcome.digest
        if self.job.device == "sim" and not self.rules.run_seconds and self._worker:
            self.starter.deadlines["run"] = max(CARD_RUN_SECONDS, 50 * self._worker.process.longest_run)
        return outcome

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        outcome = self._run("evaluate", candidate, limits, best_us)
        self._trials += 1
        return outcome

    def screen(self, candidate: Candidate) -> str | None:
        outcome = self._run("screen", candidate)
        return outcome.reason if outcome.failure in ("invalid", "l1_overflow") else None

    def sample(self, candidate: Candidate) -> Outcome:
        return self._run("sample", candidate)

    def soak(self, candidate: Candidate, limits: Limits, calls: int, seconds: float) -> Outcome:
        return self._run("soak", candidate, limits, calls, seconds)

    def probe(self, name: str, candidate: Candidate) -> Outcome:
        """Time one of the space's probes. The outcome is not `complete` if it skips this config or fails."""
        return self._run("probe", name, candidate)

    def clock_mhz(self) -> int | None:
        return None if self.slot.card is None else cards.clock_mhz(self.slot.card)

    def ready(self) -> None:
        if self.slot.worker and self._needs_room(self.slot.worker):
            self.rest()
        if self._worker is None:
            self.starter.start(self._prepare)

    def rest(self) -> None:
        self.slot.close_worker()

    def ask(self, request: str, *arguments: Any) -> Any:
        """A request that is no trial, so that losing the worker is an error."""
        return self.starter.ask(request, *arguments)

    @property
    def _worker(self) -> Worker | None:
        """The slot's worker, if this space is ready in it."""
        worker = self.slot.worker
        return worker if worker and worker.prepared and worker.loaded_by is self.starter else None

    def _needs_room(self, worker: Worker) -> bool:
        """Whether the worker must go, so that its memory is freed or the kernel cache can be cut back."""
        if self._trials >= TRIALS_PER_CACHE_CHECK or worker is not self._worker:
            self._trials = 0
            if worker.process.is_bloated() or kernel_cache.cache_bytes(self.cache) > self.rules.cache_limit:
                return True
        return disk.free_bytes(self.slot.folder) < self.rules.min_free_disk

    def _prepare(self) -> None:
        """Upload the inputs, and believe the device only if the baseline gives the bits that it gave."""
        worker = self.slot.worker
        assert worker is not None
        self.ask("prepare")
        if self._baseline:
            baseline, limits, digest = self._baseline
            again = self._try(worker, "anchor", baseline, limits, False)
            if again.digest != digest:
                if not again.failure:
                    self._confirm_inputs()
                raise StartFailed(
                    Cause.BASELINE, f"The baseline no longer gives the same bits. {again.reason}".strip()
                )
        worker.prepared = True

    def _confirm_inputs(self) -> None:
        drawn = {*self.ask("draw_inputs"), self._inputs} - {None}
        if len(drawn) > 1:
            raise UsageError(
                f"The inputs of {self.job.space.stem} differ from one process to the next, so its results "
                "cannot be compared. In @space.inputs, draw them with torch, which the tuner seeds, or from "
                "a generator with a fixed seed. Leave input files as they are while a study runs."
            )
        self._inputs = next(iter(drawn), None)

    def _run(self, request: str, *arguments: Any) -> Outcome:
        """A trial's request. A failure that the host may have caused is no verdict, and it runs again."""
        self.ready()
        assert self._worker is not None
        worker = self._worker
        outcome = self._try(worker, request, *arguments)
        stalled = worker.process.stalled and outcome.failure in ("hang", "crash")
        if stalled or (outcome.failure and kernel_cache.was_emptied(worker.cache_marks)):
            self.rest()
            self.ready()
            outcome = self._try(self._worker, request, *arguments)
        if _overflowed(outcome):
            outcome = self._with_more_room(outcome, request, *arguments)
        self._confirm_code()
        return outcome

    def _confirm_code(self) -> None:
        """ttnn reads a kernel's source when it compiles it, so an edit may have reached the last trial."""
        stamps = {path: disk.stamp(path) for path in self._stamps}
        touched = [path for path in stamps if stamps[path] != self._stamps[path]]
        if not touched:
            return
        self.ready()
        try:
            self.ask("confirm")
        except UsageError as error:
            # A Python file that is half edited does not load, but the worker runs the one that it read.
            if any(path.suffix != ".py" for path in touched):
                self.rest()
                raise CodeChanged(str(error)) from None
        self._stamps = stamps

    def _with_more_room(self, outcome: Outcome, request: str, *arguments: Any) -> Outcome:
        """An overflow of the trace region spoils its process. A larger region is kept only if it helps."""
        slot = self.slot
        usual = slot.trace_region
        while _overflowed(outcome) and slot.trace_region < LARGEST_TRACE_REGION:
            slot.trace_region *= TRACE_REGION_GROWTH
            try:
                self.starter.start_once(self._prepare)
            except StartFailed as fault:
                self.rest()
                if fault.cause is Cause.REFUSED:  # the device has no room for such a region
                    break
                self.ready()
            assert self._worker is not None
            outcome = self._try(self._worker, request, *arguments)
        if _overflowed(outcome):
            slot.trace_region = usual
            self.rest()
        return outcome

    def _try(self, worker: Worker, request: str, *arguments: Any) -> Outcome:
        process = worker.process
        try:
            outcome: Outcome = process.request(request, *arguments)
        except WorkerLost as lost:
            outcome = _explain(lost, process.log.tail)
        if outcome.failure == "hang":
            process.kill()
        # A tensor that is deallocated while its call is screened keeps its memory until the process ends.
        if not process.alive or outcome.reason.startswith(FREES_INPUT):
            self.rest()
        if not outcome.failure:
            return outcome
        if outcome.failure == "interrupted" or FULL_DISK.search(process.log.tail):
            raise disk.LowDisk(f"The disk that holds {self.slot.folder} is full.")
        return replace(outcome, log=process.log.tail)


def _overflowed(outcome: Outcome) -> bool:
    return outcome.failure == "unsupported" and bool(TRACE_REGION.search(outcome.reason))


def _explain(lost: WorkerLost, log: str) -> Outcome:
    """The simulator ends the process both on what it lacks and on what a kernel must not do."""
    if limit := SIMULATOR_LIMIT.search(log):
        hint = WORMHOLE_HINT if "tensix_unpacr: cfg_context_id" in limit[0] else ""
        reason = f"beyond the simulator, which is no fault of the config: {limit[0][:300]}{hint}"
        return Outcome("unsupported", reason)
    if fault := SIMULATOR_FAULT.search(log):
        return Outcome("crash", f"the simulator stopped it: {fault[0][:300]}")
    return Outcome("hang" if "TIMEOUT: device timeout" in log else lost.status, str(lost))
