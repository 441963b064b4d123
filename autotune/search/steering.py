"""Any Optuna sampler, held to the valid, untried rows of a pool."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.trial import Trial, TrialState, create_trial

from autotune.errors import UsageError
from autotune.search.base import Floats, Observation, Sampler, draw
from autotune.space.params import Value
from autotune.space.pool import ABSENT, Mask, Pool, Rows

WIDE = 16  # positive numbers that span this ratio are asked for on a log scale


def distributions(pool: Pool) -> dict[str, BaseDistribution]:
    """A distribution for each column, `variant` included.

    Numbers get ranges: Optuna stores those as values where it stores a categorical as an index, and it
    lets a range widen within a study.
    """
    columns = zip(pool.names, pool.values, strict=True)
    return {name: _distribution(values) for name, values in columns if values}


def suggest(trial: Trial, name: str, values: BaseDistribution) -> Value:
    """Ask a trial for a parameter. Optuna has no public call that takes any distribution."""
    match values:
        case IntDistribution(low=low, high=high, log=log):
            return trial.suggest_int(name, low, high, log=log)
        case FloatDistribution(low=low, high=high, log=log):
            return trial.suggest_float(name, low, high, log=log)
        case CategoricalDistribution(choices=choices):
            chosen = trial.suggest_categorical(name, choices)
    assert chosen is not None
    return chosen


def is_number(value: Value) -> bool:
    return not isinstance(value, bool | str) and math.isfinite(value)


def _distribution(values: Sequence[Value]) -> BaseDistribution:
    ordered = sorted(values, key=lambda value: (isinstance(value, str), value))  # strings come last
    if not all(map(is_number, values)):
        return CategoricalDistribution(ordered)
    if any(isinstance(value, float) for value in values):
        return FloatDistribution(float(ordered[0]), float(ordered[-1]))
    return IntDistribution(int(ordered[0]), int(ordered[-1]))


class OptunaSampler(Sampler):
    """Asks for a variant and then for its parameters, and proposes the nearest row that may be tried.

    The sampler's study is in memory. Each of its trials holds the config that ran, not the one that was
    asked for. A result is COMPLETE with its latency, PRUNED if it was rejected, and FAIL if it has no time.
    """

    def __init__(self, pool: Pool, sampler: BaseSampler, *, seed: int, steered: bool = True) -> None:
        super().__init__(pool, seed=seed)
        self.steered = steered
        self._sampler = sampler
        self._ranges = {name: _scaled(values) for name, values in distributions(pool).items()}
        self._storage = optuna.storages.InMemoryStorage()
        with self._asking():
            self._study = optuna.create_study(storage=self._storage, sampler=sampler)
        self._study_id = self._storage.get_study_id_from_name(self._study.study_name)
        self._asked: dict[int, int] = {}  # trial numbers by row, until their results come
        self._stopped = False

    def propose(self, allowed: Mask | None = None) -> int | None:
        return None if self._stopped else super().propose(allowed)

    def observe(
        self, row: int, latency: float | None, *, rejected: bool = False, hazard: bool = False
    ) -> None:
        known = row in self._outcomes
        super().observe(row, latency, rejected=rejected, hazard=hazard)
        if not known:
            with self._asking():
                self._tell(row, self._outcomes[row])

    def _choose(self, choices: Mask, allowed: Mask | None) -> int:
        with self._asking():
            trial = self._study.ask()
            row = self._nearest(trial, self._of_one_variant(trial, choices))
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(self._study_id, trial.number)
            for name, value in self.pool[row].cells.items():
                values = self._ranges[name]
                self._storage.set_trial_param(trial_id, name, values.to_internal_repr(value), values)
        self._asked[row] = trial.number
        return row

    def _of_one_variant(self, trial: Trial, choices: Mask) -> Rows:
        """The choices of the variant that the sampler asks for, or of another if it has none left."""
        rows = choices & self.pool.where(variant=suggest(trial, "variant", self._ranges["variant"]))
        if not rows.any():
            (other,) = draw(self._rng, choices, 1)
            rows = choices & self.pool.where(variant=self.pool[other].variant)
        return np.flatnonzero(rows)

    def _nearest(self, trial: Trial, rows: Rows) -> int:
        """One of the rows that are nearest to the parameters that the sampler asks for."""
        distance = np.zeros(len(rows))
        for column, name in enumerate(self.pool.names[1:], 1):
            codes = self.pool.codes[rows, column]
            if (codes != ABSENT).any():
                distance += self._distances(column, suggest(trial, name, self._ranges[name]))[codes]
        return int(self._rng.choice(rows[distance == distance.min()]))

    def _distances(self, column: int, wanted: Value) -> Floats:
        """From `wanted` to each of the column's values, up to 1, and last to its absence."""
        values = self.pool.values[column]
        if isinstance(self._ranges[self.pool.names[column]], CategoricalDistribution):
            return np.array([*(value != wanted for value in values), 1], float)
        numbers = np.array(values, float)
        ordered, ranks = np.sort(numbers), np.linspace(0, 1, len(numbers))
        places = np.interp(np.append(numbers, float(wanted)), ordered, ranks)
        return np.append(np.abs(places[:-1] - places[-1]), 1)

    def _tell(self, row: int, outcome: Observation) -> None:
        if outcome.rejected:
            state, value = TrialState.PRUNED, None
        elif outcome.latency:
            state, value = TrialState.COMPLETE, outcome.latency
        else:
            state, value = TrialState.FAIL, None
        if row not in self._asked:  # the baseline, or a trial of another command
            params = self.pool[row].cells
            ranges = {name: self._ranges[name] for name in params}
            self._study.add_trial(create_trial(state=state, value=value, params=params, distributions=ranges))
            return
        try:
            self._study.tell(self._asked.pop(row), value, state)
        except RuntimeError as error:
            # A sampler that has been through its grid calls `stop`, which raises outside `optimize`.
            if "Study.stop" not in str(error):
                raise
            self._stopped = True

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Silence Optuna's log, and turn whatever the sampler raises into one message."""
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            yield
        except Exception as error:
            sampler = type(self._sampler).__name__
            raise UsageError(f"The sampler {sampler} raised {type(error).__name__}: {error}") from error
        finally:
            optuna.logging.set_verbosity(verbosity)


def _scaled(values: BaseDistribution) -> BaseDistribution:
    if isinstance(values, IntDistribution) and 0 < values.low * WIDE <= values.high:
        return IntDistribution(values.low, values.high, log=True)
    return values
