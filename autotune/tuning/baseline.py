"""Runs a study's baseline on each card, for its bits, its errors and its time."""

from __future__ import annotations

import statistics
import time

from autotune.device.job import Runner
from autotune.device.recovery import CardLost
from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError
from autotune.judge.results import DriftReading
from autotune.space.gates import HAZARDS, UNFINISHED, anchor_of, assess, checked_against
from autotune.space.pool import Candidate
from autotune.store.schema import now
from autotune.tuning.context import RunnerState, StudyContext
from autotune.tuning.trials import Trials

DRIFT_SECONDS = 300.0
DRIFT_TRIALS = 100
BASELINE_TRIES = 3  # The model runs it all day, so a hang is more likely the host's.


class BaselineRuns:
    """Every runner runs the baseline before anything else. One of those runs is recorded as its trial."""

    def __init__(self, context: StudyContext, trials: Trials) -> None:
        self._context, self._plan, self._store, self._trials = context, context.plan, context.store, trials
        known = trials.baseline
        # A baseline that failed is recorded again by every command.
        failed = not known or known.status != "ok" or self._store.study.repairing
        self._record_again = (context.options.retry or failed) and self._plan.today is not None

    @property
    def due(self) -> bool:
        """Whether its next run is to be recorded."""
        if self._plan.baseline is None:
            return False
        known = self._trials.baseline
        return self._record_again or not known or known.status in UNFINISHED

    def anchor(self, state: RunnerState) -> None:
        """Run the baseline on this runner, unless that was done and its trial is on record."""
        runner, baseline, known = state.runner, self._plan.baseline, self._trials.baseline
        orphaned = known is not None and known.status == "interrupted"
        if baseline is None or (state.anchored and not orphaned):
            return
        if state.anchored:
            runner.rest()
        runner.ready()  # No trial is to be claimed while the card is awaited.
        recording = self.due
        for _ in range(BASELINE_TRIES):
            status, reason = self._run(runner, baseline, recording)
            if status not in HAZARDS or not isinstance(runner, DeviceRunner):
                break
        may_be_repaired = self._plan.today is not None and (recording or self._store.study.repairing)
        if status != "ok" and not (status == "inaccurate" and may_be_repaired):
            where = f" on {runner.name}" if runner.name else ""
            message = f"The baseline ({baseline}) fails its own gates{where}: {status}, {reason}."
            if recording or len(self._context.runners.states) == 1:
                raise AutotuneError(message)
            raise CardLost(message)  # It has passed before, so the other cards may go on.
        self._record_again = False
        state.anchored = True
        if recording:
            self._decide_on_repair()

    def watch_drift(self, state: RunnerState) -> None:
        """Re-time the baseline now and then. Times are compared through each card's latest few."""
        runner, baseline = state.runner, self._plan.baseline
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
        """The factor that turns this runner's times into scores."""
        known = self._trials.baseline
        if state.baseline_times and known and known.score_us:
            return known.score_us / statistics.median(state.baseline_times)
        return 1.0

    def _run(self, runner: Runner, baseline: Candidate, recording: bool) -> tuple[str, str]:
        """The status of one run, and the reason for it."""
        study, known, trial_id = self._store.study, self._trials.baseline, None
        if recording:
            description = self._plan.describe(baseline, study)
            trial_id = self._trials.claim(baseline, description, runner.name, None, again=self._record_again)
        with self._trials.interruptible(trial_id):
            outcome = runner.anchor(baseline, study.limits)
        outcome = self._context.without_sim_time(baseline, outcome)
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
            self._context.progress.say(
                f"The baseline of {self._plan.facts.space} is inaccurate: {known.reason}. "
                "Searching on against the reference, for a repair that changes the bits."
            )
        if repairing != self._store.study.repairing or self._store.study.checked_against == "baseline":
            self._trials.restart(repairing)
