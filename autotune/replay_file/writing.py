"""Writes trials as a replay file."""

from __future__ import annotations

import csv
import gzip
import io
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from autotune.csv_file import column_key
from autotune.errors import UsageError
from autotune.files import write_atomically
from autotune.replay_file.rows import LINEAR_FIELDS, NOTES, OWN_COLUMNS
from autotune.space.params import Value
from autotune.space.pool import Candidate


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
    if taken := [name for name in params if column_key(name) in (*OWN_COLUMNS, *NOTES)]:
        raise UsageError(f"A replay file cannot hold a parameter named {taken[0]!r}.")
    linear = fields.get("op") == "linear"
    problem = {name: fields[name] for name in LINEAR_FIELDS if linear and name in fields}
    weight = {} if calls == 1 else {"calls": calls}
    names = list(
        dict.fromkeys([*problem, "variant", *params, "status", "latency_us", "is_baseline", *weight])
    )
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, names))
    for candidate, status, latency, is_baseline in rows:
        cells = {**problem, "variant": candidate.variant, **candidate.params, **weight}
        cells.update(status=status, is_baseline=bool(is_baseline))
        if latency is not None and math.isfinite(latency):
            cells["latency_us"] = float(latency)
        writer.writerow(_cell(cells.get(name)) for name in names)
    content = text.getvalue().encode()
    write_atomically({path: gzip.compress(content) if path.suffix == ".gz" else content})


def _cell(value: Value | None) -> str:
    """Text gets an apostrophe where a spreadsheet or the reader would take it for something else."""
    if not isinstance(value, str):
        return "" if value is None else str(value)
    plain = re.fullmatch(r"([^\W\d]|\d+x\d)(.*\S)?", value) and value.lower() not in ("true", "false")
    return value if plain else f"'{value}"
