"""The default search as an Optuna sampler, for a study that the user runs with `study.optimize`."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import suppress

from optuna import Study, TrialPruned
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, Trial, TrialState

from autotune.errors import UsageError
from autotune.search import Prior
from autotune.search.bayes import BayesSampler
from autotune.search.distributions import distributions, suggest
from autotune.space.params import Value
from autotune.space.pool import Candidate, Pool

# For `n_jobs`. A lock inside the sampler would keep its study from being pickled.
_LOCK = threading.Lock()


class PoolSampler(BayesSampler, BaseSampler):
    """Samples only the configs of a pool, each once, and stops the study when none is left.

    The objective is a positive latency, to minimise. A failed or pruned trial counts as a rejection.
    It takes its config from `suggest`, or from `trial.suggest_*` under the pool's names.

    >>> import optuna
    >>> sizes = [(h, w) for h in (1, 2, 4) for w in (1, 2, 4) if h * w <= 4]
    >>> sampler = PoolSampler(Pool.of(Candidate("tiled", {"h": h, "w": w}) for h, w in sizes), seed=0)
    >>> def latency(trial):
    ...     config = sampler.suggest(trial).params
    ...     return 6 / config["h"] + 4 / config["w"]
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
        self._row_of: dict[int, int] = {}  # by trial number
        self._finished: set[int] = set()

    def suggest(self, trial: Trial) -> Candidate:
        """The trial's config, with each of its parameters recorded in the trial."""
        candidate = self._candidate(trial.number)
        for name in candidate.cells:
            suggest(trial, name, self._distributions[name])
        return candidate

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        if study.directions != [StudyDirection.MINIMIZE]:
            raise UsageError("PoolSampler needs a study that minimises one objective.")
        with _LOCK:
            self._read(study)
            row = self.propose(self.pool.where(**trial.system_attrs.get("fixed_params", {})))
            if row is not None:
                self._row_of[trial.number] = row
                self.pending(row)
        if not self._free.any():
            with suppress(RuntimeError):  # Under ask and tell there is no loop to stop.
                study.stop()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Value]:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Value:
        candidate = self._candidate(trial.number)
        if param_name not in candidate.cells:
            raise UsageError(f"The objective asks for {param_name!r}, which {candidate} does not have.")
        return candidate.cells[param_name]

    def _candidate(self, number: int) -> Candidate:
        if number not in self._row_of:
            raise TrialPruned("The pool has no untried config left for this trial.")
        return self.pool[self._row_of[number]]

    def _read(self, study: Study) -> None:
        """Learn from the study's trials, whichever process ran them."""
        for trial in study.get_trials(deepcopy=False):
            if trial.number in self._finished:
                continue
            row = self._row_of.get(trial.number)
            if row is None and trial.params:
                params = dict(trial.params)
                row = self.pool.find(Candidate(params.pop("variant", self.pool.values[0][0]), params))
            if trial.state.is_finished():
                self._finished.add(trial.number)
                if row is not None:
                    complete = trial.state == TrialState.COMPLETE
                    self.observe(row, trial.value if complete else None, rejected=not complete)
            elif row is not None:
                self.pending(row)
