"""`autotune NAME`, which is the same as `python -m autotune.NAME`."""

import importlib

import click

from autotune import __version__
from autotune.cli import HELP_SETTINGS

_IN_ORDER = "optimize study export verify check query dashboard discover apply doctor simulator"
COMMANDS = _IN_ORDER.split()


class _Commands(click.Group):
    """Imports only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"autotune.{cmd_name}").main if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings=HELP_SETTINGS)
@click.version_option(__version__, prog_name="ttnn-autotune")
def main() -> None:
    """Find the fastest ttnn configs that are still correct."""


if __name__ == "__main__":
    main()
