"""`study`: tune one or more spaces."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from autotune import cli
from autotune.cli import FILE, choice, flag, option, show_result
from autotune.defaults import DEFAULT_CACHE_LIMIT, DEFAULT_COMPILE_TIMEOUT, DEFAULT_MIN_FREE_DISK
from autotune.errors import UsageError
from autotune.search import SAMPLERS
from autotune.space.declare import DISPATCHES, GATES
from autotune.space.loader import find_spaces
from autotune.space.params import split_values
from autotune.tuning.options import DEVICES, Options, Project
from autotune.words import fitted, show


def _cards(text: str) -> list[int]:
    items = text.replace(",", " ").split()
    if not all(item.isdecimal() and len(item) < 5 for item in items):
        raise ValueError(f"{text!r} is not a list of card numbers like 0,1,2.")
    return list(dict.fromkeys(map(int, items)))


def _by_name(items: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items:
        name, _, value = (part.strip() for part in item.partition("="))
        if not name or not split_values(value):
            raise UsageError(f"{item!r} is not NAME=VALUE.")
        if found.setdefault(name, value) != value:
            raise UsageError(f"{name} is given twice.")
    return found


@click.command("study", cls=cli.Command)
@click.argument("spaces", nargs=-1, metavar="[SPACE]...")
@option("--device", type=choice(DEVICES), default="auto", help="auto is card if there is one, else estimate.")
@option("--trials", type=int, help="The study's total of distinct configs, baseline included.")
@option("--time", metavar="TIME", help="For the whole run, finals included. A card's default is 8h.")
@option("--seed", default=Options.seed, help="Seeds the search, not the inputs.")
@cli.db_option
@option("--gate", type=choice(GATES), help="exact requires the baseline's bits; accurate only records them.")
@flag("--drop-in", help="Search only configs that need no change to the model.")
@flag("--until-settled", help="End a search once more trials are unlikely to gain 1%.")
@option("--variant", "variants", multiple=True, metavar="NAME", help="Search only this variant.")
@option("--set", multiple=True, metavar="NAME=VALUE[,VALUE...]", help="Fix a field or narrow a parameter.")
@option("--arch", help="blackhole (the default) or wormhole_b0.")
@option("--grid", metavar="12x10", help="The device's core grid.")
@cli.model_repo_option
@option("--export", type=FILE, metavar="FILE", help="Export each space as its finals end.")
@flag("--allow-unmeasured", help="Let --export take estimated entries.")
@flag("--replace", help="Let --export replace an entry that was not tried again.")
@flag("--finals", help="Search no more: run only the finals that are due.")
@flag("--details", help="Show each study in full, with its winners' code.")
@option("--replay", "replays", type=FILE, multiple=True, metavar="FILE", help="Search a recorded sweep.")
@flag("--list", "listing", help="Show the spaces, or a space's parameters, and run nothing.")
@cli.json_option
@option("--sampler", type=choice(SAMPLERS), default=Options.sampler)
@option("--min-pcc", type=float, help="The least PCC against torch; usually 0.999.")
@option("--error-factor", type=float, help="How many times the baseline's error is allowed; usually 2.")
@option("--inputs", multiple=True, metavar="NAME=FILE[:KEY]", help="Also gate on real activations.")
@option("--reserve-l1", metavar="SIZE", help="L1 to keep free on each core, for the model's tensors.")
@option("--soak", type=int, metavar="N", help="Check N traced calls of the winner, or of the one config set.")
@flag("--retry", help="Run again what hung, crashed or did not compile, or the one config set.")
@option("--cards", type=_cards, default="", metavar="0,1", help="Run a worker on each /dev/tenstorrent/N.")
@cli.reset_option
@option("--dispatch", type=choice(DISPATCHES), help="The cores to dispatch from, and their axis.")
@option("--compile-ahead", type=click.IntRange(0, 64), default=0, help="Processes a card that compile ahead.")
@option("--compile-timeout", metavar="TIME", default=DEFAULT_COMPILE_TIMEOUT)
@option("--run-timeout", metavar="TIME", help="Silence that counts as a hang; 30s on a card.")
@option("--cache-limit", metavar="SIZE", default=DEFAULT_CACHE_LIMIT, help="Of each card's kernel cache.")
@option("--min-free-disk", metavar="SIZE", default=DEFAULT_MIN_FREE_DISK, help="Stop when less is free.")
def main(
    spaces: Sequence[str], details: bool, replays: Sequence[Path], listing: bool, as_json: bool, **given: Any
) -> None:
    """Find the fastest config that is still correct.

    SPACE is a shipped name, a file or a folder. The same command again resumes.
    """
    settings = {name: split_values(text) for name, text in _by_name(given.pop("set")).items()}
    options = Options(set=settings, inputs=_by_name(given.pop("inputs")), **given)
    project = Project.load(options.model_repo)
    about_spaces = spaces or options.set or options.variants or options.device != "auto"
    if replays and (about_spaces or listing or options.export):
        raise UsageError("--replay does not go with SPACE, --device, --set, --variant, --list or --export.")
    paths = find_spaces(spaces, project.spaces)
    if listing:
        from autotune.report.listing import list_spaces

        return show_result(as_json, *list_spaces(paths, options, project))
    if not (paths or replays or project.spaces):
        raise UsageError("Name a space to tune, as in `study fc2`. `study --list` shows them all.")

    from autotune.api.studies import Studies
    from autotune.report.exported import export_lines
    from autotune.report.summary import after_studies, run_lines

    studies = Studies(paths if spaces or replays else find_spaces([str(project.spaces)]), options, replays)
    summary, lines = studies.execute(), fitted(studies.preview())
    lines += export_lines(studies.exported) if studies.exported else after_studies(studies.run, project)
    show_result(as_json, summary, run_lines(summary, details, bool(options.export)))
    for line in lines:
        show(line, err=as_json)
    studies.require_success(summary["studies"])


if __name__ == "__main__":
    main()
