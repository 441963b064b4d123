"""Where the rows of a pool lie relative to each other."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from autotune.search.base import Floats
from autotune.search.distributions import is_number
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
