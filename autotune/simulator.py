"""`simulator`: install what `--device sim` needs."""

from __future__ import annotations

import click

from autotune.cli import Command
from autotune.errors import AutotuneError
from autotune.hardware import hardware


@click.command("simulator", cls=Command)
@click.option("--arch", help="blackhole (the default) or wormhole_b0.")
@click.option("--mirror", metavar="URL", help="Stands in for https://github.com/tenstorrent.")
def main(arch: str | None, mirror: str | None) -> None:
    """Download Tenstorrent's SFPI compiler and ttsim, in the versions that the installed ttnn names.

    Each is checked against its published hash. What is already there is kept.
    """
    from autotune.device import releases
    from autotune.device.environment import SIMULATOR_NAMES, cache_home, find_sfpi, find_simulator, ttnn_home

    chip, home = hardware(arch).arch, ttnn_home()
    if home is None:
        raise AutotuneError("ttnn, which names the versions, is not installed. See `autotune doctor`.")
    if not (sfpi := find_sfpi()):
        sfpi = home / "runtime" / "sfpi"
        releases.install_sfpi(home, sfpi, mirror)
    click.echo(f"SFPI: {sfpi}")
    if not (library := find_simulator(chip)):
        library = cache_home() / "ttsim" / SIMULATOR_NAMES[chip][0]
        releases.install_simulator(home, chip, library, mirror)
    click.echo(f"Simulator: {library}")


if __name__ == "__main__":
    main()
