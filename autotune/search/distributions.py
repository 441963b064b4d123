"""A pool in Optuna's terms."""

from __future__ import annotations

import math
from collections.abc import Sequence

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from autotune.space.params import Value
from autotune.space.pool import Pool


def distributions(pool: Pool) -> dict[str, BaseDistribution]:
    """A distribution for each column, `variant` included.

    Numbers get ranges: Optuna stores those as values where it stores a categorical as an index, and it
    lets a range widen within a study.
    """
    columns = zip(pool.names, pool.values, strict=True)
    return {name: _distribution(values) for name, values in columns if values}


def is_number(value: Value) -> bool:
    return not isinstance(value, bool | str) and math.isfinite(value)


def in_order(values: Sequence[Value]) -> list[Value]:
    """Numbers and bools by size, then strings."""
    return sorted(values, key=lambda value: (isinstance(value, str), value))


def _distribution(values: Sequence[Value]) -> BaseDistribution:
    ordered = in_order(values)
    if not all(map(is_number, values)):
        return CategoricalDistribution(ordered)
    if any(isinstance(value, float) for value in values):
        return FloatDistribution(float(ordered[0]), float(ordered[-1]))
    return IntDistribution(int(ordered[0]), int(ordered[-1]))
