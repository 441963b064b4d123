"""The default search as an Optuna sampler."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, Trial, TrialState

from autotune.errors import AutotuneError, UsageError
from autotune.search import Prior
from autotune.search.bayes import BayesSampler
from autotune.search.distributions import distributions
from autotune.space.pool import Candidate, Pool

ROW_KEY = "autotune:config"


class PoolSampler(BayesSampler, BaseSampler):
    """Samples only the configs of a pool, each once, and stops the study when none is left.

    The objective is a positive latency, to minimise. A failed or pruned trial counts as a rejection.
    The objective takes its config from `suggest`, or from `trial.suggest_*` by the pool's names.

    >>> import optuna
    >>> pool = Pool.of(Candidate("tiled", {"h": h, "w": w}) for h in (1, 2, 4) for w in (1, 2, 4) if h * w < 8)
    >>> sampler = PoolSampler(pool, seed=0)
    >>> def latency(trial):
    ...     config = sampler.suggest(trial).params
    ...     return 8 / config["h"] + 4 / config["w"]
    >>> study = optuna.create_study(sampler=sampler)
    >>> study.optimize(latency, n_trials=100)
    >>> len(study.trials), study.best_params
    (6, {'variant': 'tiled', 'h': 2, 'w': 2})
    """

    def __init__(
        self,
        pool: Pool,
        *,
        seed: int = 0,
        prior: Prior | None = None,
        hints: Mapping[int, float] | None = None,
    ) -> None:
        super().__init__(pool, seed=seed, prior=prior, hints=hints)
        self._distributions = distributions(pool)
        self._chosen: dict[int, Candidate] = {}
        self._finished: set[int] = set()
        self._lock = threading.Lock()

    def suggest(self, trial: Trial) -> Candidate:
        """The trial's config, with every parameter recorded in the trial."""
        params = {"variant": trial._suggest("variant", self._distributions["variant"])}
        candidate = self._candidate(trial.study, trial._get_latest_trial())
        params.update({name: trial._suggest(name, self._distributions[name]) for name in candidate.params})
        return Candidate(params.pop("variant"), params)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        candidate = self._candidate(study, trial)
        values = {"variant": candidate.variant, **candidate.params}
        if param_name not in values:
            raise UsageError(f"The objective asks for {param_name!r}, which {candidate} does not have.")
        return values[param_name]

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        with self._lock:
            self._read(study)
        if not self._free.any():
            with suppress(RuntimeError):  # Under ask and tell there is no loop to stop.
                study.stop()

    def _candidate(self, study: Study, trial: FrozenTrial) -> Candidate:
        if study.directions != [StudyDirection.MINIMIZE]:
            raise UsageError("PoolSampler needs a study that minimises one objective.")
        with self._lock:
            if trial.number not in self._chosen:
                self._read(study)
                fixed = trial.system_attrs.get("fixed_params", {})
                row = self.propose(self.pool.where(**fixed))
                if row is None:
                    raise AutotuneError("Every config of the pool has been tried.")
                self.pending(row)
                self._chosen[trial.number] = self.pool[row]
            return self._chosen[trial.number]

    def _read(self, study: Study) -> None:
        for trial in study.get_trials(deepcopy=False):
            if trial.number in self._finished:
                continue
            params = dict(trial.params)
            variant = params.pop("variant", self.pool.values[0][0])
            row = self.pool.find(self._chosen.get(trial.number) or Candidate(variant, params))
            if trial.state.is_finished():
                self._finished.add(trial.number)
                if row is not None:
                    complete = trial.state == TrialState.COMPLETE
                    self.observe(row, trial.value if complete else None, rejected=not complete)
            elif row is not None:
                self.pending(row)
