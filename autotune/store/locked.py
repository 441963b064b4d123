"""Adds attempts, and keeps the judge's verdicts stored for the views and for Optuna.

Every call belongs inside a `Database.write`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields

import sqlalchemy as sa
from optuna.storages import RDBStorage

from autotune.judge.records import Description, Study, Test, Trial
from autotune.judge.verdicts import NO_FAULT_OF_THE_CONFIG
from autotune.judge.winners import winners
from autotune.space.outcome import Outcome
from autotune.store import reading
from autotune.store.mirror import Mirror
from autotune.store.schema import attempts, now, storable, studies, trials

VERDICT = ("status", "reason", "bit_identical", *(field.name for field in fields(Description)))


@dataclass
class LockedStudy:
    """One study, locked for the rest of the transaction."""

    connection: sa.Connection
    optuna: RDBStorage
    study: Study

    @classmethod
    def lock(
        cls, connection: sa.Connection, optuna: RDBStorage, study_id: int, **values: object
    ) -> LockedStudy:
        """Updating the study's row first makes its writers take turns, on PostgreSQL too."""
        connection.execute(
            studies.update().where(studies.c.id == study_id).values(revision=studies.c.revision + 1, **values)
        )
        return cls(connection, optuna, reading.read_study(connection, study_id))

    def update_study(self, **values: object) -> None:
        self.connection.execute(studies.update().where(studies.c.id == self.study.id).values(values))
        self.study = reading.read_study(self.connection, self.study.id)

    def trials(self, *where: reading.Condition) -> list[Trial]:
        return reading.read_trials(self.connection, trials.c.study_id == self.study.id, *where)

    def trial(self, trial_id: int) -> Trial:
        return self.trials(trials.c.id == trial_id)[0]

    def add_attempt(self, trial: Trial, test: Test, outcome: Outcome, retry: bool = False) -> None:
        row = {
            "trial_id": trial.id,
            "test": test,
            "retry": retry,
            "failure": outcome.failure,
            "reason": storable(outcome.reason) or None,
            "complete": outcome.complete,
            "calls": outcome.calls,
            "latency_us": outcome.latency_us,
            "card": trial.card,
            "finished_at": now(),
            "figures": [asdict(item) for item in outcome.figures],
            "log": storable(outcome.log) or None,
        }
        self.connection.execute(attempts.insert(), row)

    def judge(self, stored: Sequence[Trial], today: Sequence[Trial] | None = None) -> list[Trial]:
        """Judge these trials as `today` describes them, and store what has changed."""
        judged = [judge.judged() for judge in reading.judges(self.connection, self.study, today or stored)]
        for before, after in zip(stored, judged, strict=True):
            if before != after:
                self.restate(before, {name: getattr(after, name) for name in VERDICT})
        return judged

    def judge_attempt(self, trial: Trial) -> None:
        """Judge a trial after a new attempt, and with it the same config in the other studies."""
        (judged,) = self.judge([trial])
        if judged.may_win or judged.id in (self.study.winner_id, self.study.drop_in_id):
            self.store_winners()
        if trial.subject is None:
            return
        elsewhere = [trials.c.subject == trial.subject, trials.c.id != trial.id, trials.c.status != "running"]
        for other in reading.read_trials(self.connection, *elsewhere):
            if judged.status not in NO_FAULT_OF_THE_CONFIG or other.failed or not judged.bit_identical:
                theirs = LockedStudy.lock(self.connection, self.optuna, other.study_id)
                theirs.judge([other])
                theirs.store_winners()

    def store_winners(self) -> None:
        study_id = self.study.id
        proof = reading.read_proof(self.connection, study_id) if self.study.measured else None
        finalists = reading.read_finalists(self.connection, study_id) if proof else {}
        found = winners(self.trials(trials.c.id.in_(list(finalists) or self._leaders())), proof, finalists)
        winner_id, drop_in_id = (trial.id if trial else None for trial in (found.best, found.drop_in))
        proved_at = proof.proved_at if proof and winner_id == proof.winner_id else None
        if (winner_id, drop_in_id, proved_at) != (
            self.study.winner_id,
            self.study.drop_in_id,
            self.study.finals_at,
        ):
            self.update_study(winner_id=winner_id, drop_in_id=drop_in_id, finals_at=proved_at)

    def restate(self, trial: Trial, values: Mapping[str, object]) -> None:
        """Change a trial's row, and its state in Optuna with it."""
        self.connection.execute(
            trials.update().where(trials.c.id == trial.id), {**values, "revision": self.study.revision}
        )
        status, reason = str(values.get("status", trial.status)), values.get("reason", trial.reason)
        if (status, reason) != (trial.status, trial.reason):
            mirror = Mirror(self.optuna, self.study.optuna_id)
            if trial.status != "running":
                mirror.reopen(self.connection, trial.optuna_id)
            mirror.settle(trial.optuna_id, status, str(reason or ""), trial.score_us)

    def _leaders(self) -> list[int]:
        """The fastest and the fastest drop-in, so that the judge need not be shown thousands."""
        passed = sa.select(trials.c.id).where(
            trials.c.study_id == self.study.id, trials.c.status == "ok", trials.c.ranked
        )
        first = passed.order_by(trials.c.score_us.is_(None), trials.c.score_us, trials.c.number).limit(1)
        return [*self.connection.scalars(first), *self.connection.scalars(first.where(trials.c.drop_in))]
