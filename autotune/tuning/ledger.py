"""A study's trials as they stand in the store, which other commands may also write."""

from __future__ import annotations

import threading

from autotune.space.outcome import HAZARDS, UNFINISHED
from autotune.store.study import Row, StudyStore, candidate_of
from autotune.tuning.picker import Picker
from autotune.tuning.plan import Plan

RETRIED = (*HAZARDS, "unsupported", "compile_error")


class Ledger:
    """Keeps the picker informed. Whoever uses either from several threads holds `lock`."""

    def __init__(self, store: StudyStore, plan: Plan, picker: Picker) -> None:
        self._store, self._plan, self._picker = store, plan, picker
        self.lock = threading.RLock()
        self.trials: dict[int, Row] = {}  # by id
        self.running: set[int] = set()
        self.baseline: Row | None = None
        self.best: Row | None = None
        self._rows: dict[int, int | None] = {}
        store.reclaim()
        self.refresh()

    def refresh(self) -> dict[int, Row]:
        with self.lock:
            for trial in self._store.news():
                self._take(trial)
            return self.trials

    def listed_row(self, trial: Row) -> int | None:
        """The trial's row, if it is among those that this command searches."""
        row = self._rows[trial.id]
        return row if row is not None and row < self._plan.listed else None

    def cut_short(self) -> list[int]:
        """The rows whose trials were interrupted."""
        rows = (self.listed_row(trial) for trial in self.trials.values() if trial.status == "interrupted")
        return [row for row in rows if row is not None]

    @property
    def baseline_due(self) -> bool:
        return self._plan.baseline is not None and (
            self.baseline is None or self.baseline.status in UNFINISHED
        )

    @property
    def by_hand(self) -> Row | None:
        """The one config that the user asked for, if the pool has no other."""
        listed = (trial for trial in self.trials.values() if self.listed_row(trial) is not None)
        return next(listed, None) if self._plan.listed == 1 else None

    def schedule_retries(self, asked: bool) -> None:
        """A failed baseline always runs again. If `asked`, so does what may have been the host's fault."""
        for trial in list(self.trials.values()):
            if trial.is_baseline:
                again = trial.status != "ok" and self._plan.facts["device"] != "replay"
            else:
                # A config that was once unstable is not cleared by one good run.
                eligible = trial.status in RETRIED or (self._plan.listed == 1 and trial.status != "unstable")
                again = asked and eligible and self.listed_row(trial) is not None
            if again and trial.status not in UNFINISHED:
                self._store.overrule(trial.id, "interrupted", f"to be run again; it was {trial.status}")
        self.refresh()

    def _take(self, trial: Row) -> None:
        self.trials[trial.id] = trial
        (self.running.add if trial.status == "running" else self.running.discard)(trial.id)
        if trial.is_baseline:
            self.baseline = trial
        if trial.id not in self._rows:
            self._rows[trial.id] = self._plan.pool.find(candidate_of(trial))
        if (row := self._rows[trial.id]) is not None:
            if trial.status == "running":
                self._picker.running(row)
            elif trial.status != "interrupted":
                self._picker.finished(row, trial.status, trial.score_us, trial.bit_identical)
            elif not trial.is_baseline:
                self._picker.again(row)
        rivals = self.trials.values() if self.best and self.best.id == trial.id else (self.best, trial)
        timed = [
            rival for rival in rivals if rival and rival.status == "ok" and rival.ranked and rival.score_us
        ]
        self.best = min(timed, key=lambda rival: rival.score_us, default=None)
