"""Choosing the next config to try. Importing this package loads neither numpy nor Optuna."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from autotune.errors import UsageError, unknown

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

    from autotune.search.base import Sampler
    from autotune.space.pool import Pool

SAMPLERS = ("pool", "tpe", "random", "exhaustive")

Prior = Callable[[int], float | None]


def check_sampler(sampler: object) -> None:
    if isinstance(sampler, str):
        if sampler not in SAMPLERS:
            raise unknown("sampler", sampler, SAMPLERS)
        return
    from optuna.samplers import BaseSampler

    if not isinstance(sampler, BaseSampler):
        names = ", ".join(SAMPLERS)
        raise UsageError(
            f"sampler must be an Optuna sampler, as TPESampler(), or one of {names}; not {sampler!r}."
        )


def make_sampler(name: str | BaseSampler, pool: Pool, *, seed: int, prior: Prior | None = None) -> Sampler:
    """One of `SAMPLERS`, or an Optuna sampler, over the rows of `pool`. Only "pool" uses `prior`.

    prior: a row's estimated latency, or None if it has none. Each variant may have its own scale.
    """
    from optuna.samplers import TPESampler

    from autotune.search.base import ExhaustiveSampler, RandomSampler
    from autotune.search.sampler import BayesSampler
    from autotune.search.steering import OptunaSampler

    check_sampler(name)
    if not isinstance(name, str):
        return OptunaSampler(pool, name, seed=seed)
    if name == "pool":
        return BayesSampler(pool, seed=seed, prior=prior)
    if name == "tpe":
        return OptunaSampler(pool, TPESampler(seed=seed % 2**32), seed=seed, steered=False)
    if name == "random":
        return RandomSampler(pool, seed=seed)
    return ExhaustiveSampler(pool, seed=seed)
