"""`doctor`: what is found, what is missing, and the remedy."""

import os
import platform
import shutil
from collections.abc import Iterator
from importlib.metadata import distributions
from importlib.util import find_spec

import click

from autotune.cli import Command, db_option, model_repo_option
from autotune.defaults import DEFAULT_MIN_FREE_DISK
from autotune.device import disk
from autotune.device.environment import cache_home, distorting_variables, find_sfpi, find_simulator
from autotune.device.slot import board_type, clock_mhz, holders, is_p300, present_cards, tt_smi_version
from autotune.errors import AutotuneError
from autotune.space.loader import load_space, named_spaces
from autotune.space.model import add_import_roots, module_file
from autotune.tuning.options import Options, Project
from autotune.words import columns, show

LEAST_TT_SMI = (4, 2)  # the first that resets a card by its device node
Row = tuple[str, str, str]  # a part's state, its name, and what was found or else the remedy
NEEDS = {"card": {"ttnn", "SFPI", "cards"}, "sim": {"ttnn", "SFPI", "simulator"}, "estimate": {"torch"}}


@click.command("doctor", cls=Command)
@model_repo_option
@db_option
def main(model_repo: str | None, db: str) -> None:
    """Say what is found and what is missing, with the remedy. Opens no device.

    Exits 1 only if something that is there is broken.
    """
    rows = [*_host(), *_cards(), *_model(model_repo), _database(db)]
    show("\n".join(columns(rows, indent="")))
    found = {name for state, name, _ in rows if state == "ok"}
    usable = ", ".join(device for device, parts in NEEDS.items() if parts <= found) or "none"
    default = "card" if "cards" in found else "estimate"
    show(f"\nUsable devices: {usable}. Without --device, a study uses {default}.")
    if broken := [name for state, name, _ in rows if state == "BROKEN"]:
        raise AutotuneError(f"Broken: {', '.join(broken)}.")
    show("Nothing is broken. A missing part matters only for the use that its line names.")


def _require(name: str, found: object, remedy: str, otherwise: str = "missing") -> Row:
    return ("ok", name, str(found)) if found else (otherwise, name, remedy)


def _package(name: str, remedy: str, otherwise: str = "missing") -> Row:
    version = next((item.version for item in distributions(name=name)), "a local build")
    return _require(name, find_spec(name) and version, remedy, otherwise)


def _host() -> Iterator[Row]:
    yield "ok", "Python", platform.python_version()
    yield _package("torch", "pip install torch", "BROKEN")
    yield _package("ttnn", "pip install ttnn==0.76.0 (Python 3.10 or 3.12), or build any of 0.75 to 0.81")
    yield _package("psycopg", 'only a PostgreSQL --db needs it: pip install ".[postgres]"')
    yield _require("SFPI", find_sfpi(), "ttnn's kernel compiler; `autotune simulator` installs it")
    named = os.environ.get("TT_METAL_SIMULATOR")
    remedy = f"TT_METAL_SIMULATOR: no file {named}" if named else "`autotune simulator` installs it"
    yield _require("simulator", find_simulator(), remedy, "BROKEN" if named else "missing")
    free = disk.free_bytes(cache := cache_home())
    room = free >= Options.min_free_disk and f"{cache}, {free / 2**30:.0f} GiB free"
    remedy = f"under {DEFAULT_MIN_FREE_DISK} is free at {cache}; free some, or set AUTOTUNE_CACHE"
    yield _require("kernel cache", room, remedy, "BROKEN")


def _cards() -> Iterator[Row]:
    present = present_cards()
    remedy = "nothing in /dev/tenstorrent; fit a card and load the tt-kmd driver"
    yield _require("cards", ", ".join(map(_describe_card, present)), remedy)
    for card in present:
        if held_by := holders(card):
            yield "busy", f"card {card}", f"held by {held_by}; a study waits for it, and does not reset it"
    if chips := ", ".join(str(card) for card in present if is_p300(card)):
        yield "ok", "p300", f"each of {chips} opens alone; never reset, since both chips would be"
    if program := shutil.which("tt-smi"):
        version = tt_smi_version() or ()
        found = f"version {'.'.join(map(str, version)) or 'unknown'}"
        remedy = f"{found}; --reset needs 4.2 or later: pip install -U tt-smi"
        yield _require("tt-smi", version >= LEAST_TT_SMI and f"{program}, {found}", remedy, "old")
    else:
        yield "missing", "tt-smi", "only --reset needs it: pip install tt-smi"
    for name in distorting_variables():
        yield "ignored", name, "it changes a card's times, so no timed process gets it"


def _describe_card(card: int) -> str:
    clock = clock_mhz(card)
    known = ", ".join(filter(None, [board_type(card), f"{clock} MHz" if clock else None]))
    return f"{card} ({known})" if known else str(card)


def _model(model_repo: str | None) -> Iterator[Row]:
    project = Project.load(model_repo)
    add_import_roots(project.root)
    source = (project.opener or "").partition(":")[0]
    if source.endswith(".py") and not os.path.isfile(source):
        yield "BROKEN", "device opener", f"the settings name no file: {source}"
    else:
        remedy = "ttnn.open_device is used; pass --model-repo if the model has its own"
        yield _require("device opener", project.opener, remedy)
    spaces_using: dict[str, list[str]] = {}
    for name, path in named_spaces(project.spaces).items():
        try:
            space = load_space(path)
        except AutotuneError as error:
            yield "BROKEN", f"space {name}", str(error)
            continue
        table = space.model_table and (project.baseline_table or space.model_table).partition(":")[0]
        for module in dict.fromkeys(filter(None, [table, *(item.needs for item in space.variants.values())])):
            spaces_using.setdefault(module, []).append(name)
    for module, names in spaces_using.items():
        yield _require(module, module_file(module), f"{', '.join(names)} can use it; pass --model-repo")


def _database(db: str) -> Row:
    from autotune.store.location import Location
    from autotune.store.snapshot import NoResults, open_for_reading

    location = Location.parse(db)
    if location.file and not location.file.exists():
        found = os.access(location.file.parent, os.W_OK) and f"{location}, which the first study creates"
        return _require("database", found, f"cannot create {location}; name another with --db", "BROKEN")
    try:
        open_for_reading(db)
    except AutotuneError as error:
        return "ok" if isinstance(error, NoResults) else "BROKEN", "database", str(error)
    return "ok", "database", str(location)


if __name__ == "__main__":
    main()
