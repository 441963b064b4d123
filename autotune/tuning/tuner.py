"""One study at work: each runner claims a config, runs it and records it, until the budget is spent."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property

from autotune.device.compile_ahead import CompileAhead
from autotune.device.disk import require_room
from autotune.device.recovery import CardAway, CardLost
from autotune.device.runner import DeviceRunner
from autotune.errors import Interrupted, UsageError
from autotune.judge.records import Description
from autotune.judge.verdicts import Judge
from autotune.search import make_sampler
from autotune.search.distributions import distributions
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate
from autotune.store.database import Database
from autotune.store.finals import release_finals, take_finals
from autotune.store.heartbeat import Heartbeat
from autotune.store.locked import DIED
from autotune.store.mirror import Enqueued
from autotune.store.study import StudyStore
from autotune.tuning.baseline import BaselineRuns, RunnerState
from autotune.tuning.enqueued import next_enqueued
from autotune.tuning.estimates import Correction, correction
from autotune.tuning.finals import Finals
from autotune.tuning.options import Options
from autotune.tuning.picker import Picker
from autotune.tuning.plan import StudyPlan
from autotune.tuning.progress import Progress
from autotune.tuning.trials import Trials
from autotune.tuning.warm_start import warm_start

DEFAULT_TRIALS = {"estimate": 200, "replay": 200, "sim": 20}
DATABASE_ROOM = 16 << 20


class Tuner:
    def __init__(
        self,
        plan: StudyPlan,
        options: Options,
        database: Database,
        heartbeat: Heartbeat,
        progress: Progress,
        stop: threading.Event,
    ) -> None:
        self.plan, self._options, self._progress, self._stop = plan, options, progress, stop
        self._database = database
        self._folder = database.location.file and database.location.file.parent
        self.store = StudyStore(database, heartbeat, plan.facts, distributions(plan.pool), plan.review)
        self.states = [RunnerState(runner) for runner in plan.runners]
        self.done = False
        self.refused = 0  # configs that ttnn turned down before they were trials
        self._estimate_failed = False
        source, self._hints = database.read(lambda connection: warm_start(connection, plan, self.store.study))
        if source:
            progress.say(f"Warm start: {len(self._hints)} hints from {source}.")
        self.trials = Trials(self.store, plan, progress)
        self._begin(self.store.study.repairing)
        if options.retry:
            self.trials.retry()
        self._baseline = BaselineRuns(plan, self.store, self.trials, self._believed, options.retry)
        self.finals = Finals(self.store, plan, self.trials, options, progress.say)
        others = [trial for trial in self.trials.by_id.values() if not trial.is_baseline]
        elsewhere = sum(plan.listed_row(trial.candidate) is None for trial in others)
        self.budget = options.trials
        # The simulator measures no time, so a search there has nothing to settle on.
        bounded = options.time is not None or (options.until_settled and plan.facts.device != "sim")
        if self.budget is None and not bounded and plan.facts.device in DEFAULT_TRIALS:
            # Trials outside a narrowed pool do not use up the default.
            self.budget = DEFAULT_TRIALS[plan.facts.device] + elsewhere
        self.exhausted_at = len(plan.pool) + elsewhere  # the study's count of trials once all are tried
        if options.drop_in and not plan.drop_in[: plan.listed].any():
            plan.notes.append(
                f"No config of {plan.facts.space} is a drop-in, so --drop-in leaves none to try."
            )

    def search(self, deadline: float = math.inf, trials: float = math.inf) -> None:
        """Run trials until the deadline, until `trials` more have run, or until nothing is left."""
        self._deadline, self._allowance = deadline, trials
        if self._baseline.due:
            self._on_one_runner(self._anchor)
        if len(self.states) == 1:
            return self._on_one_runner(self._drive)
        # One at a time, so that a config that takes the host down is not blamed on its neighbour.
        self._allowance = sum(trial.reason == DIED for trial in self.trials.listed())
        self._on_one_runner(self._drive)
        self._allowance = trials
        with ThreadPoolExecutor(len(self.states)) as threads:
            jobs = [(state, threads.submit(self._drive_beside_others, state)) for state in self.states]
        for state, job in jobs:
            try:
                job.result()
            except CardLost:
                self.states.remove(state)
                if not self.states:
                    raise

    def conclude(self, deadline: float = math.inf) -> None:
        """The finals, and any soak that was asked for. Past winners are tried for them, however late."""
        if untried := self.trials.untried_past_winners():
            self.search(trials=untried)
        self._on_one_runner(lambda state: self._conclude_on(state, deadline))

    @property
    def _searching(self) -> bool:
        return time.monotonic() < self._deadline and self._allowance > 0

    def _begin(self, repairing: bool) -> None:
        """Judge the trials for this run, and start a search that knows of them."""
        plan, options = self.plan, self._options
        self.store.adopt(repairing)
        prior = self._presumed if plan.prior else None
        sampler = make_sampler(options.sampler, plan.pool, seed=options.seed, prior=prior, hints=self._hints)
        self.trials.restart(
            Picker(plan, sampler, plan.facts.gate == "exact" and not repairing, options.drop_in)
        )

    def _anchor(self, state: RunnerState) -> None:
        recording = self._baseline.due
        self._baseline.anchor(state, alone=len(self.states) == 1)
        known = self.trials.baseline
        if not recording or known is None or known.status == "running":
            return
        if repairing := known.status == "inaccurate":
            self._progress.say(
                f"The baseline of {self.plan.facts.space} is inaccurate: {known.reason}. "
                "Searching on against the reference, for a repair that changes the bits."
            )
        if repairing != self.store.study.repairing:
            self._begin(repairing)

    def _on_one_runner(self, work: Callable[[RunnerState], None]) -> None:
        """The first runner does the work, or the next if its card is away or lost."""
        while True:
            try:
                return work(self.states[0])
            except CardAway:
                self.states.append(self.states.pop(0))
                self._wait()
            except CardLost as error:
                self.states.pop(0)
                if not self.states:
                    raise
                self._warn(str(error))

    def _warn(self, text: str) -> None:
        self.plan.notes.append(text)
        self._progress.say(text)

    def _conclude_on(self, state: RunnerState, deadline: float) -> None:
        if self._baseline.due:
            self._anchor(state)
        if not isinstance(state.runner, DeviceRunner):
            return
        while not take_finals(self.store):
            self._wait()
        try:
            self.finals.hold(state.runner, lambda: self._anchor(state), deadline)
        finally:
            release_finals(self.store)

    def _drive_beside_others(self, state: RunnerState) -> None:
        try:
            while self._searching and not self.done:
                try:
                    state.runner.ready()
                    return self._drive(state)
                except CardAway:
                    self._wait()
        except CardLost as error:
            self._warn(str(error))
            raise
        except BaseException:
            self._allowance = 0  # the others end with the trial that they are on
            raise

    def _drive(self, state: RunnerState) -> None:
        ahead = None
        try:
            while self._searching:
                if self._stop.is_set():
                    raise Interrupted
                if self._try_enqueued(state):
                    continue
                if not self._line_up(state, ahead):
                    if not self.trials.running and not any(other.upcoming for other in self.states):
                        return self._end_search()
                    self._wait()  # for others' trials, which come to us if their command dies
                    self.store.reclaim()
                    continue
                self._anchor(state)
                if ahead is None and self._options.compile_ahead and isinstance(state.runner, DeviceRunner):
                    ahead = CompileAhead(state.runner, self._options.compile_ahead)
                state.runner.ready()
                self._baseline.watch_drift(state)
                if ahead:
                    ahead.hand_over(self.plan.pool[state.upcoming[0]])
                if not self._refused(state):
                    self._try(state, self.plan.pool[state.upcoming[0]])
        finally:
            with self.trials.lock:
                while state.upcoming:
                    self.trials.picker.again(state.upcoming.pop())
            if ahead:
                ahead.close()

    def _end_search(self) -> None:
        if not self.done and self._options.until_settled and self.trials.picker.settled:
            self._progress.say(f"{self.plan.facts.space} has settled after {len(self.trials):,} trials.")
        if not self.done and (waiting := len(self.store.waiting())):
            self._warn(
                f"Enqueued trials left waiting: {waiting}. Raise --trials, the study's total, to run them."
            )
        self.done = True

    def _try_enqueued(self, state: RunnerState) -> bool:
        with self.trials.lock:
            if len(self.trials) >= (self.budget or math.inf):
                return False
            found = next_enqueued(self.store, self.plan, self.trials.picker, self._progress.say)
        if found:
            self._anchor(state)
            state.runner.ready()
            self._baseline.watch_drift(state)
            self._try(state, *found)
            self.trials.refresh()  # another command may have spent the budget meanwhile
        return found is not None

    def _line_up(self, state: RunnerState, ahead: CompileAhead | None) -> bool:
        """Pick the runner's next config, and those to compile ahead. False if none is left."""
        with self.trials.lock:
            self.trials.refresh()
            room = (self.budget or math.inf) - len(self.trials)
            if room <= 0:  # only trials that were cut short may still run
                taken = {row for other in self.states if other is not state for row in other.upcoming}
                state.upcoming = deque([row for row in self.trials.cut_short() if row not in taken][:1])
            while len(state.upcoming) < min(room, 1 + (ahead.depth if ahead else 0)):
                if (row := self.trials.picker.next(self._options.until_settled)) is None:
                    break
                if ahead and state.upcoming:
                    ahead.expect(self.plan.pool[row])
                state.upcoming.append(row)
            return bool(state.upcoming)

    def _refused(self, state: RunnerState) -> bool:
        """Drop the runner's next config if ttnn will not take it."""
        row = state.upcoming[0]
        if not self.plan.screens(row) or row in self.trials.cut_short():
            return False
        if not state.runner.screen(self.plan.pool[row]):
            state.runner.ready()
            return False
        with self.trials.lock:
            self.trials.picker.finished(state.upcoming.popleft(), "invalid", None, None)
            self.refused += 1
        return True

    def _try(self, state: RunnerState, candidate: Candidate, enqueued: Enqueued | None = None) -> None:
        if self._folder:
            require_room(self._folder, DATABASE_ROOM)
        with self.trials.lock:
            if self._allowance <= 0:
                return
            if enqueued is None:
                state.upcoming.popleft()
            retry, outcome = candidate in self.trials.retries, None
            try:
                description = self.plan.describe(candidate, self.store.study)
            except UsageError as error:  # the space's own rule raised, which need not end the night
                description, outcome = Description(), Outcome("invalid", str(error))
            trial_id = self.trials.claim(
                candidate, description, state.runner.name, self.budget, retry, enqueued
            )
            if trial_id is None:
                return
            self._allowance -= 1
        scale = self._baseline.scale(state)
        with self.trials.interruptible(trial_id):
            judge = self.store.judge_of(self.trials.by_id[trial_id])
            if not outcome and (retry or not judge.known_hazard()):
                outcome = self._evaluate(state, judge, scale, retry)
        score = outcome.latency_us * scale if outcome and outcome.latency_us else None
        self.trials.finish(trial_id, outcome, score, retry)
        state.trials += 1
        if state.trials % 20 == 0:
            self.store.reclaim()

    def _evaluate(self, state: RunnerState, judge: Judge, scale: float, retry: bool) -> Outcome:
        runner, candidate, leader = state.runner, judge.trial.candidate, self.trials.fastest
        best_us = leader.score_us / scale if leader and leader.score_us else None
        outcome = self._believed(candidate, runner.evaluate(candidate, self.store.study.limits, best_us))
        owed = judge.owed_calls(retry)
        if outcome.complete and owed > outcome.calls and isinstance(runner, DeviceRunner):
            soaked = runner.soak(candidate, self.store.study.limits, owed, math.inf)
            if soaked.failure:
                return replace(soaked, reason=f"in the soak: {soaked.reason}", calls=owed)
            return replace(outcome, calls=soaked.calls)
        return outcome

    def _believed(self, candidate: Candidate, outcome: Outcome) -> Outcome:
        """The simulator's clock means nothing, so its times give way to the estimate."""
        if self.plan.facts.device != "sim" or outcome.latency_us is None:
            return outcome
        return replace(outcome, latency_us=self._estimate(candidate), spread_us=None)

    def _presumed(self, row: int) -> float | None:
        """The estimate as other studies correct it. It orders the search, and is never stored."""
        candidate = self.plan.pool[row]
        latency = self._estimate(candidate)
        return latency * self._correction(candidate) if latency and self._correction else latency

    @cached_property
    def _correction(self) -> Correction | None:
        """Worked out at the first pick, by when the spaces before this one have had their turns."""
        return self._database.read(lambda connection: correction(connection, self.store.study))

    def _estimate(self, candidate: Candidate) -> float | None:
        """Beside a device the estimate only guides, so one that fails for some configs ends nothing."""
        try:
            return self.plan.prior(candidate) if self.plan.prior else None
        except UsageError as error:
            if not self.plan.facts.ran_on_ttnn:
                raise
            if not self._estimate_failed:
                self._estimate_failed = True
                self._warn(f"Configs whose estimate fails are searched without one: {error}")
            return None

    def _wait(self) -> None:
        if self._stop.wait(0.2):
            raise Interrupted
