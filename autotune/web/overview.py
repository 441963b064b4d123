"""The overview: what `export` would write, with a total for each grid and source of times."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import itemgetter

from autotune.judge.entries import Choice
from autotune.judge.records import Study, Timing
from autotune.report.saving import Saving, counted
from autotune.store.contenders import read_contenders
from autotune.store.history import read_history
from autotune.store.location import shown_db
from autotune.store.owners import read_states
from autotune.store.schema import now
from autotune.store.snapshot import Record, snapshot
from autotune.tables.outlook import Prospect, prospects_of
from autotune.web.advice import export_command, status_of, warnings_of

SOURCES = ("measured", "estimated", "replayed")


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
    replays = {
        item.study.entry: studies[item.study.id] for item in results.values() if item.study.device == "replay"
    }
    kernels += [_replay_row(row) for row in replays.values()]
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


def _replay_row(study: Record) -> Record:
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
