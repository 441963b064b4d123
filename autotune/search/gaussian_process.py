"""A Gaussian process that learns how much each feature matters."""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from autotune.search.base import Floats
from autotune.search.features import Features

# How far the logarithm of a weight is expected to stray from its presumed value.
SPREAD = 0.6
NOISE = 0.04
LEARNING_STEPS = 6


class GaussianProcess:
    """A Matérn-3/2 kernel plus a linear one, over weighted features.

    The linear part carries what a parameter did in one region over to the others. Columns of `trend`
    enter only linearly, with coefficients of unit variance. Targets should have a spread of about one.
    """

    def __init__(self, features: Features, spread: float = SPREAD) -> None:
        self._spread = spread
        self._groups = features.groups
        # Logarithms of the groups' weights, the signal's variance and the noise's.
        self._presumed = np.log([*features.weights, 1.0, NOISE])
        self._logs = self._presumed.copy()

    def fit(self, x: Floats, y: Floats, trend: Floats | None = None, *, learn: bool) -> None:
        """Take in the targets `y` at the points `x`. To `learn` the weights as well costs more."""
        trend = np.empty((len(x), 0)) if trend is None else trend
        if learn:
            self._learn(x, trend, y)
        self._condition(x, trend, y)

    def predict(self, x: Floats, trend: Floats | None = None) -> tuple[Floats, Floats]:
        """The mean and the standard deviation at each point."""
        single = np.float32  # there are many points, and they need no more precision
        trend = np.empty((len(x), 0)) if trend is None else trend
        x = x * self._scale.astype(single)
        linear = np.hstack([x, trend, np.ones((len(x), 1))], dtype=single)
        cross = _matern(_distances(x, self._x))
        cross *= self._signal
        cross += linear @ self._linear.T
        white = cross @ self._whiten.T.astype(single)
        mean = white @ self._white_y.astype(single)
        variance = self._signal + _squares(linear) - _squares(white)
        return mean.astype(float), np.sqrt(variance.clip(1e-4), dtype=float)

    def _learn(self, x: Floats, trend: Floats, y: Floats) -> None:
        """Move the weights towards their most probable values."""
        bounds = [(value - 5, value + 5) for value in self._presumed]
        options = {"maxfun": LEARNING_STEPS, "maxiter": LEARNING_STEPS, "ftol": 1e-3}
        arguments = (x, trend @ trend.T + 1, y)
        self._logs = minimize(
            self._loss, self._logs, arguments, "L-BFGS-B", jac=True, bounds=bounds, options=options
        ).x

    def _condition(self, x: Floats, trend: Floats, y: Floats) -> None:
        self._scale = np.exp(self._logs[self._groups] / 2)
        self._signal, noise = map(float, np.exp(self._logs[-2:]))
        x = x * self._scale
        linear = np.hstack([x, trend, np.ones((len(x), 1))])
        self._x, self._linear = x.astype(np.float32), linear.astype(np.float32)
        covariance = self._signal * _matern(_distances(x, x)) + linear @ linear.T + noise * np.eye(len(x))
        _, self._whiten = _cholesky(covariance)
        self._white_y = self._whiten @ y

    def _loss(self, logs: Floats, x: Floats, linear: Floats, y: Floats) -> tuple[float, Floats]:
        """The negative log posterior of `logs`, and its gradient."""
        signal, noise = np.exp(logs[-2:])
        x = x * np.exp(logs[self._groups] / 2)
        distance = _distances(x, x)
        decay = signal * np.exp(-distance)
        kernel = (1 + distance) * decay
        covariance = kernel + x @ x.T + linear + noise * np.eye(len(x))
        factor, whiten = _cholesky(covariance)
        inverse = whiten.T @ whiten
        alpha = inverse @ y
        slope = (inverse - np.outer(alpha, alpha)) / 2
        pull = slope * decay
        by_feature = (x * ((3 * pull + slope) @ x)).sum(0) - 3 * pull.sum(0) @ x**2
        by_group = np.bincount(self._groups, by_feature, len(logs) - 2)
        gradient = np.array([*by_group, (slope * kernel).sum(), noise * slope.trace()])
        strayed = (logs - self._presumed) / self._spread
        loss = y @ alpha / 2 + np.log(factor.diagonal()).sum() + strayed @ strayed / 2
        return float(loss), gradient + strayed / self._spread


def _cholesky(covariance: Floats) -> tuple[Floats, Floats]:
    """The lower Cholesky factor, and its inverse."""
    factor, _ = lapack.dpotrf(covariance, lower=True)
    inverse, _ = lapack.dtrtri(factor, lower=True)
    return factor, inverse


def _distances(a: Floats, b: Floats) -> Floats:
    """Euclidean distances times the root of three, as the kernel takes them."""
    squared = a @ (-6 * b.T)
    squared += 3 * _squares(a)[:, None]
    squared += 3 * _squares(b)
    return np.sqrt(np.abs(squared, out=squared), out=squared)


def _squares(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def _matern(distance: Floats) -> Floats:
    """The kernel at these distances, which it overwrites."""
    decay = np.exp(-distance)
    distance += 1
    distance *= decay
    return distance
