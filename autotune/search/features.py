"""Where the rows of a pool lie relative to each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from autotune.search.base import Rows
from autotune.search.distributions import is_number
from autotune.space.params import Value
from autotune.space.pool import Mask, Pool

Floats = NDArray[np.floating]

# How far apart the extremes of each kind of feature are presumed to be, as a squared distance.
WEIGHTS = {
    "variant": 1.0,
    "label": 0.6,
    "size": 1.5,
    "identity": 0.01,
    "power of two": 0.1,
    "alignment": 0.15,
}
MAX_LABELS = 32
NEIGHBOURS = 192


class Features:
    """Coordinates for rows. Those in a group share a weight, which the model learns."""

    def __init__(self, pool: Pool) -> None:
        self._codes: list[NDArray[np.integer]] = []
        self._tables: list[Floats] = []
        groups: list[int] = []
        weights: list[float] = []
        for column, values in enumerate(pool.values):
            codes = pool.codes[:, column].astype(np.min_scalar_type(-len(values) - 1))
            if not len(codes) or (codes == codes[0]).all():
                continue
            kinds = [("variant", _labels(len(values)))] if column == 0 else list(_describe(values))
            for kind, part in kinds:
                groups += [len(weights)] * part.shape[1]
                weights.append(WEIGHTS[kind])
            table = np.hstack([part for _, part in kinds])
            self._codes.append(codes)
            # `ABSENT` indexes the last row, which lies in the middle of the others.
            self._tables.append(np.pad(table - table.mean(0), ((0, 1), (0, 0))).astype(np.float32))
        self.groups = np.array(groups, np.intp)
        self.weights = np.array(weights)
        self._size = len(pool)
        self._neighbours: dict[int, Rows] = {}

    def __call__(self, rows: Rows) -> Floats:
        parts = [table[codes[rows]] for table, codes in zip(self._tables, self._codes, strict=True)]
        return np.hstack([np.empty((len(rows), 0), np.float32), *parts])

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
    power_of_two = np.frexp(numbers)[0] == 0.5
    twos = np.array([(int(value) & -int(value)).bit_length() for value in values], float)
    if power_of_two.any() and not power_of_two.all():
        yield "power of two", power_of_two[:, None].astype(float)
    if np.ptp(twos) and not power_of_two.all():
        yield "alignment", twos[:, None] / np.ptp(twos)


def _labels(count: int) -> Floats:
    """Points that are all at distance one from each other, or nearly so if there are many."""
    if count == 2:
        return np.array([[0.0], [1.0]])
    if count <= MAX_LABELS:
        return np.eye(count) / np.sqrt(2)
    return np.random.default_rng(0).normal(0, (2 * MAX_LABELS) ** -0.5, (count, MAX_LABELS))
