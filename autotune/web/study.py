"""What a study's pages show, as plain data. Every function reads one short snapshot."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyReport, StudyResults
from autotune.recipe import as_code
from autotune.report.summary import CAVEATS, grouped, picked, summarise
from autotune.space.gates import ACCURATE, ERRORS, assess
from autotune.store import reading, schema
from autotune.store.owners import AT_WORK, read_states
from autotune.store.snapshot import Record, snapshot
from autotune.store.study import DIED
from autotune.tuning.commands import rerun_command, resume_command
from autotune.web.overview import outlook, status_of

MORE_TRIALS = 100
LOG_TAIL = 4000  # characters of each log that a file keeps
TRIAL = """number variant config status reason is_baseline ranked drop_in latency_us score_us spread_us pcc
    rel_l2 max_error bit_identical card finished_at"""
FACTS = "id ttnn_build dispatch board inferred min_pcc error_factor created_at updated_at"
NUMBER = re.compile(r"0x[0-9a-f]+|\d[\d.,]*(e[-+]?\d+)?")
LEAST_TRIALS = 5  # from which a parameter's importance is shown


class NotFound(UsageError):
    """No such study or trial."""


def study(db: str, study_id: int) -> Record:
    with snapshot(db) as connection:
        header = _header(connection, study_id)
        results, state = reading.read_results(connection, study_id), read_states(connection)[study_id]
        shares = _shares(connection, header) if len(header.anchor) > 1 else None
        shown = (results.baseline, *results.winners.trials)
        figures = reading.read_figures(connection, [trial.id for trial in shown if trial])
        in_tables = outlook(connection, results, db)
    if state not in AT_WORK:
        orphans = (trial for trial in results.trials if trial.status == "running")
        results = results.with_trials(replace(trial, status="interrupted", reason=DIED) for trial in orphans)
    trials, limits = results.trials, header.limits
    numbers = {trial.id: trial.number for trial in trials}
    return {
        **summarise(StudyReport(results, figures=figures)),
        **picked(header, FACTS),
        **status_of(results, state, db),
        **_commands(results, state, db),
        "outlook": in_tables,
        "caveat": CAVEATS[header.device],
        "limits": {name: {error: limits.limit(name, error) for error in ERRORS} for name in header.anchor},
        "shares": shares,
        "rows": [picked(trial, TRIAL) for trial in trials],
        "finals": [{**vars(row), "number": numbers[row.trial_id]} for row in results.finals.values()],
        "drift": [vars(row) for row in results.drift],
        "reasons": _reasons(trials),
        "importance": list(_importances(trials)),
    }


def _shares(connection: sa.Connection, header: Study) -> dict[int, dict[str, float]]:
    """Each trial's errors at their worst, as shares of the limits of their own outputs."""
    trials, limit = schema.trials.c, header.limits.limit
    query = sa.select(trials.number, trials.figures).where(trials.study_id == header.id)
    return {
        number: {name: max((f[name] or 0) / limit(f["output"], name) for f in figures) for name in ERRORS}
        for number, figures in connection.execute(query)
        if figures
    }


def details(db: str, study_id: int, number: int | None = None) -> dict[int, Record]:
    """What a trial's page adds to its row: for one trial, or for all with only the ends of their logs."""
    trials = schema.trials.c
    wanted = (trials.study_id == study_id) & (sa.true() if number is None else trials.number == number)
    with snapshot(db) as connection:
        header, found = _header(connection, study_id), reading.read_trials(connection, wanted)
        rows = connection.execute(sa.select(trials.id, trials.key, trials.figures).where(wanted))
        stored = {row.id: row for row in rows}
        attempts = _attempts(connection, header, wanted, LOG_TAIL if number is None else 0)
    if number is not None and not found:
        raise NotFound(f"The study has no trial {number}.")
    return {
        trial.number: {
            **picked(trial, "changes ruled_out"),
            "code": as_code(trial.recipe),
            "figures": stored[trial.id].figures,
            "attempts": attempts[stored[trial.id].key],
            "rerun": rerun_command(header, trial, db),
        }
        for trial in found
    }


def _attempts(
    connection: sa.Connection, own: Study, wanted: reading.Condition, tail: int
) -> dict[str, list[Record]]:
    """By config, the newest first, in every study of the problem. A `tail` of 0 keeps the logs whole."""
    alike = (schema.studies.c[name] == getattr(own, name) for name in ("space", "device", "arch", "grid"))
    namesakes = reading.read_studies(connection, *alike)
    kin = {other.id: other for other in namesakes if other.problem == own.problem}
    trials, attempts = schema.trials.c, schema.attempts.c
    query = sa.select(schema.attempts, trials.study_id, trials.number, trials.key).where(
        attempts.trial_id == trials.id,
        trials.study_id.in_(kin),
        trials.key.in_(sa.select(trials.key).where(wanted).correlate(None)),
    )
    found = defaultdict(list)
    for row in connection.execute(query.order_by(attempts.id.desc())):
        other, log, outcome = kin[row.study_id], row.log or "", reading.outcome_of(row)
        status, reason = assess(outcome, other.limits, "accurate" if other.repairing else other.gate)
        facts = picked(row, "study_id number test calls latency_us card finished_at")
        facts.update(status=status, reason=reason, log=log[-tail:], log_cut=0 < tail < len(log))
        edited = other.code != own.code and not (own.closed or other.closed)
        found[row.key].append({**facts, "edited": edited, "ttnn_version": other.ttnn_version})
    return found


def _header(connection: sa.Connection, study_id: int) -> Study:
    for header in reading.read_studies(connection, schema.studies.c.id == study_id):
        return header
    raise NotFound(f"The database has no study {study_id}.")


def _commands(results: StudyResults, state: str, db: str) -> Record:
    """`--trials` is a study's total, so to search on is to ask for more than it has."""
    header, idle = results.study, state not in AT_WORK
    configs = (header.last_run or {}).get("configs")
    tried = sum(not (t.unlisted or t.ruled_out or t.status == "interrupted") for t in results.trials)
    exhausted = configs is not None and tried >= configs
    more = ("--trials", str(len(results.trials) + MORE_TRIALS))
    finals_due = idle and results.awaits_finals and results.winners.best
    return {
        "exhausted": exhausted,
        "search_on": resume_command(header, db, *more) if idle and not exhausted else None,
        "run_finals": resume_command(header, db, "--finals") if finals_due else None,
    }


def _importances(trials: Sequence[Trial]) -> Iterator[tuple[str | None, list[tuple[str, float]]]]:
    """Over all variants, and then within each."""
    timed = [trial for trial in trials if trial.status in ACCURATE and trial.score_us]
    yield None, importance([trial for trial in timed if trial.ranked])
    for variant, own in grouped(timed, lambda trial: trial.variant).items():
        yield variant, importance(own)


def importance(trials: Sequence[Trial]) -> list[tuple[str, float]]:
    """Each parameter's share of the variance in the trials' ranks, taken alone; the largest first.

    Ranks keep one very slow config from deciding everything.
    A parameter's values are compared only within a variant.
    What chance would explain is taken off (epsilon squared), so having many values earns nothing.
    """
    times = np.round([trial.score_us for trial in trials], 9)
    if len(trials) < LEAST_TRIALS or times.min() == times.max():
        return []
    order = np.sort(times)
    ranks = (order.searchsorted(times, "left") + order.searchsorted(times, "right")) / 2
    variants = [trial.variant for trial in trials]
    shares: dict[str, float] = defaultdict(float, variant=_explained(variants, ranks))
    for variant in set(variants):
        rows = [index for index, name in enumerate(variants) if name == variant]
        configs = [trials[index].config for index in rows]
        for name in set().union(*configs):
            shares[name] += _explained([config.get(name) for config in configs], ranks[rows])
    total = float(ranks.var()) * len(ranks)
    return sorted(((name, share / total) for name, share in shares.items()), key=lambda x: (-x[1], x[0]))


def _explained(labels: Sequence[Hashable], values: np.ndarray) -> float:
    """The sum of squares between the labels' groups, less what chance would give."""
    codes = {label: code for code, label in enumerate(set(labels))}
    if len(codes) in (1, len(values)):
        return 0.0
    groups = np.array([codes[label] for label in labels])
    means = np.bincount(groups, values) / np.bincount(groups)
    within = ((values - means[groups]) ** 2).sum() / (len(values) - len(codes))
    return max(0.0, float(values.var() * len(values) - within * (len(values) - 1)))


def _reasons(trials: Sequence[Trial]) -> dict[str, list[Record]]:
    """The commonest reasons of each status. Reasons that differ only in numbers are one."""
    found: dict[str, list[Record]] = defaultdict(list)
    rejected = (trial for trial in trials if trial.rejected)
    kinds = grouped(rejected, lambda trial: (trial.status, NUMBER.sub("#", trial.reason or "")))
    for alike in sorted(kinds.values(), key=len, reverse=True):
        found[alike[0].status].append({"count": len(alike), **picked(alike[0], "number reason")})
    return {status: reasons[:3] for status, reasons in found.items()}
