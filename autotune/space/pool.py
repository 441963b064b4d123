"""Configs: one as a `Candidate`, and up to a million as the integer table `Pool`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from autotune.space.params import Value

ABSENT = -1
Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Candidate:
    """A variant with a value for each of its parameters."""

    variant: str
    params: Mapping[str, Value]

    @cached_property
    def key(self) -> str:
        return json.dumps([self.variant, self.params], sort_keys=True)

    @property
    def cells(self) -> dict[str, Value]:
        """Its variant and its parameters, as one row of a pool or of Optuna."""
        return {"variant": self.variant, **self.params}

    def __hash__(self) -> int:
        return hash(self.key)

    def __str__(self) -> str:
        return " ".join([self.variant, *(f"{name}={value}" for name, value in self.params.items())])


class Pool:
    """Distinct configs, a row each.

    `codes[row, column]` indexes `values[column]`, or is `ABSENT` where the row's variant has no such
    parameter. Column 0 is `variant`. A column's values are in no particular order.
    """

    def __init__(self, names: Sequence[str], values: Sequence[Sequence[Value]], codes: Codes) -> None:
        self.names = tuple(names)
        self.values = [tuple(column) for column in values]
        self.codes = codes

    @classmethod
    def of(cls, candidates: Iterable[Candidate]) -> Pool:
        """A pool of these candidates, in their order."""
        rows = [candidate.cells for candidate in candidates]
        names = dict.fromkeys(["variant", *(name for row in rows for name in row)])
        return cls.of_columns({name: [row.get(name) for row in rows] for name in names})

    @classmethod
    def of_columns(cls, columns: Mapping[str, Sequence[Value | None]]) -> Pool:
        """`variant` is the first column. None stands where a row has no such parameter."""
        codes = np.empty((len(columns["variant"]), len(columns)), np.int32)
        pool = cls(list(columns), [distinct_values(column) for column in columns.values()], codes)
        for index, (name, column) in enumerate(columns.items()):
            codes[:, index] = [ABSENT if value is None else pool._code_of[name][value] for value in column]
        return pool

    @classmethod
    def join(cls, pools: Sequence[Pool]) -> Pool:
        """The rows of pools that share none, one pool after another."""
        names = list(dict.fromkeys(["variant", *(name for pool in pools for name in pool.names)]))
        seen: list[dict[Value, int]] = [{} for _ in names]
        codes = np.full((sum(map(len, pools)), len(names)), ABSENT, np.int32, order="F")
        start = 0
        for pool in pools:
            for source, name in enumerate(pool.names):
                column = names.index(name)
                recode = [seen[column].setdefault(value, len(seen[column])) for value in pool.values[source]]
                codes[start : start + len(pool), column] = np.array([*recode, ABSENT])[pool.codes[:, source]]
            start += len(pool)
        return cls(names, [list(code) for code in seen], codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> Candidate:
        cells = zip(self.names, self.values, self.codes[row].tolist(), strict=True)
        params = {name: values[code] for name, values, code in cells if code != ABSENT}
        return Candidate(str(params.pop("variant")), params)

    def subset(self, rows: Mask) -> Pool:
        return Pool(self.names, self.values, self.codes[rows])

    def where(self, **wanted: Value) -> Mask:
        """The rows that have all of these values."""
        mask = np.ones(len(self), bool)
        for name, value in wanted.items():
            if value not in self._code_of.get(name, ()):
                return np.zeros(len(self), bool)
            mask &= self.codes[:, self.names.index(name)] == self._code_of[name][value]
        return mask

    def find(self, candidate: Candidate) -> int | None:
        """The candidate's row, if it has one."""
        row = candidate.cells
        if any(value not in self._code_of.get(name, ()) for name, value in row.items()):
            return None
        codes = np.array([[self._code_of[name][row[name]] if name in row else ABSENT for name in self.names]])
        hashes, order = self._sorted_hashes
        wanted = _hash_rows(codes)[0]
        alike = order[hashes.searchsorted(wanted) : hashes.searchsorted(wanted, "right")]
        return next((int(index) for index in alike if (self.codes[index] == codes[0]).all()), None)

    def including(self, candidates: Iterable[Candidate]) -> Pool:
        """This pool, followed by those of the candidates that it lacks."""
        missing = [candidate for candidate in dict.fromkeys(candidates) if self.find(candidate) is None]
        return Pool.join([self, Pool.of(missing)]) if missing else self

    @cached_property
    def _code_of(self) -> dict[str, dict[Value, int]]:
        columns = zip(self.names, self.values, strict=True)
        return {name: {value: code for code, value in enumerate(values)} for name, values in columns}

    @cached_property
    def _sorted_hashes(self) -> tuple[NDArray[np.uint64], Rows]:
        hashes = _hash_rows(self.codes)
        order = np.argsort(hashes)
        return hashes[order], order


def _hash_rows(codes: NDArray[np.integer]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(codes), np.uint64)
    for column in codes.T:
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + (column + 1).astype(np.uint64)
    return hashes


def distinct_values(column: Iterable[Value | None]) -> list[Value]:
    return [value for value in dict.fromkeys(column) if value is not None]


def values_in(pool: Pool, name: str) -> list[Value]:
    """The values that a parameter takes in the pool, numbers in order."""
    if name not in pool.names:
        return []
    column = pool.names.index(name)
    used = np.bincount(pool.codes[:, column] + 1, minlength=len(pool.values[column]) + 1)[1:]
    values = [value for value, count in zip(pool.values[column], used, strict=True) if count]
    return values if any(isinstance(value, str) for value in values) else sorted(values)
