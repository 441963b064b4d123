"""A study's trials as this run judges them, kept in step with the store, which other commands also write."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from autotune.judge.records import Description, Trial
from autotune.judge.winners import fastest
from autotune.space.outcome import HAZARDS, UNFINISHED, Outcome
from autotune.space.pool import Candidate
from autotune.store.mirror import Enqueued
from autotune.store.study import BudgetSpent, StudyStore
from autotune.tuning.picker import Picker
from autotune.tuning.plan import StudyPlan
from autotune.tuning.progress import Progress

RETRIED = (*HAZARDS, "unsupported", "compile_error")  # what may have been the host's fault


class Trials:
    """Keeps the picker informed. Whoever uses either from several threads holds `lock`."""

    def __init__(self, store: StudyStore, plan: StudyPlan, progress: Progress) -> None:
        self._store, self._plan, self._progress = store, plan, progress
        self.lock = threading.RLock()
        self.retries: set[Candidate] = set()  # to be run again, although they have finished

    def restart(self, picker: Picker) -> None:
        """Read all the trials afresh, and tell a new picker of them."""
        self.picker = picker
        self.by_id: dict[int, Trial] = {}
        self.running: set[int] = set()
        self.baseline: Trial | None = None
        self.fastest: Trial | None = None
        self._revision = -1
        self._store.reclaim()
        self.refresh()

    def __len__(self) -> int:
        return len(self.by_id)

    def refresh(self) -> dict[int, Trial]:
        with self.lock:
            for trial in self._store.news(self._revision):
                self._revision = max(self._revision, trial.revision)
                self._take(trial)
            return self.by_id

    def listed(self) -> list[Trial]:
        """Those that are among the configs that this run searches."""
        return [trial for trial in self.by_id.values() if self._plan.listed_row(trial.candidate) is not None]

    def cut_short(self) -> list[int]:
        """The rows that are to be run again."""
        again = [
            trial
            for trial in self.by_id.values()
            if trial.status == "interrupted" or trial.candidate in self.retries
        ]
        rows = (self._plan.listed_row(trial.candidate) for trial in again if not trial.is_baseline)
        return [row for row in rows if row is not None]

    def untried_past_winners(self) -> int:
        tried = {trial.candidate.key for trial in self.by_id.values()}
        first = {self._plan.pool[row].key for row in self._plan.first}
        return len(first.intersection(self._plan.past_winners) - tried)

    @property
    def by_hand(self) -> Trial | None:
        """The one config that the user asked for, if the pool has no other."""
        return next(iter(self.listed()), None) if self._plan.listed == 1 else None

    def retry(self) -> None:
        """Run again what may have been the host's fault, or the one config that was asked for."""
        for trial in self.listed():
            wanted = trial.status in RETRIED or self._plan.listed == 1
            if wanted and not trial.is_baseline and trial.status not in UNFINISHED:
                self.retries.add(trial.candidate)
                self._take(trial)

    def claim(
        self,
        candidate: Candidate,
        description: Description,
        card: str | None,
        budget: int | None,
        again: bool,
        enqueued: Enqueued | None = None,
    ) -> int | None:
        self.retries.discard(candidate)
        with self.lock, contextlib.suppress(BudgetSpent):
            trial_id = self._store.claim(candidate, description, card, budget, again, enqueued)
            self.refresh()
            return trial_id
        return None

    def finish(self, trial_id: int, outcome: Outcome | None, score: float | None, retry: bool) -> None:
        self._store.finish(trial_id, outcome, score, retry)
        with self.lock:
            self._progress.trial(self.refresh()[trial_id], self.fastest, len(self))

    @contextlib.contextmanager
    def interruptible(self, trial_id: int | None) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if trial_id is not None:
                stopped = Outcome("interrupted", str(error) or "the study was stopped")
                self._store.finish(trial_id, stopped, None)
            raise

    def _take(self, trial: Trial) -> None:
        self.by_id[trial.id] = trial
        (self.running.add if trial.status == "running" else self.running.discard)(trial.id)
        if trial.is_baseline:
            self.baseline = trial
        if (row := self._plan.pool.find(trial.candidate)) is not None:
            if trial.status == "running":
                self.picker.running(row)
            elif trial.status != "interrupted" and trial.candidate not in self.retries:
                self.picker.finished(row, trial.status, trial.score_us, trial.bit_identical)
            elif not trial.is_baseline:
                self.picker.again(row)
        led = self.fastest is not None and self.fastest.id == trial.id
        rivals = self.by_id.values() if led else filter(None, (self.fastest, trial))
        self.fastest = fastest(rival for rival in rivals if rival.may_win and rival.score_us)
