"""`study`: tune one or more spaces."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from autotune.cli import (
    BYTES,
    DURATION,
    FILE,
    Command,
    assignments,
    db_option,
    json_option,
    model_repo_option,
    show_json,
)
from autotune.defaults import DEFAULT_CACHE_LIMIT, DEFAULT_COMPILE_TIMEOUT, DEFAULT_MIN_FREE_DISK
from autotune.errors import UsageError
from autotune.search import SAMPLERS
from autotune.space.declare import DISPATCHES, GATES
from autotune.space.loader import find_spaces
from autotune.space.params import split_values
from autotune.tuning.options import DEVICES, Options, Project
from autotune.words import show


def _choice(values: tuple[str, ...]) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


def _cards(ctx: click.Context, param: click.Parameter, text: str | None) -> list[int]:
    items = (text or "").replace(",", " ").split()
    if not all(item.isdecimal() and len(item) < 5 for item in items):
        raise click.BadParameter(f"{text!r} is not a list of card numbers like 0,1,2.")
    return list(dict.fromkeys(map(int, items)))


def _settings(ctx: click.Context, param: click.Parameter, items: Sequence[str]) -> dict[str, list[str]]:
    return {name: split_values(text) for name, text in assignments(ctx, param, items).items()}


@click.command("study", cls=Command)
@click.argument("spaces", nargs=-1, metavar="[SPACE]...")
@click.option(
    "--device", type=_choice(DEVICES), default="auto", help="auto is card if there is one, else estimate."
)
@click.option("--trials", type=int, help="The study's total of distinct configs, baseline included.")
@click.option("--time", type=DURATION, help="For the whole run, finals included. A card's default is 8h.")
@click.option("--seed", type=int, default=Options.seed, help="Seeds the search, not the inputs.")
@db_option
@click.option(
    "--gate", type=_choice(GATES), help="exact requires the baseline's bits; accurate only records them."
)
@click.option("--drop-in", is_flag=True, help="Search only configs that need no change to the model.")
@click.option("--until-settled", is_flag=True, help="End a search once more trials are unlikely to gain 1%.")
@click.option("--variant", "variants", multiple=True, metavar="NAME", help="Search only this variant.")
@click.option(
    "--set",
    multiple=True,
    callback=_settings,
    metavar="NAME=VALUE[,VALUE...]",
    help="Fix a field or narrow a parameter.",
)
@click.option("--arch", help="blackhole (the default) or wormhole_b0.")
@click.option("--grid", metavar="12x10", help="The device's core grid.")
@model_repo_option
@click.option("--export", type=FILE, metavar="FILE", help="Export each space as its finals end.")
@click.option("--allow-unmeasured", is_flag=True, help="Let --export take estimated entries.")
@click.option("--replace", is_flag=True, help="Let --export replace an entry that was not tried again.")
@click.option("--finals", is_flag=True, help="Search no more: run only the finals that are due.")
@click.option("--details", is_flag=True, help="Of several spaces, show each in full.")
@click.option(
    "--replay", "replays", type=FILE, multiple=True, metavar="FILE", help="Search a recorded sweep."
)
@click.option(
    "--list", "listing", is_flag=True, help="Show the spaces, or a space's parameters, and run nothing."
)
@json_option
@click.option("--sampler", type=_choice(SAMPLERS), default=Options.sampler, show_default=True)
@click.option("--min-pcc", type=float, help="The least PCC against torch; usually 0.999.")
@click.option("--error-factor", type=float, help="How many times the baseline's error is allowed; usually 2.")
@click.option(
    "--inputs",
    multiple=True,
    callback=assignments,
    metavar="NAME=FILE[:KEY]",
    help="Also gate on real activations.",
)
@click.option("--reserve-l1", type=BYTES, help="L1 to keep free on each core, for the model's tensors.")
@click.option(
    "--soak", type=int, metavar="N", help="Check N traced calls of the winner, or of the one config set."
)
@click.option(
    "--retry", is_flag=True, help="Run again what hung, crashed or did not compile, or the one config set."
)
@click.option("--cards", callback=_cards, metavar="0,1,...", help="Run a worker on each /dev/tenstorrent/N.")
@click.option("--reset", is_flag=True, help="Let tt-smi reset a card that a restart does not bring back.")
@click.option("--dispatch", type=_choice(DISPATCHES), help="The cores to dispatch from, and their axis.")
@click.option(
    "--compile-ahead",
    type=click.IntRange(0, 64),
    default=0,
    metavar="N",
    help="Mock processes a card that compile the next configs.",
)
@click.option("--compile-timeout", type=DURATION, default=DEFAULT_COMPILE_TIMEOUT, show_default=True)
@click.option("--run-timeout", type=DURATION, help="Silence that counts as a hang; 30s on a card.")
@click.option(
    "--cache-limit",
    type=BYTES,
    default=DEFAULT_CACHE_LIMIT,
    show_default=True,
    help="Of each card's kernel cache.",
)
@click.option(
    "--min-free-disk",
    type=BYTES,
    default=DEFAULT_MIN_FREE_DISK,
    show_default=True,
    help="Stop when less is free.",
)
def main(
    spaces: Sequence[str], details: bool, replays: Sequence[Path], listing: bool, as_json: bool, **given: Any
) -> None:
    """Find the fastest config that is still correct.

    SPACE is a shipped name, a file or a folder. The same command again resumes.
    """
    options = Options(**given)
    project = Project.load(options.model_repo)
    about_spaces = spaces or options.set or options.variants or options.device != "auto"
    if replays and (about_spaces or listing or options.export):
        raise UsageError("--replay does not go with SPACE, --device, --set, --variant, --list or --export.")
    paths = find_spaces(spaces, project.spaces)
    if listing:
        from autotune.report.listing import list_spaces

        data, text = list_spaces(paths, options, project)
        return show_json(data) if as_json else show(text)
    if not paths and not replays:
        if not project.spaces:
            raise UsageError("Name a space to tune, as in `study fc2`. `study --list` shows them all.")
        paths = find_spaces([str(project.spaces)])

    from autotune.api.studies import run_studies
    from autotune.report.exported import export_lines
    from autotune.report.run_text import after_studies, run_lines

    done = run_studies(paths, options, replays)
    lines = done.preview()
    lines += export_lines(done.exported) if done.exported else after_studies(done.run, project)
    if as_json:
        show_json(done.summary)
    else:
        show("\n".join(run_lines(done.summary, details, bool(options.export))))
    for line in lines:
        show(line, err=as_json)
    done.require_success()


if __name__ == "__main__":
    main()
