"""`discover`: find a model's calls, from its profile or by running it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from autotune.cli import FILE, WrappingCommand, flag, option, show_result
from autotune.errors import UsageError
from autotune.words import show


@click.command("discover", cls=WrappingCommand)
@click.argument("profile", type=FILE, required=False, metavar="PROFILE.csv | -- COMMAND...")
@option("--out", type=FILE, metavar="DIR", help="Write a space file for each tunable call.")
@flag("--json", "as_json", help="Print a JSON list; the command's output goes to stderr.")
@option(
    "--inferences",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="How many the run holds, warm-up included. Space files count the calls of one.",
)
@flag("--samples", help="Keep each call's activations beside its space file.")
@flag("--l1", help="Note how much L1 the model holds during each call.")
@option(
    "--ops",
    multiple=True,
    metavar="FILE.py|MODULE",
    help="Also tune the `autotune.Op`s declared there. By default, `ops` of [tool.autotune].",
)
@option("--device", type=click.Choice(["sim"]), help="Run the command on the simulator.")
@option("--arch", help="Of a profile or the simulator: blackhole or wormhole_b0.")
@option("--grid", metavar="12x10", help="The core grid of a profile or the simulator.")
@option("--db", help="Also keep the ops in this database, for the dashboard.")
def main(profile: Path | None, command: list[str], out: Path | None, as_json: bool, **options: Any) -> None:
    """Rank a model's ops by time and by distance from the roofline, and write their spaces.

    PROFILE.csv is the ops_perf_results.csv of tt-metal's profiler. COMMAND runs the unmodified model,
    as in `discover --out spaces -- python run_model.py`.
    """
    if bool(profile) == bool(command) or (profile and profile.suffix == ".py"):
        raise UsageError("Give a profile, or a command after --, as in `discover -- python run_model.py`.")

    from autotune.model.discovering import discover_model
    from autotune.model.findings import ranked, render
    from autotune.report.summary import after_discovery

    found = discover_model(profile, command, out, quiet=as_json, **options)
    rows = ranked(found.findings)
    show_result(as_json, [row.as_json() for row in rows], render(rows) if rows else ())
    for note in found.notes:
        show(f"Warning: {note}", err=True)
    for line in after_discovery(found, out, options["device"]):
        show(line, err=as_json)
    found.require_success()


if __name__ == "__main__":
    main()
