"""`apply`: run the unmodified model with a table's configs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from autotune.cli import FILE, WrappingCommand, flag, option, show_result
from autotune.errors import AutotuneError, UsageError


@click.command("apply", cls=WrappingCommand)
@click.argument("table", type=FILE, metavar="TABLE -- COMMAND...")
@flag("--dry-run", help="Match the calls and change none: the run to compare times with.")
@option("--device", type=click.Choice(["sim"]), help="Run it on the simulator, with the table's grid.")
@flag("--json", "as_json", help="Print JSON; the command's output goes to stderr.")
def main(table: Path, command: Sequence[str], dry_run: bool, device: str | None, as_json: bool) -> None:
    """Run the unmodified model with the tuned drop-in configs in the calls that match.

    TABLE is a file from `export`, as in `apply tuned_configs.py -- python run_model.py`. The report
    goes to standard error.
    """
    if not command:
        raise UsageError("Give the model's command after --, as in `apply TABLE -- python run_model.py`.")

    from autotune.model.launch import UNSEEN, environment_for, launch, simulated_chip
    from autotune.model.substitution import prepared

    with prepared(table, dry_run) as (journal, outcome):
        with environment_for(simulated_chip(device, *outcome.chip)) as env:
            failure = launch(command, env, "autotune.model.substitution", journal, as_json, dry_run=dry_run)
        if not failure and not journal.begun:
            failure = UNSEEN
    show_result(as_json, outcome.as_data(), [str(outcome)], err=True)
    if problems := [*filter(None, [failure]), *outcome.problems]:
        raise AutotuneError(" ".join(problems))


if __name__ == "__main__":
    main()
