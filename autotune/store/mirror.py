"""A study's trials as Optuna stores them. Every call belongs inside a `Database.write`."""

import itertools
import json
from collections.abc import Mapping
from typing import NamedTuple

import optuna
import sqlalchemy as sa
from optuna import distributions
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import TrialState

from autotune.judge.records import StudyFacts, Trial
from autotune.space.gates import HAZARDS
from autotune.space.pool import Candidate

# Optuna's own call takes three statements for each parameter, which is half of our time a trial.
_ADD_PARAMETER = sa.text(
    "INSERT INTO trial_params (trial_id, param_name, param_value, distribution_json) "
    "VALUES (:id, :name, :value, :json)"
)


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
        metric = f"{facts.latency_source} latency (us)"
        storage.set_study_system_attr(study_id, "study:metric_names", [metric])
        return study_id

    def start(
        self,
        connection: sa.Connection,
        candidate: Candidate,
        ranges: Mapping[str, BaseDistribution],
        ranked: bool,
        enqueued: Enqueued | None,
    ) -> dict[str, int]:
        """Add a running trial, or fill in the one that waits, and return its `optuna_id` and its `number`."""
        if enqueued:
            trial_id = enqueued.optuna_id
            self._storage.set_trial_state_values(trial_id, TrialState.RUNNING)
        else:
            trial_id = self._storage.create_new_trial(self._study_id)
        # A broken constraint keeps a trial from being Optuna's best. Optuna 4 takes a missing one for broken.
        self._storage.set_trial_system_attr(trial_id, "constraints", [0.0 if ranked else 1.0])
        rows = []
        for name, cell in candidate.cells.items():
            alias, values = self._stored_as(connection, name, ranges[name])
            text = distributions.distribution_to_json(values)
            rows.append({"id": trial_id, "name": alias, "value": values.to_internal_repr(cell), "json": text})
        connection.execute(_ADD_PARAMETER, rows)
        number = sa.text("SELECT number FROM trials WHERE trial_id = :id")
        return {"optuna_id": trial_id, "number": connection.scalar(number, {"id": trial_id})}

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

    def restate(self, connection: sa.Connection, trial: Trial, status: str, reason: str | None) -> None:
        """Give a trial another status. Only one that passed and has a time is COMPLETE."""
        trial_id = trial.optuna_id
        if trial.status != "running":  # Optuna has no call to reopen a trial.
            reopen = "UPDATE trials SET state = 'RUNNING', datetime_complete = NULL WHERE trial_id = :id"
            for statement in (reopen, "DELETE FROM trial_values WHERE trial_id = :id"):
                connection.execute(sa.text(statement), {"id": trial_id})
        self._storage.set_trial_user_attr(trial_id, "status", f"{status}: {reason}" if reason else status)
        if status == "ok" and trial.score_us is not None:
            self._storage.set_trial_state_values(trial_id, TrialState.COMPLETE, [trial.score_us])
        elif status != "running":
            failed = status in (*HAZARDS, "interrupted")
            self._storage.set_trial_state_values(trial_id, TrialState.FAIL if failed else TrialState.PRUNED)

    def _stored_as(
        self, connection: sa.Connection, name: str, wanted: BaseDistribution
    ) -> tuple[str, BaseDistribution]:
        """Optuna's categoricals cannot change their choices, so a widened one goes on as `name (2)`."""
        query = sa.text(
            "SELECT distribution_json FROM trial_params JOIN trials USING (trial_id) "
            "WHERE study_id = :id AND param_name = :name LIMIT 1"
        )
        for attempt in itertools.count(1):
            alias = name if attempt == 1 else f"{name} ({attempt})"
            text = self._known.get(alias) or connection.scalar(query, {"id": self._study_id, "name": alias})
            if text is None:
                break
            self._known[alias], stored = text, distributions.json_to_distribution(text)
            if isinstance(stored, CategoricalDistribution) and isinstance(wanted, CategoricalDistribution):
                if set(wanted.choices) <= set(stored.choices):
                    return alias, stored
            elif type(stored) is type(wanted):
                break
        return alias, wanted
