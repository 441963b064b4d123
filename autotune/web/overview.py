"""The data of the pages about all studies: what `export` would write, and what became of the model's ops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timezone
from operator import itemgetter

from autotune.defaults import DEFAULT_TABLE
from autotune.judge.entries import Choice
from autotune.judge.records import Study, Timing, space_path
from autotune.judge.results import StudyResults
from autotune.report.summary import Saving, counted
from autotune.store.history import read_contenders, read_history
from autotune.store.location import shown_db
from autotune.store.owners import AT_WORK, read_states
from autotune.store.schema import now
from autotune.store.snapshot import Record, snapshot
from autotune.store.whole_model import Check, ModelOp, latest_discovery, read_checks
from autotune.tables.exporting import cautions
from autotune.tables.outlook import Prospect, experiment_of, prospects_of
from autotune.tuning.commands import resume_command, shell_command, study_command

SOURCES = ("measured", "estimated", "replayed")


def status_of(results: StudyResults, state: str, db: str) -> Record:
    study, baseline = results.study, results.baseline
    failed = baseline and baseline.failed and not study.repairing
    return {
        "state": state,
        "active": state in AT_WORK,
        "set": experiment_of(study),
        "repairing": study.repairing,
        "failure": f"{baseline.status}: {baseline.reason}" if baseline and failed else None,
        "resume": resume_command(study, db) if state in ("stopped", "killed") else None,
    }


def warnings_of(prospect: Prospect, db: str) -> Iterator[str]:
    """What `export` would say of the kernel."""
    if prospect.offer and not prospect.proven:
        command = study_command(prospect.offer.source.study, db, "--finals")
        yield f"export refuses it until its finals have run. Run: {command}"
    if prospect.offer:
        yield from cautions(prospect.offer, db)
    latest = prospect.kernel.latest
    path = space_path(latest.setup)
    if latest.setup["space"].endswith(".py") and path.is_file():
        last_run = latest.updated_at.replace(tzinfo=timezone.utc).timestamp()
        if path.stat().st_mtime > last_run:
            yield f"{path} was saved after the last run. export judges by it as it is now."


def export_command(
    wanted: Sequence[Prospect], everything: Sequence[Prospect], db: str, named: bool = False
) -> str | None:
    """The command that writes those of `wanted` that are proven; only the measured, if any are."""
    ready = [item for item in wanted if item.proven]
    ready = [item for item in ready if item.source.study.measured] or ready
    if not ready:
        return None
    ours = [item.study for prospect in ready for item in prospect.studies]
    ids = {study.id for study in ours}
    others = [item.study for prospect in everything for item in prospect.studies if item.study.id not in ids]
    taken = {name for study in others for name in (study.space, study.entry)}
    names = dict.fromkeys(
        study.name if study.space in taken else study.space for study in ours if others or named
    )
    options = ["--out", DEFAULT_TABLE]
    if not ours[0].measured:
        options.append("--allow-unmeasured")
    return shell_command("export", [*names, *options], db)


def overview(db: str) -> Record:
    database = shown_db(db)
    with snapshot(db) as connection:
        results, states = read_contenders(connection), read_states(connection)
        studies = {row["id"]: row for row in read_history(connection, results)}
        for study_id, row in studies.items():
            row.update(status_of(results[study_id], states[study_id], database))
            row["saving_us"] = saved(row["calls"], row)
        prospects = prospects_of(connection, results)
        kernels = [_kernel_row(item, studies, database) for item in prospects if _shown(item, prospects)]
    spaceless = {
        item.study.entry: studies[item.study.id] for item in results.values() if not item.study.has_space
    }
    kernels += [_row_without_a_space(row) for row in spaceless.values()]
    sections = _sections([row for row in kernels if not row["set"]])
    shown = {row["id"] for row in kernels}
    for row in studies.values():
        row["newest"] = row["id"] in shown
    return {
        "database": database,
        "read_at": now(),
        "studies": list(studies.values()),
        "sections": sections,
        "experiments": [row for row in kernels if row["set"]],
        "totals": {item["source"]: item["total"] for item in reversed(sections) if item["total"]},
        "conflicts": list(dict.fromkeys(item.conflict for item in prospects if item.conflict)),
        "export": export_command([item for item in prospects if item.chosen], prospects, database),
    }


def _shown(prospect: Prospect, everything: Sequence[Prospect]) -> bool:
    """A kernel that offers nothing still has its row, unless another takes its place."""

    def place(study: Study) -> tuple[object, ...]:
        return study.entry, study.arch, study.grid, study.latency_source

    if prospect.chosen or prospect.experiment:
        return True
    here = place(prospect.source.study)
    replaced = any(other.chosen and place(other.source.study) == here for other in everything)
    return not replaced and not all(item.outdated for item in prospect.studies)


def _kernel_row(prospect: Prospect, studies: Mapping[int, Record], db: str) -> Record:
    study = prospect.source.study
    row = {**studies[study.id], **prospect.winner}
    if prospect.offer is None:
        row.update(dict.fromkeys(("trial", "variant", "latency_us", "speedup")))
    drop_in: Choice | None = prospect.offer.entry.drop_in if prospect.offer else None
    return {
        **row,
        "set": row["set"] if prospect.experiment else {},
        "saving_us": saved(study.calls, row),
        "drop_in_saving_us": saved(study.calls, vars(drop_in)) if drop_in else None,
        "covers": study.setup.get("covers", ()),
        "chosen": prospect.chosen,
        "exported": prospect.exported and prospect.proven,
        "latest": prospect.studies[-1].study.id,
        "last_run_at": prospect.studies[-1].study.updated_at,
        "warnings": list(warnings_of(prospect, db)),
    }


def _row_without_a_space(study: Record) -> Record:
    own = {"latest": study["id"], "last_run_at": study["updated_at"], "drop_in_saving_us": None}
    return {**study, **own, "covers": (), "chosen": True, "exported": False, "warnings": []}


def saved(calls: int, times: Record) -> float | None:
    """What so many calls save, where a speed-up is claimed."""
    return Timing(times["latency_us"], times["baseline_us"]).saving_us(calls) if times["speedup"] else None


def _sections(kernels: Sequence[Record]) -> list[Record]:
    """Measurements come first, and then the grid that ran last."""
    groups: dict[tuple[str, str | None, str | None], list[Record]] = defaultdict(list)
    for row in sorted(kernels, key=itemgetter("last_run_at"), reverse=True):
        groups[row["latency_source"], row["arch"], row["grid"]].append(row)
    sections = []
    for (source, arch, grid), rows in sorted(groups.items(), key=lambda item: SOURCES.index(item[0][0])):
        best, drop_ins = _counted(rows, "saving_us"), _counted(rows, "drop_in_saving_us")
        total = {
            "saving_us": sum(row["saving_us"] for row in best),
            "drop_in_saving_us": sum(row["drop_in_saving_us"] for row in drop_ins),
            "baseline_us": sum(row["calls"] * row["baseline_us"] for row in best),
            "kernels": len(best),
        }
        for row in rows:
            row["counted"] = any(row is other for other in best)
        place = {"source": source, "arch": arch, "grid": grid}
        sections.append({**place, "kernels": rows, "total": total if best else None})
    return sections


def _counted(rows: Sequence[Record], saving: str) -> list[Record]:
    able = [row for row in rows if row["chosen"] and row[saving] is not None]
    savings = [Saving(row["entry"], row["covers"], row[saving]) for row in able]
    kept = set(map(id, counted(savings)))
    return [row for row, item in zip(able, savings, strict=True) if id(item) in kept]


def model(db: str) -> Record:
    """Without a discovery, the model is the kernels that have been studied."""
    with snapshot(db) as connection:
        discovery, checks = latest_discovery(connection), read_checks(connection)
    kernels: dict[str, Record] = {}
    for section in overview(db)["sections"]:
        for row in section["kernels"]:
            if row["device"] != "replay":
                kernels.setdefault(row["space"], row)
    ops = discovery.ops if discovery else [_op_of(row) for row in kernels.values() if not row["covers"]]
    return {
        "source": discovery.source if discovery else None,
        "found_at": discovery.found_at if discovery else None,
        "ops": [_row(op, kernels.get(op.space or ""), checks) for op in ops],
        "checks": [{**check.as_data(), "checked_at": check.checked_at} for check in checks],
    }


def _op_of(kernel: Record) -> ModelOp:
    return ModelOp(label=kernel["entry"], function=None, calls=kernel["calls"], space=kernel["space"])


def _row(op: ModelOp, kernel: Record | None, checks: Sequence[Check]) -> Record:
    """An op's time is its study's baseline, unless only the profile's was measured."""
    row = {**vars(op), "fate": _fate(op, kernel, checks), "study": None, "saving_us": None}
    if kernel is None:
        return row
    row.update(study=kernel["id"], saving_source=kernel["latency_source"])
    if row["fate"] == "tuned":
        row["saving_us"] = saved(op.calls, kernel)
    if kernel["baseline_us"] and op.time_source != "measured":
        row.update(time_us=op.calls * kernel["baseline_us"], time_source=kernel["latency_source"])
    return row


def _fate(op: ModelOp, kernel: Record | None, checks: Sequence[Check]) -> str:
    if not op.tunable:
        return "untunable"
    if kernel is None:
        return "not tuned yet"
    entry = kernel["entry"]
    check = next((item for item in checks if entry in (*item.used, *item.pruned, *item.guilty)), None)
    tuned = kernel["exported"] and not kernel["is_baseline"]
    if check and entry in check.pruned and not tuned:
        return "pruned"
    if check and entry in check.guilty and check.checked_at >= (kernel["finals_at"] or kernel["created_at"]):
        return "pruned" if entry in check.pruned else "fails in the model"
    if tuned:
        return "tuned"
    if kernel["counts"].get("pruned"):
        return "pruned"
    return "baseline stays" if kernel["exported"] else "no result yet"
