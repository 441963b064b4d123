"""What is believed before the first trial: the estimate."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from autotune.search import Prior
from autotune.search.base import Floats, is_time
from autotune.search.gaussian_process import Features
from autotune.space.pool import Mask, Rows

# Budgets count calls of the estimate, not seconds, so that a seed repeats on any machine.
SURVEY_CALLS = 10_000
SPARE_CALLS = 3_000
CALLS_PER_PICK = 32
CALLS_PER_STEP = 128  # of the survey's way downhill

# Outside the range seen so far, this step in log latency is worth about one unit of score.
TAIL = 0.1


class Guide:
    """Presumed log latencies, worked out for as many rows as the budget allows.

    `variants` lists each variant's rows.
    """

    def __init__(
        self, variants: Sequence[Rows], features: Features, rng: np.random.Generator, prior: Prior | None
    ) -> None:
        self._features, self._rng, self._prior = features, rng, prior
        size = sum(map(len, variants))
        self._estimates = np.full(size, np.nan)
        self._asked = np.full(size, prior is None)
        self._spare = SPARE_CALLS
        if prior is not None:
            for done, members in enumerate(sorted(variants, key=len)):
                left = SURVEY_CALLS - np.count_nonzero(self._asked)
                self._survey(members, max(left // (len(variants) - done), 2))
        self._rankings = [_best_first(members, self._estimates) for members in variants]
        self.knows_any = any(map(len, self._rankings))

    def favourites(self, choices: Mask, count: int) -> list[Rows]:
        """Each variant's most promising rows out of `choices`."""
        return [rows[choices[rows]][:count] for rows in self._rankings]

    def affordable(self, rows: Rows) -> Rows:
        """`rows`, without those from the end whose estimates would overrun this pick's budget.

        The spare calls go to picks that have little else to choose from, as under a new, narrow mask.
        """
        new = ~self._asked[rows]
        if np.count_nonzero(~new) < 2 * CALLS_PER_PICK and self._spare > 0:
            self._spare -= int(np.count_nonzero(new))
            return rows
        return rows[~new | (np.cumsum(new) <= CALLS_PER_PICK)]

    def __call__(self, rows: Rows) -> Floats:
        """NaN where a row has no estimate."""
        if self._prior is not None:
            for row in rows[~self._asked[rows]].tolist():
                latency = self._prior(row)
                if is_time(latency):
                    self._estimates[row] = math.log(latency)
            self._asked[rows] = True
        return self._estimates[rows]

    def _survey(self, members: Rows, calls: int) -> None:
        """Estimate a variant's rows: all if `calls` allows, else a sample and the way downhill from it."""
        if len(members) <= calls:
            self(members)
            return
        rows = self._rng.choice(members, calls // 2, replace=False)
        is_member, visited = np.zeros((2, len(self._asked)), bool)
        is_member[members] = True
        for _ in range(calls // 100):
            frontier = rows[np.isfinite(self(rows)) & ~visited[rows]]
            if len(rows) >= calls or not len(frontier):
                break
            best = int(frontier[self._estimates[frontier].argmin()])
            visited[best] = True
            near = self._features.neighbours(best)
            new = near[is_member[near] & ~self._asked[near]]
            rows = np.append(rows, new[: min(CALLS_PER_STEP, calls - len(rows))])
        self(rows)


def _best_first(rows: Rows, logs: Floats) -> Rows:
    rows = rows[np.isfinite(logs[rows])]
    return rows[np.argsort(logs[rows], kind="stable")]


def normal_scores(values: Floats, ceiling: float) -> Floats:
    """Ranks as quantiles of a Gaussian: small gaps among the fastest count, and outliers do not.

    Values beyond the quantile `ceiling` all get the same score. NaN, a failure, counts as the slowest.
    """
    values = np.nan_to_num(values, nan=np.inf)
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
