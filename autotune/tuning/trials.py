"""A study under way: its trials as this run judges them, and the baseline that each runner runs first."""

import contextlib
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from autotune.device.job import Runner
from autotune.device.recovery import CardLost
from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError, UsageError
from autotune.judge.records import Trial
from autotune.judge.results import fastest
from autotune.search import make_sampler
from autotune.search.steering import distributions
from autotune.space.gates import HAZARDS, UNFINISHED, Outcome, anchor_of, assess, checked_against
from autotune.space.pool import Candidate
from autotune.store.study import StudyStore
from autotune.tuning.earlier import WarmStart
from autotune.tuning.options import Options
from autotune.tuning.picker import Picker
from autotune.tuning.planning import StudyPlan
from autotune.tuning.resources import Resources

RETRIED = (*HAZARDS, "unsupported", "compile_error")  # what may have been the host's fault
BASELINE_TRIES = 3  # The model runs it all day, so a hang is more likely the host's.


@dataclass
class RunnerState:
    runner: Runner
    anchored: bool = False  # it has run the baseline, for its bits, its errors and its time
    baseline_times: deque[float] = field(default_factory=lambda: deque(maxlen=3))
    drift_due: float = 0.0  # when the baseline is to be timed again
    trials: int = 0
    upcoming: deque[int] = field(default_factory=deque)  # the rows of the pool that it runs next


class Trials:
    """Keeps the picker in step with the store, which other commands also write. Threads take `lock`."""

    def __init__(self, plan: StudyPlan, options: Options, resources: Resources) -> None:
        self.plan, self.options, self.progress = plan, options, resources.progress
        self.pause = resources.supervision.pause
        ranges, private = distributions(plan.pool), options.for_budget
        self.store = StudyStore(resources.heartbeat, plan.facts, ranges, plan.review, plan.is_stale, private)
        self._warm_start = WarmStart(plan.pool, self.store, self.progress.say)
        self._estimate_has_failed = False
        self.lock = threading.RLock()
        self.retries: set[Candidate] = set()  # to be run again, although they have finished
        self.ran: set[int] = set()  # the ids of those that this command has put through the gates
        self.states = [RunnerState(runner) for runner in plan.runners]  # of those that are not lost
        self._restart(self.store.study.repairing)
        for trial in self.listed() if options.retry else ():
            wanted = trial.status in RETRIED or plan.listed == 1  # which is the one config that was asked for
            if wanted and not trial.is_baseline and trial.status not in UNFINISHED:
                self.retries.add(trial.candidate)
                self._take(trial)
        # A baseline that failed is recorded again by every command.
        failed = not self.baseline or self.baseline.status != "ok" or self.store.study.repairing
        self._record_again = (options.retry or failed) and plan.today is not None

    def _restart(self, repairing: bool) -> None:
        """Judge all the trials afresh, and start a search that knows of them."""
        self.store.adopt(repairing)
        plan, options = self.plan, self.options
        prior = (lambda row: self._estimate(plan.pool[row])) if plan.prior else None
        self._sampler = make_sampler(options.sampler, plan.pool, seed=options.seed, prior=prior)
        self._sampler.hint(self._warm_start.hints)
        # Without a reference, only the baseline's bits pass any gate.
        exact = plan.facts.gate == "exact" or self.store.study.checked_against == "baseline"
        self.picker = Picker(plan, self._sampler, exact and not repairing, options.drop_in)
        self.by_id: dict[int, Trial] = {}
        self.baseline: Trial | None = None
        self.fastest: Trial | None = None
        self._revision = -1
        self.store.reclaim()
        self.refresh()

    def __len__(self) -> int:
        return len(self.by_id)

    def refresh(self) -> dict[int, Trial]:
        """Read what any command has changed, and return all the trials by id."""
        with self.lock:
            for trial in self.store.news(self._revision):
                self._revision = max(self._revision, trial.revision)
                self._take(trial)
            return self.by_id

    def learn_from_others(self) -> None:
        """Tell the search what related studies have found, tonight's among them."""
        if self.options.sampler == "pool" and self._warm_start.refresh():
            self._sampler.hint(self._warm_start.hints)

    def any_running(self) -> bool:
        with self.lock:
            return any(trial.status == "running" for trial in self.by_id.values())

    def listed(self) -> list[Trial]:
        """Those that are among the configs that this run searches."""
        return [trial for trial in self.by_id.values() if self.plan.listed_row(trial.candidate) is not None]

    def cut_short(self) -> list[int]:
        """The rows that are to be run again."""
        again = filter(self._is_cut_short, self.by_id.values())
        rows = (self.plan.listed_row(trial.candidate) for trial in again if not trial.is_baseline)
        return [row for row in rows if row is not None and self.picker.searched[row]]

    @property
    def by_hand(self) -> Trial | None:
        """The one config that the user asked for, if the pool has no other."""
        return next(iter(self.listed()), None) if self.plan.listed == 1 else None

    def finish(self, trial_id: int, outcome: Outcome | None, score: float | None, retry: bool) -> None:
        self.store.finish(trial_id, outcome, score, retry)
        with self.lock:
            if outcome:
                self.ran.add(trial_id)
            self.progress.trial(self.plan.facts, self.refresh()[trial_id], self.fastest, len(self))

    @contextlib.contextmanager
    def interruptible(self, trial_id: int | None) -> Iterator[None]:
        """Records a trial as interrupted if the block raises, so that it runs again."""
        try:
            yield
        except BaseException as error:
            if trial_id is not None:
                stopped = Outcome("interrupted", str(error) or "the study was stopped")
                self.store.finish(trial_id, stopped, None, retry=False)
            raise

    def warn(self, text: str) -> None:
        """Say it now, and again in the summary."""
        self.plan.notes.append(text)
        self.progress.say(text)

    def without_sim_time(self, candidate: Candidate, outcome: Outcome) -> Outcome:
        """The simulator's clock means nothing, so its times give way to the estimate."""
        if self.plan.facts.device != "sim" or outcome.latency_us is None:
            return outcome
        return replace(outcome, latency_us=self._estimate(candidate), spread_us=None)

    @property
    def baseline_due(self) -> bool:
        """Whether the baseline's next run is to be recorded as its trial."""
        known = self.baseline
        return bool(self.plan.baseline) and (self._record_again or not known or known.status in UNFINISHED)

    def anchor(self, state: RunnerState) -> None:
        """Run the baseline on this runner, unless that was done and its trial is on record."""
        runner, baseline = state.runner, self.plan.baseline
        orphaned = self.baseline is not None and self.baseline.status == "interrupted"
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
        may_be_repaired = self.plan.today is not None and (recording or self.store.study.repairing)
        if status != "ok" and not (status == "inaccurate" and may_be_repaired):
            # If it has passed before, the other cards may go on.
            kind = AutotuneError if recording or len(self.states) == 1 else CardLost
            where = f" on {runner.name}" if runner.name else ""
            raise kind(f"The baseline ({baseline}) fails its own gates{where}: {status}, {reason}.")
        self._record_again, state.anchored = False, True
        if recording and self.baseline and self.baseline.status != "running":
            self._decide_on_repair(self.baseline)

    def _run_baseline(self, runner: Runner, baseline: Candidate, recording: bool) -> tuple[str, str]:
        """The status of one run, and the reason for it."""
        study, known, trial_id = self.store.study, self.baseline, None
        if recording:
            description = self.plan.describe(baseline, study)
            trial_id = self.store.claim(baseline, description, runner.name, self._record_again)
            self.refresh()
        with self.interruptible(trial_id):
            outcome = runner.anchor(baseline, study.limits)
        outcome = self.without_sim_time(baseline, outcome)
        status, reason = assess(outcome, study.limits, "accurate")
        if status == "ok":
            self.store.set_anchor(anchor_of(outcome.figures))
        if trial_id is not None:
            self.store.set_checked_against(checked_against(outcome.figures))
            # The other trials' scores are on the scale of its first time.
            score = known.score_us if known and known.score_us else outcome.latency_us
            self.finish(trial_id, outcome, score, retry=False)
        return status, reason

    def _decide_on_repair(self, baseline: Trial) -> None:
        """An inaccurate baseline turns the study into a search for a repair, which judges trials anew."""
        if repairing := baseline.status == "inaccurate":
            self.progress.say(
                f"The baseline of {self.plan.facts.space} is inaccurate: {baseline.reason}. "
                "Searching on against the reference, for a repair that changes the bits."
            )
        if repairing != self.store.study.repairing or self.store.study.checked_against == "baseline":
            self._restart(repairing)

    def _estimate(self, candidate: Candidate) -> float | None:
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

    def _take(self, trial: Trial) -> None:
        self.by_id[trial.id] = trial
        if trial.is_baseline:
            self.baseline = trial
        leader_changed = self.fastest and self.fastest.id == trial.id  # so that any may be ahead now
        rivals = self.by_id.values() if leader_changed else [self.fastest or trial, trial]
        self.fastest = fastest(rival for rival in rivals if rival.may_win and rival.score_us)
        if (row := self.plan.pool.find(trial.candidate)) is None:
            return
        if trial.status == "running":
            self.picker.running(row)
        elif not self._is_cut_short(trial):
            self.picker.finished(row, trial.status, trial.score_us, trial.bit_identical)
        elif not trial.is_baseline:
            self.picker.again(row)

    def _is_cut_short(self, trial: Trial) -> bool:
        return trial.status == "interrupted" or trial.candidate in self.retries
