"""Optuna's TPE, held to the valid, untried rows of a pool."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from autotune.search.base import Sampler, draw
from autotune.search.distributions import distributions, in_order
from autotune.space.pool import ABSENT, Mask, Pool


class TpeSampler(Sampler):
    """Asks TPE for a point and proposes the nearest row that may be tried.

    TPE sees a number as its rank among the parameter's values, and a rejection as the worst result.
    """

    def __init__(self, pool: Pool, *, seed: int) -> None:
        super().__init__(pool, seed=seed)
        self._space: dict[str, BaseDistribution] = {}
        self._ranks: dict[str, np.ndarray] = {}
        for name, distribution in distributions(pool).items():
            values = pool.values[pool.names.index(name)]
            rank = {value: index for index, value in enumerate(in_order(values))}
            self._ranks[name] = np.array([*(rank[value] for value in values), ABSENT])
            if isinstance(distribution, CategoricalDistribution):
                self._space[name] = CategoricalDistribution(range(len(values)))
            else:
                self._space[name] = IntDistribution(0, len(values) - 1)
        with _quiet():
            sampler = optuna.samplers.TPESampler(seed=seed % 2**32)
            self._study = optuna.create_study(sampler=sampler)
        self._told: set[int] = set()

    def _choose(self, choices: Mask, allowed: Mask | None) -> int:
        with _quiet():
            self._tell()
            trial = self._study.ask(self._space)
            self._study.tell(trial, state=TrialState.FAIL)
        distance = np.zeros(len(self.pool), np.float32)
        for name, wanted in trial.params.items():
            ranks = self._ranks[name]
            ordinal = isinstance(self._space[name], IntDistribution)
            cost = np.abs(ranks - wanted) / len(ranks) if ordinal else 1.0 * (ranks != wanted)
            cost[ABSENT] = 0
            cost *= len(self._space) if name == "variant" else 1
            distance += cost.astype(np.float32)[self.pool.codes[:, self.pool.names.index(name)]]
        return int(draw(self._rng, choices & (distance == distance[choices].min()), 1)[0])

    def _tell(self) -> None:
        for row, outcome in self._outcomes.items():
            value = np.inf if outcome.rejected else outcome.latency
            if row in self._told or value is None:
                continue
            self._told.add(row)
            cells = zip(self.pool.names, self.pool.codes[row], strict=True)
            params = {name: int(self._ranks[name][code]) for name, code in cells if code != ABSENT}
            space = {name: self._space[name] for name in params}
            self._study.add_trial(create_trial(params=params, distributions=space, value=value))


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
