"""`discover`: find a model's calls, from its profile or by running it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autotune.cli import FILE, WrappingCommand, show_json
from autotune.errors import UsageError
from autotune.words import count_of, show

if TYPE_CHECKING:
    from autotune.model.discovering import Discovered


@click.command("discover", cls=WrappingCommand)
@click.argument("profile", type=FILE, required=False, metavar="PROFILE.csv | -- COMMAND...")
@click.option("--out", type=FILE, metavar="DIR", help="Write a space file for each tunable call.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print a JSON list; the command's output goes to stderr."
)
@click.option(
    "--inferences",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="How many the run holds, warm-up included. Space files count the calls of one.",
)
@click.option("--samples", is_flag=True, help="Keep each call's activations beside its space file.")
@click.option("--l1", is_flag=True, help="Note how much L1 the model holds during each call.")
@click.option(
    "--ops",
    multiple=True,
    metavar="FILE.py|MODULE",
    help="Also tune the `autotune.Op`s declared there. By default, `ops` of [tool.autotune].",
)
@click.option("--device", type=click.Choice(["sim"]), help="Run the command on the simulator.")
@click.option("--arch", help="Of a profile or the simulator: blackhole or wormhole_b0.")
@click.option("--grid", metavar="12x10", help="The core grid of a profile or the simulator.")
@click.option("--db", help="Also keep the ops in this database, for the dashboard.")
def main(
    profile: Path | None,
    command: Sequence[str],
    out: Path | None,
    as_json: bool,
    device: str | None,
    **options: Any,
) -> None:
    """Rank a model's ops by time and by distance from the roofline, and write their spaces.

    PROFILE.csv is the ops_perf_results.csv of tt-metal's profiler. COMMAND runs the unmodified model,
    as in `discover --out spaces -- python run_model.py`.
    """
    if bool(profile) == bool(command) or (profile and profile.suffix == ".py"):
        raise UsageError("Give a profile, or a command after --, as in `discover -- python run_model.py`.")

    from autotune.model.discovering import discover_model

    found = discover_model(profile, command, out, device=device, quiet=as_json, **options)
    _report(found, out, as_json, device)
    found.require_success()


def _report(found: Discovered, out: Path | None, as_json: bool, device: str | None) -> None:
    from autotune.model.findings import ranked, render

    rows = ranked(found.findings)
    if as_json:
        show_json([row.as_json() for row in rows])
    elif rows:
        show("\n".join(render(rows)))
    for note in found.notes:
        show(f"Warning: {note}", err=True)

    for line in _advice(found, out, device):
        show(line, err=as_json)


def _advice(found: Discovered, out: Path | None, device: str | None) -> Iterator[str]:
    from autotune.report.run_text import after_discovery

    held = [item.l1_bytes for item in found.findings if item.l1_bytes is not None]
    if any(held):
        kilobytes = math.ceil(max(held) / 1024)
        yield f"Other tensors held up to {kilobytes} KB of each core's L1. Each space reserves its own share."
    elif held:
        yield "The model held no other tensors in L1 during these calls."
    chips = {item.hw for item in found.findings if item.hw}
    if chips and out:
        yield f"{count_of(len(found.spaces), 'space')} in {out}."
        yield from after_discovery(out, chips, device)
    elif chips:
        yield "Add --out DIR to write their space files."


if __name__ == "__main__":
    main()
