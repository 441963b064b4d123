"""The baseline on each runner: it gives the bits to keep, the error limits and the scale of the times."""

from __future__ import annotations

import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from autotune.device.base import Runner
from autotune.device.recovery import CardLost
from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError
from autotune.judge.results import DriftReading
from autotune.space.gates import anchor_of, assess
from autotune.space.outcome import HAZARDS, UNFINISHED, Outcome
from autotune.space.pool import Candidate
from autotune.store.schema import now
from autotune.store.study import StudyStore
from autotune.tuning.plan import StudyPlan
from autotune.tuning.trials import Trials

DRIFT_SECONDS = 300.0
DRIFT_TRIALS = 100
BASELINE_TRIES = 3  # the model runs it all day, so a hang is more likely the host's


@dataclass
class RunnerState:
    """A runner, and what the loop knows of it."""

    runner: Runner
    anchored: bool = False
    baseline_times: deque[float] = field(default_factory=lambda: deque(maxlen=3))
    drift_due: float = 0.0
    trials: int = 0
    upcoming: deque[int] = field(default_factory=deque)


@dataclass
class BaselineRuns:
    """`believed` gives an outcome the time that counts. `rerecord` also records one that passed."""

    plan: StudyPlan
    store: StudyStore
    trials: Trials
    believed: Callable[[Candidate, Outcome], Outcome]
    rerecord: bool

    def __post_init__(self) -> None:
        known = self.trials.baseline
        # A baseline that failed is run again by every command.
        failed = not known or known.status != "ok" or self.store.study.repairing
        self.rerecord = (self.rerecord or failed) and self.plan.today is not None

    @property
    def due(self) -> bool:
        known = self.trials.baseline
        return self.plan.baseline is not None and (self.rerecord or not known or known.status in UNFINISHED)

    def anchor(self, state: RunnerState, alone: bool) -> None:
        """Run the baseline on this runner, and record it if that is due."""
        baseline, known = self.plan.baseline, self.trials.baseline
        orphaned = known is not None and known.status == "interrupted"
        if baseline is None or (state.anchored and not orphaned):
            return
        if state.anchored:
            state.runner.rest()
        state.runner.ready()  # so that no trial is claimed while the card is awaited
        recording = self.due
        for _ in range(BASELINE_TRIES):
            status, reason = self._run(state.runner, baseline, recording)
            if status not in HAZARDS or not isinstance(state.runner, DeviceRunner):
                break
        inaccurate = status == "inaccurate" and self.plan.today is not None
        if status != "ok" and not (inaccurate and (recording or self.store.study.repairing)):
            failure = AutotuneError if recording or alone else CardLost
            where = f" on {state.runner.name}" if state.runner.name else ""
            raise failure(f"The baseline ({baseline}) fails its own gates{where}: {status}, {reason}.")
        self.rerecord = False
        state.anchored = True

    def watch_drift(self, state: RunnerState) -> None:
        """Re-time the baseline now and then. Times are compared through each card's latest few."""
        runner, baseline = state.runner, self.plan.baseline
        due = time.monotonic() > state.drift_due or state.trials % DRIFT_TRIALS == DRIFT_TRIALS - 1
        if not (self.plan.facts.measured and due and baseline and isinstance(runner, DeviceRunner)):
            return
        for _ in range(1 if state.baseline_times else 3):
            if latency := runner.sample(baseline).latency_us:
                state.baseline_times.append(latency)
                self.store.record_drift(DriftReading(runner.name, now(), latency, runner.clock_mhz()))
        state.drift_due = time.monotonic() + DRIFT_SECONDS
        runner.ready()

    def scale(self, state: RunnerState) -> float:
        """The factor that turns this runner's times into scores."""
        known = self.trials.baseline
        if state.baseline_times and known and known.score_us:
            return known.score_us / statistics.median(state.baseline_times)
        return 1.0

    def _run(self, runner: Runner, baseline: Candidate, recording: bool) -> tuple[str, str]:
        limits, known, trial_id = self.store.study.limits, self.trials.baseline, None
        if recording:
            description = self.plan.describe(baseline, self.store.study)
            trial_id = self.trials.claim(baseline, description, runner.name, None, again=self.rerecord)
        with self.trials.interruptible(trial_id):
            outcome = runner.anchor(baseline, limits)
        outcome = self.believed(baseline, outcome)
        status, reason = assess(outcome, limits, "accurate")
        if status == "ok":
            self.store.set_anchor(anchor_of(outcome.figures))
        if trial_id is not None:
            # The other trials' scores are on the scale of its first time.
            self.trials.finish(
                trial_id, outcome, (known and known.score_us) or outcome.latency_us, retry=False
            )
        return status, reason
