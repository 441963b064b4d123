"""Recorded sweeps: a CSV file with a column per parameter, `status` and `latency_us`."""

from __future__ import annotations

import csv
import gzip
import hashlib
import io
import json
import math
import re
import statistics
import unicodedata
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from autotune.csv_file import CsvFile, column_key, open_csv
from autotune.errors import UsageError
from autotune.files import write_atomically
from autotune.space.params import Value
from autotune.space.pool import ABSENT, Candidate, Pool

MAX_ROWS = 1_000_000
MAX_COLUMNS = 64
DEFAULT_VARIANT = "recorded"

_STATUSES = (
    *("ok", "not_identical", "inaccurate", "wrong_layout", "unstable", "invalid"),
    *("l1_overflow", "compile_error", "hang", "crash", "unsupported", "pruned"),
)
_SYNONYMS = {"pass": "ok", "passed": "ok", "success": "ok", "timeout": "hang"}
_UNFINISHED = ("running", "interrupted")
_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")
_NOTES = ("note", "notes", "comment", "comments", "remark", "remarks")
_OWN_COLUMNS = ("status", "latency_us", "reason", "is_baseline", "calls")
# A sweep has one value of each of these. It may tune the op's other fields.
_PROBLEM = ("op", "arch", "device_grid", "m", "k", "n")
_LINEAR_FIELDS = (
    *_PROBLEM,
    *("in_dtype", "weight_dtype", "out_dtype", "in_memory", "out_memory"),
    *("weight_memory", "batch", "weight_batch", "bias", "bias_dtype", "gelu_before", "activation"),
    *("activation_fused", "core_grid", "fidelity", "fp32_acc", "packer_acc", "approx"),
)
_TTNN_CASE = {name.lower(): name for name in ("per_core_M", "per_core_N", "LoFi", "HiFi2", "HiFi3", "HiFi4")}


class Recorded(NamedTuple):
    """What became of one config. `reason` keeps a failure's name if it is not one of the statuses."""

    status: str
    latency_us: float | None
    reason: str | None = None


@dataclass(frozen=True)
class Sweep:
    """A replay file. `digest` does not depend on how it was saved, or on the order of rows or columns."""

    pool: Pool
    results: list[Recorded]
    fields: dict[str, Value]
    baseline: int | None
    calls: int
    digest: str


class _Column(NamedTuple):
    """The distinct values with their codes, the line on which each first appears, and each row's code."""

    values: dict[Value, int]
    lines: list[int]
    codes: NDArray[np.int32]


class _ColumnReader:
    def __init__(self, table: CsvFile, name: str, lower: bool) -> None:
        self._table, self._name, self._lower = table, name, lower
        self._index_of: dict[str, int] = {}
        self._distinct: list[tuple[str, Value | None, int]] = []  # each text, its value and its first line
        self._rows = array("i")

    def add(self, text: str) -> None:
        if text not in self._index_of:
            self._index_of[text] = len(self._distinct)
            self._distinct.append(
                (text.strip(), self._parse(text) if text.strip() else None, self._table.line)
            )
        self._rows.append(self._index_of[text])

    def column(self) -> _Column:
        """Where `8,1` and `8,10` would be one number, the column's commas part pairs, and those stay text."""
        pairs = {text: value for text, value, _ in self._distinct if re.fullmatch(r"\d+,\d+", text)}
        as_text = pairs if len(set(pairs.values())) < len(pairs) else {}
        values: dict[Value, int] = {}
        lines, codes = [], []
        for text, parsed, line in self._distinct:
            value = text if text in as_text else parsed
            if value is not None and value not in values:
                values[value] = len(values)
                lines.append(line)
            codes.append(ABSENT if value is None else values[value])
        return _Column(values, lines, np.array(codes, np.int32)[np.array(self._rows, np.intp)])

    def _parse(self, text: str) -> Value:
        if text.startswith("'"):
            return text[1:]
        text = unicodedata.normalize("NFC", text.strip())
        if self._name != "variant":
            if text.lower() in ("true", "false"):
                return text.lower() == "true"
            number = self._table.as_number(text)
            if number is not None:
                return int(number) if number == int(number) and abs(number) < 2**53 else number
        if self._name.endswith("fidelity"):
            return _TTNN_CASE.get(text.lower(), text)
        return text.lower() if self._lower or text.lower().startswith("mcast") else text


def read_replay(path: str | Path) -> Sweep:
    """Read a sweep. Rows of one config merge: into its first failure, or else into their median time."""
    with open_csv(path, ("status", "latency_us")) as table:
        columns, results = _read_rows(table)
    if not results:
        raise UsageError(f"{path} has no finished trials below its header.")
    calls = _only_value(table, "calls", columns.pop("calls", None))
    if calls is not None and (type(calls) is not int or calls < 1):
        raise UsageError(f"{path}: calls is {calls!r}, but must be a whole number of 1 or more.")
    marked = _marked_rows(table, columns.pop("is_baseline", None))
    fields = _take_fields(table, columns)
    every_row = _pool(columns, len(results))
    _, first, config = np.unique(_canonical(every_row)[1], axis=0, return_index=True, return_inverse=True)
    rows = first.argsort().argsort()[config.ravel()]
    pool = Pool(every_row.names, every_row.values, every_row.codes[np.sort(first)])
    if len(pool) < len(results):
        if len(pool.names) == 1 and "variant" not in columns:
            raise UsageError(f"{path} has no parameter columns beside status and latency_us.")
        results = _merge(results, rows.tolist(), len(pool))
    baselines = sorted(set(rows[marked].tolist()))
    if len(baselines) > 1:
        raise UsageError(f"{path}: is_baseline is true for {len(baselines)} configs. Mark only one.")
    baseline = baselines[0] if baselines else None
    digest = _digest(pool, results, baseline, [sorted(fields.items()), calls or 1])
    return Sweep(pool, results, fields, baseline, int(calls or 1), digest)


def _read_rows(table: CsvFile) -> tuple[dict[str, _Column], list[Recorded]]:
    # Columns without a name are a spreadsheet's margin or the index that pandas writes.
    named = {
        index: name for index, name in enumerate(table.header) if not re.fullmatch(r"(Unnamed: \d+)?", name)
    }
    if len(named) > MAX_COLUMNS:
        raise table.error(f"The header has {len(named)} columns, and the limit is {MAX_COLUMNS}.")
    where = {column_key(name): table.column(name) or 0 for name in named.values()}
    recased = table.header[where["status"]] != "status"
    columns = {}
    for key, index in where.items():
        if key not in ("status", "latency_us", "reason", *_NOTES):
            field = "op" in where and key in _LINEAR_FIELDS
            in_words = "op" in where and " " in named[index]
            known = field or in_words or key in (*_OWN_COLUMNS, *_TTNN_CASE, "variant")
            name = _TTNN_CASE.get(key, key) if recased or known else named[index].removeprefix("'")
            columns[name] = index, _ColumnReader(table, key, field)
    results: list[Recorded] = []
    for cells in table:
        if (result := _result(table, cells, where)) is not None:
            if len(results) == MAX_ROWS:
                raise table.error(f"A replay file may have at most {MAX_ROWS:,} rows.")
            results.append(result)
            for index, column in columns.values():
                column.add(cells[index])
    return {name: reader.column() for name, (_, reader) in columns.items()}, results


def _result(table: CsvFile, cells: list[str], where: Mapping[str, int]) -> Recorded | None:
    said = cells[where["status"]].strip().removeprefix("'")
    if not said:
        raise table.error("status is empty. Write ok or the name of a failure, or delete the row.")
    status = said if said in _STATUSES else _SYNONYMS.get(column_key(said), column_key(said))
    if status in _UNFINISHED:
        return None
    text = cells[where["latency_us"]].strip()
    if status != "ok":
        # Other tools fill a failure's time with 0, -1, inf or the error's name.
        latency = table.as_number(text, any_mark=True, column=where["latency_us"])
    else:
        latency = None if text.lower() in _NO_VALUE else table.number(cells, where["latency_us"])
        if latency is not None and not 0 < latency < 1e300:
            raise table.error(f"latency_us is {text}, but a time must be above zero and finite.")
    reason = cells[where["reason"]].strip().removeprefix("'") if "reason" in where else ""
    if status not in _STATUSES:
        status, reason = "invalid", f"{said}: {reason}" if reason else said
    return Recorded(status, float(latency) if latency and 0 < latency < 1e300 else None, reason or None)


def _only_value(table: CsvFile, name: str, column: _Column | None) -> Value | None:
    if column is None or not column.values:
        return None
    first, *others = column.values
    if others:
        cause = f"{name} is {others[0]!r} here and {first!r} above. A replay file holds one problem."
        raise table.error(cause, column.lines[1])
    return first


def _marked_rows(table: CsvFile, column: _Column | None) -> list[int]:
    if column is None:
        return []
    true = set()
    for value, code in column.values.items():
        if str(value).lower() in ("true", "1", "yes", "y", "x"):
            true.add(code)
        elif str(value).lower() not in ("false", "0", "no", "n"):
            raise table.error(f"is_baseline is {value!r}. Write true or false.", column.lines[code])
    return [row for row, code in enumerate(column.codes.tolist()) if code in true]


def _take_fields(table: CsvFile, columns: dict[str, _Column]) -> dict[str, Value]:
    """Move the columns that describe a linear problem out of `columns`."""
    if "op" not in columns or "linear" not in columns["op"].values:
        return {}
    fields = {}
    for name in filter(columns.__contains__, _LINEAR_FIELDS):
        if name in _PROBLEM or (len(columns[name].values) == 1 and ABSENT not in columns[name].codes):
            value = _only_value(table, name, columns.pop(name))
            if value is not None:
                fields[name] = value
    for name in "mkn":
        size = fields.get(name)
        if type(size) is not int or size < 1:
            found = "none" if size is None else repr(size)
            raise UsageError(
                f"{table.path}: a linear sweep needs a whole number for {name}, and has {found}."
            )
    return fields


def _pool(columns: Mapping[str, _Column], size: int) -> Pool:
    names = ["variant", *(name for name, column in columns.items() if column.values and name != "variant")]
    values = [list(columns[name].values) if name in columns else [] for name in names]
    codes = np.full((size, len(names)), ABSENT, np.int32)
    for index, name in enumerate(names):
        if name in columns:
            codes[:, index] = columns[name].codes
    if (unnamed := codes[:, 0] == ABSENT).any():
        values[0] = list(dict.fromkeys([*values[0], DEFAULT_VARIANT]))
        codes[unnamed, 0] = values[0].index(DEFAULT_VARIANT)
    return Pool(names, values, codes)


def _merge(results: list[Recorded], rows: list[int], size: int) -> list[Recorded]:
    groups: list[list[Recorded]] = [[] for _ in range(size)]
    for result, row in zip(results, rows, strict=True):
        groups[row].append(result)
    merged = []
    for group in groups:
        times = [result.latency_us for result in group if result.latency_us]
        passed = group[0]._replace(latency_us=statistics.median(times) if times else None)
        merged.append(next((result for result in group if result.status != "ok"), passed))
    return merged


def _canonical(pool: Pool) -> tuple[list[tuple[str, list[str]]], np.ndarray]:
    """The pool's columns and codes, with names and values in sorted order."""
    described, codes = [], []
    for column in sorted(range(len(pool.names)), key=lambda column: column_key(pool.names[column])):
        texts = [json.dumps(value) for value in pool.values[column]]
        rank = {text: index for index, text in enumerate(sorted(texts))}
        described.append((column_key(pool.names[column]), list(rank)))
        codes.append(np.array([*map(rank.get, texts), ABSENT], "<i4")[pool.codes[:, column]])
    return described, np.stack(codes, 1)


def _digest(pool: Pool, results: list[Recorded], baseline: int | None, facts: object) -> str:
    described, codes = _canonical(pool)
    order = np.lexsort(codes.T)
    digest = hashlib.sha256(json.dumps([described, facts]).encode() + codes[order].tobytes())
    for row in order.tolist():
        # Spreadsheets keep 15 digits at best, and often write fewer.
        digest.update(f"{results[row].status} {results[row].latency_us or 0:.9g} {row == baseline};".encode())
    return digest.hexdigest()[:16]


def write_replay(
    path: str | Path,
    fields: Mapping[str, Value],
    rows: Iterable[tuple[Candidate, str, float | None, bool]],
    *,
    calls: int = 1,
) -> None:
    """Write rows of (config, status, latency_us, is_baseline), gzipped if the name ends in `.gz`.

    The format has a place for `fields` only if their `op` is `linear`.
    """
    path, rows = Path(path), list(rows)
    params = list(dict.fromkeys(name for candidate, *_ in rows for name in candidate.params))
    if taken := [name for name in params if column_key(name) in (*_OWN_COLUMNS, *_NOTES)]:
        raise UsageError(f"A replay file cannot hold a parameter named {taken[0]!r}.")
    linear = fields.get("op") == "linear"
    problem = {name: fields[name] for name in _LINEAR_FIELDS if linear and name in fields}
    names = list(dict.fromkeys([*problem, "variant", *params]))
    last = {} if calls == 1 else {"calls": calls}
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, [*names, "status", "latency_us", "is_baseline", *last]))
    for candidate, status, latency, is_baseline in rows:
        cells = {**problem, "variant": candidate.variant, **candidate.params}
        time = float(latency) if latency is not None and math.isfinite(latency) else None
        ending = [status, time, bool(is_baseline), *last.values()]
        writer.writerow(map(_cell, [*map(cells.get, names), *ending]))
    content = text.getvalue().encode()
    write_atomically({path: gzip.compress(content) if path.suffix == ".gz" else content})


def _cell(value: Value | None) -> str:
    """Text gets an apostrophe where a spreadsheet or the reader would take it for something else."""
    if not isinstance(value, str):
        return "" if value is None else str(value)
    plain = re.fullmatch(r"([^\W\d]|\d+x\d)(.*\S)?", value) and value.lower() not in ("true", "false")
    return value if plain else f"'{value}"
