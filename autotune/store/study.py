"""One study's rows: claiming configs, recording them, and judging them again."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime, timezone
from typing import Any, TypeVar

import sqlalchemy as sa
from optuna.distributions import BaseDistribution

from autotune.space.gates import Anchor, Limits, assess
from autotune.space.outcome import Figures, Outcome
from autotune.space.pool import Candidate
from autotune.store.database import Database
from autotune.store.mirror import Mirror
from autotune.store.presence import Presence
from autotune.store.schema import drift, finals, studies, trials

Result = TypeVar("Result")
Row = sa.Row[Any]

BRIEF = [column for column in trials.c if column.name not in ("recipe", "figures", "log")]
NO_FINALS = {"finals_key": None, "finals_at": None, "winner_id": None, "drop_in_id": None}
UNRUN: dict[str, Any] = {
    **dict.fromkeys(("reason", "failure", "latency_us", "spread_us", "score_us", "finished_at", "log")),
    **dict.fromkeys(("pcc", "rel_l2", "max_error", "bit_identical")),
    "figures": [],
    "complete": False,
}


class BudgetSpent(Exception):
    """The study has as many trials as were asked for."""


def now() -> datetime:
    return datetime.now(timezone.utc).replace(tzinfo=None)


def candidate_of(trial: Row) -> Candidate:
    return Candidate(trial.variant, trial.config)


def limits_of(study: Row) -> Limits:
    return Limits(study.min_pcc, study.error_factor, study.anchor)


class StudyStore:
    """`facts` are the study's columns. Opening it under other gates judges its trials again."""

    def __init__(
        self,
        database: Database,
        presence: Presence,
        facts: Mapping[str, Any],
        ranges: Mapping[str, BaseDistribution],
    ) -> None:
        self._database, self._presence, self._ranges = database, presence, ranges
        self._revision = -1
        study = database.write(lambda connection: self._open(connection, facts))
        self.id, self.name = study.id, study.name
        self._mirror = Mirror(database.optuna, study.optuna_id)
        self._write(lambda connection, study: self._adopt(connection, study, facts))

    def header(self) -> Row:
        return self._database.read(lambda c: c.execute(studies.select().where(studies.c.id == self.id)).one())

    def news(self) -> Sequence[Row]:
        """The trials that anyone has started, finished or judged again since the last call."""
        query = sa.select(*BRIEF).where(trials.c.study_id == self.id, trials.c.revision > self._revision)
        rows = self._database.read(lambda connection: connection.execute(query).all())
        self._revision = max((row.revision for row in rows), default=self._revision)
        return sorted(rows, key=lambda row: row.number)

    def claim(self, candidate: Candidate, facts: Mapping[str, Any], budget: int | None = None) -> int | None:
        """Record a trial before it starts, and return its id; None if the config is someone else's."""
        key = hashlib.sha256(candidate.key.encode()).hexdigest()[:32]
        running = {**UNRUN, **facts, "status": "running", "owner": self._presence.owner, "started_at": now()}

        def work(connection: sa.Connection, study: Row) -> int | None:
            mine = trials.c.study_id == self.id
            old = connection.execute(sa.select(*BRIEF).where(mine, trials.c.key == key)).first()
            if old and old.status == "interrupted":
                self._restate(connection, study, old, running)
            elif old and (old.status, old.owner) != ("running", self._presence.owner):
                return None
            if old:
                return int(old.id)
            number = connection.scalar(
                sa.select(sa.func.coalesce(sa.func.max(trials.c.number) + 1, 0)).where(mine)
            )
            if budget is not None and number >= budget:
                raise BudgetSpent
            row = {**running, "study_id": self.id, "number": number, "key": key, "revision": study.revision}
            row.update(variant=candidate.variant, config=dict(candidate.params))
            row.update(optuna_id=self._mirror.start(connection, candidate, self._ranges, facts["ranked"]))
            return int(connection.execute(trials.insert(), row).inserted_primary_key[0])  # type: ignore[index]

        return self._write(work)

    def finish(self, trial_id: int, outcome: Outcome, score: float | None) -> None:
        """Record a result, unless the trial has meanwhile been given to someone else."""
        accuracy = [item for item in outcome.figures if item.pcc is not None]
        values = {
            "failure": outcome.failure,
            "complete": outcome.complete,
            "figures": [asdict(item) for item in outcome.figures],
            "bit_identical": not any(item.differing for item in outcome.figures) if outcome.figures else None,
            **{
                name: worst((getattr(item, name) for item in accuracy), default=None)
                for name, worst in (("pcc", min), ("rel_l2", max), ("max_error", max))
            },
            "latency_us": outcome.latency_us,
            "spread_us": outcome.spread_us,
            "score_us": score,
            "log": outcome.log or None,
            "finished_at": now(),
        }

        def work(connection: sa.Connection, study: Row) -> None:
            trial = self._trial(connection, trial_id)
            if (trial.status, trial.owner) == ("running", self._presence.owner):
                self._restate(connection, study, trial, {**values, **_verdict(outcome, study)})

        self._write(work)

    def overrule(self, trial_id: int, status: str, reason: str, log: str = "") -> None:
        """Give a finished trial a failure: `interrupted` to run it again, any other to revoke it."""

        def work(connection: sa.Connection, study: Row) -> None:
            values = {"status": status, "failure": status, "reason": _storable(reason), "log": log or None}
            self._restate(connection, study, self._trial(connection, trial_id), values)
            if trial_id in (study.winner_id, study.drop_in_id):
                self._clear_finals(connection)

        self._write(work)

    def reclaim(self) -> None:
        """Mark the running trials of dead commands as interrupted, for anyone to run again."""
        query = sa.select(*BRIEF).where(trials.c.study_id == self.id, trials.c.status == "running")

        def orphans(connection: sa.Connection) -> list[Row]:
            running = connection.execute(query).all()
            living = self._presence.living(connection)
            return [trial for trial in running if trial.owner not in living]

        def work(connection: sa.Connection, study: Row) -> None:
            for trial in orphans(connection):
                values = {"status": "interrupted", "failure": "interrupted", "reason": "its command died"}
                self._restate(connection, study, trial, values)

        if self._database.read(orphans):
            self._write(work)

    def set_anchor(self, anchor: Anchor) -> Limits:
        """Fix the error limits, unless an earlier baseline has."""
        self._write(lambda connection, study: self._update(connection, anchor=study.anchor or anchor))
        return limits_of(self.header())

    def record_drift(self, card: str | None, latency_us: float, clock_mhz: int | None) -> None:
        row = {
            "study_id": self.id,
            "card": card,
            "taken_at": now(),
            "latency_us": latency_us,
            "clock_mhz": clock_mhz,
        }
        self._database.write(lambda connection: connection.execute(drift.insert(), row))

    def take_finals(self) -> bool:
        """Become the one command that runs the finals, unless a living one is."""

        def work(connection: sa.Connection, study: Row) -> bool:
            if study.finals_owner in self._presence.living(connection) - {self._presence.owner}:
                return False
            self._update(connection, finals_owner=self._presence.owner)
            return True

        return self._write(work)

    def release_finals(self) -> None:
        self._write(lambda connection, _: self._update(connection, finals_owner=None))

    def record_finals(self, key: str, rows: Sequence[Mapping[str, Any]], winner: int, drop_in: int) -> None:
        def work(connection: sa.Connection, study: Row) -> None:
            self._clear_finals(connection)
            # Another command may have changed the gate meanwhile.
            if all(self._trial(connection, trial).status == "ok" for trial in (winner, drop_in)):
                connection.execute(finals.insert(), [{**row, "study_id": self.id} for row in rows])
                self._update(
                    connection, finals_key=key, finals_at=now(), winner_id=winner, drop_in_id=drop_in
                )

        self._write(work)

    def _write(self, work: Callable[[sa.Connection, Row], Result]) -> Result:
        """Updating the study's row first makes its writers take turns, on PostgreSQL too."""

        def locked(connection: sa.Connection) -> Result:
            self._update(connection, revision=studies.c.revision + 1, updated_at=now())
            return work(connection, connection.execute(studies.select().where(studies.c.id == self.id)).one())

        return self._database.write(locked)

    def _open(self, connection: sa.Connection, facts: Mapping[str, Any]) -> Row:
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(facts["name"]))))
        query = studies.select().where(studies.c.name == facts["name"])
        if connection.execute(query).first() is None:
            optuna_id = Mirror.create(self._database.optuna, facts["name"], facts)
            times = {"created_at": now(), "updated_at": now()}
            connection.execute(
                studies.insert(), {**facts, **times, "anchor": {}, "optuna_id": optuna_id, "revision": 0}
            )
        return connection.execute(query).one()

    def _adopt(self, connection: sa.Connection, before: Row, facts: Mapping[str, Any]) -> None:
        kin = sa.select(studies.c.anchor).where(studies.c.lineage == before.lineage).order_by(studies.c.id)
        self._update(
            connection, **facts, anchor=before.anchor or next(filter(None, connection.scalars(kin).all()), {})
        )
        if all(facts[name] == getattr(before, name) for name in ("gate", "min_pcc", "error_factor")):
            return
        self._clear_finals(connection)
        study = connection.execute(studies.select().where(studies.c.id == self.id)).one()
        judged = (trials.c.study_id == self.id, trials.c.status != "running", trials.c.failure.is_(None))
        for trial in connection.execute(trials.select().where(*judged)).all():
            outcome = Outcome(figures=[Figures(**item) for item in trial.figures], complete=trial.complete)
            verdict = _verdict(outcome, study)
            if (verdict["status"], verdict["reason"]) != (trial.status, trial.reason):
                self._restate(connection, study, trial, verdict)

    def _restate(self, connection: sa.Connection, study: Row, trial: Row, values: Mapping[str, Any]) -> None:
        """Change a trial here and in Optuna."""
        connection.execute(
            trials.update().where(trials.c.id == trial.id), {**values, "revision": study.revision}
        )
        if trial.status != "running":
            self._mirror.reopen(connection, trial.optuna_id)
        self._mirror.settle(
            trial.optuna_id, values["status"], values["reason"], values.get("score_us", trial.score_us)
        )

    def _trial(self, connection: sa.Connection, trial_id: int) -> Row:
        return connection.execute(sa.select(*BRIEF).where(trials.c.id == trial_id)).one()

    def _update(self, connection: sa.Connection, **values: Any) -> None:
        connection.execute(studies.update().where(studies.c.id == self.id).values(values))

    def _clear_finals(self, connection: sa.Connection) -> None:
        connection.execute(finals.delete().where(finals.c.study_id == self.id))
        self._update(connection, **NO_FINALS)


def _verdict(outcome: Outcome, study: Row) -> dict[str, Any]:
    status, reason = assess(replace(outcome, reason=_storable(outcome.reason)), limits_of(study), study.gate)
    return {"status": status, "reason": reason or None}


def _storable(text: str) -> str:
    """PostgreSQL refuses NUL, and both databases refuse half a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()
