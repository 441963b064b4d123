"""The default search: Bayesian optimisation over the valid rows of a pool. See `docs/search.md`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr
from threadpoolctl import ThreadpoolController

from autotune.search import Prior
from autotune.search.base import Rows, Sampler, draw
from autotune.search.features import Features, Floats
from autotune.search.gp import Process
from autotune.search.guide import Guide
from autotune.search.scores import log_expected_gain, normal_scores, presumed_scores
from autotune.space.pool import Mask, Pool

RANDOM_STARTS = 2
VARIANTS_FROM = 5  # the trial from which every second goes to a variant that has had none
# Without a guide, `Features.promise` stands in for one, and fades to nothing over this many results.
FADE = 80
LEARN_FROM = 25  # results; fewer say too little of which features matter for the latency
# These bound the work of a pick, whatever the size of the pool or the length of the study.
MODEL_ROWS = 200
FRESH_ROWS = 300
KEPT_ROWS = 128
LEADERS = 6
# The first trials, and every third after them, look for the right region: results beyond the quantile
# SLOW count as equal, and a gain counts only from AMBITION below the best score. From LOCAL_FROM on every
# third trial changes one parameter of a leader, and from twice SCOUTING on, every second does.
SCOUTING = 50
LOCAL_FROM = 30
SLOW = 0.7
AMBITION = 0.5
# The guide's coefficient starts at one, with this standard deviation.
DOUBT = 0.5
# With a guide, this share of picks goes to the best prediction, however certain it is.
GREEDY = 0.25
# How steeply a growing share of rejections raises the weight of the chance of passing.
CAUTION = 100
# Penalties in log gain at one parameter's distance. Each further parameter quarters them.
BESIDE_PENDING = 3
BESIDE_HAZARD = 12


class History(NamedTuple):
    """Finished rows, the one to beat first. `logs` are log latencies, NaN where untimed."""

    rows: Rows
    logs: Floats
    rejected: Mask

    def only(self, kept: Mask | Rows) -> History:
        return History(self.rows[kept], self.logs[kept], self.rejected[kept])


class BayesSampler(Sampler):
    """Picks the row with the largest expected improvement, weighted by its chance of passing."""

    def __init__(
        self, pool: Pool, *, seed: int, prior: Prior | None = None, hints: Mapping[int, float] | None = None
    ) -> None:
        super().__init__(pool, seed=seed)
        self._prior, self._hints = prior, dict(hints or {})
        self._features = Features(pool)
        self._variant = pool.codes[:, 0]
        self._members = [np.flatnonzero(self._variant == code) for code in range(len(pool.values[0]))]
        self._speed = Process(self._features)
        # Rejections tend to hang on one or two parameters, so these weights may stray further.
        self._risk = Process(self._features, spread=1.5)
        self._kept: Rows = np.empty(0, np.intp)
        self._learn_at = 0

    @cached_property
    def _guide(self) -> Guide:
        return Guide(self._members, self._features, self._rng, self._prior, self._hints)

    def _choose(self, choices: Mask, allowed: Mask | None) -> int:
        with _blas().limit(limits=1):
            history = self._history(allowed)
            timed = history.rows[np.isfinite(history.logs)]
            candidates = self._candidates(choices, timed[:LEADERS])
            x, presumed = self._features(candidates), self._guide(candidates)
            finished = len(self._outcomes)
            if learn := finished >= self._learn_at:
                self._learn_at = finished + min(2 + finished // 6, 64)
            safety = self._safety(history, candidates, x, learn)
            opening = self._opening(candidates, presumed)
            score = safety + opening
            if len(timed) >= (1 if presumed.size else RANDOM_STARTS):
                score = safety + self._gain(history, candidates, x, presumed, learn)
                if presumed.size:  # A pull towards the guide's favourites, which fades as results come.
                    score += np.maximum(opening, -8) / len(timed)
        self._kept = candidates[np.argsort(-score, kind="stable")[:KEPT_ROWS]]

        turn = finished + len(self._pending)
        if turn >= VARIANTS_FROM and turn % 2 and (new := self._of_new_variants(candidates)).any():
            return int(candidates[new][(safety + opening)[new].argmax()])
        if turn >= LOCAL_FROM and turn % (3 if turn < 2 * SCOUTING else 2) == 0:
            changes = self._features.single_changes(candidates, timed[:LEADERS]) & (safety > -2)
            if len(changes := changes[changes.any(1)]):
                beside = self._rng.choice(changes)
                return int(candidates[beside][score[beside].argmax()])
        return int(self._kept[0])

    def _history(self, allowed: Mask | None) -> History:
        """What the models learn from. In a long study: the best, the latest and a sample of the rest."""
        outcomes = self._outcomes.values()
        history = History(
            np.fromiter(self._outcomes, np.intp, len(outcomes)),
            np.log([outcome.latency or np.nan for outcome in outcomes]),
            np.array([outcome.rejected for outcome in outcomes], bool),
        )
        outside = np.zeros(len(outcomes), bool) if allowed is None else ~allowed[history.rows]
        order = np.lexsort((history.logs, history.rejected, outside, np.isnan(history.logs)))
        if len(order) > MODEL_ROWS:
            # The same lots at every pick, since a row that is new to the sample costs an estimate.
            lot = np.random.default_rng(0).random(len(order))
            lot[order[: MODEL_ROWS * 3 // 8]] = lot[-MODEL_ROWS // 4 :] = -1
            order = order[np.sort(np.argsort(lot[order])[:MODEL_ROWS])]
        return history.only(order)

    def _candidates(self, choices: Mask, leaders: Rows) -> Rows:
        """The rows worth scoring for this pick, those with the first claim on an estimate first."""
        share = max(FRESH_ROWS // 3 // len(self._members), 2)
        near = [rows[choices[rows]] for rows in map(self._features.neighbours, leaders.tolist())]
        # Each variant is drawn from separately too, or one with few rows would never come up.
        by_variant = [self._rng.choice(rows, share) for rows in self._members if 0 < len(rows) < len(choices)]
        rows = np.concatenate(
            [
                *self._guide.favourites(choices, share),
                self._kept,
                *(rows[:2] for rows in by_variant),
                *(rows[:48] for rows in near),
                *(self._rng.permutation(rows[48:])[:128] for rows in near[:1]),
                self._fresh(choices),
                *by_variant,
            ]
        )
        rows = rows[choices[rows]]
        return self._guide.affordable(rows[np.sort(np.unique(rows, return_index=True)[1])])

    def _fresh(self, choices: Mask) -> Rows:
        """A random draw. Early in a search without an estimate, half of it leans towards promising rows."""
        if self._prior or len(self._outcomes) > FADE:
            return draw(self._rng, choices, FRESH_ROWS)
        plain, rest = np.split(draw(self._rng, choices, 8 * FRESH_ROWS), [FRESH_ROWS])
        leaning = 2 * self._features.promise(rest) + self._rng.gumbel(size=len(rest))
        return np.append(plain, rest[np.argsort(-leaning)[:FRESH_ROWS]])

    def _opening(self, candidates: Rows, presumed: Floats) -> Floats:
        """Scores that need no results: the guide's order, and after it chance that favours round sizes."""
        score = self._rng.gumbel(size=len(presumed)) + 3 * self._features.promise(candidates)
        if presumed.size and (known := np.isfinite(presumed[:, -1])).any():
            score -= 30 + score.max()
            score[known] = -2 * np.log1p(10 * (presumed[known, -1] - presumed[known, -1].min()))
        return score

    def _of_new_variants(self, candidates: Rows) -> Mask:
        """The candidates whose variant is untried, or has had nothing but a failure or two."""
        failed = [row for row, outcome in self._outcomes.items() if outcome.rejected and not outcome.latency]
        tried, doubtful = (
            np.bincount(self._variant[rows], minlength=len(self._members))
            for rows in ([*self._outcomes, *self._pending], failed)
        )
        return ((tried == doubtful) & (tried < 3))[self._variant[candidates]]

    def _gain(self, history: History, candidates: Rows, x: Floats, presumed: Floats, learn: bool) -> Floats:
        """The logarithm of the expected improvement. A failure without a time counts as slow."""
        history = history.only(np.isfinite(history.logs) | history.rejected)
        scouting = len(history.rows) <= SCOUTING or len(self._outcomes) % 3 == 1
        y = normal_scores(np.nan_to_num(history.logs, nan=np.inf), SLOW if scouting else 1)
        variants = self._variant[np.append(history.rows, candidates)].astype(np.intp)
        trend = np.vstack([self._guide(history.rows), presumed])
        for column in trend.T:
            column[:] = presumed_scores(column, variants, history.logs, y)
        offset = trend.sum(1) / max(trend.shape[1], 1)
        if not presumed.size:
            promise = self._features.promise(np.append(history.rows, candidates))
            offset = (promise[: len(y)].mean() - promise) * max(1 - len(y) / FADE, 0)
        data = self._features(history.rows), DOUBT * trend[: len(y)], y - offset[: len(y)]
        if learn and len(y) >= LEARN_FROM:
            self._speed.learn(*data)
        self._speed.condition(*data)
        mean, deviation = self._speed.predict(x, DOUBT * trend[len(y) :])
        mean += offset[len(y) :]
        # Expected improvement alone would leave a guide's next best untried, being too sure of them.
        if presumed.size and self._rng.random() < GREEDY:
            return -10 * mean
        # The favourites get their turn before the search looks further afield, a guide's for longer.
        ambition = scouting * AMBITION * min(len(y) / SCOUTING * (1 if presumed.size else 2), 1)
        return log_expected_gain(y[0] - ambition, mean, deviation)

    def _safety(self, history: History, candidates: Rows, x: Floats, learn: bool) -> Floats:
        """The weighted logarithm of the chance of passing, less penalties beside running rows and hazards."""
        score = np.zeros(len(candidates))
        if history.rejected.any():
            data = self._features(history.rows), np.empty((len(history.rows), 0)), 1.0 - 2 * history.rejected
            if learn:
                self._risk.learn(*data)
            self._risk.condition(*data)
            mean, deviation = self._risk.predict(x, np.empty((len(x), 0)))
            share = history.rejected.sum() / (len(history.rows) + 10)
            score += (1 + CAUTION * share**2) * log_ndtr(mean / deviation)
        hazards = [row for row, outcome in self._outcomes.items() if outcome.hazard]
        for avoided, penalty in ((sorted(self._pending), BESIDE_PENDING), (hazards, BESIDE_HAZARD)):
            if avoided:
                differences = self._features.differences(candidates, np.array(avoided[-MODEL_ROWS:])).min(1)
                score -= penalty * 0.25 ** (differences - 1.0)
        return score


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
