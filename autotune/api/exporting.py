"""`export` from Python."""

from __future__ import annotations

from pathlib import Path

from autotune.defaults import DEFAULT_DB
from autotune.errors import AutotuneError, UsageError
from autotune.tables.exporting import Exported, ExportRequest, export_table
from autotune.tuning.project import Project


def export(
    *spaces: str | Path,
    out: str | Path | None = None,
    db: str | Path = DEFAULT_DB,
    allow_unmeasured: bool = False,
    replace: bool = False,
    check: bool = False,
) -> Exported:
    """Write the winners of these spaces or studies, or of all, to a table, and return what changed.

    With `check` nothing is written, and the result's `difference` is empty unless the table is stale.
    """
    request = ExportRequest(table_path(out), db, allow_unmeasured, replace, write=not check)
    exported = export_table([str(space) for space in spaces], request)
    if exported.refusals:
        raise AutotuneError("\n".join(exported.refusals))
    return exported


def table_path(out: str | Path | None, model_repo: str | Path | None = None) -> Path:
    path = out or Project.load(model_repo).table
    if path is None:
        raise UsageError("Name the file to write with --out, or as `table` under [tool.autotune].")
    return Path(path)
