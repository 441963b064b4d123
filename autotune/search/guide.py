"""What is believed before the first trial: the estimate, and hints from earlier studies."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from autotune.search import Prior
from autotune.search.base import Rows, draw
from autotune.search.features import Features, Floats
from autotune.search.gp import Process
from autotune.space.pool import Mask, Pool

# Budgets count calls of the estimate, not seconds, so that a seed repeats on any machine.
SURVEY_CALLS = 10_000
SPARE_CALLS = 3_000
CALLS_PER_PICK = 48
MAX_HINTS = 256


class Guide:
    """Presumed log latencies, worked out for as many rows as the budget allows."""

    def __init__(
        self,
        pool: Pool,
        features: Features,
        rng: np.random.Generator,
        prior: Prior | None,
        hints: Mapping[int, float],
    ) -> None:
        self._features, self._rng, self._prior = features, rng, prior
        self._variants = pool.codes[:, 0]
        self._estimates = np.full(len(pool), np.nan, np.float32)
        self._asked = np.full(len(pool), prior is None)
        self._calls = SPARE_CALLS
        if prior is not None:
            self._survey()
        known = np.flatnonzero(np.isfinite(self._estimates))
        self._default = float(np.quantile(self._estimates[known], 0.25)) if len(known) else 0.0
        self._ranked = known[np.argsort(self._estimates[known], kind="stable")]
        hints = {row: latency for row, latency in hints.items() if 0 < latency < math.inf}
        self._hinted = np.array(sorted(hints, key=lambda row: (hints[row], row)), np.intp)
        self._hint_model: Process | None = None
        if hints:
            self._learn_hints(np.log([hints[row] for row in self._hinted]))
        self.informed = bool(len(known) or hints)

    def favourites(self, choices: Mask, count: int) -> Rows:
        """The best of `choices` by the hints, then by the estimate."""
        return np.concatenate([rows[choices[rows]][:count] for rows in (self._hinted, self._ranked)])

    def affordable(self, rows: Rows) -> Rows:
        """`rows`, without those from the end whose estimates would overrun this pick's budget."""
        self._calls = min(self._calls + CALLS_PER_PICK, SPARE_CALLS)
        new = ~self._asked[rows]
        kept = ~new | (np.cumsum(new) <= self._calls)
        self._calls -= np.count_nonzero(new & kept)
        return rows[kept]

    def __call__(self, rows: Rows) -> Floats:
        """A column of presumed log latencies for each source, the most trusted last."""
        estimates = self._estimate(rows)
        estimates = np.where(np.isnan(estimates), self._default, estimates)[:, None].astype(float)
        if self._hint_model is None:
            return estimates
        centred = estimates - self._default
        mean, _ = self._hint_model.predict(self._features(rows), centred)
        return np.hstack([estimates, centred + self._hint_spread * mean[:, None]])

    def _estimate(self, rows: Rows) -> Floats:
        if self._prior is not None:
            for row in rows[~self._asked[rows]].tolist():
                latency = self._prior(row)
                if latency is not None and 0 < latency < math.inf:
                    self._estimates[row] = math.log(latency)
            self._asked[rows] = True
        return self._estimates[rows]

    def _survey(self) -> None:
        """Estimate every row, or in a large pool a sample of each variant and the way downhill from it."""
        if len(self._asked) <= SURVEY_CALLS:
            self._estimate(np.arange(len(self._asked)))
            return
        variants = np.flatnonzero(np.bincount(self._variants))
        share = max(SURVEY_CALLS // len(variants), 2)
        for variant in variants:
            members = self._variants == variant
            rows = draw(self._rng, members, share // 2)
            visited = np.zeros(len(members), bool)
            for _ in range(share // 100):
                frontier = rows[np.isfinite(self._estimate(rows)) & ~visited[rows]]
                if len(rows) >= share or not len(frontier):
                    break
                best = int(frontier[self._estimates[frontier].argmin()])
                visited[best] = True
                near = self._features.neighbours(best)
                rows = np.append(rows, near[members[near] & ~self._asked[near]][:128])
            self._estimate(rows)

    def _learn_hints(self, logs: Floats) -> None:
        """Model how the hints depart from the estimate, so that they speak for their neighbours too."""
        kept = np.arange(len(logs))
        if len(logs) > MAX_HINTS:
            half = MAX_HINTS // 2
            kept = np.append(kept[:half], self._rng.choice(kept[half:], half, replace=False))
        rows = self._hinted[kept]
        centred = self(rows) - self._default
        residual = logs[kept] - centred[:, 0]
        self._hint_spread = max(float(residual.std()), 0.05)
        data = self._features(rows), centred, (residual - residual.mean()) / self._hint_spread
        self._hint_model = Process(self._features)
        self._hint_model.learn(*data)
        self._hint_model.condition(*data)
