"""What the commands share: reporting errors, and reading options as people type them."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from autotune.defaults import DEFAULT_DB, DEFAULT_PAIRS, SIZE, TIME, TTNN_DEVICES, Quantity
from autotune.errors import AutotuneError
from autotune.files import strict_json
from autotune.words import show

HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_chdir_option = click.option(
    "--chdir",
    type=click.Path(exists=True, file_okay=False),
    expose_value=False,
    callback=lambda ctx, param, folder: os.chdir(folder) if folder else None,
    help="Run as if started in this folder.",
)


class Command(click.Command):
    """Reports our errors, and the system's, as one line with the right exit status."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.update(HELP_SETTINGS)
        _chdir_option(self)

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # as Python does for stderr
        try:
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


class QuantityType(click.ParamType):
    def __init__(self, quantity: Quantity) -> None:
        self.name, self._quantity = quantity.name, quantity

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._quantity.read(value) if isinstance(value, str) else value
        except AutotuneError as error:
            self.fail(str(error), param, ctx)


DURATION, BYTES = QuantityType(TIME), QuantityType(SIZE)
FILE = click.Path(path_type=Path)


def show_json(data: object) -> None:
    show(strict_json(data, indent=2))


def assignments(ctx: click.Context, param: click.Parameter, items: Sequence[str]) -> dict[str, str]:
    """Repeated `NAME=VALUE` options as a dict."""
    found: dict[str, str] = {}
    for item in items:
        name, _, value = (part.strip() for part in item.partition("="))
        if not name or not value.strip(", "):
            raise click.BadParameter(f"{item!r} is not NAME=VALUE.")
        if found.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given twice.")
    return found


db_option = click.option(
    "--db",
    default=DEFAULT_DB,
    show_default=True,
    envvar="AUTOTUNE_DB",
    help="A SQLite file or a PostgreSQL URL.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
model_repo_option = click.option(
    "--model-repo", metavar="DIR", help="Where the model's kernels, table and device opener are."
)


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of the commands that run the model many times."""
    for option in (
        json_option,
        db_option,
        click.option(
            "--pairs",
            default=DEFAULT_PAIRS,
            metavar="N",
            help=f"Timed pairs of runs on a card: {DEFAULT_PAIRS}, or 0 for none.",
        ),
        click.option(
            "--timeout",
            type=DURATION,
            help="So long without a ttnn call is a hang. By default 5 times the model's longest, or 30s.",
        ),
        click.option("--reset", is_flag=True, help="Reset a card that a hang has wedged."),
        click.option(
            "--card",
            "cards",
            type=int,
            multiple=True,
            metavar="N",
            help="By default the first free one. Repeat it for studies on several.",
        ),
        click.option("--device", type=click.Choice(TTNN_DEVICES), help="sim runs it on the simulator."),
    ):
        command = option(command)
    return command
