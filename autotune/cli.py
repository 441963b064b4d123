"""What the commands share: reporting errors, and their common options."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click
from click import option

from autotune.defaults import DEFAULT_DB, DEFAULT_PAIRS, TTNN_DEVICES
from autotune.errors import AutotuneError
from autotune.files import strict_json
from autotune.words import show

HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True}
FILE, FOLDER = click.Path(path_type=Path), click.Path(exists=True, file_okay=False)
flag, choice = partial(option, is_flag=True), partial(click.Choice, case_sensitive=False)


class Command(click.Command):
    """Reports our errors, and the system's, as one line with the right exit status."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.update(HELP_SETTINGS)
        self.params.append(click.Option(["--chdir"], type=FOLDER, help="Run as if started in this folder."))

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # as Python does for stderr
        try:
            if folder := ctx.params.pop("chdir"):
                ctx.meta["chdir"] = folder
                os.chdir(folder)
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AutotuneError, OSError) as error:
            show(f"Error: {error}", err=True)
            ctx.exit(getattr(error, "exit_code", 1))


class WrappingCommand(Command):
    """A command that runs the user's own, which is all that follows `--`, and arrives as `command`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        try:
            rest = super().parse_args(ctx, args[:end])
        except click.UsageError as error:
            if end == len(args) and "extra argument" in error.message:
                ctx.fail(f"{error.message}. A command to run goes after --.")
            raise
        ctx.params["command"] = args[end + 1 :]
        return rest


def show_result(as_json: bool, data: object, lines: Iterable[str], err: bool = False) -> None:
    """The data as JSON, or else the lines, which go to standard error if `err`."""
    if as_json:
        show(strict_json(data, indent=2))
    elif text := "\n".join(lines):
        show(text, err)


db_option = option("--db", default=DEFAULT_DB, envvar="AUTOTUNE_DB", help="A file or a PostgreSQL URL.")
json_option = flag("--json", "as_json", help="Print the result as JSON.")
model_repo_option = option("--model-repo", metavar="DIR", help="Has the model's kernels and opener.")
reset_option = flag("--reset", help="Let tt-smi reset a card that a hang has wedged.")


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of the commands that run the model many times."""
    silence = "So long without a ttnn call is a hang. By default 5 times the model's longest, or 30s."
    cards = "By default the first free one. Repeat it for studies on several."
    for add_option in (
        json_option,
        db_option,
        option("--pairs", default=DEFAULT_PAIRS, help="Timed pairs of runs on a card; 0 for none."),
        option("--timeout", metavar="TIME", help=silence),
        reset_option,
        option("--card", "cards", type=int, multiple=True, metavar="N", help=cards),
        option("--device", type=click.Choice(TTNN_DEVICES), help="sim runs it on the simulator."),
    ):
        command = add_option(command)
    return command
