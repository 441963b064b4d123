"""`export`: write the winners as tables for the model."""

from __future__ import annotations

from pathlib import Path

import click

from autotune.cli import FILE, Command, db_option
from autotune.errors import UsageError
from autotune.tuning.options import Project
from autotune.words import printable


@click.command("export", cls=Command)
@click.argument("spaces", nargs=-1, metavar="[SPACE]...")
@click.option("--out", type=FILE, metavar="FILE", help="A .py table, or a .csv replay file of one study.")
@db_option
@click.option("--allow-unmeasured", is_flag=True, help="Also take entries whose times are estimates.")
@click.option("--check", is_flag=True, help="Write nothing; show the difference and exit 1 if FILE is stale.")
def main(spaces: tuple[str, ...], out: Path | None, db: str, allow_unmeasured: bool, check: bool) -> None:
    """Write the winners as tables that the model imports.

    SPACE is a space or a study's name; the default is all. The file's other entries are kept.
    """
    from autotune.tables.exporting import export

    out = out or Project.load(None).table
    if out is None:
        raise UsageError("Name the file to write with --out, or as `table` under [tool.autotune].")
    for line in export(spaces, out, db, allow_unmeasured, check):
        click.echo(printable(line))


if __name__ == "__main__":
    main()
