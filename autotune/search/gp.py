"""A Gaussian process that learns how much each feature matters."""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from autotune.search.features import Features, Floats

SPREAD = 1.0
NOISE = 0.01
STEPS = 12
SCALE = 1.0


class Process:
    """A Matérn-3/2 process over features, plus a linear trend in any further columns.

    Targets should have a spread of about one. `trend` columns have coefficients of unit variance.
    """

    def __init__(self, features: Features) -> None:
        self._groups = features.groups
        # Logarithms of the groups' weights, the signal's variance and the noise's.
        self._presumed = np.log([*features.weights * SCALE, 1.0, NOISE])
        self._logs = self._presumed.copy()

    def learn(self, x: Floats, trend: Floats, y: Floats) -> None:
        """Move the weights towards their most probable values."""
        bounds = [(value - 5, value + 5) for value in self._presumed]
        options = {"maxfun": STEPS, "maxiter": STEPS, "ftol": 1e-3}
        arguments = (x, trend @ trend.T + 1, y)
        self._logs = minimize(
            self._loss, self._logs, arguments, "L-BFGS-B", jac=True, bounds=bounds, options=options
        ).x

    def condition(self, x: Floats, trend: Floats, y: Floats) -> None:
        self._scale = np.exp(self._logs[self._groups] / 2)
        self._signal, noise = map(float, np.exp(self._logs[-2:]))
        self._x, self._trend = x * self._scale, trend
        covariance = self._signal * _matern(_distances(self._x, self._x)) + trend @ trend.T + 1
        covariance.flat[:: len(x) + 1] += noise
        self._whiten = lapack.dtrtri(lapack.dpotrf(covariance, lower=True)[0], lower=True)[0]
        self._white_y = self._whiten @ y

    def predict(self, x: Floats, trend: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation at each point."""
        single = np.float32
        cross = _matern(_distances((x * self._scale).astype(single), self._x.astype(single)))
        cross *= self._signal
        cross += 1
        if trend.size:
            cross += trend.astype(single) @ self._trend.T.astype(single)
        white = cross @ self._whiten.T.astype(single)
        variance = self._signal + 1 + (trend**2).sum(1) - np.einsum("ij,ij->i", white, white)
        return (white @ self._white_y.astype(single)).astype(float), np.sqrt(np.maximum(variance, 1e-6))

    def _loss(self, logs: Floats, x: Floats, linear: Floats, y: Floats) -> tuple[float, Floats]:
        """The negative log posterior of `logs`, and its gradient."""
        signal, noise = np.exp(logs[-2:])
        x = x * np.exp(logs[self._groups] / 2)
        distance = _distances(x, x)
        decay = signal * np.exp(-distance)
        kernel = (1 + distance) * decay
        covariance = kernel + linear
        covariance.flat[:: len(x) + 1] += noise
        factor = lapack.dpotrf(covariance, lower=True)[0]
        whiten = lapack.dtrtri(factor, lower=True)[0]
        inverse = whiten.T @ whiten
        alpha = inverse @ y
        slope = (inverse - np.outer(alpha, alpha)) / 2
        pull = slope * decay
        by_feature = 3 * ((x * (pull @ x)).sum(0) - pull.sum(0) @ x**2)
        by_group = np.bincount(self._groups, by_feature, len(logs) - 2)
        gradient = np.array([*by_group, (slope * kernel).sum(), noise * slope.trace()])
        surprise = (logs - self._presumed) / SPREAD
        loss = y @ alpha / 2 + np.log(factor.diagonal()).sum() + surprise @ surprise / 2
        return float(loss), gradient + surprise / SPREAD


def _distances(a: Floats, b: Floats) -> Floats:
    """Euclidean distances times the root of three, as the kernel takes them."""
    squared = a @ (-6 * b.T)
    squared += 3 * np.einsum("ij,ij->i", a, a)[:, None]
    squared += 3 * np.einsum("ij,ij->i", b, b)
    return np.sqrt(np.abs(squared, out=squared), out=squared)


def _matern(distance: Floats) -> Floats:
    decay = np.exp(-distance)
    distance += 1
    distance *= decay
    return distance
