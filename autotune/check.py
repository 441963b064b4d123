"""`check`: hold a table against the model itself."""

from __future__ import annotations

from typing import Any

import click

from autotune.cli import FILE, WrappingCommand, flag, model_options, option, show_result
from autotune.defaults import MODEL_GATES


@click.command("check", cls=WrappingCommand)
@click.argument("table", type=FILE, metavar="TABLE -- COMMAND...")
@option(
    "--gate",
    type=click.Choice(MODEL_GATES),
    help="Equal bits, close values, or the command's test. By default exact, but for what a budget bought.",
)
@option("--min-pcc", type=float, metavar="X", help="For each output. It implies --gate accurate: 0.999.")
@flag("--prune", help="Take the guilty entries out, and pass if the rest do.")
@flag("--prune-unused", help="If it passes, take out the entries of calls that it no longer makes.")
@flag("--retry", help="Let configs that an earlier check condemned back in if they pass.")
@model_options
def main(as_json: bool, **options: Any) -> None:
    """Run the unmodified model without and with a table, and compare all that it reads back.

    As in `check tuned_configs.py -- python run_model.py`. It exits 1 on a difference, a hang, an L1 clash,
    a slower model, a call that bypasses its entry, or when no entry was used.
    """
    from autotune.api.models import check
    from autotune.report.models import check_lines

    found = check(**options)
    show_result(as_json, found.as_data(), check_lines(found))
    if not found.passed:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
