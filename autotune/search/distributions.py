"""A pool in Optuna's terms."""

from __future__ import annotations

import math
from collections.abc import Sequence

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import Trial

from autotune.space.params import Value
from autotune.space.pool import Pool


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
