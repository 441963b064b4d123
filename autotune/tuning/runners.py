"""A study's runners. Each runs the baseline before anything else, for its bits, its errors and its time."""

from __future__ import annotations

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from autotune.device.job import Runner
from autotune.device.recovery import CardAway, CardLost
from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError, Interrupted
from autotune.judge.results import DriftReading
from autotune.space.gates import HAZARDS, UNFINISHED, anchor_of, assess, checked_against
from autotune.space.pool import Candidate
from autotune.store.schema import now
from autotune.tuning.trials import Trials

WAIT_SECONDS = 0.2
DRIFT_SECONDS = 300.0
DRIFT_TRIALS = 100
BASELINE_TRIES = 3  # The model runs it all day, so a hang is more likely the host's.


@dataclass
class RunnerState:
    """A runner, and what the study knows of it."""

    runner: Runner
    anchored: bool = False  # it has run the baseline
    baseline_times: deque[float] = field(default_factory=lambda: deque(maxlen=3))
    drift_due: float = 0.0  # when the baseline is to be timed again
    trials: int = 0
    upcoming: deque[int] = field(default_factory=deque)  # the rows of the pool that it runs next


class Runners:
    """Hands work to the runners. `CardLost` is raised only when the last of them is gone."""

    def __init__(self, trials: Trials, stop: threading.Event) -> None:
        self._trials, self._plan, self._store, self._stop = trials, trials.plan, trials.store, stop
        self.states = [RunnerState(runner) for runner in self._plan.runners]
        # A baseline that failed is recorded again by every command.
        failed = not trials.baseline or trials.baseline.status != "ok" or self._store.study.repairing
        self._record_again = (trials.options.retry or failed) and self._plan.today is not None

    def on_one(self, work: Callable[[RunnerState], None]) -> None:
        """The first runner does the work, or the next if its card is away or lost."""
        while True:
            try:
                return work(self.states[0])
            except CardAway:
                self.states.append(self.states.pop(0))
                self.wait()
            except CardLost as error:
                self.states.pop(0)
                if not self.states:
                    raise
                self._trials.warn(str(error))

    def on_all(self, work: Callable[[RunnerState], None]) -> None:
        """Every runner does the work, each in a thread of its own."""

        def warn_at_once(state: RunnerState) -> None:
            try:
                work(state)
            except CardLost as error:
                self._trials.warn(str(error))
                raise

        with ThreadPoolExecutor(len(self.states)) as threads:
            jobs = [(state, threads.submit(warn_at_once, state)) for state in self.states]
        for state, job in jobs:
            try:
                job.result()
            except CardLost:
                self.states.remove(state)
                if not self.states:
                    raise

    def wait(self, seconds: float = WAIT_SECONDS) -> None:
        """Pause, and raise `Interrupted` if the run is to stop."""
        if self._stop.wait(seconds):
            raise Interrupted

    @property
    def baseline_due(self) -> bool:
        """Whether the baseline's next run is to be recorded as its trial."""
        known = self._trials.baseline
        return bool(self._plan.baseline) and (self._record_again or not known or known.status in UNFINISHED)

    def anchor(self, state: RunnerState) -> None:
        """Run the baseline on this runner, unless that was done and its trial is on record."""
        runner, baseline, known = state.runner, self._plan.baseline, self._trials.baseline
        orphaned = known is not None and known.status == "interrupted"
        if baseline is None or (state.anchored and not orphaned):
            return
        if state.anchored:
            runner.rest()
        runner.ready()  # No trial is to be claimed while the card is awaited.
        recording = self.baseline_due
        for _ in range(BASELINE_TRIES):
            status, reason = self._run_baseline(runner, baseline, recording)
            if status not in HAZARDS or not isinstance(runner, DeviceRunner):
                break
        may_be_repaired = self._plan.today is not None and (recording or self._store.study.repairing)
        if status != "ok" and not (status == "inaccurate" and may_be_repaired):
            where = f" on {runner.name}" if runner.name else ""
            message = f"The baseline ({baseline}) fails its own gates{where}: {status}, {reason}."
            if recording or len(self.states) == 1:
                raise AutotuneError(message)
            raise CardLost(message)  # It has passed before, so the other cards may go on.
        self._record_again = False
        state.anchored = True
        if recording:
            self._decide_on_repair()

    def prepare(self, state: RunnerState) -> None:
        """Bring the runner to where a fault can only be the next config's, and now and then re-time it."""
        runner, baseline = state.runner, self._plan.baseline
        self.anchor(state)
        runner.ready()
        due = time.monotonic() > state.drift_due or state.trials % DRIFT_TRIALS == DRIFT_TRIALS - 1
        if not (self._plan.facts.measured and due and baseline and isinstance(runner, DeviceRunner)):
            return
        for _ in range(1 if state.baseline_times else 3):
            if latency := runner.sample(baseline).latency_us:
                state.baseline_times.append(latency)
                self._store.record_drift(DriftReading(runner.name, now(), latency, runner.clock_mhz()))
        state.drift_due = time.monotonic() + DRIFT_SECONDS
        runner.ready()

    def scale(self, state: RunnerState) -> float:
        """The factor that turns this runner's times into scores, by its latest few of the baseline."""
        known = self._trials.baseline
        if state.baseline_times and known and known.score_us:
            return known.score_us / statistics.median(state.baseline_times)
        return 1.0

    def _run_baseline(self, runner: Runner, baseline: Candidate, recording: bool) -> tuple[str, str]:
        """The status of one run, and the reason for it."""
        study, known, trial_id = self._store.study, self._trials.baseline, None
        if recording:
            description = self._plan.describe(baseline, study)
            trial_id = self._store.claim(baseline, description, runner.name, self._record_again)
            self._trials.refresh()
        with self._trials.interruptible(trial_id):
            outcome = runner.anchor(baseline, study.limits)
        outcome = self._trials.without_sim_time(baseline, outcome)
        status, reason = assess(outcome, study.limits, "accurate")
        if status == "ok":
            self._store.set_anchor(anchor_of(outcome.figures))
        if trial_id is not None:
            self._store.set_checked_against(checked_against(outcome.figures))
            # The other trials' scores are on the scale of its first time.
            score = known.score_us if known and known.score_us else outcome.latency_us
            self._trials.finish(trial_id, outcome, score, retry=False)
        return status, reason

    def _decide_on_repair(self) -> None:
        """An inaccurate baseline turns the study into a search for a repair, which judges trials anew."""
        known = self._trials.baseline
        if known is None or known.status == "running":
            return
        if repairing := known.status == "inaccurate":
            self._trials.progress.say(
                f"The baseline of {self._plan.facts.space} is inaccurate: {known.reason}. "
                "Searching on against the reference, for a repair that changes the bits."
            )
        if repairing != self._store.study.repairing or self._store.study.checked_against == "baseline":
            self._trials.restart(repairing)
