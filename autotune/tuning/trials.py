"""A study's trials as this run judges them, kept in step with the store, which other commands also write."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from autotune.judge.records import Description, Trial
from autotune.judge.results import fastest
from autotune.search import make_sampler
from autotune.space.gates import HAZARDS, UNFINISHED, Outcome
from autotune.space.pool import Candidate
from autotune.store.mirror import Enqueued
from autotune.tuning.context import StudyContext
from autotune.tuning.earlier import WarmStart
from autotune.tuning.picker import Picker

RETRIED = (*HAZARDS, "unsupported", "compile_error")  # what may have been the host's fault


class Trials:
    """Keeps the picker informed. Whoever uses either from several threads holds `lock`."""

    def __init__(self, context: StudyContext) -> None:
        self._context, self._store, self._plan = context, context.store, context.plan
        self._warm_start = WarmStart(context)
        self.lock = threading.RLock()
        self.retries: set[Candidate] = set()  # to be run again, although they have finished
        self.ran: set[int] = set()  # the ids of those that this command has put through the gates
        self.restart(self._store.study.repairing)
        if context.options.retry:
            self._retry()

    def restart(self, repairing: bool) -> None:
        """Judge all the trials afresh, and start a search that knows of them."""
        self._store.adopt(repairing)
        self.picker = self._new_picker()
        self.by_id: dict[int, Trial] = {}
        self.baseline: Trial | None = None
        self.fastest: Trial | None = None
        self._revision = -1
        self._store.reclaim()
        self.refresh()

    def __len__(self) -> int:
        return len(self.by_id)

    def refresh(self) -> dict[int, Trial]:
        """Read what any command has changed, and return all the trials by id."""
        with self.lock:
            for trial in self._store.news(self._revision):
                self._revision = max(self._revision, trial.revision)
                self._take(trial)
            return self.by_id

    def learn_from_others(self) -> None:
        """Tell the search what related studies have found, tonight's among them."""
        if self._context.options.sampler == "pool" and self._warm_start.refresh():
            self._sampler.hint(self._warm_start.hints)

    def any_running(self) -> bool:
        with self.lock:
            return any(trial.status == "running" for trial in self.by_id.values())

    def listed(self) -> list[Trial]:
        """Those that are among the configs that this run searches."""
        return [trial for trial in self.by_id.values() if self._plan.listed_row(trial.candidate) is not None]

    def cut_short(self) -> list[int]:
        """The rows that are to be run again."""
        again = [
            trial for trial in self.by_id.values() if self._is_cut_short(trial) and not trial.is_baseline
        ]
        rows = (self._plan.listed_row(trial.candidate) for trial in again)
        return [row for row in rows if row is not None and self.picker.searches(row)]

    def count_unlisted(self) -> int:
        """How many trials, apart from the baseline, are of configs that this run does not search."""
        others = [trial for trial in self.by_id.values() if not trial.is_baseline]
        return sum(self._plan.listed_row(trial.candidate) is None for trial in others)

    def count_untried_past_winners(self) -> int:
        tried = {trial.candidate.key for trial in self.by_id.values()}
        first = {self._plan.pool[row].key for row in self._plan.first if self.picker.searches(row)}
        return len(first.intersection(self._plan.past_winners) - tried)

    @property
    def by_hand(self) -> Trial | None:
        """The one config that the user asked for, if the pool has no other."""
        return next(iter(self.listed()), None) if self._plan.listed == 1 else None

    def claim(
        self,
        candidate: Candidate,
        description: Description,
        card: str | None,
        budget: int | None,
        again: bool,
        enqueued: Enqueued | None = None,
    ) -> int | None:
        """The id of the config's trial, or None if it is another command's or the budget is spent."""
        self.retries.discard(candidate)
        with self.lock:
            trial_id = self._store.claim(candidate, description, card, budget, again, enqueued)
            self.refresh()
            return trial_id

    def finish(self, trial_id: int, outcome: Outcome | None, score: float | None, retry: bool) -> None:
        self._store.finish(trial_id, outcome, score, retry)
        with self.lock:
            if outcome:
                self.ran.add(trial_id)
            self._context.progress.trial(self._plan.facts, self.refresh()[trial_id], self.fastest, len(self))

    @contextlib.contextmanager
    def interruptible(self, trial_id: int | None) -> Iterator[None]:
        """Records a trial as interrupted if the block raises, so that it runs again."""
        try:
            yield
        except BaseException as error:
            if trial_id is not None:
                stopped = Outcome("interrupted", str(error) or "the study was stopped")
                self._store.finish(trial_id, stopped, None)
            raise

    def _new_picker(self) -> Picker:
        plan, options = self._plan, self._context.options
        prior = (lambda row: self._context.estimate(plan.pool[row])) if plan.prior else None
        self._sampler = make_sampler(options.sampler, plan.pool, seed=options.seed, prior=prior)
        self._sampler.hint(self._warm_start.hints)
        study = self._store.study  # Without a reference, only the baseline's bits pass any gate.
        exact = (plan.facts.gate == "exact" or study.checked_against == "baseline") and not study.repairing
        return Picker(plan, self._sampler, exact, options.drop_in)

    def _retry(self) -> None:
        """Run again what may have been the host's fault, or the one config that was asked for."""
        for trial in self.listed():
            wanted = trial.status in RETRIED or self._plan.listed == 1
            if wanted and not trial.is_baseline and trial.status not in UNFINISHED:
                self.retries.add(trial.candidate)
                self._take(trial)

    def _take(self, trial: Trial) -> None:
        self.by_id[trial.id] = trial
        if trial.is_baseline:
            self.baseline = trial
        self._tell_the_picker(trial)
        if self.fastest and self.fastest.id != trial.id:
            rivals = [self.fastest, trial]
        elif self.fastest:  # The leader itself has changed, so any other may be ahead now.
            rivals = list(self.by_id.values())
        else:
            rivals = [trial]
        self.fastest = fastest(rival for rival in rivals if rival.may_win and rival.score_us)

    def _tell_the_picker(self, trial: Trial) -> None:
        row = self._plan.pool.find(trial.candidate)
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
