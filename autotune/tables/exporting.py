"""The deliberate step into the model repo, and the preview that every study leaves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from autotune.errors import AutotuneError, UsageError
from autotune.recipe import TABLES
from autotune.replay_file import write_replay
from autotune.space.pool import Candidate
from autotune.store.location import open_for_reading
from autotune.store.reading import StudyResults
from autotune.tables import file
from autotune.tables.entries import choose_entries, entry_of, named_studies

PREVIEW = Path("tuned_preview.py")


def write_preview(results: Sequence[StudyResults]) -> bool:
    entries = [entry for item in results if (entry := entry_of(item, Path.cwd()))]
    if entries:
        file.write(file.contents(PREVIEW, entries))
    return bool(entries)


def export(
    names: Sequence[str], out: Path, db: str | Path, allow_unmeasured: bool, check: bool = False
) -> Iterator[str]:
    """Write the table, or with `check` only compare it, and yield what the user should know."""
    with open_for_reading(db).connect() as connection:
        if out.name.lower().endswith((".csv", ".csv.gz")) and not check:
            sweeps = named_studies(connection, names)
            if not sweeps or len({study.entry for study in sweeps}) > 1:
                raise UsageError("A replay file holds one study: name one space or study.")
            last = max(reversed(sweeps), key=lambda study: study.latency_source != "estimated")
            yield _export_sweep(StudyResults.read(connection, last.id), out, allow_unmeasured)
            return
        entries = choose_entries(connection, names, out.resolve().parent)
    files = file.contents(out, entries)
    for entry in entries:
        facts = entry["provenance"]
        if facts["latency_source"] == "measured" and not facts["finals"]:
            raise AutotuneError(
                f"The finals of {facts['study']} have not run. Resume its study command to run them."
            )
        _require_measured(facts["study"], facts["latency_source"], allow_unmeasured)
    if check:
        if difference := file.difference(files):
            yield difference
            raise AutotuneError(f"{out} is stale.")
        yield f"{out} is up to date."
        return
    before = (
        {file.key_of(entry): entry for entry in file.read_entries(out)}
        if out.is_file() and out.stat().st_size
        else {}
    )
    for entry in entries:
        old = before.get(file.key_of(entry))
        if old and old["provenance"]["latency_source"] == "measured" != entry["provenance"]["latency_source"]:
            raise AutotuneError(f"{out} has a measured {entry['name']}, which an estimate does not replace.")
    file.write(files)
    yield f"Wrote {out} and {out.with_suffix('.json')}."
    for entry in entries:
        yield from _remarks(entry, before.get(file.key_of(entry)))
    yield _edit(entries, out)


def _require_measured(study: str, source: str, allow_unmeasured: bool) -> None:
    if source != "measured" and not allow_unmeasured:
        raise AutotuneError(
            f"The times of {study} are {source}, not measured. --allow-unmeasured exports it anyway."
        )


def _export_sweep(results: StudyResults, out: Path, allow_unmeasured: bool) -> str:
    study = results.study
    if study.latency_source == "estimated":
        _require_measured(study.name, study.latency_source, allow_unmeasured)
    if out.exists():
        raise UsageError(f"{out} exists, and is left alone. Delete it, or export under another name.")
    rows = [
        (Candidate(trial.variant, trial.config), trial.status, trial.score_us, trial.is_baseline)
        for trial in results.trials
        if trial.ranked
        and (trial.status != "ok" or trial.score_us)
        and trial.status not in ("running", "interrupted")
    ]
    write_replay(
        out, {**study.problem, "arch": study.arch, "device_grid": study.grid}, rows, calls=study.calls
    )
    return f"Wrote {len(rows):,} trials of {study.name} to {out}; their times are {study.latency_source}."


def _remarks(entry: file.Entry, replaced: file.Entry | None) -> Iterator[str]:
    facts = entry["provenance"]
    for kind in ("drop_in", "kernel"):
        if chosen := entry[kind]:
            same = all(chosen[key] == entry["baseline"][key] for key in ("variant", "config"))
            gain = (
                "the baseline"
                if same
                else f"{chosen['speedup']:.2f}x"
                if chosen.get("speedup")
                else "no time"
            )
            what = f"{entry['name']} on {entry['grid']}, {kind.replace('_', '-')}"
            yield f"  {what}: {chosen['variant']}, {gain} ({facts['latency_source']})"
            if not chosen["bit_identical"]:
                yield "    Accurate, but it changes the model's bits."
            if chosen["changes"]:
                yield f"    In tuned_kernel_configs. The model must: {'; '.join(chosen['changes'])}."
    if facts["baseline_source"] == "inferred":
        yield f"  Warning: the baseline of {entry['name']} was inferred, so its bits may not be the model's."
    if facts["inferred"]:
        yield f"  Warning: {entry['name']} was tuned for inferred values of {', '.join(facts['inferred'])}."
    if given := facts["setup"]["set"]:
        fields = " ".join(f"{name}={facts['problem'][name]}" for name in given)
        yield f"  Tuned with --set, so only for a call with {fields}."
    if replaced:
        old, new = ({"arch": item["arch"], **item["problem"]} for item in (replaced["provenance"], facts))
        if others := " ".join(f"{name}={value}" for name, value in old.items() if new.get(name) != value):
            yield f"  Warning: this replaces an entry {entry['name']} that was tuned for {others}."


def _edit(entries: Sequence[file.Entry], out: Path) -> str:
    lookups = {
        (table, entry["fp32_acc"] is not False)
        for entry in entries
        for table in (*TABLES, "compute", "kernel")
        if (entry["kernel"] if table == "kernel" else table in (entry["drop_in"] or {}).get("recipe", ()))
    }
    both = len({fp32_acc for _, fp32_acc in lookups}) > 1
    tables = sorted({table for table, _ in lookups})
    lines = [f"from {out.stem} import " + ", ".join(f"tuned_{table}_configs" for table in tables)]
    for table, fp32_acc in sorted(lookups):
        name = f"{table}_configs" + "_bf16" * (both and not fp32_acc)
        base = f", base=your_own_{table}_table" * (table in TABLES)
        lines.append(f"{name} = tuned_{table}_configs(grid, fp32_acc={fp32_acc}{base})")
    if "compute" in tables:
        lines.append("# Pass each call its compute config too: a program config alone lowers the fidelity.")
    return "\n    ".join(["\nIn the model, where it builds its configs:", *lines])
