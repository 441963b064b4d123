"""Rows as a table, CSV or JSON, safe for a terminal and for a spreadsheet."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from autotune.words import columns, printable

Cells = Sequence[Sequence[object]]


def plain(value: object) -> object:
    """The value in JSON's types. What JSON cannot hold, such as NaN, is None."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if isinstance(value, (float, Decimal)):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value.hex() if isinstance(value, bytes) else str(value)


def as_json(names: Sequence[str], rows: Cells) -> str:
    keys: list[str] = []
    for name in names:  # a join can give two columns one name
        key, count = name, 1
        while key in keys or (count > 1 and key in names):
            count += 1
            key = f"{name}_{count}"
        keys.append(key)
    lines = [json.dumps(dict(zip(keys, map(plain, row), strict=True))) for row in rows]
    return "[\n  " + ",\n  ".join(lines) + "\n]\n" if lines else "[]\n"


def as_csv(names: Sequence[str], rows: Cells) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(_csv_cell, row) for row in (names, *rows))
    return out.getvalue()


def as_table(names: Sequence[str], rows: Cells) -> str:
    heading, *body = (
        [re.sub(r"\s", " ", printable(_table_cell(value))) for value in row] for row in (names, *rows)
    )
    numbers = {at for row in rows for at, value in enumerate(row) if type(value) in (int, float, Decimal)}
    rule = ["-" * len(name) for name in heading]
    lines = columns([heading, rule, *body], indent="", right=numbers, width=math.inf)
    return "\n".join(lines) + "\n"


def _csv_cell(value: object) -> object:
    value = plain(value)
    if isinstance(value, (bool, dict, list)):
        return json.dumps(value)
    if isinstance(value, str):  # A spreadsheet would run text that starts like a formula.
        return printable(f"'{value}" if re.match(r"\t|\s*[-=+@]", value) else value)
    return value


def _table_cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    value = plain(value)
    if isinstance(value, dict):
        return " ".join(f"{name}={item}" for name, item in value.items())
    if isinstance(value, float):
        digits = ".7g" if 0.99 < value < 1 else ".5g"  # The last digits of a PCC are the ones that matter.
        return format(value, ".1f" if 1e5 <= abs(value) < 1e15 else digits)
    if isinstance(value, (bool, list)):
        return json.dumps(value)
    return "-" if value is None else str(value)


FORMATS = {"table": as_table, "csv": as_csv, "json": as_json}
