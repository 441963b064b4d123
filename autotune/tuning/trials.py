"""A study's trials as this run judges them, kept in step with the store, which other commands also write."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace

from autotune.errors import UsageError
from autotune.judge.records import Trial
from autotune.judge.results import fastest
from autotune.search import make_sampler
from autotune.search.steering import distributions
from autotune.space.gates import HAZARDS, UNFINISHED, Outcome
from autotune.space.pool import Candidate
from autotune.store.study import StudyStore
from autotune.tuning.earlier import WarmStart
from autotune.tuning.options import Options
from autotune.tuning.picker import Picker
from autotune.tuning.planning import StudyPlan
from autotune.tuning.resources import Resources

RETRIED = (*HAZARDS, "unsupported", "compile_error")  # what may have been the host's fault


class Trials:
    """Opens the plan's study, and keeps the picker informed. Threads use either under `lock`."""

    def __init__(self, plan: StudyPlan, options: Options, resources: Resources) -> None:
        self.plan, self.options, self.progress = plan, options, resources.progress
        ranges, private = distributions(plan.pool), options.for_budget
        self.store = StudyStore(resources.heartbeat, plan.facts, ranges, plan.review, plan.is_stale, private)
        self._warm_start = WarmStart(plan.pool, self.store, self.progress.say)
        self._estimate_has_failed = False
        self.lock = threading.RLock()
        self.retries: set[Candidate] = set()  # to be run again, although they have finished
        self.ran: set[int] = set()  # the ids of those that this command has put through the gates
        self.restart(self.store.study.repairing)
        for trial in self.listed() if options.retry else ():
            wanted = trial.status in RETRIED or plan.listed == 1  # which is the one config that was asked for
            if wanted and not trial.is_baseline and trial.status not in UNFINISHED:
                self.retries.add(trial.candidate)
                self._take(trial)

    def restart(self, repairing: bool) -> None:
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
        if self.fastest and self.fastest.id == trial.id:  # The leader has changed, so any may be ahead now.
            rivals = [*self.by_id.values()]
        else:
            rivals = [self.fastest or trial, trial]
        self.fastest = fastest(rival for rival in rivals if rival.may_win and rival.score_us)
        row = self.plan.pool.find(trial.candidate)
        if row is None:
            return
        if trial.status == "running":
            self.picker.running(row)
        elif not self._is_cut_short(trial):
            self.picker.finished(row, trial.status, trial.score_us, trial.bit_identical)
        elif not trial.is_baseline:
            self.picker.again(row)

    def _is_cut_short(self, trial: Trial) -> bool:
        return trial.status == "interrupted" or trial.candidate in self.retries
