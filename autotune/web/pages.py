"""What the pages show, as plain data. What a table holds is read from its report, never worked out."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from autotune.defaults import DEFAULT_TABLE
from autotune.files import file_digest
from autotune.judge.records import Study, Trial, experiment_of, grouped, picked
from autotune.judge.results import StudyReport, StudyResults
from autotune.recipe import as_code
from autotune.report.summary import CAVEATS, counted, summarise
from autotune.space.gates import ACCURATE, ERRORS, assess
from autotune.store import reading, schema, whole_model
from autotune.store.history import read_contenders, read_history
from autotune.store.location import shown_db
from autotune.store.owners import AT_WORK, read_states
from autotune.store.snapshot import Record, snapshot
from autotune.store.study import DIED
from autotune.store.whole_model import TableReport, latest_discovery, latest_reports, model_runs
from autotune.tables.exporting import cautions
from autotune.tables.outlook import lineages_of, new_table, winner_of
from autotune.tuning.commands import folder_of, rerun_command, resume_command, shell_command

SOURCES = ("measured", "estimated", "replayed")
MORE_TRIALS = 100
LOG_TAIL = 4000  # characters of each log that a file keeps
TRIAL = """number variant config status reason is_baseline ranked drop_in latency_us score_us spread_us pcc
    rel_l2 max_error bit_identical card finished_at"""
FACTS = "id ttnn_build dispatch board inferred min_pcc error_factor created_at updated_at"
NUMBER = re.compile(r"0x[0-9a-f]+|\d[\d.,]*(e[-+]?\d+)?")
LEAST_TRIALS = 5  # from which a parameter's importance is shown


def _status(results: StudyResults, state: str, db: str) -> Record:
    study, baseline = results.study, results.baseline
    failed = baseline and baseline.failed and not study.repairing
    return {
        "state": state,
        "active": state in AT_WORK,
        "set": experiment_of(study.setup, study.problem),
        "repairing": study.repairing,
        "failure": f"{baseline.status}: {baseline.reason}" if baseline and failed else None,
        "resume": resume_command(study, db) if state in ("stopped", "killed") else None,
    }


def overview(db: str) -> Record:
    """The tables, and then the studies' winners that no table has yet."""
    with snapshot(db) as connection:
        results, tables = read_contenders(connection), _tables(connection)
        studies = _studies(connection, results, db)
        leading = _leading(connection, results, studies, db)
    waiting = [row for row in leading if not any(_settles(held, row) for held in _held(tables, row))]
    ready = [results[row["id"]].study for row in waiting if row["saving_us"] and row["device"] != "replay"]
    return {
        "database": shown_db(db),
        "read_at": schema.now(),
        "first_study": shell_command("study", ["fc2", "--trials", "30"], db),
        "studies": list(studies.values()),
        "tables": [{**table, "sections": _sections(table["entries"])} for table in tables],
        "sections": _sections(waiting),
        "export": _export_command([study for study in ready if study.measured] or ready, tables, db),
    }


def _studies(connection: sa.Connection, results: Mapping[int, StudyResults], db: str) -> dict[int, Record]:
    states, rows = read_states(connection), {row["id"]: row for row in read_history(connection, results)}
    for study_id, row in rows.items():
        row.update(_status(results[study_id], states[study_id], db), call=results[study_id].study.call)
    return rows


def _leading(
    connection: sa.Connection, results: Mapping[int, StudyResults], studies: Mapping[int, Record], db: str
) -> list[Record]:
    """For each call, the study that `export` draws on, or else the last. The last to run comes last."""
    lineages, rows = lineages_of(connection, results.values(), load_spaces=False), {}
    outdated = {item.study.id for lineage in lineages for item in lineage.studies if item.outdated}
    offered = {offer.source.study.id: offer for offer in new_table(lineages)}
    taken = {_place(offer.source.study) for offer in offered.values()}
    for study in (item.study for item in results.values()):
        offer, row = offered.get(study.id), studies[study.id]
        superseded = study.id in outdated or (_place(study) in taken and not offer)
        if superseded or row["set"] or "knobs" in study.setup:
            continue
        if offer:
            winner = winner_of(offer)
            row = {**studies[winner.get("id", study.id)], **winner, "notes": list(cautions(offer, db))}
        drop_in = offer.entry.drop_in if offer else None
        rows[offer or _place(study)] = {
            **row,
            "covers": study.setup.get("covers", ()),
            "saving_us": study.calls * (row["baseline_us"] - row["latency_us"]) if row["speedup"] else None,
            "drop_in_saving_us": drop_in.saving_us(study.calls) if drop_in and drop_in.speedup else None,
        }
    return list(rows.values())


def _place(study: Study) -> tuple[object, ...]:
    return study.tuned_for, study.arch, study.grid, study.has_space


def _tables(connection: sa.Connection) -> list[Record]:
    """Each as its last report has it. A folder that is not here may be on another host."""
    tables = []
    for report in latest_reports(connection):
        path = Path(report.path)
        try:
            edited = file_digest(path) != report.digest
        except OSError:
            edited = False
            if report.digest and path.parent.is_dir() and not path.exists():
                continue
        tables.append({**_brief(report), "entries": report.entries, "edited": edited})
    return tables


def _brief(report: TableReport) -> Record:
    outcome = {"check": report.result.get("check"), "errors": report.result.get("errors", [])}
    return {"command": report.command, "path": report.path, "written_at": report.written_at, **outcome}


def _same_lineage(one: Record, other: Record) -> bool:
    """Of ops, studies and entries. A recorded call is known by itself, and anything else by its space."""
    name = "call" if one.get("call") and other.get("call") else "space"
    grids = {one.get("grid"), other.get("grid")} - {None}
    return one[name] is not None and one[name] == other[name] and len(grids) < 2


def _held(tables: Sequence[Record], lineage: Record) -> list[Record]:
    rows = ({**row, "path": table["path"]} for table in tables for row in table["entries"])
    return [row for row in rows if _same_lineage(row, lineage)]


def _settles(held: Record, study: Record) -> bool:
    """Whether an entry is the study's winner, or one that `export` would keep in any case."""
    if held["budget"] or SOURCES.index(held["latency_source"]) < SOURCES.index(study["latency_source"]):
        return True
    return (held["study"], held["trial"]) == (study["study"], study["trial"])


def _sections(lineages: Sequence[Record]) -> list[Record]:
    """A total for each source of times and each grid. Measurements come first, and then the last row's."""
    groups = grouped(reversed(lineages), lambda row: (row["latency_source"], row["arch"], row["grid"]))
    sections = []
    for (source, arch, grid), rows in sorted(groups.items(), key=lambda item: SOURCES.index(item[0][0])):
        alone = [{"drop_in_saving_us": row["saving_us"] if row["drop_in"] else None, **row} for row in rows]
        best, drop_ins = counted(rows), counted(alone, "drop_in_saving_us")
        total = {"saving_us": sum(best.values()), "drop_in_saving_us": sum(drop_ins.values())}
        marked = [{**row, "counted": at in best} for at, row in enumerate(rows)]
        place = {"source": source, "arch": arch, "grid": grid}
        sections.append({**place, "kernels": marked, "total": total if best else None})
    return sections


def _export_command(studies: Sequence[Study], tables: Sequence[Record], db: str) -> str | None:
    """It writes to the table that was written last, or to a new one where the last study ran."""
    words = [*(study.name for study in studies), "--out", tables[0]["path"] if tables else DEFAULT_TABLE]
    if not all(study.measured for study in studies):
        words.append("--allow-unmeasured")
    return shell_command("export", words, db, folder_of(studies[-1], db)) if studies else None


def _outlook(connection: sa.Connection, results: StudyResults, db: str) -> Record | None:
    """What the tables hold of a study's call, and whether its winner still stands. A replay has none."""
    study, best, tables = results.study, results.winners.best, _tables(connection)
    if study.device == "replay":
        return None
    kin = (schema.studies.c.entry == study.entry) | (schema.studies.c.space == study.space)
    others = read_contenders(connection, kin)
    ids = {item.study.name: item.study.id for item in others.values()}
    outdated = failed = None
    for lineage in lineages_of(connection, others.values(), load_spaces=False):
        for item in (item for item in lineage.studies if item.study.id == study.id):
            outdated = item.outdated
            failed = lineage.failure(best.candidate) if best and not best.is_baseline else None
    sound = best and not (best.is_baseline or outdated or failed or results.awaits_finals)
    return {
        "outdated": outdated,
        "condemned": failed and f"{failed.status}: {failed.reason}",
        "held": [{**row, "id": ids.get(row["study"])} for row in _held(tables, vars(study))],
        "command": _export_command([study], tables, db) if sound and study.has_space else None,
    }


def model(db: str) -> Record:
    """The table that was last run in the model, or else the last one written, beside the model's ops."""
    with snapshot(db) as connection:
        discovery, runs, tables = latest_discovery(connection), model_runs(connection), _tables(connection)
        studies = list(_studies(connection, read_contenders(connection), db).values())
    table = next((item for item in tables if not runs or item["path"] == runs[0].path), None)
    its_runs = [run for run in runs if run.path == runs[0].path]
    optimized = next((run for run in its_runs if run.command == "optimize"), None)
    return {
        "source": discovery.source if discovery else None,
        "found_at": discovery.found_at if discovery else None,
        "table": table and {**table, "sections": _sections(table["entries"])},
        "optimized": optimized and {**optimized.result, **_brief(optimized)},
        "runs": [_brief(run) for run in runs],
        "study_ids": {study["study"]: study["id"] for study in studies},
        "ops": [_op_row(vars(op), studies, table, its_runs) for op in (discovery.ops if discovery else ())],
    }


def _op_row(op: Record, studies: list[Record], table: Record | None, runs: list[TableReport]) -> Record:
    """An op's time is its study's baseline, unless only the profile's was measured."""
    if op["reason"]:
        return {**op, "fate": "untunable"}
    op = {**op, "space": op["space"] or op["label"].replace(" ", "_")}  # the name that its file would get
    own = [study for study in reversed(studies) if _same_lineage(study, op) and not study["set"]]
    for study in sorted(own, key=lambda study: SOURCES.index(study["latency_source"]))[:1]:
        op.update(id=study["id"], space=study["space"])
        if study["baseline_us"] and op["time_source"] != "measured":
            op.update(time_us=op["calls"] * study["baseline_us"], time_source=study["latency_source"])
    for row in _held([table] if table else [], op):
        if row["drop_in"] and not row["is_baseline"]:
            sound = row["in_model"] in (None, "passed", "unused")
            return {**op, "fate": "tuned" if sound else "fails in the model"}
    return {**op, **_why_untuned(op, runs)}


def _why_untuned(op: Record, runs: Sequence[TableReport]) -> Record:
    """The last word on it. A run that an earlier release stored only names the entries that it used."""
    for run in runs:
        check = run.result.get("check") or {}
        if run.entries is None and op["space"] in check["used"]:
            return {"fate": "served by the table"}
        reasons = [item["reason"] for item in run.result.get("left", ()) if _same_lineage(item, op)]
        reasons += [item["reason"] for item in check.get("culprits", ()) if op["space"] in item["entries"]]
        if reasons:
            return {"fate": "pruned" if op["space"] in check["pruned"] else "not tuned", "reason": reasons[0]}
    return {"fate": "not tuned", "reason": "no table has a drop-in for it"}


def study_page(db: str, study_id: int) -> Record:
    with snapshot(db) as connection:
        results, state = reading.read_results(connection, study_id), read_states(connection)[study_id]
        header, shown = results.study, (results.baseline, *results.winners.trials)
        shares = _shares(connection, header) if len(header.anchor) > 1 else None
        figures = reading.read_figures(connection, [trial.id for trial in shown if trial])
        in_tables = _outlook(connection, results, db)
    if state not in AT_WORK:
        orphans = (trial for trial in results.trials if trial.status == "running")
        results = results.with_trials(replace(trial, status="interrupted", reason=DIED) for trial in orphans)
    trials, limits = results.trials, header.limits
    numbers = {trial.id: trial.number for trial in trials}
    return {
        **summarise(StudyReport(results, figures=figures)),
        **picked(header, FACTS),
        **_status(results, state, db),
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
        header, found = reading.read_study(connection, study_id), reading.read_trials(connection, wanted)
        rows = connection.execute(sa.select(trials.id, trials.key, trials.figures).where(wanted))
        stored = {row.id: row for row in rows}
        attempts = _attempts(connection, header, wanted, LOG_TAIL if number is None else 0)
    if number is not None and not found:
        raise reading.NotFound(f"The study has no trial {number}.")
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
    for rows in grouped(range(len(trials)), lambda row: variants[row]).values():
        configs = [trials[index].config for index in rows]
        for name in set().union(*configs):
            shares[name] += _explained([config.get(name) for config in configs], ranks[rows])
    total = float(ranks.var()) * len(ranks)
    return sorted(((name, share / total) for name, share in shares.items()), key=lambda x: (-x[1], x[0]))


def _explained(labels: Sequence[Hashable], values: np.ndarray) -> float:
    """The sum of squares between the labels' groups, less what chance would give."""
    groups = grouped(range(len(values)), lambda row: labels[row]).values()
    if len(groups) in (1, len(values)):
        return 0.0
    within = sum(values[rows].var() * len(rows) for rows in groups) / (len(values) - len(groups))
    return max(0.0, float(values.var() * len(values) - within * (len(values) - 1)))


def _reasons(trials: Sequence[Trial]) -> dict[str, list[Record]]:
    """The commonest reasons of each status. Reasons that differ only in numbers are one."""
    found: dict[str, list[Record]] = defaultdict(list)
    rejected = (trial for trial in trials if trial.rejected)
    kinds = grouped(rejected, lambda trial: (trial.status, NUMBER.sub("#", trial.reason or "")))
    for alike in sorted(kinds.values(), key=len, reverse=True):
        found[alike[0].status].append({"count": len(alike), **picked(alike[0], "number reason")})
    return {status: reasons[:3] for status, reasons in found.items()}


def pulse(db: str) -> dict[int | str, str]:
    """For each study, a stamp that changes whenever its page would, as another study of its entry can."""
    studies, drift = schema.studies.c, schema.drift.c
    writes = sa.func.sum(studies.revision).over(partition_by=studies.entry)
    readings = sa.select(drift.study_id, sa.func.count()).group_by(drift.study_id)
    with snapshot(db) as connection:
        states, drifts = read_states(connection), dict(connection.execute(readings).all())
        rows = connection.execute(sa.select(studies.id, writes).order_by(studies.id)).all()
        tables = whole_model.discoveries, whole_model.reports
        of_the_model = [connection.scalar(sa.select(sa.func.max(table.c.id))) for table in tables]
    stamps = {row.id: f"{row} {drifts.get(row.id)} {states[row.id]} {of_the_model}" for row in rows}
    return {**stamps, "model": str(of_the_model)} if any(of_the_model) else stamps
