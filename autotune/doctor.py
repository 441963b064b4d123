"""`doctor`: what is found, what is missing, and the remedy."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import click

from autotune.cli import Command, db_option, model_repo_option
from autotune.defaults import DEFAULT_MIN_FREE_DISK
from autotune.device import disk
from autotune.device.environment import cache_home, distorting_variables, find_sfpi, find_simulator
from autotune.device.recovery import tt_smi_version
from autotune.device.slot import board_type, clock_mhz, describe_process, holders, is_p300, present_cards
from autotune.errors import AutotuneError
from autotune.space.loader import load_space, named_spaces
from autotune.space.model import add_import_roots, module_file
from autotune.tuning.options import Options, Project
from autotune.words import columns, show

LEAST_TT_SMI = (4, 2)  # the first that resets a card by its device node
State = Literal["ok", "missing", "busy", "old", "ignored", "BROKEN"]


class Requirement(NamedTuple):
    """One line of the report. `detail` is what was found, or else the remedy."""

    state: State
    name: str
    detail: str


@click.command("doctor", cls=Command)
@model_repo_option
@db_option
def main(model_repo: str | None, db: str) -> None:
    """Say what is found and what is missing, with the remedy. Opens no device.

    Exits 1 only if something that is there is broken.
    """
    requirements = [*_host(), *_model(model_repo), _database(db)]
    show("\n".join(columns(requirements, indent="")))
    found = {item.name for item in requirements if item.state == "ok"}
    needs = {"card": {"ttnn", "SFPI", "cards"}, "sim": {"ttnn", "SFPI", "simulator"}, "estimate": {"torch"}}
    usable = [device for device, parts in needs.items() if parts <= found]
    default = "card" if "cards" in found else "estimate"
    click.echo(f"\nUsable devices: {', '.join(usable) or 'none'}. Without --device, a study uses {default}.")
    if broken := [item.name for item in requirements if item.state == "BROKEN"]:
        raise AutotuneError(f"Broken: {', '.join(broken)}.")
    click.echo("Nothing is broken. A missing part matters only for the use that its line names.")


def _require(name: str, found: str | Path | None, remedy: str, otherwise: State = "missing") -> Requirement:
    return Requirement("ok", name, str(found)) if found else Requirement(otherwise, name, remedy)


def _version(package: str) -> str | None:
    if importlib.util.find_spec(package) is None:
        return None
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "a local build"


def _host() -> Iterator[Requirement]:
    yield Requirement("ok", "Python", platform.python_version())
    yield _require("torch", _version("torch"), "pip install torch", "BROKEN")
    remedy = "pip install ttnn==0.76.0, or use your own build of 0.75 to 0.81"
    if sys.version_info[:2] not in ((3, 10), (3, 12)) or sys.platform != "linux":
        remedy = "its wheels need Python 3.10 or 3.12 on Linux"
    yield _require("ttnn", _version("ttnn"), remedy)
    yield _require("SFPI", find_sfpi(), "ttnn's kernel compiler; `autotune simulator` installs it")
    library = find_simulator()
    if named := os.environ.get("TT_METAL_SIMULATOR"):
        yield _require("simulator", library, f"TT_METAL_SIMULATOR names {named}, which is no file", "BROKEN")
    else:
        yield _require("simulator", library, "`autotune simulator` installs it")
    yield from _cards()
    yield _tt_smi()
    for name in distorting_variables():
        yield Requirement("ignored", name, "it changes a card's times, so no timed process gets it")
    remedy = 'only a PostgreSQL --db needs it: pip install ".[postgres]"'
    yield _require("psycopg", _version("psycopg"), remedy)
    cache = cache_home()
    free = disk.free_bytes(cache)
    room = f"{cache}, {free / 2**30:.0f} GiB free" if free >= Options().min_free_disk else None
    remedy = f"under {DEFAULT_MIN_FREE_DISK} is free at {cache}; free some, or set AUTOTUNE_CACHE"
    yield _require("kernel cache", room, remedy, "BROKEN")


def _cards() -> Iterator[Requirement]:
    present = present_cards()
    remedy = "nothing in /dev/tenstorrent; fit a card and load the tt-kmd driver"
    yield _require("cards", ", ".join(map(_describe_card, present)), remedy)
    for card in present:
        if held_by := ", ".join(map(describe_process, holders(card))):
            remedy = f"held by {held_by}; a study waits until it is free, and never resets it meanwhile"
            yield Requirement("busy", f"card {card}", remedy)
    if chips := ", ".join(str(card) for card in present if is_p300(card)):
        detail = f"each of {chips} opens alone; never reset, since both chips would be"
        yield Requirement("ok", "p300", detail)


def _describe_card(card: int) -> str:
    clock = clock_mhz(card)
    facts = [board_type(card), f"{clock} MHz" if clock else None]
    known = ", ".join(fact for fact in facts if fact)
    return f"{card} ({known})" if known else str(card)


def _tt_smi() -> Requirement:
    if not (program := shutil.which("tt-smi")):
        return Requirement("missing", "tt-smi", "only --reset needs it: pip install tt-smi")
    version = tt_smi_version()
    found = f"{program}, version {'.'.join(map(str, version)) if version else 'unknown'}"
    if version and version >= LEAST_TT_SMI:
        return Requirement("ok", "tt-smi", found)
    return Requirement("old", "tt-smi", f"{found}; --reset needs 4.2 or later: pip install -U tt-smi")


def _model(model_repo: str | None) -> Iterator[Requirement]:
    project = Project.load(model_repo)
    add_import_roots(project.root)
    source = (project.opener or "").partition(":")[0]
    if source.endswith(".py") and not os.path.isfile(source):
        yield Requirement("BROKEN", "device opener", f"the settings name {source}, which is no file")
    else:
        remedy = "ttnn.open_device is used; pass --model-repo if the model has its own"
        yield _require("device opener", project.opener, remedy)
    spaces_using: dict[str, list[str]] = {}
    for name, path in named_spaces(project.spaces).items():
        try:
            space = load_space(path)
        except AutotuneError as error:
            yield Requirement("BROKEN", f"space {name}", str(error))
            continue
        modules = [variant.needs for variant in space.variants.values() if variant.needs]
        if space.model_table:
            modules.insert(0, (project.baseline_table or space.model_table).partition(":")[0])
        for module in dict.fromkeys(modules):
            spaces_using.setdefault(module, []).append(name)
    for module, names in spaces_using.items():
        yield _require(module, module_file(module), f"{', '.join(names)} can use it; pass --model-repo")


def _database(db: str) -> Requirement:
    from autotune.store.location import Location
    from autotune.store.snapshot import NoResults, open_for_reading

    location = Location.parse(db)
    if location.file and not location.file.exists():
        if os.access(location.file.parent, os.W_OK):
            return Requirement("ok", "database", f"{location}, which the first study creates")
        return Requirement("BROKEN", "database", f"cannot create {location}; name another with --db")
    try:
        open_for_reading(db).dispose()
    except NoResults as error:
        return Requirement("ok", "database", str(error))
    except AutotuneError as error:
        return Requirement("BROKEN", "database", str(error))
    return Requirement("ok", "database", str(location))


if __name__ == "__main__":
    main()
