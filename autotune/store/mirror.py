"""A study's trials as Optuna stores them. Every call belongs inside a `Database.write`."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping
from typing import NamedTuple

import optuna
import sqlalchemy as sa
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    distribution_to_json,
    json_to_distribution,
)
from optuna.trial import TrialState

from autotune.judge.records import StudyFacts
from autotune.space.gates import HAZARDS
from autotune.space.pool import Candidate


class Enqueued(NamedTuple):
    """A trial that a user gave to Optuna's `enqueue_trial`."""

    optuna_id: int
    number: int
    params: Mapping[str, object]


class Mirror:
    def __init__(self, storage: optuna.storages.RDBStorage, study_id: int) -> None:
        self._storage, self._study_id = storage, study_id
        self._known: dict[str, str] = {}  # the distributions that are stored, as JSON by name

    @staticmethod
    def create(storage: optuna.storages.RDBStorage, name: str, facts: StudyFacts) -> int:
        """Add a study, and return its id."""
        study_id = storage.create_new_study([optuna.study.StudyDirection.MINIMIZE], name)
        for key in ("space", "device", "latency_source", "arch", "grid", "problem"):
            storage.set_study_user_attr(study_id, key, getattr(facts, key))
        storage.set_study_system_attr(
            study_id, "study:metric_names", [f"{facts.latency_source} latency (us)"]
        )
        return study_id

    def start(
        self,
        connection: sa.Connection,
        candidate: Candidate,
        ranges: Mapping[str, BaseDistribution],
        ranked: bool,
        enqueued: Enqueued | None = None,
    ) -> tuple[int, int]:
        """Add a running trial, or fill in the one that waits, and return its id and its number."""
        params = candidate.cells
        stored = {name: self._stored_as(connection, name, ranges[name]) for name in params}
        if enqueued:
            trial_id = enqueued.optuna_id
            self._storage.set_trial_state_values(trial_id, TrialState.RUNNING)
        else:
            trial_id = self._storage.create_new_trial(self._study_id)
        # A broken constraint keeps a trial from being Optuna's best. Optuna 4 takes a missing one for broken.
        self._storage.set_trial_system_attr(trial_id, "constraints", [0.0 if ranked else 1.0])
        # Optuna's own call takes three statements for each parameter, which is half of our time a trial.
        insert = sa.text(
            "INSERT INTO trial_params (trial_id, param_name, param_value, distribution_json) "
            "VALUES (:id, :name, :value, :json)"
        )
        rows = [
            {
                "id": trial_id,
                "name": alias,
                "value": values.to_internal_repr(params[name]),
                "json": distribution_to_json(values),
            }
            for name, (alias, values) in stored.items()
        ]
        connection.execute(insert, rows)
        number = sa.text("SELECT number FROM trials WHERE trial_id = :id")
        return trial_id, connection.execute(number, {"id": trial_id}).scalar_one()

    def waiting(self, connection: sa.Connection) -> list[Enqueued]:
        """Oldest first. This call alone needs no write."""
        query = sa.text(
            "SELECT trial_id, number, value_json FROM trials JOIN trial_system_attributes USING (trial_id) "
            "WHERE study_id = :study AND state = 'WAITING' AND key = 'fixed_params' ORDER BY number"
        )
        rows = connection.execute(query, {"study": self._study_id})
        return [Enqueued(trial_id, number, json.loads(params)) for trial_id, number, params in rows]

    def refuse(self, enqueued: Enqueued, reason: str) -> None:
        self._storage.set_trial_user_attr(enqueued.optuna_id, "status", f"invalid: {reason}")
        self._storage.set_trial_state_values(enqueued.optuna_id, TrialState.FAIL)

    def settle(self, trial_id: int, status: str, reason: str | None, score: float | None) -> None:
        """End a running trial. Only one that passed and has a time is COMPLETE."""
        self._storage.set_trial_user_attr(trial_id, "status", f"{status}: {reason}" if reason else status)
        if status == "ok" and score is not None:
            self._storage.set_trial_state_values(trial_id, TrialState.COMPLETE, [score])
        elif status != "running":
            failed = status in (*HAZARDS, "interrupted")
            self._storage.set_trial_state_values(trial_id, TrialState.FAIL if failed else TrialState.PRUNED)

    def reopen(self, connection: sa.Connection, trial_id: int) -> None:
        """Optuna has no call for this, but a trial can be run again, judged again or revoked."""
        for statement in (
            "UPDATE trials SET state = 'RUNNING', datetime_complete = NULL WHERE trial_id = :id",
            "DELETE FROM trial_values WHERE trial_id = :id",
        ):
            connection.execute(sa.text(statement), {"id": trial_id})

    def _stored_as(
        self, connection: sa.Connection, name: str, wanted: BaseDistribution
    ) -> tuple[str, BaseDistribution]:
        """Optuna's categoricals cannot change their choices, so a widened one goes on as `name (2)`."""
        query = sa.text(
            "SELECT distribution_json FROM trial_params JOIN trials USING (trial_id) "
            "WHERE study_id = :study AND param_name = :name LIMIT 1"
        )
        for attempt in itertools.count(1):
            alias = name if attempt == 1 else f"{name} ({attempt})"
            text = self._known.get(alias) or connection.scalar(
                query, {"study": self._study_id, "name": alias}
            )
            if text is None:
                break
            self._known[alias] = text
            stored = json_to_distribution(text)
            if isinstance(stored, CategoricalDistribution) and isinstance(wanted, CategoricalDistribution):
                if set(wanted.choices) <= set(stored.choices):
                    return alias, stored
            elif type(stored) is type(wanted):
                break
        return alias, wanted
