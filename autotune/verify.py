"""`verify`: check an exported table on today's ttnn."""

from __future__ import annotations

import threading
from contextlib import ExitStack
from pathlib import Path

import click

from autotune.cli import FILE, Command, model_repo_option
from autotune.errors import AutotuneError, Interrupted, UsageError
from autotune.hardware import hardware
from autotune.words import printable


@click.command("verify", cls=Command)
@click.argument("table", type=FILE)
@click.option(
    "--device",
    type=click.Choice(["auto", "card", "sim"], case_sensitive=False),
    default="auto",
    help="The simulator checks the gates only. auto takes it only for a table with nothing measured.",
)
@click.option("--grid", metavar="12x10", help="Check only the entries for this grid.")
@click.option("--card", type=click.IntRange(0), metavar="N", help="Use /dev/tenstorrent/N.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    default=0.1,
    show_default=True,
    help="The share by which an entry may exceed the time that it was exported with.",
)
@model_repo_option
def main(
    table: Path, device: str, grid: str | None, card: int | None, tolerance: float, model_repo: str | None
) -> None:
    """Gate and time every entry of TABLE again. Exits 1 if one is wrong, slower or cannot be checked."""
    from autotune.device.cards import present_cards
    from autotune.tables.file import read_entries
    from autotune.tables.verifying import Verifier
    from autotune.tuning.options import Options
    from autotune.tuning.run import stopping_on_signals

    entries = [
        entry for entry in read_entries(table) if not grid or entry["grid"] == hardware(grid=grid).grid
    ]
    if not entries:
        raise UsageError(f"{table} has no entries{f' for {grid}' if grid else ''}.")
    if device == "auto":
        device = "card" if present_cards() else "sim"
        if device == "sim" and any(entry["provenance"]["latency_source"] == "measured" for entry in entries):
            raise AutotuneError(
                "This host has no card to time the entries on. --device sim checks their gates only."
            )
        click.echo(f"Device: {device}.", err=True)
    options = Options(device=device, model_repo=model_repo, cards=[] if card is None else [card])
    stop, failed = threading.Event(), 0
    with ExitStack() as cleanup, stopping_on_signals(stop):
        verifier = Verifier(table.resolve().parent, options, tolerance, stop, cleanup)
        try:
            for finding in (finding for entry in entries for finding in verifier.verify(entry)):
                click.echo(printable(f"{finding.verdict:<9} {finding.what}: {finding.detail}"))
                failed += finding.verdict != "ok"
        except Interrupted:
            raise AutotuneError("The check was interrupted.") from None
    if failed:
        raise AutotuneError(f"{failed} of the checks of {table} failed.")


if __name__ == "__main__":
    main()
