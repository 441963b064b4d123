"""What the commands share: reporting errors, and reading options as people type them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from autotune.errors import AutotuneError
from autotune.words import printable


class Command(click.Command):
    """Reports our errors, and the system's, as one line with the right exit status."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.update(help_option_names=["-h", "--help"], max_content_width=110)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AutotuneError, OSError) as error:
            click.echo(printable(f"Error: {error}"), err=True)
            ctx.exit(getattr(error, "exit_code", 1))


class Wrapper(Command):
    """Takes everything after `--` as the parameter `command`."""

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


class Quantity(click.ParamType):
    """A sum of numbers with units, as `1h30m` or `200KB`."""

    def __init__(self, name: str, units: Mapping[str, float], example: str) -> None:
        self.name, self._units, self._example = name, units, example

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        text = value.lower().replace(" ", "")
        parts = re.findall(r"(\d+(?:\.\d*)?|\.\d+)([a-z]*)", text[:100])
        bare = len(parts) > 1 and not parts[-1][1]  # 1h30 could be minutes or seconds
        if (
            not parts
            or bare
            or "".join(map("".join, parts)) != text
            or any(u not in self._units for _, u in parts)
        ):
            self.fail(f"{value!r} is not a {self.name} like {self._example}.", param, ctx)
        total = sum(float(number) * self._units[unit] for number, unit in parts)
        return round(total) if self.name == "size" else total


_SECONDS = {
    1: ",s,sec,secs,second,seconds",
    60: "m,min,mins,minute,minutes",
    3600: "h,hr,hrs,hour,hours",
    86400: "d,day,days",
}
DURATION = Quantity(
    "time", {unit: n for n, units in _SECONDS.items() for unit in units.split(",")}, "8h, 1h30m or 90s"
)
SIZE = Quantity(
    "size",
    {"": 1, "b": 1, **{p + s: 1024**n for n, p in enumerate("kmgt", 1) for s in ("", "b", "ib")}},
    "200KB or 10GB",
)
FILE = click.Path(path_type=Path)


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


db_option: Callable[[Any], Any] = click.option(
    "--db",
    default="results.db",
    show_default=True,
    envvar="AUTOTUNE_DB",
    help="A SQLite file or a PostgreSQL URL.",
)
model_repo_option: Callable[[Any], Any] = click.option(
    "--model-repo", metavar="DIR", help="Where the model's kernels, table and device opener are."
)
