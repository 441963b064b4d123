"""How much each parameter matters to the time."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean

from autotune.store.reading import Row

LEAST_TRIALS = 5


def importance(trials: Sequence[Row]) -> list[tuple[str, float]]:
    """Each parameter's share of the variance in the trials' ranks, taken alone; the largest first.

    Ranks keep one very slow config from deciding everything.
    A parameter's values are compared only within a variant.
    What chance would explain is taken off (epsilon squared), so having many values earns nothing.
    """
    times = [round(trial.score_us, 9) for trial in trials]
    if len(trials) < LEAST_TRIALS or min(times) == max(times):
        return []
    order = sorted(times)
    ranks = [(bisect_left(order, time) + bisect_right(order, time)) / 2 for time in times]
    total = _scatter(ranks)
    variants = _grouped(
        (trial.variant, (trial.config, rank)) for trial, rank in zip(trials, ranks, strict=True)
    )
    shares: dict[str, float] = defaultdict(float)
    if len(variants) > 1:
        shares["variant"] = _explained([[rank for _, rank in rows] for rows in variants])
    for rows in variants:
        for name in dict.fromkeys(name for config, _ in rows for name in config):
            if len(groups := _grouped((str(config.get(name)), rank) for config, rank in rows)) > 1:
                shares[name] += _explained(groups)
    return sorted(((name, share / total) for name, share in shares.items()), key=lambda item: -item[1])


def _grouped(pairs: Iterable[tuple[Hashable, object]]) -> list[list]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return list(groups.values())


def _scatter(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)


def _explained(groups: Sequence[Sequence[float]]) -> float:
    values = [value for group in groups for value in group]
    if len(values) == len(groups):
        return 0.0
    within = sum(map(_scatter, groups)) / (len(values) - len(groups))
    return max(0.0, _scatter(values) - within * (len(values) - 1))
