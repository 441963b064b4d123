"""Recorded sweeps: a CSV file with a column per parameter, `status` and `latency_us`."""

import csv
import gzip
import hashlib
import io
import json
import math
import re
import statistics
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from autotune.csv_file import CsvFile, column_key, open_csv
from autotune.errors import UsageError
from autotune.files import write_atomically
from autotune.ops.linear.problem import FIELDS
from autotune.space.gates import UNFINISHED
from autotune.space.params import Value
from autotune.space.pool import ABSENT, Candidate, Pool, distinct_values

MAX_ROWS = 1_000_000
MAX_COLUMNS = 64
DEFAULT_VARIANT = "recorded"

_STATUSES = (
    *("ok", "not_identical", "inaccurate", "wrong_layout", "unstable", "invalid"),
    *("l1_overflow", "compile_error", "hang", "crash", "unsupported", "pruned"),
)
_SYNONYMS = {"pass": "ok", "passed": "ok", "success": "ok", "timeout": "hang"}
_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")
_YES = ("true", "1", "yes")
_NOTES = ("note", "notes", "comment", "comments", "remark", "remarks")
_OWN_COLUMNS = ("status", "latency_us", "reason", "is_baseline", "calls")
# A sweep has one value of each of these. It may tune the op's other fields.
_PROBLEM = ("op", "arch", "device_grid", "m", "k", "n")
_LINEAR_FIELDS = tuple(dict.fromkeys([*_PROBLEM, *FIELDS]))
_TTNN_CASE = {name.lower(): name for name in ("per_core_M", "per_core_N", "LoFi", "HiFi2", "HiFi3", "HiFi4")}

_Row = tuple[Candidate, str, float | None, bool]
_Columns = dict[str, list[Value | None]]  # each row's value, or None where its cell is empty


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


def read_replay(path: str | Path) -> Sweep:
    """Read a sweep. Rows of one config merge: into its first failure, or else into their median time."""
    with open_csv(path, ("status", "latency_us")) as table:
        lines, results, columns = _read_rows(table)
    if not results:
        raise UsageError(f"{path} has no finished trials below its header.")
    calls = _take_constant(table, lines, columns, "calls")
    if calls is not None and (type(calls) is not int or calls < 1):
        raise UsageError(f"{path}: calls is {calls!r}, but must be a whole number of 1 or more.")
    baseline_rows = _baseline_rows(table, lines, columns.pop("is_baseline", []))
    fields = _take_fields(table, lines, columns) if "linear" in columns.get("op", []) else {}
    variants = columns.pop("variant", None)
    columns = {name: column for name, column in columns.items() if distinct_values(column)}
    if len(results) > 1 and not columns and not variants:
        raise UsageError(f"{path} has no parameter columns beside status and latency_us.")

    variants = [DEFAULT_VARIANT if name is None else name for name in variants or [None] * len(results)]
    configs = list(zip(variants, *columns.values(), strict=True))
    repeats: dict[tuple[Value | None, ...], list[Recorded]] = {}
    for config, result in zip(configs, results, strict=True):
        repeats.setdefault(config, []).append(result)
    baselines = {configs[row] for row in baseline_rows}
    if len(baselines) > 1:
        raise UsageError(f"{path}: is_baseline is true for {len(baselines)} configs. Mark only one.")
    baseline = list(repeats).index(baselines.pop()) if baselines else None
    pool = Pool.of_columns(dict(zip(["variant", *columns], zip(*repeats, strict=True), strict=True)))
    results = [_merge(group) if len(group) > 1 else group[0] for group in repeats.values()]
    digest = _digest(pool, results, baseline, [sorted(fields.items()), calls or 1])
    return Sweep(pool, results, fields, baseline, int(calls or 1), digest)


def _read_rows(table: CsvFile) -> tuple[list[int], list[Recorded], _Columns]:
    """The line, the result and the other cells of each finished trial."""
    # Columns without a name are a spreadsheet's margin or the index that pandas writes.
    names = [name for name in table.header if not re.fullmatch(r"(Unnamed: \d+)?", name)]
    if len(names) > MAX_COLUMNS:
        raise table.error(f"The header has {len(names)} columns, and the limit is {MAX_COLUMNS}.")
    indexes = {column_key(name): table.column(name) or 0 for name in names}
    keys = [key for key in indexes if key not in ("status", "latency_us", "reason", *_NOTES)]
    lines: list[int] = []
    results, rows = [], []
    for cells in table:
        if result := _result(table, cells, indexes):
            if len(lines) == MAX_ROWS:
                raise table.error(f"A replay file may have at most {MAX_ROWS:,} rows.")
            lines.append(table.line)
            results.append(result)
            rows.append([sys.intern(cells[indexes[key]]) for key in keys])

    # A parameter keeps its spelling, unless it is a name of ours or someone has restyled the header.
    restyled = table.header[indexes["status"]] != "status"
    columns = {}
    for position, key in enumerate(keys):
        name = table.header[indexes[key]].removeprefix("'")
        is_field = "op" in indexes and key in _LINEAR_FIELDS
        in_words = "op" in indexes and " " in name
        if restyled or is_field or in_words or key in (*_OWN_COLUMNS, *_TTNN_CASE, "variant"):
            name = _TTNN_CASE.get(key, key)
        columns[name] = _values(table, lines, key, [row[position] for row in rows], is_field)
    return lines, results, columns


def _result(table: CsvFile, cells: list[str], indexes: Mapping[str, int]) -> Recorded | None:
    said = cells[indexes["status"]].strip().removeprefix("'")
    if not said:
        raise table.error("status is empty. Write ok or the name of a failure, or delete the row.")
    word = said if said in _STATUSES else column_key(normalize("NFKC", said))
    status = _SYNONYMS.get(word, word)
    if status in UNFINISHED:
        return None
    text = cells[indexes["latency_us"]].strip()
    number = table.as_number(text, any_mark=True, column=indexes["latency_us"])
    latency = float(number) if number and 0 < number < 1e300 else None
    # Only a pass needs a real time: other tools give a failure 0, -1, inf or the error's name.
    if status == "ok" and latency is None and text.lower() not in _NO_VALUE:
        raise table.error(f"latency_us is {text[:60]!r}, but a time must be a number above zero and finite.")
    reason = cells[indexes["reason"]].strip().removeprefix("'") if "reason" in indexes else ""
    if status not in _STATUSES:
        return Recorded("invalid", latency, f"{said}: {reason}" if reason else said)
    return Recorded(status, latency, reason or None)


def _values(table: CsvFile, lines: list[int], key: str, texts: list[str], lower: bool) -> list[Value | None]:
    value_of: dict[str, Value | None] = {}
    for line, text in zip(lines, texts, strict=True):
        if text not in value_of:
            table.line = line  # for its errors
            value_of[text] = _value(table, key, text, lower) if text.strip() else None
    # If `8,1` and `8,10` would be one number, then this column's commas part pairs, which are text.
    pairs = [text for text in value_of if re.fullmatch(r"\s*\d+,\d+\s*", text)]
    if len({value_of[text] for text in pairs}) < len({text.strip() for text in pairs}):
        value_of.update({text: text.strip() for text in pairs})
    return [value_of[text] for text in texts]


def _value(table: CsvFile, key: str, text: str, lower: bool) -> Value:
    if text.startswith("'"):
        return text[1:]
    text = normalize("NFC", text.strip())
    if key != "variant":
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        *words, last = text.split()
        repeats_unit = key.endswith(f"_{last.lower()}") and words  # as `2 M` under per_core_M
        number = table.as_number(" ".join(words) if repeats_unit else text)
        if number is not None:
            return int(number) if number == int(number) and abs(number) < 2**53 else number
    if key.endswith("fidelity"):
        return _TTNN_CASE.get(text.lower(), text)
    return text.lower() if lower or text.lower().startswith("mcast") else text


def _take_constant(table: CsvFile, lines: list[int], columns: _Columns, name: str) -> Value | None:
    column = columns.pop(name, [])
    values = distinct_values(column)
    if len(values) > 1:
        cause = f"{name} is {values[1]!r} here and {values[0]!r} above. A replay file holds one problem."
        raise table.error(cause, lines[column.index(values[1])])
    return values[0] if values else None


def _baseline_rows(table: CsvFile, lines: list[int], column: list[Value | None]) -> list[int]:
    for line, value in zip(lines, column, strict=False):
        if value is not None and str(value).lower() not in (*_YES, "false", "0", "no"):
            raise table.error(f"is_baseline is {value!r}. Write true or false.", line)
    return [row for row, value in enumerate(column) if str(value).lower() in _YES]


def _take_fields(table: CsvFile, lines: list[int], columns: _Columns) -> dict[str, Value]:
    """Move the columns that describe a linear problem out of `columns`."""
    fields = {}
    for name in _LINEAR_FIELDS:
        is_field = name in _PROBLEM or len(set(columns.get(name, []))) == 1
        if is_field and (value := _take_constant(table, lines, columns, name)) is not None:
            fields[name] = value
    for name in ("m", "k", "n"):
        size = fields.get(name, "none")
        if type(size) is not int or size < 1:
            raise UsageError(f"{table.path}: a linear sweep needs a whole number for {name}, and has {size}.")
    return fields


def _merge(repeats: list[Recorded]) -> Recorded:
    if failures := [result for result in repeats if result.status != "ok"]:
        return failures[0]
    times = [result.latency_us for result in repeats if result.latency_us]
    return repeats[0]._replace(latency_us=statistics.median(times) if times else None)


def _digest(pool: Pool, results: list[Recorded], baseline: int | None, facts: object) -> str:
    """Hash the columns, values and rows in sorted order. Studies are named by this, so it must not change."""
    described, ranks = [], []
    for index in sorted(range(len(pool.names)), key=lambda index: column_key(pool.names[index])):
        texts = [json.dumps(value) for value in pool.values[index]]
        rank_of = {text: rank for rank, text in enumerate(sorted(texts))}
        described.append((column_key(pool.names[index]), list(rank_of)))
        ranks.append(np.array([*map(rank_of.get, texts), ABSENT], "<i4")[pool.codes[:, index]])
    order = np.lexsort(ranks)
    digest = hashlib.sha256(json.dumps([described, facts]).encode() + np.stack(ranks, 1)[order].tobytes())
    for row in order.tolist():
        # Spreadsheets keep 15 digits at best, and often write fewer.
        digest.update(f"{results[row].status} {results[row].latency_us or 0:.9g} {row == baseline};".encode())
    return digest.hexdigest()[:16]


def write_replay(path: str | Path, fields: Mapping[str, Value], rows: Iterable[_Row], calls: int = 1) -> None:
    """Write rows of (config, status, latency_us, is_baseline), gzipped if the name ends in `.gz`.

    The format has a place for `fields` only if their `op` is `linear`.
    """
    path, rows = Path(path), list(rows)
    params = list(dict.fromkeys(name for candidate, *_ in rows for name in candidate.params))
    if taken := [name for name in params if column_key(name) in (*_OWN_COLUMNS, *_NOTES)]:
        raise UsageError(f"A replay file cannot hold a parameter named {taken[0]!r}.")
    linear = fields.get("op") == "linear"
    problem = {name: fields[name] for name in _LINEAR_FIELDS if linear and name in fields}
    weight = {} if calls == 1 else {"calls": calls}
    names = [*problem, "variant", *params, "status", "latency_us", "is_baseline", *weight]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(names)))
    writer.writerow({name: _cell(name) for name in names})
    for candidate, status, latency, is_baseline in rows:
        cells = {**problem, **candidate.cells, **weight, "status": status, "is_baseline": bool(is_baseline)}
        if latency is not None and math.isfinite(latency):
            cells["latency_us"] = float(latency)
        writer.writerow({name: _cell(value) for name, value in cells.items()})
    content = text.getvalue().encode()
    write_atomically({path: gzip.compress(content) if path.suffix == ".gz" else content})


def _cell(value: Value) -> str:
    """Text gets an apostrophe where a spreadsheet or the reader would take it for something else."""
    if not isinstance(value, str):
        return str(value)
    plain = re.fullmatch(r"([^\W\d]|\d+x\d)(.*\S)?", value) and value.lower() not in ("true", "false")
    return value if plain else f"'{value}"
