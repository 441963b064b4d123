"""What related studies say of a pool's rows, each weighted by how well it predicts today's results."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from autotune.search.base import Floats, is_time
from autotune.search.gaussian_process import Features, GaussianProcess
from autotune.space.pool import Mask, Rows

MAX_HINTS = 256  # of one study
SLOWEST = 1.5  # in log latency behind a study's best. Slower rows and failures all count as this slow.
FAVOURITES = 50  # of each study's fastest rows, in a shortlist
# Before any result, the odds that the studies know better than the search without them.
ODDS, ODDS_AGAINST_ESTIMATE = 6.0, 0.25
# Each result adds EVIDENCE times a study's correlation with the results, less CHANCE, to its log odds.
EVIDENCE = 0.5
CHANCE = 0.1
# A study whose own times correlate with its model's less than COHERENT is noise, and loses log odds too.
COHERENT, OWN_EVIDENCE = 0.3, 0.2
LEAST_TRUST = 0.15  # below which the studies are ignored
FADE = 60  # results, over which today's own take over
# What differs between two studies is smoother than either, so features count for this much less.
SMOOTHER = 0.5


class RelatedStudy:
    """A model of one study's latencies, so that they speak for the rows around them too."""

    def __init__(self, features: Features, rng: np.random.Generator, latencies: Mapping[int, float]) -> None:
        self._features = features
        rows = np.array(sorted(latencies, key=latencies.__getitem__))
        if len(rows) > MAX_HINTS:
            half = MAX_HINTS // 2
            rows = np.append(rows[:half], rng.choice(rows[half:], half, replace=False))
        # Ranks would not do: a search crowds around its best, whose near ties say nothing of another study.
        logs = np.log([latencies[row] for row in rows.tolist()])
        scores = np.log1p(np.minimum(logs - logs[0], SLOWEST))
        scores = (scores - scores.mean()) / max(scores.std(), 0.01)
        self.measured = dict(zip(rows.tolist(), scores.tolist(), strict=True))  # the fastest first
        self._usual_promise = features.promise(rows).mean()
        self.model = GaussianProcess(features)
        self.model.fit(features(rows), scores - self._presumed(rows), learn=True)
        guesses = scores - self.model.left_out_errors()
        self.log_odds = min(OWN_EVIDENCE * (len(rows) - 1) * (_correlation(guesses, scores) - COHERENT), 0)
        self.favourites = rows[:FAVOURITES]

    def __call__(self, rows: Rows) -> Floats:
        """Scores with a spread of about one, the lower the faster."""
        guesses = self.model.predict(self._features(rows))[0] + self._presumed(rows)
        return np.array(list(map(self.measured.get, rows.tolist(), guesses)))

    def _presumed(self, rows: Rows) -> Floats:
        return (self._usual_promise - self._features.promise(rows)) / 2


class Hints:
    """The nearest study comes first."""

    def __init__(
        self, features: Features, rng: np.random.Generator, studies: Sequence[Mapping[int, float]]
    ) -> None:
        usable = ({row: time for row, time in study.items() if time > 0} for study in studies)
        self.studies = [
            RelatedStudy(features, rng, study) for study in usable if any(map(is_time, study.values()))
        ]
        self._nearness = softmax(-np.arange(max(len(self.studies), 1)) / 2)
        self._shares = self._nearness

    def __call__(self, rows: Rows) -> Floats:
        return self._shares @ [study(rows) for study in self.studies]

    def favourites(self, choices: Mask) -> list[Rows]:
        return [study.favourites[choices[study.favourites]] for study in self.studies]

    def best(self, allowed: Mask | None) -> int | None:
        """The fastest of these rows that the nearest study has measured."""
        rows = self.studies[0].measured if self.studies else ()
        return next((row for row in rows if allowed is None or allowed[row]), None)

    def weigh(self, rows: Rows, scores: Floats, estimated: Floats | None) -> float:
        """The trust that the studies earn by today's `scores` of these rows, against the `estimated` ones."""

        def evidence(predicted: Floats) -> float:
            return EVIDENCE * (len(rows) - 1) * (_correlation(predicted, scores) - CHANCE)

        log_odds = np.log(self._nearness) + [study.log_odds + evidence(study(rows)) for study in self.studies]
        against = -np.log(ODDS) if estimated is None else evidence(estimated) - np.log(ODDS_AGAINST_ESTIMATE)
        self._shares = softmax(log_odds)
        trust = softmax([*log_odds, against])[:-1].sum()
        return trust * max(1 - len(rows) / FADE, 0) if trust > LEAST_TRUST else 0

    def feature_shifts(self) -> Floats:
        """How much more each feature is presumed to matter today, as a logarithm."""
        return self._shares @ [study.model.feature_shifts for study in self.studies] + np.log(SMOOTHER)


def _correlation(predicted: Floats, scores: Floats) -> float:
    return float(np.mean((predicted - predicted.mean()) * scores) / max(predicted.std() * scores.std(), 1e-9))
