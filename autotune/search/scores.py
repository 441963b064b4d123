"""The scale on which the search compares latencies."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, ndtri

from autotune.search.base import Floats
from autotune.space.pool import Rows

# Outside the range seen so far, this step in log latency is worth about one unit of score.
TAIL = 0.1


def normal_scores(values: Floats, ceiling: float) -> Floats:
    """Ranks as quantiles of a Gaussian: small gaps among the fastest count, and outliers do not.

    Values beyond the quantile `ceiling` all get the same score.
    """
    ordered = np.sort(values)
    ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (2 * len(values))
    scores = ndtri(np.minimum(ranks, ceiling))
    return (scores - scores.mean()) / max(scores.std(), 0.1)


def presumed_scores(presumed: Floats, variants: Rows, logs: Floats, scores: Floats) -> Floats:
    """Presumed log latencies as scores, such that a perfect guide gives `scores` itself.

    `logs` and `scores` are the results of the first rows. Each variant's scale is matched to its own
    results. A row without a presumption, or that failed untimed, gets zero, which says nothing.
    """
    seen = np.flatnonzero(np.isfinite(presumed[: len(logs)] + logs))
    if not len(seen):
        return np.zeros(len(presumed))
    errors = logs[seen] - presumed[seen]
    shift = np.full(variants.max() + 1, errors.mean())
    for variant in np.unique(variants[seen]):
        shift[variant] = errors[variants[seen] == variant].mean()
    presumed = presumed + shift[variants]
    knots, knot = np.unique(np.sort(presumed[seen]), return_inverse=True)
    heights = np.bincount(knot, np.sort(scores[seen])) / np.bincount(knot)
    beyond = presumed - presumed.clip(knots[0], knots[-1])
    result = np.interp(presumed, knots, heights) + np.arcsinh(beyond / TAIL)
    result[: len(logs)][np.isnan(logs)] = 0
    return np.nan_to_num(result)


def log_expected_gain(target: float, mean: Floats, deviation: Floats) -> Floats:
    """The logarithm of how far below `target` a Gaussian is expected to fall."""
    z = np.maximum((target - mean) / deviation, -30)
    return np.log(deviation * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)))
