"""A Gaussian process that learns how much each feature matters."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.optimize import minimize

from autotune.search.base import Floats
from autotune.search.steering import is_number
from autotune.space.params import Value
from autotune.space.pool import Mask, Pool, Rows

# How far apart the extremes of each kind of feature are presumed to be, as a squared distance.
WEIGHTS = {
    "variant": 1.0,
    "label": 0.6,
    "size": 1.5,
    "identity": 0.03,
    "power of two": 0.2,
    "alignment": 0.15,
    "volume": 0.17,
    "products": 0.02,
}
# What is presumed of any kernel, in standard deviations of its results: a power of two beats the other
# values of a size that reaches LARGE, and a larger volume, which reuses more, is a little faster.
ROUND_BONUS = 2.0
LARGE = 32
VOLUME_BONUS = 0.15
SAMPLE = 4096  # rows, from which the spread of a product is taken
MAX_LABELS = 32
NEIGHBOURS = 192

# How far the logarithm of a weight is expected to stray from its presumed value.
SPREAD = 0.6
NOISE = 0.04
LEARNING_STEPS = 6


class Features:
    """Coordinates for rows. Those in a group share a weight, which the model learns."""

    def __init__(self, pool: Pool) -> None:
        # For each parameter that varies: each row's code, and by code its coordinates and its bonus.
        self._codes: list[NDArray[np.integer]] = []
        self._tables: list[Floats] = []
        self._bonuses: list[Floats] = []
        self._logs: list[tuple[NDArray[np.integer], Floats]] = []  # the codes and table of each size
        groups: list[tuple[float, int]] = []  # each one's presumed weight, and its number of coordinates
        for column, values in enumerate(pool.values):
            codes = pool.codes[:, column].astype(np.min_scalar_type(-len(values) - 1))
            if not len(codes) or (codes == codes[0]).all():
                continue
            kinds = {"variant": _labels(len(values))} if column == 0 else dict(_describe(values))
            groups += [(WEIGHTS[kind], table.shape[1]) for kind, table in kinds.items()]
            self._codes.append(codes)
            self._tables.append(_centred(np.hstack(list(kinds.values()))))
            self._bonuses.append(_centred(_round_bonus(values)))
            if "size" in kinds and min(numbers := np.array(values, float)) > 0:
                self._logs.append((codes, _centred(np.log(numbers))))
        if len(self._logs) > 1:
            self._sums = self._standard_sums(np.linspace(0, len(pool) - 1, SAMPLE).astype(np.intp))
            pairs = math.comb(len(self._logs), 2)
            groups += [(WEIGHTS["volume"], 1), (WEIGHTS["products"] / pairs, pairs)]
        self.weights = np.array([weight for weight, _ in groups])
        self.groups = np.repeat(np.arange(len(groups)), [width for _, width in groups])  # of each coordinate
        self._size = len(pool)
        self._neighbours: dict[int, Rows] = {}

    def __call__(self, rows: Rows) -> Floats:
        parts = [table[codes[rows]] for table, codes in zip(self._tables, self._codes, strict=True)]
        # Sizes multiply into what a kernel runs out of, such as a block's area. Such a product tends to
        # have a best value, which the square of its logarithm lets a linear model find. It is capped, or the
        # extremes would look the most uncertain and draw the search.
        volume, products = np.hsplit(self._products(rows), [1])
        return np.hstack([*parts, volume, np.minimum(products**2, 3) - 1])

    def promise(self, rows: Rows) -> Floats:
        """How much faster than usual each row is presumed to be, where nothing else is known."""
        bonuses = (table[codes[rows]] for table, codes in zip(self._bonuses, self._codes, strict=True))
        return sum(bonuses, VOLUME_BONUS * self._products(rows)[:, :1].sum(1))

    def _products(self, rows: Rows) -> Floats:
        """The standardised logarithms of the product of all sizes, the volume, and then of each two."""
        if len(self._logs) < 2:
            return np.empty((len(rows), 0), np.float32)
        matrix, mean = self._sums
        return self._log_sizes(rows) @ matrix - mean

    def _log_sizes(self, rows: Rows) -> Floats:
        return np.column_stack([table[codes[rows]] for codes, table in self._logs])

    def _standard_sums(self, sample: Rows) -> tuple[Floats, Floats]:
        """The matrix and the offset that take the logarithms of sizes to `_products`."""
        unit = np.eye(len(self._logs), dtype=np.float32)
        matrix = np.column_stack([unit.sum(0), *(a + b for a, b in itertools.combinations(unit, 2))])
        sums = self._log_sizes(sample) @ matrix
        spread = sums.std(0).clip(0.3)
        return matrix / spread, sums.mean(0) / spread

    def differences(self, rows: Rows, others: Rows) -> NDArray[np.uint8]:
        """In how many parameters each of `rows` differs from each of `others`."""
        count = np.zeros((len(rows), len(others)), np.uint8)
        for codes in self._codes:
            count += codes[rows, None] != codes[others]
        return count

    def single_changes(self, rows: Rows, others: Rows) -> Mask:
        """For each parameter, which of `rows` differ from one of `others` in that parameter alone."""
        differs = np.array([codes[rows, None] != codes[others] for codes in self._codes])
        return (differs & (differs.sum(0) == 1)).any(2)

    def neighbours(self, row: int) -> Rows:
        """The rows that differ from `row` in the fewest parameters, nearest first.

        Constraints tie parameters together, so the nearest may differ in several.
        """
        if row in self._neighbours:
            return self._neighbours[row]
        count = np.zeros(self._size, np.uint8)
        for codes in self._codes:
            count += (codes != codes[row]).view(np.uint8)
        radius = 1
        while radius < len(self._codes) and np.count_nonzero(count <= radius) < NEIGHBOURS:
            radius += 1
        rows = np.random.default_rng(row).permutation(np.flatnonzero(count <= radius))
        self._neighbours[row] = rows[np.argsort(count[rows], kind="stable")[1 : 2 * NEIGHBOURS]]
        return self._neighbours[row]


def _describe(values: Sequence[Value]) -> Iterator[tuple[str, Floats]]:
    """Kinds of feature for one parameter, each a table with a row per value."""
    if len(values) <= 2 or not all(map(is_number, values)):
        yield "label", _labels(len(values))
        return
    numbers = np.array(values, float)
    yield "size", numbers.argsort().argsort()[:, None] / (len(values) - 1)
    yield "identity", _labels(len(values))
    if not all(isinstance(value, int) and value > 0 for value in values):
        return
    # Hardware favours round sizes, so 64 can have more in common with 128 than with 48.
    power_of_two = _are_powers_of_two(values)
    lowest_bits = [int(value) & -int(value) for value in values]
    twos = np.array([bit.bit_length() for bit in lowest_bits], float)
    if power_of_two.any() and not power_of_two.all():
        yield "power of two", power_of_two[:, None].astype(float)
    if np.ptp(twos) and not power_of_two.all():
        yield "alignment", twos[:, None] / np.ptp(twos)


def _round_bonus(values: Sequence[Value]) -> Floats:
    """A power of two says more where few of the values are one."""
    sizes = [value for value in values if type(value) is int and value > 0]
    if len(sizes) < len(values) or max(sizes) < LARGE:
        return np.zeros(len(values))
    marked = _are_powers_of_two(values)
    return ROUND_BONUS * marked * (1 - marked.mean())


def _are_powers_of_two(values: Sequence[Value]) -> Mask:
    mantissas, _ = np.frexp(np.array(values, float))
    return mantissas == 0.5


def _centred(table: Floats) -> Floats:
    """With a last row for `ABSENT` to index, which lies in the middle of the others."""
    return np.concatenate([table - table.mean(0), np.zeros_like(table[:1])]).astype(np.float32)


def _labels(count: int) -> Floats:
    """Points that are all at distance one from each other, or nearly so if there are many."""
    if count == 2:
        return np.array([[0.0], [1.0]])
    if count <= MAX_LABELS:
        return np.eye(count) / np.sqrt(2)
    return np.random.default_rng(0).normal(0, (2 * MAX_LABELS) ** -0.5, (count, MAX_LABELS))


class GaussianProcess:
    """A Matérn-3/2 kernel plus a linear one, over weighted features.

    The linear part carries what a parameter did in one region over to the others. Columns of `trend`
    enter only linearly, with coefficients of unit variance. Targets should have a spread of about one.
    """

    def __init__(self, features: Features, spread: float = SPREAD) -> None:
        self._spread = spread
        self._groups, self._usual = features.groups, np.log(features.weights)
        # Logarithms of the groups' weights, the signal's variance and the noise's.
        self._presumed = np.log([*features.weights, 1.0, NOISE])
        self._logs = self._presumed.copy()

    @property
    def feature_shifts(self) -> Floats:
        """The logarithms of the groups' weights, less their usual values."""
        return self._logs[:-2] - self._usual

    def presume(self, feature_shifts: Floats | float) -> None:
        """Start from other weights than the usual ones. What was learnt since moves with them."""
        step = np.append(self._usual + feature_shifts - self._presumed[:-2], [0, 0])
        self._presumed += step
        self._logs += step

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

    def left_out_errors(self) -> Floats:
        """Each target, less what the others predict for it."""
        return self._whiten.T @ self._white_y / _squares(self._whiten.T)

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
