"""`study` from Python."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from autotune.api.runs import run_studies
from autotune.errors import UsageError, unknown
from autotune.report.exported import export_lines
from autotune.report.summary import Summary
from autotune.space.declare import Space
from autotune.space.finding import find_spaces
from autotune.space.loader import file_of, loading
from autotune.tables.exporting import ExportRequest
from autotune.tuning.options import Options
from autotune.tuning.project import Project
from autotune.words import show


def tune(
    space: Space | str | Path,
    *,
    export: str | Path | None = None,
    allow_unmeasured: bool = False,
    replace: bool = False,
    **options: Any,
) -> Summary:
    """Run or resume a study, and return its summary: one item of `study --json`.

    `space` is a name, a file, or a `Space` from a file or a notebook. The options are those of `study`.
    A time is "8h" or seconds, and a size "300KB" or bytes; `set` and `inputs` are dicts, and `variants`
    and `cards` are one or a list. No preview file is written.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     found = tune("linear", device="estimate", trials=5, set={"m": 64}, db=f"{folder}/results.db")
    >>> found["trials"], found["latency_source"]
    (5, 'estimated')
    """
    if loading:
        raise UsageError(
            'A space file is run again by each worker: call tune() under `if __name__ == "__main__":`.'
        )
    if "variant" in options:
        options["variants"] = options.pop("variant")
    for name in options.keys() - Options.__dataclass_fields__.keys():
        raise unknown("option", name, Options.__dataclass_fields__)
    given = Options(**options)
    name = str(file_of(space) if isinstance(space, Space) else space)
    paths = find_spaces([name], Project.load(given.model_repo).spaces)
    if len(paths) > 1:
        raise UsageError(f"{name} holds {len(paths)} spaces, and tune() takes one.")
    request = ExportRequest(Path(export), given.db, allow_unmeasured, replace) if export else None
    done = run_studies(paths, given, request)
    if done.exported:
        show("\n".join(export_lines(done.exported)), err=True)
    if done.run.interrupted:
        raise KeyboardInterrupt
    for error in done.run.errors.values():
        raise error
    return done.summary["studies"][0]
