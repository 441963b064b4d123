"""A replay file as a pool of configs with a result for each."""

from __future__ import annotations

import hashlib
import json
import statistics
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from autotune.csv_file import column_key, open_csv
from autotune.errors import UsageError
from autotune.replay_file.rows import Recorded, RecordedRows
from autotune.space.params import Value
from autotune.space.pool import ABSENT, Pool

_Config = tuple[Value | None, ...]  # a value for each column, or None where the config has no such parameter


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
        rows = RecordedRows(table)
    if not rows.results:
        raise UsageError(f"{path} has no finished trials below its header.")
    calls = rows.take_constant("calls")
    if calls is not None and (type(calls) is not int or calls < 1):
        raise UsageError(f"{path}: calls is {calls!r}, but must be a whole number of 1 or more.")
    baseline_rows = rows.take_baseline_rows()
    fields = rows.take_fields()
    has_variants = "variant" in rows.columns
    columns = rows.parameters()
    configs = list(zip(*columns.values(), strict=True))
    repeats: dict[_Config, list[Recorded]] = {}
    for config, result in zip(configs, rows.results, strict=True):
        repeats.setdefault(config, []).append(result)
    if len(configs) > 1 and len(columns) == 1 and not has_variants:
        raise UsageError(f"{path} has no parameter columns beside status and latency_us.")
    baselines = {configs[row] for row in baseline_rows}
    if len(baselines) > 1:
        raise UsageError(f"{path}: is_baseline is true for {len(baselines)} configs. Mark only one.")
    baseline = list(repeats).index(baselines.pop()) if baselines else None
    pool = Pool.of_columns(
        {name: [config[index] for config in repeats] for index, name in enumerate(columns)}
    )
    results = [_merge(group) for group in repeats.values()]
    digest = _digest(pool, results, baseline, [sorted(fields.items()), calls or 1])
    return Sweep(pool, results, fields, baseline, int(calls or 1), digest)


def _merge(repeats: list[Recorded]) -> Recorded:
    if len(repeats) == 1:
        return repeats[0]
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
