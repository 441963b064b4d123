"""The requests that a worker answers about the space that it has loaded."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from autotune.device.job import Job
from autotune.device.worker.failures import as_outcome, gist
from autotune.device.worker.tensors import DeviceInputs
from autotune.device.worker.tracing import REPEATS
from autotune.device.worker.trial import TRACED_SETS, Bench, Trial
from autotune.errors import UsageError
from autotune.lazy import ttnn
from autotune.space.gates import Checker, Limits, digest
from autotune.space.inputs import input_sets, references
from autotune.space.loader import blame
from autotune.space.outcome import Figures, Outcome
from autotune.space.pool import Candidate
from autotune.space.task import Task


class LoadedSpace:
    """One space on an open device. Dropping it frees all that it put there.

    `stage` tells the supervisor which deadline applies now.
    """

    def __init__(self, device: Any, task: Task, job: Job, stage: Callable[[str], None]) -> None:
        self._device, self._task, self._job, self._stage = device, task, job, stage

    def prepare(self) -> None:
        """Upload the inputs and compute the references."""
        self._stage("check")
        task, job = self._task, self._job
        with blame(task.space.path):
            sets = input_sets(task.space, task.problem, job.real_inputs)
            try:
                inputs = DeviceInputs(self._device, sets, task.hw, job.reserve_l1)
            except RuntimeError as error:
                raise UsageError(
                    f"The inputs of {task.space.name} cannot be uploaded: {gist(error)}"
                ) from error
            names = [] if job.device == "mock" else sets
            checker = Checker(
                {name: references(task.space, task.problem, inputs.values(name)) for name in names}
            )
        self._bench = Bench(self._device, task, inputs, checker, self._stage)
        gc.freeze()  # keeps the collection after each trial quick

    def anchor(self, baseline: Candidate, limits: Limits, whole: bool) -> Outcome:
        """Run the baseline and keep its outputs. Without `whole`, skip its traces."""

        def run(trial: Trial) -> Outcome:
            outcome = self._gate(trial, limits)
            self._bench.checker.baseline, self._bench.layouts = trial.results, trial.layouts
            return self._trace(trial, outcome, limits, None) if whole else outcome

        self._bench.baseline = baseline
        return self._attempt(baseline, run)

    def screen(self, candidate: Candidate) -> Outcome:
        """Set a config up, and let ttnn check its call without running it."""

        def run(trial: Trial) -> Outcome:
            trial.screen(trial.set_up("normal"))
            return Outcome()

        return self._attempt(candidate, run)

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        def run(trial: Trial) -> Outcome:
            trial.screen(trial.set_up("normal"))
            return self._trace(trial, self._gate(trial, limits), limits, best_us)

        return self._attempt(candidate, run)

    def sample(self, candidate: Candidate) -> Outcome:
        """One more independent timing, from set-up to release."""

        def run(trial: Trial) -> Outcome:
            trial.run("normal")
            trial.run("normal")  # the first may have compiled, and so says nothing of a call's length
            latency, spread = trial.time(REPEATS[self._job.device], None)
            return Outcome(latency_us=latency, spread_us=spread)

        return self._attempt(candidate, run)

    def soak(self, candidate: Candidate, limits: Limits, calls: int, seconds: float) -> Outcome:
        def run(trial: Trial) -> Outcome:
            outcome = self._gate(trial, limits)
            if limits.breach(outcome.figures):
                return outcome
            trial.check_trace(REPEATS[self._job.device].checked_calls, calls, seconds)
            return replace(outcome, complete=True)

        return self._attempt(candidate, run)

    def compile(self, candidate: Candidate) -> tuple[Outcome, float]:
        """Call a config once, for the kernel cache's sake, and say how many seconds that took."""
        seconds = 0.0

        def run(trial: Trial) -> Outcome:
            nonlocal seconds
            call, start = trial.set_up("normal"), time.perf_counter()
            call()
            seconds = time.perf_counter() - start
            return Outcome()

        return self._attempt(candidate, run), seconds

    def _gate(self, trial: Trial, limits: Limits) -> Outcome:
        """Gates 1 to 4, up to the first input set that breaks a limit."""
        figures: list[Figures] = []
        # The traced sets' set-ups stay alive, so they come last and never share L1 with a third.
        for name in sorted(self._bench.inputs.sets, key=lambda name: name in TRACED_SETS):
            figures += self._bench.checker.figures(name, trial.run(name))
            if limits.breach(figures):
                break
        return Outcome(figures=figures, digest=digest(trial.results))

    def _trace(self, trial: Trial, outcome: Outcome, limits: Limits, best_us: float | None) -> Outcome:
        """Gate 5 and the timing, for a config that is accurate."""
        if limits.breach(outcome.figures):
            return outcome
        repeats = REPEATS[self._job.device]
        try:
            trial.check_trace(repeats.checked_calls, repeats.checked_calls * repeats.checked_replays)
            latency, spread = trial.time(repeats, best_us)
        except Exception as error:
            return replace(as_outcome(error), figures=outcome.figures)
        return replace(outcome, complete=True, latency_us=latency, spread_us=spread)

    def _attempt(self, candidate: Candidate, run: Callable[[Trial], Outcome]) -> Outcome:
        """Errors become values, and the device is left as it was found."""
        trial = Trial(self._bench, candidate)
        try:
            outcome = run(trial)
        except Exception as error:
            outcome = as_outcome(error)
        outcome = replace(outcome, calls=trial.checked_calls)
        del trial
        if outcome.failure == "hang":
            return outcome
        self._stage("run")
        gc.collect()
        ttnn.synchronize_device(self._device)
        self._device.clear_program_cache()
        if (outcome.failure or outcome.figures) and not outcome.complete:
            self._bench.inputs.restore()
        return outcome
