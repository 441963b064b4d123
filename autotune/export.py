"""`export`: write the winners as tables for the model."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from autotune.cli import FILE, Command, db_option, flag, option
from autotune.errors import AutotuneError
from autotune.words import show


@click.command("export", cls=Command)
@click.argument("spaces", nargs=-1, metavar="[SPACE]...")
@option("--out", type=FILE, metavar="FILE", help="A .py table, or a .csv replay file of one study.")
@db_option
@flag("--allow-unmeasured", help="Also take entries whose times are estimates.")
@flag("--check", help="Write nothing; show the difference and exit 1 if FILE is stale.")
@flag("--replace", help="Replace an entry although its config was never tried again.")
def main(spaces: tuple[str, ...], out: Path | None, check: bool, **options: Any) -> None:
    """Write the winners as tables that the model imports.

    SPACE is a space or a study's name; the default is all. The file's other entries are kept.
    """
    from autotune.report.exported import export_lines
    from autotune.tables.exporting import ExportRequest, export_sweep, export_table, table_path

    request = ExportRequest(table_path(out), write=not check, **options)
    if request.out.name.lower().endswith((".csv", ".csv.gz")) and not check:
        return show(export_sweep(spaces, request))
    exported = export_table(spaces, request)
    if not check and exported.changes:
        show("\n".join(export_lines(exported)))
    if exported.refusals:
        raise AutotuneError("\n".join(exported.refusals))
    if exported.difference:
        show(exported.difference)
        raise AutotuneError(f"{request.out} is stale.")
    if check:
        show(f"{request.out} is up to date.")


if __name__ == "__main__":
    main()
