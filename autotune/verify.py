"""`verify`: check an exported table on today's ttnn."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from autotune.cli import FILE, Command, choice, flag, model_repo_option, option
from autotune.defaults import DEFAULT_TOLERANCE
from autotune.errors import AutotuneError
from autotune.words import show


@click.command("verify", cls=Command)
@click.argument("table", type=FILE)
@option(
    "--device",
    type=choice(["auto", "card", "sim"]),
    default="auto",
    help="The simulator checks the gates only. auto takes it only for a table with nothing measured.",
)
@option("--grid", metavar="12x10", help="Check only the entries for this grid.")
@option("--card", type=click.IntRange(0), metavar="N", help="Use /dev/tenstorrent/N.")
@option(
    "--tolerance",
    type=click.FloatRange(0),
    default=DEFAULT_TOLERANCE,
    help="The share by which an entry may exceed the time that it was exported with.",
)
@flag("--renew", help="Record today's ttnn in the entries that pass, after a soak.")
@model_repo_option
def main(table: Path, **options: Any) -> None:
    """Gate and time every entry of TABLE again. Exits 1 if one is wrong, slower or cannot be checked."""
    from autotune.tables.verifying import verify

    done = verify(table, found=lambda item: show(f"{item.verdict:<9} {item.what}: {item.detail}"), **options)
    if failed := sum(item.verdict != "ok" for item in done):
        raise AutotuneError(f"{failed} of the checks of {table} failed.")


if __name__ == "__main__":
    main()
