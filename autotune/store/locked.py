"""Changes one study's rows, and keeps the judge's verdicts stored for the views and for Optuna.

Every call belongs inside a `Database.write`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields

import sqlalchemy as sa
from optuna.storages import RDBStorage

from autotune.judge.records import SOAK_CALLS, Description, Study, Test, Trial
from autotune.judge.results import winners
from autotune.space.gates import CHECKS, Outcome
from autotune.store import reading
from autotune.store.mirror import Mirror
from autotune.store.schema import attempts, now, studies, trials

DIED = "its command died"
TOOK_THE_HOST_DOWN = "it was running both times that its command died, as when the host goes down"
# The columns of a trial that judging it can change.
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
        """Updating the study's row first makes its writers take turns, on PostgreSQL too.

        Each lock is a new revision, which marks the trials that change, so that readers fetch only those.
        """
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

    def add_attempt(
        self, trial: Trial, test: Test, outcome: Outcome, retry: bool = False, died: bool = False
    ) -> None:
        row = {
            **_outcome_columns(outcome),
            "trial_id": trial.id,
            "test": test,
            "retry": retry,
            "reason": outcome.reason or None,
            "calls": outcome.calls,
            "needs_retry": outcome.needs_retry,
            "died": died,
            "card": trial.card,
            "finished_at": now(),
        }
        self.connection.execute(attempts.insert(), row)

    def record_death(self, trial: Trial, test: Test) -> None:
        """Once is chance. A config that was running twice in a row when its command died is blamed."""
        if reading.died_in(self.connection, trial.id) and self.study.ran_on_ttnn and not trial.is_baseline:
            crash = Outcome("crash", TOOK_THE_HOST_DOWN, calls=SOAK_CALLS if test == "soak" else 0)
            self.add_attempt(trial, test, crash)
        else:
            self.add_attempt(trial, test, Outcome("interrupted", DIED), died=True)
        self.judge_attempt(trial)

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
            if judged.failed or other.failed or not judged.bit_identical:
                theirs = LockedStudy.lock(self.connection, self.optuna, other.study_id)
                theirs.judge([other])
                theirs.store_winners()

    def store_winners(self) -> None:
        study_id = self.study.id
        proof = reading.read_proof(self.connection, study_id) if self.study.measured else None
        finalists = reading.read_finalists(self.connection, study_id) if proof else {}
        contenders = list(finalists) or reading.read_leaders(self.connection, study_id, 1)
        found = winners(self.trials(trials.c.id.in_(contenders)), proof)
        winner_id = found.best.id if found.best else None
        values = {
            "winner_id": winner_id,
            "drop_in_id": found.drop_in.id if found.drop_in else None,
            "finals_at": proof.proved_at if proof and winner_id == proof.winner_id else None,
        }
        if any(getattr(self.study, name) != value for name, value in values.items()):
            self.update_study(**values)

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


def last_run_columns(outcome: Outcome) -> dict[str, object]:
    """The columns of a trial that show its last run."""
    errors = [item for item in outcome.figures if item.pcc is not None]
    return {
        **_outcome_columns(outcome),
        "checks": CHECKS,
        "spread_us": outcome.spread_us,
        "pcc": min((item.pcc or 0.0 for item in errors), default=None),
        "rel_l2": max((item.rel_l2 or 0.0 for item in errors), default=None),
        "max_error": max((item.max_error or 0.0 for item in errors), default=None),
    }


def _outcome_columns(outcome: Outcome) -> dict[str, object]:
    return {
        "failure": outcome.failure,
        "complete": outcome.complete,
        "latency_us": outcome.latency_us,
        "figures": [asdict(item) for item in outcome.figures],
        "log": outcome.log or None,
    }
