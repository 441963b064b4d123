"""The default search: Bayesian optimisation over the valid rows of a pool."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtr
from threadpoolctl import ThreadpoolController

from autotune.search import Prior
from autotune.search.base import Rows, Sampler, draw
from autotune.search.features import Features, Floats
from autotune.search.gp import Process
from autotune.search.guide import Guide
from autotune.space.pool import Mask, Pool

RANDOM_STARTS = 8
MODEL_ROWS = 256
FRESH_ROWS = 384
KEPT_ROWS = 192
LEADERS = 3
POWER = 0.5
CLIP = 0.75
LOCAL = 0
SLOPE = 0.7


class BayesSampler(Sampler):
    """Picks the row with the largest expected improvement, times its chance of passing."""

    def __init__(
        self, pool: Pool, *, seed: int, prior: Prior | None = None, hints: Mapping[int, float] | None = None
    ) -> None:
        super().__init__(pool, seed=seed)
        self._prior, self._hints = prior, dict(hints or {})
        self._features = Features(pool)
        self._speed, self._risk = Process(self._features), Process(self._features)
        self._kept: Rows = np.empty(0, np.intp)
        self._learn_at = 0.0

    @cached_property
    def _guide(self) -> Guide:
        return Guide(self.pool, self._features, self._rng, self._prior, self._hints)

    def _choose(self, choices: Mask) -> int:
        with _blas().limit(limits=1):
            rows = np.fromiter(self._outcomes, np.intp, len(self._outcomes))
            latency = np.array([outcome.latency or np.nan for outcome in self._outcomes.values()])
            rejected = np.array([outcome.rejected for outcome in self._outcomes.values()], bool)
            hazards = rows[[outcome.hazard for outcome in self._outcomes.values()]]
            order = np.lexsort((latency, rejected))
            rows, latency, rejected = rows[order], latency[order], rejected[order]
            learn = len(rows) >= self._learn_at
            if learn:
                self._learn_at = len(rows) + min(1 + len(rows) // 8, 64)
            if len(rows) > MODEL_ROWS:
                half = MODEL_ROWS // 2
                kept = np.append(np.arange(half), half + self._rng.choice(len(rows) - half, half, False))
                rows, latency, rejected = rows[kept], latency[kept], rejected[kept]
            timed = np.isfinite(latency)
            candidates = self._candidates(choices, rows[timed & ~rejected][:LEADERS])
            x = self._features(candidates)
            if timed.sum() >= (1 if self._guide.informed else RANDOM_STARTS):
                score = self._improvement(candidates, x, rows, latency, rejected, learn)
            elif self._guide.informed:
                score = -4 * self._guide(candidates)[:, -1]
            else:
                score = self._rng.gumbel(size=len(candidates))
            if rejected.any():
                data = self._features(rows), np.empty((len(rows), 0)), 1.0 - 2 * rejected
                if learn:
                    self._risk.learn(*data)
                self._risk.condition(*data)
                mean, deviation = self._risk.predict(x, np.empty((len(x), 0)))
                score += np.log(ndtr(mean / deviation) + 1e-12)
            for avoided, strength in ((np.array(sorted(self._pending), np.intp), 3), (hazards[-64:], 12)):
                if len(avoided):
                    score -= strength * (0.25 ** (self._features.differences(candidates, avoided) - 1.0)).max(
                        1
                    )
            best = np.argsort(-score, kind="stable")
            self._kept = candidates[best[:KEPT_ROWS]]
            return int(candidates[best[0]])

    def _candidates(self, choices: Mask, leaders: Rows) -> Rows:
        near = [self._features.neighbours(int(row)) for row in leaders]
        fresh = draw(self._rng, choices, FRESH_ROWS)
        rows = np.concatenate([self._guide.favourites(choices, 128), self._kept, *near, fresh])
        rows = rows[choices[rows]]
        return self._guide.affordable(rows[np.sort(np.unique(rows, return_index=True)[1])])

    def _improvement(
        self, candidates: Rows, x: Floats, rows: Rows, latency: Floats, rejected: Mask, learn: bool
    ) -> Floats:
        timed = np.isfinite(latency)
        rows, y, rejected = rows[timed], np.log(latency[timed]), rejected[timed]
        spread = max(y.std(), 0.2)
        y = (y - y.mean()) / spread
        presumed = self._guide(np.append(rows, candidates))
        presumed = (presumed - presumed[: len(rows)].mean(0)) / spread
        offset, trend = presumed[:, -1], presumed * SLOPE
        data = self._features(rows), trend[: len(rows)], y - offset[: len(rows)]
        if learn:
            self._speed.learn(*data)
        self._speed.condition(*data)
        mean, deviation = self._speed.predict(x, trend[len(rows) :])
        z = (y[0] - mean - offset[len(rows) :]) / deviation
        return np.log(deviation * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)) + 1e-300)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
