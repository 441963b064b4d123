"""What the columns and cells of a replay file mean."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from autotune.csv_file import CsvFile, column_key
from autotune.errors import UsageError
from autotune.space.outcome import UNFINISHED
from autotune.space.params import Value
from autotune.space.pool import distinct_values

MAX_ROWS = 1_000_000
MAX_COLUMNS = 64
DEFAULT_VARIANT = "recorded"

_STATUSES = (
    *("ok", "not_identical", "inaccurate", "wrong_layout", "unstable", "invalid"),
    *("l1_overflow", "compile_error", "hang", "crash", "unsupported", "pruned"),
)
_SYNONYMS = {"pass": "ok", "passed": "ok", "success": "ok", "timeout": "hang"}
_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")
NOTES = ("note", "notes", "comment", "comments", "remark", "remarks")
_YES, _NO = ("true", "1", "yes", "y", "x"), ("false", "0", "no", "n")
_RESULT_COLUMNS = ("status", "latency_us", "reason")
OWN_COLUMNS = (*_RESULT_COLUMNS, "is_baseline", "calls")
# A sweep has one value of each of these. It may tune the op's other fields.
_PROBLEM = ("op", "arch", "device_grid", "m", "k", "n")
LINEAR_FIELDS = (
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


class RecordedRows:
    """The finished trials of a file. The columns that are no parameters are taken out one by one."""

    def __init__(self, table: CsvFile) -> None:
        self._table = table
        self._lines: list[int] = []
        self.results: list[Recorded] = []
        indexes = _column_indexes(table)
        texts: dict[str, list[str]] = {key: [] for key in indexes if key not in _RESULT_COLUMNS + NOTES}
        for cells in table:
            if (result := _result(table, cells, indexes)) is None:
                continue
            if len(self.results) == MAX_ROWS:
                raise table.error(f"A replay file may have at most {MAX_ROWS:,} rows.")
            self.results.append(result)
            self._lines.append(table.line)
            for key, column in texts.items():
                column.append(sys.intern(cells[indexes[key]]))
        self.columns = {
            _column_name(table, indexes, key): self._values(key, column, "op" in indexes)
            for key, column in texts.items()
        }

    def _values(self, key: str, texts: list[str], has_op: bool) -> list[Value | None]:
        value_of: dict[str, Value | None] = {}
        for text, line in zip(texts, self._lines, strict=True):
            if text not in value_of:
                self._table.line = line  # for its errors
                value_of[text] = _value(self._table, key, text, has_op and key in LINEAR_FIELDS)
        # If `8,1` and `8,10` would be one number, then this column's commas part pairs, which are text.
        pairs = [text for text in value_of if re.fullmatch(r"\s*\d+,\d+\s*", text)]
        if len({value_of[text] for text in pairs}) < len({text.strip() for text in pairs}):
            value_of.update({text: text.strip() for text in pairs})
        return [value_of[text] for text in texts]

    def take_constant(self, name: str) -> Value | None:
        column = self.columns.pop(name, [])
        values = distinct_values(column)
        if len(values) > 1:
            cause = f"{name} is {values[1]!r} here and {values[0]!r} above. A replay file holds one problem."
            raise self._table.error(cause, self._lines[column.index(values[1])])
        return values[0] if values else None

    def take_baseline_rows(self) -> list[int]:
        marked = []
        for row, value in enumerate(self.columns.pop("is_baseline", [])):
            if str(value).lower() in _YES:
                marked.append(row)
            elif value is not None and str(value).lower() not in _NO:
                raise self._table.error(f"is_baseline is {value!r}. Write true or false.", self._lines[row])
        return marked

    def take_fields(self) -> dict[str, Value]:
        """The columns that describe a linear problem."""
        if "linear" not in self.columns.get("op", []):
            return {}
        fields = {}
        for name in LINEAR_FIELDS:
            is_field = name in _PROBLEM or len(set(self.columns.get(name, []))) == 1
            if is_field and (value := self.take_constant(name)) is not None:
                fields[name] = value
        for name in ("m", "k", "n"):
            size = fields.get(name)
            if type(size) is not int or size < 1:
                found = "none" if size is None else repr(size)
                raise UsageError(
                    f"{self._table.path}: a linear sweep needs a whole number for {name}, and has {found}."
                )
        return fields

    def parameters(self) -> dict[str, Sequence[Value | None]]:
        """`variant`, and then the remaining columns that are not empty."""
        variants = self.columns.get("variant") or [None] * len(self.results)
        others = {name: column for name, column in self.columns.items() if name != "variant"}
        return {
            "variant": [DEFAULT_VARIANT if variant is None else variant for variant in variants],
            **{name: column for name, column in others.items() if distinct_values(column)},
        }


def _column_indexes(table: CsvFile) -> dict[str, int]:
    # Columns without a name are a spreadsheet's margin or the index that pandas writes.
    names = [name for name in table.header if not re.fullmatch(r"(Unnamed: \d+)?", name)]
    if len(names) > MAX_COLUMNS:
        raise table.error(f"The header has {len(names)} columns, and the limit is {MAX_COLUMNS}.")
    return {column_key(name): table.column(name) or 0 for name in names}


def _column_name(table: CsvFile, indexes: Mapping[str, int], key: str) -> str:
    """A parameter keeps its spelling, unless it is a name of ours or someone has restyled the header."""
    typed = table.header[indexes[key]]
    restyled = table.header[indexes["status"]] != "status"
    ours = key in (*OWN_COLUMNS, *_TTNN_CASE, "variant")
    of_the_op = "op" in indexes and (key in LINEAR_FIELDS or " " in typed)
    return _TTNN_CASE.get(key, key) if restyled or ours or of_the_op else typed.removeprefix("'")


def _value(table: CsvFile, key: str, text: str, is_field: bool) -> Value | None:
    if not text.strip():
        return None
    if text.startswith("'"):
        return text[1:]
    text = unicodedata.normalize("NFC", text.strip())
    if key != "variant":
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        number = table.as_number(_without_unit(text, key))
        if number is not None:
            return int(number) if number == int(number) and abs(number) < 2**53 else number
    if key.endswith("fidelity"):
        return _TTNN_CASE.get(text.lower(), text)
    return text.lower() if is_field or text.lower().startswith("mcast") else text


def _without_unit(text: str, key: str) -> str:
    """A cell may repeat the last word of its column's name.

    >>> _without_unit("2 M", "per_core_m"), _without_unit("2 MB", "per_core_m")
    ('2', '2 MB')
    """
    *number, unit = text.split() or [""]
    return " ".join(number) if number and key.endswith(f"_{unit.lower()}") else text


def _result(table: CsvFile, cells: list[str], indexes: Mapping[str, int]) -> Recorded | None:
    """None for a trial that has not finished."""
    said = cells[indexes["status"]].strip().removeprefix("'")
    if not said:
        raise table.error("status is empty. Write ok or the name of a failure, or delete the row.")
    word = said if said in _STATUSES else column_key(unicodedata.normalize("NFKC", said))
    status = _SYNONYMS.get(word, word)
    if status in UNFINISHED:
        return None
    latency = _latency(table, cells, indexes["latency_us"], passed=status == "ok")
    reason = cells[indexes["reason"]].strip().removeprefix("'") if "reason" in indexes else ""
    if status not in _STATUSES:
        return Recorded("invalid", latency, f"{said}: {reason}" if reason else said)
    return Recorded(status, latency, reason or None)


def _latency(table: CsvFile, cells: list[str], column: int, passed: bool) -> float | None:
    text = cells[column].strip()
    latency = table.as_number(text, any_mark=True, column=column)
    if latency is not None and 0 < latency < 1e300:
        return float(latency)
    if not passed or text.lower() in _NO_VALUE:  # Other tools fill a failure's time with 0, -1 or a word.
        return None
    if latency is None:
        raise table.error(f"{table.header[column]} is {text[:60]!r}, which is not a number.")
    raise table.error(f"latency_us is {text}, but a time must be above zero and finite.")
