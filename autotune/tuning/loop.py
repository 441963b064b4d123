"""The search of one study: each runner claims a config, runs it and records it, until none is left."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

from autotune.device.compile_ahead import CompileAhead
from autotune.device.disk import require_room
from autotune.device.recovery import CardAway, CardLost
from autotune.device.runner import DeviceRunner
from autotune.errors import UsageError, unknown
from autotune.judge.records import Description
from autotune.judge.verdicts import Judge, judge_soak
from autotune.search.steering import distributions
from autotune.space.declare import GATES
from autotune.space.gates import Outcome, assess
from autotune.space.params import Value
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.store.mirror import Enqueued
from autotune.tuning.baseline import BaselineRuns
from autotune.tuning.context import RunnerState, StudyContext
from autotune.tuning.picker import Picker
from autotune.tuning.planning import StudyPlan
from autotune.tuning.trials import Trials

DATABASE_ROOM = 16 << 20  # bytes that must be free before a trial starts
TRIALS_PER_RECLAIM = 20  # between looks for the trials of commands that have died


@dataclass
class TrialLoop:
    """Searches in stretches, so that the studies of a run can take turns on the device."""

    context: StudyContext
    trials: Trials
    baseline: BaselineRuns
    budget: int | None  # the study's total of trials
    done: bool = False  # nothing is left to search
    refused: int = 0  # configs that ttnn turned down before they were trials
    _deadline: float = math.inf  # of this stretch
    _allowance: float = math.inf  # the trials that this stretch may still start

    def search(self, deadline: float) -> None:
        """Run trials until the deadline, or until nothing is left."""
        self.trials.learn_from_others()
        if len(self.context.runners.states) == 1:
            return self.search_on_one(deadline, math.inf)
        # These run one at a time, so that a config that takes the host down is not blamed on its neighbour.
        suspects = list(filter(self.context.store.died_in, self.trials.listed()))
        self.search_on_one(deadline, len(suspects))
        self._allowance = math.inf
        self.context.runners.on_all(self._drive_beside_others)

    def search_on_one(self, deadline: float, trials: float) -> None:
        self._deadline, self._allowance = deadline, trials
        if self.baseline.due:
            self.context.runners.on_one(self.baseline.anchor)
        self.context.runners.on_one(self._drive)

    @property
    def _searching(self) -> bool:
        return time.monotonic() < self._deadline and self._allowance > 0

    @property
    def _budget_left(self) -> float:
        return (self.budget or math.inf) - len(self.trials)

    def _drive_beside_others(self, state: RunnerState) -> None:
        try:
            while self._searching and not self.done:
                try:
                    state.runner.ready()
                    return self._drive(state)
                except CardAway:
                    self.context.runners.wait()
        except CardLost:
            raise
        except BaseException:
            self._allowance = 0  # The others end with the trial that they are on.
            raise

    def _drive(self, state: RunnerState) -> None:
        runners, ahead, depth = self.context.runners, None, self.context.options.compile_ahead
        try:
            while self._searching:
                runners.wait(0)
                if self._try_enqueued(state):
                    continue
                if not self._line_up(state, ahead):
                    if not (self.trials.any_running() or any(each.upcoming for each in runners.states)):
                        return self._end_search()
                    runners.wait()  # Others' trials come to us if their command dies.
                    self.context.store.reclaim()
                    continue
                self._prepare(state)
                candidate = self.context.plan.pool[state.upcoming[0]]
                if ahead is None and depth and isinstance(state.runner, DeviceRunner):
                    ahead = CompileAhead(state.runner, depth)
                if ahead:
                    ahead.hand_over(candidate)
                if not self._drop_if_refused(state):
                    self._try(state, candidate)
        finally:
            with self.trials.lock:
                while state.upcoming:
                    self.trials.picker.again(state.upcoming.pop())
            if ahead:
                ahead.close()

    def _prepare(self, state: RunnerState) -> None:
        """Bring the runner to where a fault can only be the next config's."""
        self.baseline.anchor(state)
        state.runner.ready()
        self.baseline.watch_drift(state)

    def _end_search(self) -> None:
        if self.done:
            return
        self.done, context = True, self.context
        if context.options.until_settled and self.trials.picker.settled:
            context.progress.say(f"{context.plan.facts.space} has settled after {len(self.trials):,} trials.")
        if waiting := len(context.store.waiting()):
            context.warn(
                f"Enqueued trials left waiting: {waiting}. Raise --trials, the study's total, to run them."
            )

    def _try_enqueued(self, state: RunnerState) -> bool:
        with self.trials.lock:
            found = _next_enqueued(self.context, self.trials.picker) if self._budget_left > 0 else None
        if found:
            self._prepare(state)
            self._try(state, *found)
        return found is not None

    def _line_up(self, state: RunnerState, ahead: CompileAhead | None) -> bool:
        """Pick the runner's next config, and those to compile ahead. False if none is left."""
        with self.trials.lock:
            self.trials.refresh()
            if self._budget_left <= 0:  # Only trials that were cut short may still run.
                others = [other for other in self.context.runners.states if other is not state]
                taken = {row for other in others for row in other.upcoming}
                free = [row for row in self.trials.cut_short() if row not in taken]
                state.upcoming = deque(free[:1])
            wanted = min(self._budget_left, 1 + ahead.depth if ahead else 1)
            while len(state.upcoming) < wanted:
                if (row := self.trials.picker.next(self.context.options.until_settled)) is None:
                    break
                if ahead and state.upcoming:
                    ahead.expect(self.context.plan.pool[row])
                state.upcoming.append(row)
            return bool(state.upcoming)

    def _drop_if_refused(self, state: RunnerState) -> bool:
        """Drop the runner's next config if ttnn will not take it."""
        plan, row = self.context.plan, state.upcoming[0]
        if not plan.screens(row) or row in self.trials.cut_short():
            return False
        if not state.runner.refuses(plan.pool[row]):
            state.runner.ready()
            return False
        with self.trials.lock:
            self.trials.picker.finished(state.upcoming.popleft(), "invalid", None, None)
            self.refused += 1
        return True

    def _try(self, state: RunnerState, candidate: Candidate, enqueued: Enqueued | None = None) -> None:
        store = self.context.store
        if file := self.context.database.location.file:
            require_room(file.parent, DATABASE_ROOM)
        with self.trials.lock:
            if self._allowance <= 0:
                return
            if enqueued is None:
                state.upcoming.popleft()
            retry, outcome = candidate in self.trials.retries, None
            try:
                description = self.context.plan.describe(candidate, store.study)
            except UsageError as error:  # The space's own rule raised, which need not end the night.
                description, outcome = Description(), Outcome("invalid", str(error))
            card = state.runner.name
            trial_id = self.trials.claim(candidate, description, card, self.budget, retry, enqueued)
            if trial_id is None:
                return
            self._allowance -= 1
        scale = self.baseline.scale(state)
        with self.trials.interruptible(trial_id):
            judge = store.judge_of(self.trials.by_id[trial_id])
            if not outcome and (retry or not judge.known_hazard()):
                outcome = self._evaluate(state, judge, scale, retry)
        score = outcome.latency_us * scale if outcome and outcome.latency_us else None
        self.trials.finish(trial_id, outcome, score, retry)
        state.trials += 1
        if state.trials % TRIALS_PER_RECLAIM == 0:
            store.reclaim()

    def _evaluate(self, state: RunnerState, judge: Judge, scale: float, retry: bool) -> Outcome:
        """Gate and time a config. One with a failure to clear is also soaked as long as the judge asks."""
        runner, candidate, limits = state.runner, judge.trial.candidate, self.context.store.study.limits
        leader = self.trials.fastest
        best_us = leader.score_us / scale if leader and leader.score_us else None
        outcome = self.context.without_sim_time(candidate, runner.evaluate(candidate, limits, best_us))
        owed = judge.owed_calls(retry)
        if outcome.complete and owed > outcome.calls and isinstance(runner, DeviceRunner):
            strictest = next((gate for gate in GATES if assess(outcome, limits, gate)[0] == "ok"), None)
            soaked = judge_soak(runner.soak(candidate, limits, owed, math.inf), limits, owed, strictest)
            if soaked.failure:
                return replace(soaked, reason=f"in the soak: {soaked.reason}")
            return replace(outcome, calls=soaked.calls)
        return outcome


def _next_enqueued(context: StudyContext, picker: Picker) -> tuple[Candidate, Enqueued] | None:
    """The oldest that is a valid, untried config. Those before it fail in Optuna, with the reason."""
    store, plan = context.store, context.plan
    for enqueued in store.waiting():
        try:
            candidate = _config(plan, picker, enqueued.params)
            if (number := store.number_of(candidate)) is not None:
                raise UsageError(f"{candidate} is trial {number} already.")
        except UsageError as error:
            store.refuse(enqueued, str(error))
            context.progress.say(f"Enqueued trial {enqueued.number} fails: {error}")
            continue
        if plan.pool.find(candidate) is None:
            store.ranges = distributions(plan.pool.including([candidate]))
        return candidate, enqueued
    return None


def _config(plan: StudyPlan, picker: Picker, given: Mapping[str, object]) -> Candidate:
    """The search chooses the parameters that are left out. Raises `UsageError` if no valid config fits."""
    pool = plan.pool
    params: dict[str, Value] = {}
    for key, value in given.items():
        name = key.partition(" (")[0]  # Optuna shows a parameter whose choices grew as `name (2)`
        if name not in pool.names:
            raise unknown("parameter", name, pool.names)
        if not isinstance(value, Value):
            raise UsageError(f"{name} must be a number, a string or a boolean, not {value!r}.")
        params[name] = value
    if (matching := pool.where(**params)).any():
        return pool[picker.among(matching)]
    variants = [str(name) for name in pool.values[0]]
    if "variant" in params:
        if (variant := params.pop("variant")) not in variants:
            raise unknown("variant of this run:", variant, variants)
        variants = [str(variant)]
    if plan.today is None:
        raise UsageError("The study has no such config.")
    return _outside_the_pool(plan.today.task, variants, params)


def _outside_the_pool(task: Task, variants: list[str], params: Mapping[str, Value]) -> Candidate:
    """As with `--set`, any value is tried that the constraints allow."""
    owners = [name for name in variants if params.keys() <= task.variant(name).params.keys()]
    if not owners:
        raise UsageError(f"None of {', '.join(variants)} has all of the parameters {', '.join(params)}.")
    settings = {
        name: values
        for name, values in task.settings.items()
        if name in task.fields or any(name in task.variant(owner).params for owner in owners)
    }
    for name, value in params.items():
        if name not in task.fields:
            settings[name] = [value]
    pool, _ = replace(task, settings=settings).valid_configs(owners)
    # A field that is tuned keeps the values that the run gave it, since it is part of the problem.
    matching = pool.where(**{name: value for name, value in params.items() if name in task.fields})
    if not matching.any():
        raise UsageError(
            f"No valid config has these values of {', '.join(params.keys() & task.fields.keys())}."
        )
    return pool[int(matching.argmax())]
