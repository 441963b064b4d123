"""What each view shows, as plain data. Every function reads one short snapshot."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from operator import attrgetter, itemgetter
from typing import Any

import sqlalchemy as sa

from autotune.judge.records import Study, Trial
from autotune.recipe import as_code
from autotune.report.rows import plain
from autotune.report.summary import summarise
from autotune.report.text import CAVEATS
from autotune.space.gates import ERRORS, Limits
from autotune.store import schema
from autotune.store.contenders import read_contenders
from autotune.store.history import read_history
from autotune.store.location import Location
from autotune.store.reading import read_studies, read_trials
from autotune.store.results import StudyReport, StudyResults, rerun_command, study_command
from autotune.store.snapshot import Record, snapshot
from autotune.web.importance import importance

SILENT = timedelta(seconds=60)  # a living command reports every ten seconds
BETWEEN_TRIALS = timedelta(seconds=10)
TIMED = ("ok", "not_identical")
TRIAL = (
    *("number", "variant", "config", "status", "reason", "is_baseline", "ranked", "drop_in", "latency_us"),
    *("score_us", "spread_us", "pcc", "rel_l2", "max_error", "bit_identical", "card", "finished_at"),
)
FACTS = ("id", "ttnn_build", "dispatch", "inferred", "min_pcc", "error_factor", "created_at", "updated_at")
_row = attrgetter(*TRIAL)


class NotFound(Exception):
    """No such study or trial."""


def encode(value: Any) -> str:
    try:
        return json.dumps(value, separators=(",", ":"), default=str, allow_nan=False)
    except ValueError:
        return encode(plain(value))


def pulse(db: str) -> dict[int, str]:
    """For each study, a stamp that changes whenever its page would."""
    studies, drift = schema.studies.c, schema.drift.c
    with snapshot(db) as connection:
        active = _active(connection)
        readings = dict(
            connection.execute(sa.select(drift.study_id, sa.func.count()).group_by("study_id")).all()
        )
        rows = connection.execute(sa.select(studies.id, studies.updated_at).order_by("id")).all()
    return {row.id: f"{row.updated_at} {readings.get(row.id)} {row.id in active}" for row in rows}


def overview(db: str) -> Record:
    with snapshot(db) as connection:
        studies, active = read_history(connection, read_contenders(connection)), _active(connection)
    in_run_order = sorted(studies, key=itemgetter("updated_at", "id"))  # as `export` chooses
    newest = {(item["latency_source"], item["entry"]): item["id"] for item in in_run_order}
    totals: dict[str, Record] = {}
    for item in studies:
        saving = item["calls"] * (item["baseline_us"] - item["latency_us"]) if item["speedup"] else None
        counts = newest[item["latency_source"], item["entry"]] == item["id"]
        item.update(active=item["id"] in active, newest=counts, saving_us=saving)
        if counts and saving is not None:
            total = totals.setdefault(
                item["latency_source"], {"saving_us": 0, "baseline_us": 0, "kernels": 0}
            )
            total["saving_us"] += saving
            total["baseline_us"] += item["calls"] * item["baseline_us"]
            total["kernels"] += 1
    read_at = datetime.now(timezone.utc).replace(tzinfo=None)
    return {"database": str(Location.parse(db)), "read_at": read_at, "studies": studies, "totals": totals}


def study(db: str, study_id: int) -> Record:
    with snapshot(db) as connection:
        _header(connection, study_id)
        results, active = StudyResults.read(connection, study_id), _active(connection)
    header, trials = results.study, results.trials
    limits = Limits(header.min_pcc, header.error_factor, header.anchor)
    numbers = {trial.id: trial.number for trial in trials}
    timed = [trial for trial in trials if trial.status in TIMED and trial.score_us]
    return {
        **summarise(StudyReport(results)),
        **{name: getattr(header, name) for name in FACTS},
        "active": study_id in active,
        "command": study_command(header, str(Location.parse(db))),
        "caveat": CAVEATS[header.device],
        "limits": {
            output: {error: limits.limit(output, error) for error in ERRORS} for output in header.anchor
        },
        "rows": [dict(zip(TRIAL, _row(trial), strict=True)) for trial in trials],
        "finals": [{**vars(row), "number": numbers[row.trial_id]} for row in results.finals.values()],
        "drift": [vars(row) for row in results.drift],
        "reasons": _reasons(trials),
        "importance": [
            (None, importance([trial for trial in timed if trial.ranked])),
            *(
                (name, importance([trial for trial in timed if trial.variant == name]))
                for name in dict.fromkeys(trial.variant for trial in timed)
            ),
        ],
    }


def details(
    db: str, study_id: int, number: int | None = None, log_tail: int | None = None
) -> dict[int, Record]:
    """What a trial's page adds to its row, for one trial or for all."""
    trials = schema.trials.c
    query = sa.select(
        trials.number,
        trials.variant,
        trials.config,
        trials.recipe,
        trials.figures,
        trials.changes,
        trials.log,
    )
    wanted = [trials.study_id == study_id, *([] if number is None else [trials.number == number])]
    query = query.where(*wanted)
    with snapshot(db) as connection:
        header, rows = _header(connection, study_id), connection.execute(query).all()
        records = {trial.number: trial for trial in read_trials(connection, *wanted)}
    if number is not None and not rows:
        raise NotFound(f"The study has no trial {number}.")
    public = str(Location.parse(db))
    return {
        row.number: {
            "code": as_code(row.recipe),
            "changes": row.changes,
            "figures": row.figures,
            "log": row.log[-log_tail:] if row.log and log_tail else row.log,
            "log_cut": bool(log_tail and len(row.log or "") > log_tail),
            "rerun": rerun_command(header, records[row.number], public),
        }
        for row in rows
    }


def _header(connection: sa.Connection, study_id: int) -> Study:
    for header in read_studies(connection, schema.studies.c.id == study_id):
        return header
    raise NotFound(f"The database has no study {study_id}.")


def _active(connection: sa.Connection) -> set[int]:
    """The studies that a living command is working on."""
    studies, trials = schema.studies.c, schema.trials.c
    now = connection.execute(sa.select(sa.func.current_timestamp())).scalar_one().replace(tzinfo=None)
    living = [row.owner for row in connection.execute(schema.owners.select()) if row.seen_at > now - SILENT]
    if not living:
        return set()
    mine = (trials.study_id == studies.id, trials.owner.in_(living))
    busy = sa.or_(
        studies.finals_owner.in_(living),
        sa.exists().where(*mine, trials.status == "running"),
        sa.and_(studies.updated_at > now - BETWEEN_TRIALS, sa.exists().where(*mine)),
    )
    return set(connection.scalars(sa.select(studies.id).where(busy)))


def _reasons(trials: Sequence[Trial]) -> list[Record]:
    """Rejections by status, and within it by reason. Reasons that differ only in numbers are one."""
    groups: dict[str, dict[str, list[Trial]]] = {}
    for trial in trials:
        if trial.status not in ("ok", "running"):
            kind = re.sub(r"0x[0-9a-f]+|\d[\d.,]*(e[-+]?\d+)?", "#", trial.reason or "")
            groups.setdefault(trial.status, {}).setdefault(kind, []).append(trial)
    counts = Counter({status: sum(map(len, kinds.values())) for status, kinds in groups.items()})
    return [
        {
            "status": status,
            "count": count,
            "kinds": [
                {"count": len(rows), "number": rows[0].number, "reason": rows[0].reason}
                for rows in sorted(groups[status].values(), key=len, reverse=True)[:3]
            ],
        }
        for status, count in counts.most_common()
    ]
