"""What every part of a study's tuning works with: its plan, its store and its runners."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from autotune.device.job import Runner
from autotune.device.recovery import CardAway, CardLost
from autotune.errors import Interrupted, UsageError
from autotune.search.steering import distributions
from autotune.space.gates import Outcome
from autotune.space.pool import Candidate
from autotune.store.study import StudyStore
from autotune.tuning.options import Options
from autotune.tuning.planning import StudyPlan
from autotune.tuning.resources import Resources

WAIT_SECONDS = 0.2


@dataclass
class RunnerState:
    """A runner, and what the study knows of it."""

    runner: Runner
    anchored: bool = False  # it has run the baseline
    baseline_times: deque[float] = field(default_factory=lambda: deque(maxlen=3))
    drift_due: float = 0.0  # when the baseline is to be timed again
    trials: int = 0
    upcoming: deque[int] = field(default_factory=deque)  # the rows of the pool that it runs next


RunnerWork = Callable[[RunnerState], None]


class Runners:
    """Hands work to the runners. `CardLost` is raised only when the last of them is gone."""

    def __init__(self, runners: Sequence[Runner], stop: threading.Event, warn: Callable[[str], None]) -> None:
        self.states = [RunnerState(runner) for runner in runners]
        self._stop, self._warn = stop, warn

    def on_one(self, work: RunnerWork) -> None:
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
                self._warn(str(error))

    def on_all(self, work: RunnerWork) -> None:
        """Every runner does the work, each in a thread of its own."""

        def warn_at_once(state: RunnerState) -> None:
            try:
                work(state)
            except CardLost as error:
                self._warn(str(error))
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


class StudyContext:
    """Opens the plan's study in the database."""

    def __init__(self, plan: StudyPlan, options: Options, resources: Resources) -> None:
        self.plan, self.options = plan, options
        self.database, self.progress = resources.database, resources.progress
        self.store = StudyStore(
            self.database,
            resources.heartbeat,
            plan.facts,
            distributions(plan.pool),
            plan.review,
            plan.is_stale,
            options.for_budget,
        )
        self.runners = Runners(plan.runners, resources.stop, self.warn)
        self._estimate_has_failed = False

    def warn(self, text: str) -> None:
        """Say it now, and again in the summary."""
        self.plan.notes.append(text)
        self.progress.say(text)

    def without_sim_time(self, candidate: Candidate, outcome: Outcome) -> Outcome:
        """The simulator's clock means nothing, so its times give way to the estimate."""
        if self.plan.facts.device != "sim" or outcome.latency_us is None:
            return outcome
        return replace(outcome, latency_us=self.estimate(candidate), spread_us=None)

    def estimate(self, candidate: Candidate) -> float | None:
        """Beside a device the estimate only guides, so one that fails for some configs ends nothing."""
        try:
            return self.plan.prior(candidate) if self.plan.prior else None
        except UsageError as error:
            if not self.plan.facts.ran_on_ttnn:
                raise
            if not self._estimate_has_failed:
                self._estimate_has_failed = True
                self.warn(f"Configs whose estimate fails are searched without one: {error}")
            return None
