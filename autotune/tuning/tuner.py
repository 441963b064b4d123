"""Tunes one study. Each runner claims a config, runs it and records it, and then come the finals."""

import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from autotune.device.compile_ahead import CompileAhead
from autotune.device.disk import require_room
from autotune.device.recovery import CardAway, CardLost
from autotune.device.runner import DeviceRunner
from autotune.errors import UsageError, unknown
from autotune.judge.records import Description
from autotune.judge.results import DriftReading, StudyReport
from autotune.judge.verdicts import Judge, judge_soak
from autotune.search.steering import distributions
from autotune.space.declare import GATES
from autotune.space.gates import Outcome, assess
from autotune.space.params import Value
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.store.mirror import Enqueued
from autotune.store.reading import read_figures
from autotune.store.schema import now
from autotune.tuning.commands import as_run
from autotune.tuning.finals import Finals
from autotune.tuning.options import Options
from autotune.tuning.picker import Picker
from autotune.tuning.planning import StudyPlan
from autotune.tuning.resources import Resources
from autotune.tuning.trials import RunnerState, Trials
from autotune.words import wrapped

DATABASE_ROOM = 16 << 20  # bytes that must be free before a trial starts
TRIALS_PER_RECLAIM = 20  # between looks for the trials of commands that have died
DRIFT_SECONDS, DRIFT_TRIALS = 300.0, 100  # after either, a runner times the baseline again
DEFAULT_TRIALS = {"estimate": 200, "replay": 200, "sim": 20}


class Tuner:
    """Call `search` for each stretch, so that studies can take turns, then `conclude` and `report`."""

    def __init__(self, plan: StudyPlan, options: Options, resources: Resources) -> None:
        plan.facts = replace(plan.facts, last_run=as_run(plan.facts.last_run, options))
        self.plan, self._options, self._progress = plan, options, resources.progress
        self.trials = Trials(plan, options, resources)
        self.store, self._states, self._pause = self.trials.store, self.trials.states, self.trials.pause
        self._finals = Finals(self.trials)
        self.done = options.finals  # nothing is left to search
        self._refused = 0  # configs that ttnn turned down before they were trials
        self._deadline = self._allowance = math.inf  # of this stretch, and the trials that it may still start
        others = [trial for trial in self.trials.by_id.values() if not trial.is_baseline]
        unlisted = sum(plan.listed_row(trial.candidate) is None for trial in others)
        self._exhausted_at = len(plan.pool) + unlisted  # the study's count of trials once all are tried
        # The simulator measures no time, so a search there has nothing to settle on.
        ends_by_itself = options.time is not None or (options.until_settled and plan.facts.device != "sim")
        default = math.inf if ends_by_itself else DEFAULT_TRIALS.get(plan.facts.device, math.inf)
        self._budget = options.trials or default + unlisted  # in all; unlisted trials use up no default

    def introduce(self) -> None:
        """Say which study this is, and what the user should know before it runs."""
        self.store.set_state("waiting")
        plan, options, say, tried = self.plan, self._options, self._progress.say, len(self.trials)
        resumed = f", {tried:,} tried already" if tried else ""
        say(f"Study {self.store.study.name}: {plan.listed:,} valid configs{resumed}.")
        if self._budget <= tried < self._exhausted_at and not options.finals:
            say(f"--trials is the study's total: pass more than {tried} to search on.")
        if options.drop_in and not plan.drop_in[: plan.listed].any():
            plan.notes.append(f"No config of {plan.facts.space} is a drop-in, so --drop-in has none to try.")
        for note in plan.notes:
            say("\n".join(wrapped(f"Warning: {note}")))

    def search(self, deadline: float, search_end: float) -> None:
        """Run trials until the deadline, or until nothing is left. No later stretch passes `search_end`."""
        self.store.set_state("running")
        self._progress.begin(self.plan.facts, int(min(self._budget, self._exhausted_at)), search_end)
        self.trials.learn_from_others()
        if len(self._states) == 1:
            self._search_on_one(deadline, math.inf)
        else:  # A config that may have taken the host down runs alone, so that no neighbour is blamed.
            self._search_on_one(deadline, sum(map(self.store.died_in, self.trials.listed())))
            self._allowance = math.inf
            with ThreadPoolExecutor(len(self._states)) as threads:
                list(threads.map(self._drive_beside_others, [*self._states]))
        self.store.set_state("waiting")

    def conclude(self, deadline: float) -> None:
        """The finals, and any soak that was asked for. Past winners are tried for them, however late."""
        self.store.set_state("running")
        self._progress.end()
        tried = {trial.candidate.key for trial in self.trials.by_id.values()}
        first = {self.plan.pool[row].key for row in self.plan.first if self.trials.picker.searched[row]}
        if untried := first.intersection(self.plan.past_winners) - tried:
            self._search_on_one(math.inf, len(untried))
        self._on_one(lambda state: self._finals.hold(state, deadline))

    def report(self, state: str) -> StudyReport:
        """Leave the study in this state, and read what it has found."""
        self.store.set_state(state)
        results, by_hand = self.store.results(), self.trials.by_hand
        shown = [trial.id for trial in (results.baseline, *results.winners.trials, by_hand) if trial]
        return StudyReport(
            results,
            valid_configs=self.plan.listed,
            refused=self._refused,
            notes=self.plan.notes,
            by_hand_id=by_hand.id if by_hand else None,
            soaked=self._finals.soaked,
            figures=self.store.database.read(lambda connection: read_figures(connection, shown)),
        )

    def _on_one(self, work: Callable[[RunnerState], None]) -> None:
        """The first runner does the work, or the next if its card is away or lost."""
        while True:
            try:
                return work(self._states[0])
            except CardAway:
                self._states.append(self._states.pop(0))
                self._pause()
            except CardLost as error:
                self._go_on_without(self._states[0], error)

    def _go_on_without(self, state: RunnerState, loss: CardLost) -> None:
        with self.trials.lock:
            self._states.remove(state)
            if not self._states:
                raise loss
            self.trials.warn(str(loss))

    def _search_on_one(self, deadline: float, trials: float) -> None:
        self._deadline, self._allowance = deadline, trials
        if self.trials.baseline_due:
            self._on_one(self.trials.anchor)
        self._on_one(self._drive)

    @property
    def _searching(self) -> bool:
        return time.monotonic() < self._deadline and self._allowance > 0

    @property
    def _budget_left(self) -> float:
        return self._budget - len(self.trials)

    def _drive_beside_others(self, state: RunnerState) -> None:
        try:
            while self._searching and not self.done:
                try:
                    state.runner.ready()
                    return self._drive(state)
                except CardAway:
                    self._pause()
        except CardLost as error:
            self._go_on_without(state, error)
        except BaseException:
            self._allowance = 0  # The others end with the trial that they are on.
            raise

    def _drive(self, state: RunnerState) -> None:
        ahead, depth = None, self._options.compile_ahead
        try:
            while self._searching:
                self._pause(0)
                if enqueued := self._next_enqueued():
                    self._prepare(state)
                    self._try(state, *enqueued)
                    continue
                if not self._line_up(state, ahead):
                    if not (self.trials.any_running() or any(each.upcoming for each in self._states)):
                        return self._end_search()
                    self._pause()  # Others' trials come to us if their command dies.
                    self.store.reclaim()
                    continue
                self._prepare(state)
                candidate = self.plan.pool[state.upcoming[0]]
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
        """Bring the runner to where a fault can only be the next config's, and now and then re-time it."""
        runner, baseline = state.runner, self.plan.baseline
        self.trials.anchor(state)
        runner.ready()
        due = time.monotonic() > state.drift_due or state.trials % DRIFT_TRIALS == DRIFT_TRIALS - 1
        if self.plan.facts.measured and due and baseline and isinstance(runner, DeviceRunner):
            for _ in range(1 if state.baseline_times else 3):
                if latency := runner.sample(baseline).latency_us:
                    state.baseline_times.append(latency)
                    self.store.record_drift(DriftReading(runner.name, now(), latency, runner.clock_mhz()))
            state.drift_due = time.monotonic() + DRIFT_SECONDS
            runner.ready()

    def _end_search(self) -> None:
        if self.done:
            return
        self.done = True
        if self._options.until_settled and self.trials.picker.settled:
            self._progress.say(f"{self.plan.facts.space} has settled after {len(self.trials):,} trials.")
        if waiting := len(self.store.waiting()):
            self.trials.warn(
                f"Enqueued trials left waiting: {waiting}. Raise --trials, the study's total, to run them."
            )

    def _next_enqueued(self) -> tuple[Candidate, Enqueued] | None:
        """The oldest that is a valid, untried config. Those before it fail in Optuna, with the reason."""
        with self.trials.lock:
            for enqueued in self.store.waiting() if self._budget_left > 0 else ():
                try:
                    candidate = _config(self.plan, self.trials.picker, enqueued.params)
                    if (number := self.store.number_of(candidate)) is not None:
                        raise UsageError(f"{candidate} is trial {number} already.")
                except UsageError as error:
                    self.store.refuse(enqueued, str(error))
                    self._progress.say(f"Enqueued trial {enqueued.number} fails: {error}")
                    continue
                if self.plan.pool.find(candidate) is None:
                    self.store.ranges = distributions(self.plan.pool.including([candidate]))
                return candidate, enqueued
        return None

    def _line_up(self, state: RunnerState, ahead: CompileAhead | None) -> bool:
        """Pick the runner's next config, and those to compile ahead. False if none is left."""
        with self.trials.lock:
            self.trials.refresh()
            if self._budget_left <= 0:  # Only trials that were cut short may still run.
                taken = {row for other in self._states if other is not state for row in other.upcoming}
                free = [row for row in self.trials.cut_short() if row not in taken]
                state.upcoming = deque(free[:1])
            wanted = min(self._budget_left, 1 + ahead.depth if ahead else 1)
            while len(state.upcoming) < wanted:
                if (row := self.trials.picker.next(self._options.until_settled)) is None:
                    break
                if ahead and state.upcoming:
                    ahead.expect(self.plan.pool[row])
                state.upcoming.append(row)
            return bool(state.upcoming)

    def _drop_if_refused(self, state: RunnerState) -> bool:
        """Drop the runner's next config if ttnn will not take it."""
        plan, row = self.plan, state.upcoming[0]
        if not plan.screens(row) or row in self.trials.cut_short():
            return False
        if not state.runner.refuses(plan.pool[row]):
            state.runner.ready()
            return False
        with self.trials.lock:
            self.trials.picker.finished(state.upcoming.popleft(), "invalid", None, None)
            self._refused += 1
        return True

    def _try(self, state: RunnerState, candidate: Candidate, enqueued: Enqueued | None = None) -> None:
        store = self.store
        if file := store.database.location.file:
            require_room(file.parent, DATABASE_ROOM)
        with self.trials.lock:
            if self._allowance <= 0:
                return
            if enqueued is None:
                state.upcoming.popleft()
            retry, outcome = candidate in self.trials.retries, None
            try:
                description = self.plan.describe(candidate, store.study)
            except UsageError as error:  # The space's own rule raised, which need not end the night.
                description, outcome = Description(), Outcome("invalid", str(error))
            self.trials.retries.discard(candidate)
            trial_id = store.claim(candidate, description, state.runner.name, retry, self._budget, enqueued)
            self.trials.refresh()
            if trial_id is None:
                return
            self._allowance -= 1
        known, scale = self.trials.baseline, 1.0  # `scale` turns this runner's times into scores
        if state.baseline_times and known and known.score_us:
            scale = known.score_us / statistics.median(state.baseline_times)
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
        runner, candidate, limits = state.runner, judge.trial.candidate, self.store.study.limits
        leader = self.trials.fastest
        best_us = leader.score_us / scale if leader and leader.score_us else None
        outcome = self.trials.without_sim_time(candidate, runner.evaluate(candidate, limits, best_us))
        owed = judge.owed_calls(retry)
        if outcome.complete and owed > outcome.calls and isinstance(runner, DeviceRunner):
            strictest = next((gate for gate in GATES if assess(outcome, limits, gate)[0] == "ok"), None)
            soaked = judge_soak(runner.soak(candidate, limits, owed, math.inf), limits, owed, strictest)
            if soaked.failure:
                return replace(soaked, reason=f"in the soak: {soaked.reason}")
            return replace(outcome, calls=soaked.calls)
        return outcome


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
    known = {*task.fields, *(name for owner in owners for name in task.variant(owner).params)}
    settings = {name: values for name, values in task.settings.items() if name in known}
    # A field that is tuned keeps the values that the run gave it, since it is part of the problem.
    fields = {name: value for name, value in params.items() if name in task.fields}
    settings |= {name: [value] for name, value in params.items() if name not in fields}
    pool, _ = replace(task, settings=settings).valid_configs(owners)
    if not (matching := pool.where(**fields)).any():
        raise UsageError(f"No valid config has these values of {', '.join(fields)}.")
    return pool[int(matching.argmax())]
