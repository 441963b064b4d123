"""How much each parameter matters to the time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from autotune.judge.records import Trial

LEAST_TRIALS = 5


def importance(trials: Sequence[Trial]) -> list[tuple[str, float]]:
    """Each parameter's share of the variance in the trials' ranks, taken alone; the largest first.

    Ranks keep one very slow config from deciding everything.
    A parameter's values are compared only within a variant.
    What chance would explain is taken off (epsilon squared), so having many values earns nothing.
    """
    times = np.round([trial.score_us for trial in trials], 9)
    if len(trials) < LEAST_TRIALS or times.min() == times.max():
        return []
    order = np.sort(times)
    ranks = (order.searchsorted(times, "left") + order.searchsorted(times, "right")) / 2
    variants = [trial.variant for trial in trials]
    shares: dict[str, float] = defaultdict(float, variant=_explained(variants, ranks))
    for variant in set(variants):
        rows = [index for index, name in enumerate(variants) if name == variant]
        configs = [trials[index].config for index in rows]
        for name in set().union(*configs):
            shares[name] += _explained([config.get(name) for config in configs], ranks[rows])
    total = float(ranks.var()) * len(ranks)
    return sorted(((name, share / total) for name, share in shares.items()), key=lambda x: (-x[1], x[0]))


def _explained(labels: Sequence[Hashable], values: np.ndarray) -> float:
    """The sum of squares between the labels' groups, less what chance would give."""
    codes = {label: code for code, label in enumerate(set(labels))}
    if len(codes) in (1, len(values)):
        return 0.0
    groups = np.array([codes[label] for label in labels])
    means = np.bincount(groups, values) / np.bincount(groups)
    within = ((values - means[groups]) ** 2).sum() / (len(values) - len(codes))
    return max(0.0, float(values.var() * len(values) - within * (len(values) - 1)))
