"""One study at work: each runner claims a config, runs it and records it, until the budget is spent."""

from __future__ import annotations

import contextlib
import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from autotune.device.ahead import CompileAhead
from autotune.device.base import Runner
from autotune.device.disk import require_room
from autotune.device.runner import CardLost, DeviceRunner
from autotune.errors import AutotuneError, Interrupted, UsageError
from autotune.search import make_sampler
from autotune.search.distributions import distributions
from autotune.space.gates import anchor_of, assess
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate
from autotune.store.database import Database
from autotune.store.presence import Presence
from autotune.store.study import BudgetSpent, Row, StudyStore, limits_of
from autotune.tuning.contest import Withdrawn
from autotune.tuning.finals import Finals
from autotune.tuning.hints import warm_start
from autotune.tuning.ledger import Ledger
from autotune.tuning.options import Options
from autotune.tuning.picker import Picker
from autotune.tuning.plan import UNDESCRIBED, Plan
from autotune.tuning.progress import Progress

DEFAULT_TRIALS = {"estimate": 200, "replay": 200, "sim": 20}
DRIFT_SECONDS = 300.0
DRIFT_TRIALS = 100
DATABASE_ROOM = 16 << 20


@dataclass
class Lane:
    """A runner, and what the loop knows of it."""

    runner: Runner
    anchored: bool = False
    baseline_times: deque[float] = field(default_factory=lambda: deque(maxlen=3))
    drift_due: float = 0.0
    trials: int = 0
    upcoming: deque[int] = field(default_factory=deque)


class Tuning:
    def __init__(
        self,
        plan: Plan,
        options: Options,
        database: Database,
        presence: Presence,
        progress: Progress,
        stop: threading.Event,
    ) -> None:
        self.plan, self._options, self._progress, self._stop = plan, options, progress, stop
        self._folder = database.location.file and database.location.file.parent
        self.store = StudyStore(database, presence, plan.facts, distributions(plan.pool))
        self.lanes = [Lane(runner) for runner in plan.runners]
        self.done = False
        self.soaked: dict[int, int] = {}  # calls by trial id, outside the finals
        self._estimate_failed = False
        self._measured = plan.facts["latency_source"] == "measured"
        self._limits = limits_of(self.store.header())

        source, hints = database.read(lambda connection: warm_start(connection, plan))
        if source:
            progress.say(f"Warm start: {len(hints)} hints from {source}.")
        prior = (lambda row: self._estimate(plan.pool[row])) if plan.prior else None
        sampler = make_sampler(options.sampler, plan.pool, seed=options.seed, prior=prior, hints=hints)
        self._picker = Picker(plan, sampler, plan.facts["gate"] == "exact")
        self.ledger = Ledger(self.store, plan, self._picker)
        self.ledger.schedule_retries(options.retry)
        others = [trial for trial in self.ledger.trials.values() if not trial.is_baseline]
        elsewhere = sum(self.ledger.listed_row(trial) is None for trial in others)
        self.budget = options.trials
        if self.budget is None and options.time is None and plan.facts["device"] in DEFAULT_TRIALS:
            # Trials outside a narrowed pool do not use up the default.
            self.budget = DEFAULT_TRIALS[plan.facts["device"]] + elsewhere
        self.exhausted_at = len(plan.pool) + elsewhere  # the study's count of trials once all are tried

    def search(self, deadline: float = math.inf, trials: float = math.inf) -> None:
        """Run trials until the deadline, until `trials` more have run, or until nothing is left."""
        self._deadline, self._allowance = deadline, trials
        if self.ledger.baseline_due:
            self._on_one_lane(self._anchor)
        if len(self.lanes) == 1:
            return self._drive(self.lanes[0])
        with ThreadPoolExecutor(len(self.lanes)) as threads:
            jobs = [(lane, threads.submit(self._drive_beside_others, lane)) for lane in self.lanes]
        for lane, job in jobs:
            try:
                job.result()
            except CardLost:
                self.lanes.remove(lane)
                if not self.lanes:
                    raise

    def conclude(self, deadline: float = math.inf) -> None:
        """The finals of a measured study, and any soak that was asked for."""
        self._on_one_lane(lambda lane: self._conclude_on(lane, deadline))

    def rest(self) -> None:
        for runner in self.plan.runners:
            runner.rest()

    def _on_one_lane(self, work: Callable[[Lane], None]) -> None:
        """The first lane does the work, or the next if its card is lost."""
        while True:
            try:
                return work(self.lanes[0])
            except CardLost as error:
                self.lanes.pop(0)
                if not self.lanes:
                    raise
                self._warn(str(error))

    def _warn(self, text: str) -> None:
        self.plan.notes.append(text)
        self._progress.say(text)

    def _conclude_on(self, lane: Lane, deadline: float) -> None:
        soak = self._options.soak
        if not isinstance(lane.runner, DeviceRunner) or not (self._measured or soak):
            return
        for other in self.lanes[1:]:
            other.runner.rest()
        while not self.store.take_finals():
            self._wait()
        try:
            finals = Finals(self.store, lane.runner, self.ledger.refresh, self._progress.say)
            while soak and (trial := self._to_soak()):
                self._anchor(lane)
                with contextlib.suppress(Withdrawn):  # then the next best has its turn
                    self.soaked[trial.id] = finals.soak(trial.id, soak)
                    break
            if self._measured and (finals.due or (soak and not self.ledger.by_hand)):
                self._anchor(lane)
                finals.run(self._options.seed, deadline, soak)
        finally:
            self.store.release_finals()

    def _to_soak(self) -> Row | None:
        """The config given by hand, or the simulator's winner. A card's winner is soaked by the finals."""
        ledger = self.ledger
        ledger.refresh()
        trial = ledger.by_hand or (None if self._measured else ledger.best or ledger.baseline)
        return trial if trial and trial.status in ("ok", "not_identical") else None

    def _drive_beside_others(self, lane: Lane) -> None:
        try:
            self._drive(lane)
        except CardLost as error:
            self._warn(str(error))
            raise
        except BaseException:
            self._allowance = 0  # the others end with the trial that they are on
            raise

    def _drive(self, lane: Lane) -> None:
        ahead = None
        try:
            while time.monotonic() < self._deadline and self._allowance > 0:
                if self._stop.is_set():
                    raise Interrupted
                if not self._line_up(lane, ahead):
                    if not self.ledger.running and not any(other.upcoming for other in self.lanes):
                        self.done = True
                        return
                    self._wait()  # for others' trials, which come to us if their command dies
                    self.store.reclaim()
                    continue
                self._anchor(lane)
                if ahead is None and self._options.compile_ahead and isinstance(lane.runner, DeviceRunner):
                    ahead = CompileAhead(lane.runner, self._options.compile_ahead)
                lane.runner.ready()
                self._watch_drift(lane)
                if ahead:
                    ahead.hand_over(self.plan.pool[lane.upcoming[0]])
                self._try_next(lane)
        finally:
            with self.ledger.lock:
                while lane.upcoming:
                    self._picker.again(lane.upcoming.pop())
            if ahead:
                ahead.close()

    def _line_up(self, lane: Lane, ahead: CompileAhead | None) -> bool:
        """Pick the lane's next config, and those to compile ahead. False if none is left."""
        with self.ledger.lock:
            self.ledger.refresh()
            room = (self.budget or math.inf) - len(self.ledger.trials)
            if room <= 0:  # only trials that were cut short may still run
                taken = {row for other in self.lanes if other is not lane for row in other.upcoming}
                lane.upcoming = deque([row for row in self.ledger.cut_short() if row not in taken][:1])
            while len(lane.upcoming) < min(room, 1 + (ahead.depth if ahead else 0)):
                if (row := self._picker.next()) is None:
                    break
                if ahead and lane.upcoming:
                    ahead.expect(self.plan.pool[row])
                lane.upcoming.append(row)
            return bool(lane.upcoming)

    def _try_next(self, lane: Lane) -> None:
        if self._folder:
            require_room(self._folder, DATABASE_ROOM)
        with self.ledger.lock:
            if self._allowance <= 0:
                return
            candidate = self.plan.pool[lane.upcoming.popleft()]
            fault = None
            try:
                facts = self.plan.describe(candidate)
            except UsageError as error:  # the space's own rule raised, which need not end the night
                facts, fault = UNDESCRIBED, Outcome("invalid", str(error))
            trial_id = self._claim(lane, candidate, facts)
            if trial_id is None:
                return
            self._allowance -= 1
            self.ledger.refresh()
        scale = 1.0
        if lane.baseline_times and self.ledger.baseline and self.ledger.baseline.latency_us:
            scale = self.ledger.baseline.latency_us / statistics.median(lane.baseline_times)
        with self._interruptible(trial_id):
            best = self.ledger.best.score_us / scale if self.ledger.best else None
            outcome = fault or self._believed(candidate, lane.runner.evaluate(candidate, self._limits, best))
        self._finish(trial_id, outcome, outcome.latency_us and outcome.latency_us * scale)
        lane.trials += 1
        if lane.trials % 20 == 0:
            self.store.reclaim()

    def _anchor(self, lane: Lane) -> None:
        """Run the baseline on this runner, and record it if it is not on record."""
        baseline = self.plan.baseline
        orphaned = self.ledger.baseline is not None and self.ledger.baseline.status == "interrupted"
        if baseline is None or (lane.anchored and not orphaned):
            return
        if lane.anchored:
            lane.runner.rest()
        unrecorded = self.ledger.baseline_due
        trial_id = self._claim(lane, baseline, self.plan.describe(baseline)) if unrecorded else None
        with self._interruptible(trial_id):
            outcome = self._believed(baseline, lane.runner.anchor(baseline, self._limits))
        status, reason = assess(outcome, self._limits, "accurate")
        if status == "ok":
            self._limits = self.store.set_anchor(anchor_of(outcome.figures))
        if trial_id is not None:
            self._finish(trial_id, outcome, outcome.latency_us)
        if status != "ok":
            failure = AutotuneError if unrecorded or len(self.lanes) == 1 else CardLost
            where = f" on {lane.runner.name}" if lane.runner.name else ""
            raise failure(f"The baseline ({baseline}) fails its own gates{where}: {status}, {reason}.")
        lane.anchored = True

    def _watch_drift(self, lane: Lane) -> None:
        """Re-time the baseline now and then. Times are compared through each card's latest few."""
        runner, baseline = lane.runner, self.plan.baseline
        due = time.monotonic() > lane.drift_due or lane.trials % DRIFT_TRIALS == DRIFT_TRIALS - 1
        if not (self._measured and due and baseline and isinstance(runner, DeviceRunner)):
            return
        for _ in range(1 if lane.baseline_times else 3):
            if latency := runner.sample(baseline).latency_us:
                lane.baseline_times.append(latency)
                self.store.record_drift(runner.name, latency, runner.clock_mhz())
        lane.drift_due = time.monotonic() + DRIFT_SECONDS
        runner.ready()

    def _claim(self, lane: Lane, candidate: Candidate, facts: Mapping[str, Any]) -> int | None:
        facts = {**facts, "is_baseline": candidate == self.plan.baseline, "card": lane.runner.name}
        with contextlib.suppress(BudgetSpent):
            return self.store.claim(candidate, facts, self.budget)
        return None

    def _finish(self, trial_id: int, outcome: Outcome, score: float | None) -> None:
        self.store.finish(trial_id, outcome, score)
        with self.ledger.lock:
            self._progress.trial(self.ledger.refresh()[trial_id], self.ledger.best, len(self.ledger.trials))

    def _believed(self, candidate: Candidate, outcome: Outcome) -> Outcome:
        """The simulator's clock means nothing, so its times give way to the estimate."""
        if self.plan.facts["device"] != "sim" or outcome.latency_us is None:
            return outcome
        return replace(outcome, latency_us=self._estimate(candidate), spread_us=None)

    def _estimate(self, candidate: Candidate) -> float | None:
        """Beside a device the estimate only guides, so one that fails for some configs ends nothing."""
        try:
            return self.plan.prior(candidate) if self.plan.prior else None
        except UsageError as error:
            if self.plan.facts["device"] not in ("card", "sim"):
                raise
            if not self._estimate_failed:
                self._estimate_failed = True
                self._warn(f"Configs whose estimate fails are searched without one: {error}")
            return None

    @contextlib.contextmanager
    def _interruptible(self, trial_id: int | None) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if trial_id is not None:
                self.store.finish(
                    trial_id, Outcome("interrupted", str(error) or "the study was stopped"), None
                )
            raise

    def _wait(self) -> None:
        if self._stop.wait(0.2):
            raise Interrupted
