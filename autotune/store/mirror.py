"""A study's trials as Optuna stores them. Every call belongs inside a `Database.write`."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import optuna
import sqlalchemy as sa
from optuna.distributions import BaseDistribution, CategoricalDistribution, json_to_distribution
from optuna.trial import TrialState

from autotune.space.outcome import HAZARDS
from autotune.space.pool import Candidate


class Mirror:
    def __init__(self, storage: optuna.storages.RDBStorage, study_id: int) -> None:
        self._storage, self._study_id = storage, study_id
        self._known: dict[str, str] = {}

    @staticmethod
    def create(storage: optuna.storages.RDBStorage, name: str, facts: Mapping[str, Any]) -> int:
        study_id = storage.create_new_study([optuna.study.StudyDirection.MINIMIZE], name)
        for key in ("space", "device", "latency_source", "arch", "grid", "problem"):
            storage.set_study_user_attr(study_id, key, facts[key])
        storage.set_study_system_attr(
            study_id, "study:metric_names", [f"{facts['latency_source']} latency (us)"]
        )
        return study_id

    def start(
        self,
        connection: sa.Connection,
        candidate: Candidate,
        ranges: Mapping[str, BaseDistribution],
        ranked: bool,
    ) -> int:
        params = {"variant": candidate.variant, **candidate.params}
        stored = {name: self._stored_as(connection, name, ranges[name]) for name in params}
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params={stored[name][0]: value for name, value in params.items()},
            distributions=dict(stored.values()),
            # A broken constraint keeps a trial from being Optuna's best.
            system_attrs=None if ranked else {"constraints": [1.0]},
        )
        return self._storage.create_new_trial(self._study_id, template)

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
