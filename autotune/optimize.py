"""`optimize`: from an unmodified model to a table that the model itself has proven."""

from __future__ import annotations

from typing import Any

import click

from autotune.cli import FILE, WrappingCommand, flag, model_options, model_repo_option, option, show_result
from autotune.defaults import MODEL_GATES
from autotune.errors import AutotuneError


@click.command("optimize", cls=WrappingCommand, options_metavar="--out TABLE [OPTIONS] -- COMMAND...")
@option("--out", type=FILE, metavar="TABLE", help="The table to write. Its other entries are kept.")
@option("--time", metavar="TIME", help="For all of it, the checks too. On a card 8h, unless --trials.")
@option("--trials", type=int, metavar="N", help="For the knobs and each call, and again for a budget.")
@option(
    "--knob",
    "knobs",
    multiple=True,
    metavar="MODULE:NAME=V,V...",
    help="A constant to tune, or env:NAME for a variable. A range is 1..4 or 8..32:8.",
)
@option(
    "--gate",
    type=click.Choice(MODEL_GATES),
    help="exact gives up earlier budgets. accurate is --min-pcc 0.999. With command, its own test decides.",
)
@option("--min-pcc", type=float, metavar="X", help="Trade accuracy for time while each output stays above X.")
@option("--placement/--no-placement", default=True, help="Keep intermediate results in L1.")
@flag("--allow-unmeasured", help="Write entries whose times are estimates.")
@option("--arch", help="Of the simulator: blackhole or wormhole_b0.")
@option("--grid", metavar="12x10", help="The simulator's core grid.")
@option("--soak", type=int, metavar="CALLS", help="How many calls of each winner to check on a card.")
@option("--seed", default=0, help="Of the search.")
@model_repo_option
@model_options
def main(as_json: bool, **options: Any) -> None:
    """Tune a model's calls and where their results live, and keep what the model itself passes.

    As in `optimize --out tuned_configs.py -- python run_model.py`. The model keeps its bits unless
    --min-pcc or --gate command is given. The same command resumes a run that was cut short.
    """
    from autotune.api.models import optimize
    from autotune.report.models import optimized_data, optimized_lines

    done = optimize(**options)
    show_result(as_json, optimized_data(done), optimized_lines(done))
    if done.errors:
        raise AutotuneError("The table is written, but part of the work failed. " + " ".join(done.errors))


if __name__ == "__main__":
    main()
