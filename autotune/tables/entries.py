"""Turns studies into table entries, and chooses which study speaks for each entry."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from autotune.errors import AutotuneError, UsageError, unknown
from autotune.recipe import TABLES
from autotune.store.reading import Row, StudyResults
from autotune.store.schema import studies
from autotune.tables.file import Entry, key_of

TRUST = {"estimate": 0, "sim": 1, "card": 2}
PROVENANCE = (
    *("space", "device", "latency_source", "checked_on", "arch", "dispatch", "ttnn_version", "ttnn_build"),
    *("baseline_source", "inferred", "gate", "min_pcc", "error_factor", "anchor", "problem"),
)


def entry_of(results: StudyResults, folder: Path) -> Entry | None:
    """The study's entry for a table in `folder`, or None if it has no baseline that passed."""
    study, baseline = results.study, results.baseline
    winner, drop_in = results.winner(), results.winner(drop_in=True)
    if study.device == "replay" or not (baseline and baseline.status == "ok" and winner and drop_in):
        return None

    def describe(trial: Row) -> dict[str, Any]:
        facts = {name: getattr(trial, name) for name in ("variant", "config", "recipe", "changes")}
        checks = {name: getattr(trial, name) for name in ("pcc", "rel_l2", "bit_identical")}
        timing = results.timing(trial) if trial.ranked else {}
        figures = {name: _rounded(value) for name, value in {**timing, **checks}.items()}
        return {**facts, "trial": trial.number, "latency_source": study.latency_source, **figures}

    in_tables = bool(drop_in.recipe.keys() & TABLES)
    compute = baseline.recipe.get("compute") or {}
    setup = dict(study.setup)
    if os.path.isabs(setup["space"]):
        setup["space"] = os.path.relpath(setup["space"], folder)
    setup["inputs"] = {name: os.path.relpath(file, folder) for name, file in setup["inputs"].items()}
    return {
        "name": study.entry,
        "grid": study.grid,
        "fp32_acc": compute.get("kwargs", {}).get("fp32_dest_acc_en"),
        "drop_in": describe(drop_in) if in_tables else None,
        "kernel": describe(winner) if winner.id != drop_in.id or not in_tables else None,
        "baseline": {"variant": baseline.variant, "config": baseline.config, "recipe": baseline.recipe},
        "provenance": {
            "study": study.name,
            **{name: getattr(study, name) for name in PROVENANCE},
            "finals": study.finals_at is not None,
            "setup": setup,
        },
    }


def named_studies(connection: sa.Connection, names: Sequence[str]) -> list[Row]:
    """The studies that spaces, files, folders, entry names or study names stand for, the last run last."""
    rows = connection.execute(studies.select().order_by(studies.c.updated_at, studies.c.id)).all()
    chosen = set() if names else {row.id for row in rows}
    for name in names:
        path = Path(name)
        stems = (
            [file.stem for file in path.glob("*.py")]
            if path.is_dir()
            else [path.stem] * (path.suffix == ".py")
        )
        found = {row.id for row in rows if name in (row.space, row.entry, row.name) or row.space in stems}
        if not found:
            raise unknown("space in the database:", name, dict.fromkeys(row.space for row in rows))
        chosen |= found
    return [row for row in rows if row.id in chosen]


def choose_entries(connection: sa.Connection, names: Sequence[str], folder: Path) -> list[Entry]:
    """For each name, grid and `fp32_acc`: the study last run on the device that is most to be trusted."""
    rivals: dict[tuple[str, str, str], list[Entry]] = {}
    for study in named_studies(connection, names):
        if study.device != "replay" and (entry := entry_of(StudyResults.read(connection, study.id), folder)):
            rivals.setdefault(key_of(entry), []).append(entry)
    if not rivals:
        raise AutotuneError("There is nothing to export: no study of a space has a baseline that passed.")
    chosen = []
    for entries in rivals.values():
        most = max(TRUST[entry["provenance"]["device"]] for entry in entries)
        trusted = [entry["provenance"] for entry in entries if TRUST[entry["provenance"]["device"]] == most]
        problems = {json.dumps([facts["arch"], facts["problem"]], sort_keys=True): facts for facts in trusted}
        if len(problems) > 1:
            options = "; ".join(
                f"{facts['study']} ({facts['arch']}, --set {facts['setup']['set']})"
                for facts in problems.values()
            )
            raise UsageError(
                f"{entries[0]['name']} was tuned for several problems. Name the study to export: {options}"
            )
        chosen.append(next(entry for entry in entries if entry["provenance"] is trusted[-1]))
    return chosen


def _rounded(value: Any) -> Any:
    return float(f"{value:.7g}") if isinstance(value, float) else value
