"""The default search: Bayesian optimisation over the valid rows of a pool. See `docs/search.md`."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from optuna import Study, TrialPruned
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, Trial, TrialState
from scipy.special import log_ndtr
from threadpoolctl import ThreadpoolController

from autotune.errors import UsageError
from autotune.search import Prior
from autotune.search.base import Floats, Sampler, draw
from autotune.search.gaussian_process import Features, GaussianProcess
from autotune.search.guide import Guide, log_expected_gain, normal_scores, presumed_scores
from autotune.search.hints import Hints
from autotune.search.steering import distributions, suggest
from autotune.space.params import Value
from autotune.space.pool import Candidate, Mask, Pool, Rows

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
NEAREST = 48  # neighbours of each
# The first EXPLORING trials, and every third after them, look for the right region: results beyond the
# quantile SLOW count as equal, and a gain counts only from AMBITION below the best score.
EXPLORING = 50
SLOW = 0.7
AMBITION = 0.5
# From this trial on, every third changes one parameter of a leader, and from twice EXPLORING, every second.
LOCAL_FROM = 30
LEAST_SAFETY = -2  # of such a change
# The guide's coefficient starts at one, with this standard deviation.
DOUBT = 0.5
# With a guide, this share of picks goes to the best prediction, however certain it is.
GREEDY = 0.25
FIRST_TRIES = 5  # of a related study's best, until one is timed
# Without an estimate, hints keep the search near its leaders and their own favourites. That may be the wrong
# region, so once PATIENCE results have gained less than PROGRESS, a cold search starts afresh.
PATIENCE, PROGRESS = 16, 0.02
HINT_SLOPE = 1.2  # the hints' coefficient, at full trust
# The pull towards a guide's favourites costs no row more than this, in log gain.
MOST_PULL = 8
# How steeply a growing share of rejections raises the weight of the chance of passing.
CAUTION = 100
# Penalties in log gain at one parameter's distance. Each further parameter quarters them.
BESIDE_PENDING = 3
BESIDE_HAZARD = 12

# For `n_jobs`. A lock inside the sampler would keep its study from being pickled.
_LOCK = threading.Lock()


class History(NamedTuple):
    """Finished rows, the one to beat first. `logs` are log latencies, NaN where untimed."""

    rows: Rows
    logs: Floats
    rejected: Mask

    def only(self, kept: Mask | Rows) -> History:
        return History(self.rows[kept], self.logs[kept], self.rejected[kept])

    def judged(self) -> History:
        """The rows that were timed or failed."""
        return self.only(np.isfinite(self.logs) | self.rejected)


class BayesSampler(Sampler):
    """Picks the row with the largest expected improvement, weighted by its chance of passing."""

    def __init__(self, pool: Pool, *, seed: int, prior: Prior | None = None) -> None:
        super().__init__(pool, seed=seed)
        self._prior = prior
        self._features = Features(pool)
        self._hints = Hints(self._features, self._rng, [])
        self._variant = pool.codes[:, 0]
        self._members = [np.flatnonzero(self._variant == code) for code in range(len(pool.values[0]))]
        self._speed = GaussianProcess(self._features)
        # Rejections tend to hang on one or two parameters, so these weights may stray further.
        self._risk = GaussianProcess(self._features, spread=1.5)
        self._kept: Rows = np.empty(0, np.intp)  # the last pick's best, which the next scores again
        self._learn_at = 0  # the number of results at which the models next learn their weights

    @cached_property
    def _guide(self) -> Guide:
        return Guide(self._members, self._features, self._rng, self._prior)

    def hint(self, studies: Sequence[Mapping[int, float]]) -> None:
        with _blas().limit(limits=1):
            self._hints = Hints(self._features, self._rng, studies)

    def _choose(self, choices: Mask, allowed: Mask | None) -> int:
        history = self._history(allowed)
        is_first = np.isnan(history.logs).all() and self._turn < FIRST_TRIES
        row = self._hints.best(choices if is_first else allowed)
        if row is not None and choices[row] and not (self._prior and self._prior(row)):
            return row
        with _blas().limit(limits=1):
            trust = self._trust(history.judged())
            if trust and not self._prior and (stalled := self._stalled_rows()):
                # Those results would hold the cold search in their region, so it sees only those it beats.
                history, trust = history.only(~np.logical_and.accumulate(np.isin(history.rows, stalled))), 0
            return self._pick(choices, history, trust)

    def _trust(self, history: History) -> float:
        """How far to lean on the hints, from 0 to 1."""
        if not self._hints.studies or np.isnan(history.logs).all():
            return 0
        scores = normal_scores(history.logs, 1)
        estimated = self._estimated_scores(history.rows, history, scores) if self._guide.knows_any else None
        return self._hints.weigh(history.rows, scores, estimated)

    def _stalled_rows(self) -> list[int]:
        """The rows that had finished when patience ran out. Empty if it has not since the last gain."""
        best, end = np.inf, 0
        for count, outcome in enumerate(self._outcomes.values(), 1):
            if outcome.latency and not outcome.rejected and outcome.latency < best * (1 - PROGRESS):
                best, end = outcome.latency, count + PATIENCE
        return list(self._outcomes)[:end] if end <= len(self._outcomes) else []

    @property
    def _turn(self) -> int:
        return len(self._outcomes) + len(self._pending)

    def _pick(self, choices: Mask, history: History, trust: float) -> int:
        timed = history.rows[np.isfinite(history.logs)]
        leaders = timed[:LEADERS]
        rows = self._worth_scoring(choices, leaders, trust > 0)
        learn = self._learning_is_due()
        safety = self._safety(history, rows, learn)
        opening = self._opening(rows)
        score = safety + opening
        if len(timed) >= (1 if self._guide.knows_any or trust else RANDOM_STARTS):
            score = safety + self._gain(history.judged(), rows, learn, trust)
            if self._guide.knows_any:  # A pull towards the guide's favourites, which fades as results come.
                score += (1 - trust) * np.maximum(opening, -MOST_PULL) / len(timed)
        self._kept = rows[np.argsort(-score, kind="stable")[:KEPT_ROWS]]

        turn = self._turn
        if turn >= VARIANTS_FROM and turn % 2 and (new := self._of_new_variants(rows)).any():
            return _best(rows, safety + opening, new)
        if turn >= LOCAL_FROM and turn % (2 if turn >= 2 * EXPLORING else 3) == 0:
            by_parameter = self._features.single_changes(rows, leaders) & (safety > LEAST_SAFETY)
            by_parameter = by_parameter[by_parameter.any(1)]
            if len(by_parameter):
                return _best(rows, score, self._rng.choice(by_parameter))
        return int(self._kept[0])

    def _learning_is_due(self) -> bool:
        """The models learn their weights less often as results pile up, since each then changes less."""
        finished = len(self._outcomes)
        if finished < self._learn_at:
            return False
        self._learn_at = finished + min(2 + finished // 6, 64)
        return True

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
            lot[order[: MODEL_ROWS * 3 // 8]] = -1  # the best
            lot[-MODEL_ROWS // 4 :] = -1  # the latest
            order = order[np.sort(np.argsort(lot[order])[:MODEL_ROWS])]
        return history.only(order)

    def _worth_scoring(self, choices: Mask, leaders: Rows, warm: bool) -> Rows:
        """The rows worth scoring for this pick, those with the first claim on an estimate first."""
        share = max(FRESH_ROWS // 3 // len(self._members), 2)
        near = [rows[choices[rows]] for rows in map(self._features.neighbours, leaders.tolist())]
        # Each variant is drawn from separately too, or one with few rows would never come up.
        by_variant = [self._rng.choice(rows, share) for rows in self._members if 0 < len(rows) < len(choices)]
        parts = [
            *self._guide.favourites(choices, share),
            *(self._hints.favourites(choices) if warm else []),
            self._kept,
            *(rows[:2] for rows in by_variant),
            *(rows[:NEAREST] for rows in near),
        ]
        if self._prior or not warm or not any(map(len, near)):
            parts += [self._rng.permutation(rows[NEAREST:])[:128] for rows in near[:1]]
            parts += [self._fresh(choices), *by_variant]
        rows = np.concatenate(parts)
        rows = rows[choices[rows]]
        _, first_places = np.unique(rows, return_index=True)
        return self._guide.affordable(rows[np.sort(first_places)])

    def _fresh(self, choices: Mask) -> Rows:
        """A random draw. Early in a search without an estimate, half of it leans towards promising rows."""
        if self._prior or len(self._outcomes) > FADE:
            return draw(self._rng, choices, FRESH_ROWS)
        plain, rest = np.split(draw(self._rng, choices, 8 * FRESH_ROWS), [FRESH_ROWS])
        leaning = 2 * self._features.promise(rest) + self._rng.gumbel(size=len(rest))
        return np.append(plain, rest[np.argsort(-leaning)[:FRESH_ROWS]])

    def _opening(self, shortlist: Rows) -> Floats:
        """Scores that need no results: the guide's order, and after it chance that favours round sizes."""
        score = self._rng.gumbel(size=len(shortlist)) + 3 * self._features.promise(shortlist)
        if self._guide.knows_any and (known := np.isfinite(presumed := self._guide(shortlist))).any():
            score -= 30 + score.max()
            score[known] = -2 * np.log1p(10 * (presumed[known] - presumed[known].min()))
        return score

    def _of_new_variants(self, rows: Rows) -> Mask:
        """Those of `rows` whose variant is untried, or has had nothing but a failure or two."""
        failed = [row for row, outcome in self._outcomes.items() if outcome.rejected and not outcome.latency]
        tries = np.bincount(self._variant[[*self._outcomes, *self._pending]], minlength=len(self._members))
        failures = np.bincount(self._variant[failed], minlength=len(self._members))
        is_new = (tries == failures) & (tries < 3)
        return is_new[self._variant[rows]]

    def _gain(self, history: History, shortlist: Rows, learn: bool, trust: float) -> Floats:
        """The logarithm of the expected improvement."""
        seen, guided = len(history.rows), self._guide.knows_any
        rows = np.append(history.rows, shortlist)
        exploring = seen <= EXPLORING or len(self._outcomes) % 3 == 1
        # Hints start the search in a good region, where all results are worth telling apart.
        scores = normal_scores(history.logs, SLOW if exploring and (guided or not trust) else 1)
        if guided:
            expected = self._estimated_scores(rows, history, scores)
            trend, expected = DOUBT * expected[:, None], (1 - trust) * expected
        else:
            promise = self._features.promise(rows)
            expected = (promise[:seen].mean() - promise) * max(1 - seen / FADE, 0)
            trend = np.empty((len(rows), 0))
        if trust:
            hinted = self._hints(rows)
            expected = expected + HINT_SLOPE * trust * (hinted - hinted[:seen].mean())
        self._speed.presume(trust * self._hints.feature_shifts() if trust else 0)
        learn = learn and seen >= LEARN_FROM
        self._speed.fit(self._features(history.rows), scores - expected[:seen], trend[:seen], learn=learn)
        mean, deviation = self._speed.predict(self._features(shortlist), trend[seen:])
        mean += expected[seen:]
        # Expected improvement alone would leave a guide's next best untried, being too sure of them.
        if guided and self._rng.random() < GREEDY:
            return -10 * mean
        target = scores[0]
        if exploring:  # The favourites get their turn before the search looks further, a guide's for longer.
            target -= AMBITION * min(seen / EXPLORING * (1 if guided or trust else 2), 1)
        return log_expected_gain(target, mean, deviation)

    def _estimated_scores(self, rows: Rows, history: History, scores: Floats) -> Floats:
        """The guide's scores for `rows`, which start with those of the history."""
        return presumed_scores(self._guide(rows), self._variant[rows].astype(np.intp), history.logs, scores)

    def _safety(self, history: History, shortlist: Rows, learn: bool) -> Floats:
        """The weighted logarithm of the chance of passing, less penalties beside running rows and hazards."""
        score = np.zeros(len(shortlist))
        if history.rejected.any():
            self._risk.fit(self._features(history.rows), np.where(history.rejected, -1.0, 1.0), learn=learn)
            mean, deviation = self._risk.predict(self._features(shortlist))
            share = history.rejected.sum() / (len(history.rows) + 10)
            score += (1 + CAUTION * share**2) * log_ndtr(mean / deviation)
        hazards = [row for row, outcome in self._outcomes.items() if outcome.hazard]
        for avoided, penalty in ((sorted(self._pending), BESIDE_PENDING), (hazards, BESIDE_HAZARD)):
            if avoided:
                differences = self._features.differences(shortlist, np.array(avoided[-MODEL_ROWS:]))
                score -= penalty * 0.25 ** (differences.min(1) - 1.0)
        return score


def _best(rows: Rows, score: Floats, among: Mask) -> int:
    return int(rows[among][score[among].argmax()])


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class PoolSampler(BayesSampler, BaseSampler):
    """Samples only the configs of a pool, each once, and stops the study when none is left.

    The objective is a positive latency, to minimise. A failed or pruned trial counts as a rejection.
    It takes its config from `suggest`, or from `trial.suggest_*` under the pool's names.

    >>> import optuna
    >>> sizes = [(h, w) for h in (1, 2, 4) for w in (1, 2, 4) if h * w <= 4]
    >>> sampler = PoolSampler(Pool.of(Candidate("tiled", {"h": h, "w": w}) for h, w in sizes), seed=0)
    >>> def latency(trial):
    ...     config = sampler.suggest(trial).params
    ...     return 6 / config["h"] + 4 / config["w"]
    >>> study = optuna.create_study(sampler=sampler)
    >>> study.optimize(latency, n_trials=100)
    >>> len(study.trials), study.best_params
    (6, {'variant': 'tiled', 'h': 2, 'w': 2})
    """

    def __init__(self, pool: Pool, *, seed: int = 0, prior: Prior | None = None) -> None:
        super().__init__(pool, seed=seed, prior=prior)
        self._distributions = distributions(pool)
        self._row_of: dict[int, int] = {}  # by trial number
        self._finished: set[int] = set()

    def suggest(self, trial: Trial) -> Candidate:
        """The trial's config, with each of its parameters recorded in the trial."""
        candidate = self._candidate(trial.number)
        for name in candidate.cells:
            suggest(trial, name, self._distributions[name])
        return candidate

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        if study.directions != [StudyDirection.MINIMIZE]:
            raise UsageError("PoolSampler needs a study that minimises one objective.")
        with _LOCK:
            self._read(study)
            row = self.propose(self.pool.where(**trial.system_attrs.get("fixed_params", {})))
            if row is not None:
                self._row_of[trial.number] = row
                self.pending(row)
        if not self._free.any():
            with suppress(RuntimeError):  # Under ask and tell there is no loop to stop.
                study.stop()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Value]:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Value:
        candidate = self._candidate(trial.number)
        if param_name not in candidate.cells:
            raise UsageError(f"The objective asks for {param_name!r}, which {candidate} does not have.")
        return candidate.cells[param_name]

    def _candidate(self, number: int) -> Candidate:
        if number not in self._row_of:
            raise TrialPruned("The pool has no untried config left for this trial.")
        return self.pool[self._row_of[number]]

    def _read(self, study: Study) -> None:
        """Learn from the study's trials, whichever process ran them."""
        for trial in study.get_trials(deepcopy=False):
            if trial.number in self._finished:
                continue
            row = self._row_of.get(trial.number)
            if row is None and trial.params:
                params = dict(trial.params)
                row = self.pool.find(Candidate(params.pop("variant", self.pool.values[0][0]), params))
            if trial.state.is_finished():
                self._finished.add(trial.number)
                if row is not None:
                    complete = trial.state == TrialState.COMPLETE
                    self.observe(row, trial.value if complete else None, rejected=not complete)
            elif row is not None:
                self.pending(row)
