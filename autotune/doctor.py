"""`doctor`: what is found, what is missing, and the remedy."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from typing import NamedTuple

import click

from autotune.cli import Command, db_option, model_repo_option
from autotune.device import cards, disk, paths, tt_smi
from autotune.errors import AutotuneError
from autotune.space.finding import named_spaces
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, module_file
from autotune.tuning.options import Options
from autotune.tuning.project import Project
from autotune.words import columns, printable

LEAST_TT_SMI = (4, 2)  # the first that resets a card by its device node


class Requirement(NamedTuple):
    name: str
    found: object  # what was found; false if nothing was
    remedy: str
    broken: bool = False  # as opposed to absent
    lack: str = "missing"  # the word for a part that is neither usable nor broken


@click.command("doctor", cls=Command)
@model_repo_option
@db_option
def main(model_repo: str | None, db: str) -> None:
    """Say what is found and what is missing, with the remedy. Opens no device.

    Exits 1 only if something that is there is broken.
    """
    checks = {check.name: check for check in (*_host(), *_model(model_repo), _database(db))}
    rows = [
        ("ok", check.name, str(check.found))
        if check.found
        else ("BROKEN" if check.broken else check.lack, check.name, check.remedy)
        for check in checks.values()
    ]
    click.echo(printable("\n".join(columns(rows, indent=""))))
    needs = {"card": ("ttnn", "SFPI", "cards"), "sim": ("ttnn", "SFPI", "simulator"), "estimate": ("torch",)}
    usable = [device for device, parts in needs.items() if all(checks[part].found for part in parts)]
    auto = "card" if cards.present_cards() else "estimate"
    click.echo(f"\nUsable devices: {', '.join(usable) or 'none'}. auto is {auto}.")
    if broken := [check.name for check in checks.values() if check.broken and not check.found]:
        raise AutotuneError(f"Broken: {', '.join(broken)}.")


def _version(package: str) -> str | None:
    if importlib.util.find_spec(package) is None:
        return None
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "a local build"


def _host() -> Iterator[Requirement]:
    yield Requirement("Python", platform.python_version(), "")
    yield Requirement("torch", _version("torch"), "pip install torch", broken=True)
    wheels = sys.version_info[:2] in ((3, 10), (3, 12)) and sys.platform == "linux"
    remedy = (
        "pip install ttnn==0.76.0, or use your own build of 0.75 to 0.81"
        if wheels
        else "its wheels need Python 3.10 or 3.12 on Linux"
    )
    yield Requirement("ttnn", _version("ttnn"), remedy)
    yield Requirement("SFPI", paths.find_sfpi(), "ttnn's kernel compiler; `autotune simulator` installs it")
    if (named := os.environ.get("TT_METAL_SIMULATOR")) and not paths.find_simulator():
        yield Requirement(
            "simulator", None, f"TT_METAL_SIMULATOR names {named}, which is no file", broken=True
        )
    else:
        yield Requirement("simulator", paths.find_simulator(), "`autotune simulator` installs it")
    yield from _cards()
    yield _tt_smi()
    yield Requirement(
        "psycopg", _version("psycopg"), 'only a PostgreSQL --db needs it: pip install ".[postgres]"'
    )
    cache = paths.cache_home()
    free = disk.free_bytes(cache)
    room = free >= Options().min_free_disk and f"{cache}, {free / 2**30:.0f} GiB free"
    yield Requirement(
        "kernel cache", room, f"under 1 GiB is free at {cache}; free some, or set AUTOTUNE_CACHE", broken=True
    )


def _cards() -> Iterator[Requirement]:
    present = cards.present_cards()
    described = []
    for card in present:
        clock = cards.clock_mhz(card)
        facts = ", ".join(filter(None, [cards.board_type(card), f"{clock} MHz" if clock else None]))
        described.append(f"{card} ({facts})" if facts else str(card))
    yield Requirement(
        "cards", ", ".join(described), "nothing in /dev/tenstorrent; fit a card and load the tt-kmd driver"
    )
    for card in present:
        if holders := ", ".join(map(cards.describe_process, cards.holders(card))):
            remedy = f"held by {holders}; a study waits until it is free, and never resets it meanwhile"
            yield Requirement(f"card {card}", None, remedy, lack="busy")
    if chips := ", ".join(str(card) for card in present if cards.is_p300(card)):
        yield Requirement("p300", f"each of {chips} opens alone; never reset, since both chips would be", "")


def _tt_smi() -> Requirement:
    if not (program := shutil.which("tt-smi")):
        return Requirement("tt-smi", None, "only --reset needs it: pip install tt-smi")
    version = tt_smi.version()
    found = f"{program}, version {'.'.join(map(str, version)) if version else 'unknown'}"
    if version and version >= LEAST_TT_SMI:
        return Requirement("tt-smi", found, "")
    return Requirement(
        "tt-smi", None, f"{found}; --reset needs 4.2 or later: pip install -U tt-smi", lack="old"
    )


def _model(model_repo: str | None) -> Iterator[Requirement]:
    project = Project.load(model_repo)
    add_import_roots(project.root)
    yield Requirement(
        "device opener",
        project.opener,
        "ttnn.open_device is used; pass --model-repo if the model has its own",
    )
    users: dict[str, list[str]] = {}
    for name, path in named_spaces(project.spaces).items():
        try:
            space = load_space(path)
        except AutotuneError as error:
            yield Requirement(f"space {name}", None, str(error), broken=True)
            continue
        table = space.model_table and (project.baseline_table or space.model_table).partition(":")[0]
        for module in dict.fromkeys(
            filter(None, (table, *(variant.needs for variant in space.variants.values())))
        ):
            users.setdefault(module, []).append(name)
    for module, names in users.items():
        yield Requirement(module, module_file(module), f"{', '.join(names)} can use it; pass --model-repo")


def _database(db: str) -> Requirement:
    from autotune.store.location import Location
    from autotune.store.snapshot import open_for_reading

    location = Location.parse(db)
    if location.file and not location.file.exists():
        writable = os.access(location.file.parent, os.W_OK)
        remedy = f"cannot create {location}; name another with --db"
        return Requirement(
            "database", writable and f"{location}, which the first study creates", remedy, broken=True
        )
    try:
        open_for_reading(db).dispose()
    except AutotuneError as error:
        return Requirement(
            "database", "holds no results yet" in str(error) and str(error), str(error), broken=True
        )
    return Requirement("database", location, "")


if __name__ == "__main__":
    main()
