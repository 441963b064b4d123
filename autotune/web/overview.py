"""The data of the pages about all studies. What a table holds is read from its report, never worked out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import sqlalchemy as sa

from autotune.defaults import DEFAULT_TABLE
from autotune.files import file_digest
from autotune.judge.records import Study, experiment_of
from autotune.judge.results import StudyResults
from autotune.report.summary import Saving, counted
from autotune.store import schema
from autotune.store.history import read_contenders, read_history
from autotune.store.location import shown_db
from autotune.store.owners import AT_WORK, read_states
from autotune.store.snapshot import Record, snapshot
from autotune.store.whole_model import TableReport, latest_discovery, latest_reports, model_runs
from autotune.tables.exporting import cautions
from autotune.tables.outlook import lineages_of, new_table, winner_of
from autotune.tuning.commands import folder_of, resume_command, shell_command

SOURCES = ("measured", "estimated", "replayed")


def status_of(results: StudyResults, state: str, db: str) -> Record:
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
        row.update(status_of(results[study_id], states[study_id], db), call=results[study_id].study.call)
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
    groups: dict[tuple[str, str | None, str | None], list[Record]] = defaultdict(list)
    for row in reversed(lineages):
        groups[row["latency_source"], row["arch"], row["grid"]].append(row)
    sections = []
    for (source, arch, grid), rows in sorted(groups.items(), key=lambda item: SOURCES.index(item[0][0])):
        best = _counted(rows, [row["saving_us"] for row in rows])
        alone = [row.get("drop_in_saving_us", row["saving_us"] if row["drop_in"] else None) for row in rows]
        total = {"saving_us": sum(best.values()), "drop_in_saving_us": sum(_counted(rows, alone).values())}
        marked = [{**row, "counted": at in best} for at, row in enumerate(rows)]
        place = {"source": source, "arch": arch, "grid": grid}
        sections.append({**place, "kernels": marked, "total": total if best else None})
    return sections


def _counted(rows: Sequence[Record], savings: Sequence[float | None]) -> dict[int, float]:
    """The savings that overlap no greater one, by their place among the rows."""
    able = {
        at: Saving(row["entry"], row["covers"], saving)
        for at, (row, saving) in enumerate(zip(rows, savings, strict=True))
        if saving is not None
    }
    kept = set(map(id, counted(list(able.values()))))
    return {at: item.microseconds for at, item in able.items() if id(item) in kept}


def _export_command(studies: Sequence[Study], tables: Sequence[Record], db: str) -> str | None:
    """It writes to the table that was written last, or to a new one where the last study ran."""
    words = [*(study.name for study in studies), "--out", tables[0]["path"] if tables else DEFAULT_TABLE]
    if not all(study.measured for study in studies):
        words.append("--allow-unmeasured")
    return shell_command("export", words, db, folder_of(studies[-1], db)) if studies else None


def outlook(connection: sa.Connection, results: StudyResults, db: str) -> Record | None:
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
