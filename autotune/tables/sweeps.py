"""Exports one study's trials as a replay file."""

from __future__ import annotations

from collections.abc import Sequence

from autotune.errors import AutotuneError, UsageError
from autotune.replay_file import write_replay
from autotune.space.outcome import UNFINISHED
from autotune.store.reading import read_results
from autotune.store.snapshot import snapshot
from autotune.tables.exporting import ExportRequest, unmeasured
from autotune.tables.studies import named_studies


def export_sweep(names: Sequence[str], request: ExportRequest) -> str:
    """Write the file, and say what it holds."""
    out = request.out
    with snapshot(request.db) as connection:
        studies = named_studies(connection, names)
        if len({study.entry for study in studies}) != 1:
            raise UsageError("A replay file holds one study: name one space or study.")
        timed = [study for study in studies if study.latency_source != "estimated"]
        study = (timed or studies)[-1]
        trials = read_results(connection, study.id).trials
    if study.latency_source == "estimated" and not request.allow_unmeasured:
        raise AutotuneError(unmeasured(study))
    if out.exists():
        raise UsageError(f"{out} exists, and is left alone. Delete it, or export under another name.")
    rows = [
        (trial.candidate, trial.status, trial.score_us, trial.is_baseline)
        for trial in trials
        if trial.ranked and (trial.status != "ok" or trial.score_us) and trial.status not in UNFINISHED
    ]
    chip = {"arch": study.arch, "device_grid": study.grid}
    known = {name: text for name, text in chip.items() if text}
    write_replay(out, {**study.problem, **known}, rows, calls=study.calls)
    return f"Wrote {len(rows):,} trials of {study.name} to {out}; their times are {study.latency_source}."
