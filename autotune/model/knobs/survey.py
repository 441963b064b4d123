"""Reads the knobs that the user names, and holds them against a first run of the model."""

from __future__ import annotations

import ast
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.constants import ENVIRONMENT
from autotune.device.job import Device
from autotune.errors import AutotuneError, UsageError, unknown
from autotune.files import identity
from autotune.model.checking.model import NO_DEVICE, Model
from autotune.model.intercept import Journal, scratch_folder, site_name
from autotune.model.launch import UNSEEN
from autotune.model.setting import KnobLog, leave_knobs
from autotune.recipe import Data
from autotune.space import params
from autotune.space.fingerprint.assets import KERNEL_SUFFIXES, Assets, Place
from autotune.space.imports import is_own
from autotune.space.params import MAX_VALUES, Value
from autotune.space.syntax import mentions
from autotune.words import show

HOOK = "autotune.model.knobs.hook"
KNOB_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*")
RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})(?::(\d{1,18}))?")
BOOLEANS = {"True": True, "False": False}
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}
GivenKnobs = str | Sequence[str] | Mapping[str, object]
Wanted = dict[str, list[Value]]


def read_knobs(given: GivenKnobs) -> Wanted:
    """From texts as `--knob` takes them, or from values by name.

    >>> read_knobs(["a.b:KB=8..24:8,64", "env:LA=1"]), read_knobs({"a:ON": (True, False), "a:N": range(2)})
    ({'a.b:KB': [8, 16, 24, '64'], 'env:LA': ['1']}, {'a:ON': [True, False], 'a:N': [0, 1]})
    """
    texts = [given] if isinstance(given, str) else given
    pairs = given.items() if isinstance(given, Mapping) else (str(text).partition("=")[::2] for text in texts)
    wanted: Wanted = {}
    for name, values in pairs:
        if not KNOB_NAME.fullmatch(name := str(name).strip()):
            raise UsageError(f"A knob is MODULE:NAME=VALUES or env:NAME=VALUES, which {name!r} is not.")
        if name in wanted:
            raise UsageError(f"The knob {name} is given twice.")
        items = params.listed_values(_typed(name, values) if isinstance(values, str) else values, name)
        wanted[name] = [params.plain_value(item, name) for item in items]
        if not items or any("\0" in str(item) for item in items):
            raise UsageError(f"The knob {name} needs values, as in {name}=8,16,32.")
    return wanted


def _typed(name: str, text: str) -> Iterator[Value]:
    for item in params.split_values(text):
        if match := RANGE.fullmatch(item):
            first, last, step = int(match[1]), int(match[2]), int(match[3] or 1)
            if last < first or not step:
                raise UsageError(f"The range {item} of {name} is empty. Write it as 1..4, or as 8..32:8.")
            yield from range(first, last + 1, step)
        else:
            yield item


@dataclass(frozen=True)
class Knob:
    """`own` is the model's value, or None if it has none. `place` is the line that assigns a constant."""

    name: str
    own: Value | None
    source: str | None = None  # the text of what is assigned
    place: str | None = None
    values: Sequence[Value | None] = ()  # to try, the own one first

    @property
    def is_variable(self) -> bool:
        return self.name.startswith(f"{ENVIRONMENT}:")

    def trying(self, given: Iterable[Value]) -> Knob:
        return replace(self, values=list(dict.fromkeys([self.own, *map(self.read, given)])))

    def read(self, given: Value) -> Value:
        """As a value of the kind that the model has. A variable's numbers are ordered as numbers."""
        if self.is_variable:
            return _number(str(int(given) if isinstance(given, bool) else given))
        if self.own is None:
            return BOOLEANS.get(given, _number(given)) if isinstance(given, str) else given
        if isinstance(self.own, str):
            return str(given)
        for value in params.narrowed([self.own], [given], beyond=True):
            return value
        kind = KINDS[type(self.own)]
        raise UsageError(f"{self.name} is {self.own!r}, so a value must be {kind}, which {given!r} is not.")

    def setting(self, value: Value | None) -> Data:
        """As `Constants` takes it."""
        own, value = (str(it) if self.is_variable and it is not None else it for it in (self.own, value))
        return {"value": value, "own": own, "source": self.source}

    def agrees_with(self, held: Mapping[str, Data]) -> bool:
        """False if a table holds this knob, and the user has changed it since."""
        return self.name not in held or self.setting(held[self.name]["value"]) == held[self.name]


def _number(text: str) -> Value:
    """The number that is spelled just so, or else the text."""
    for kind in (int, float):
        with suppress(ValueError):
            if str(kind(text)) == text and math.isfinite(kind(text)):
                return kind(text)
    return text


@dataclass(frozen=True)
class Survey:
    """`code` is the fingerprint of the model's own Python files, and of the kernels that they name."""

    knobs: Sequence[Knob]
    device: Device
    code: str


def survey(model: Model, wanted: Wanted, held: Mapping[str, Data]) -> Survey:
    """The knobs that a table has `held` take part too, unless the user has changed them since."""

    def run() -> tuple[KnobLog, list[Data]]:
        with scratch_folder() as folder:
            leave_knobs(folder, {name: {} for name in (*wanted, *held)})
            model.record(journal := Journal(folder), HOOK)
            if not journal.begun:
                raise AutotuneError(UNSEEN)
            return KnobLog(folder), [tally.facts for tally in journal.read().values()]

    show("Running the model to find its knobs.", err=True)
    log, facts = model.despite_mishaps(run)
    knobs = {name: _knob(name, log).trying(values) for name, values in wanted.items()}
    for name, setting in held.items():
        with suppress(UsageError):
            knob = knobs.get(name) or _knob(name, log)
            if setting["value"] is not None and knob.agrees_with(held):
                knobs[name] = knob.trying([*wanted.get(name, ()), setting["value"]])
    if (size := math.prod(len(knob.values) for knob in knobs.values())) > MAX_VALUES:
        raise UsageError(f"The knobs have {size:,} combinations, and the limit is {MAX_VALUES:,}.")
    if size == 1:
        raise UsageError("The knobs have no value to try but the model's own.")
    if not (devices := [item["device"] for item in facts if "device" in item]):
        raise AutotuneError(NO_DEVICE)
    arch, grid, release, build = devices[0]
    files = {Path(file).resolve() for item in facts for file in item.get("files", ())}
    files |= {Path(item["file"]) for item in log.found.values() if "file" in item}
    return Survey(list(knobs.values()), Device(arch, grid, None, release, build), _fingerprint(files))


def _knob(name: str, log: KnobLog) -> Knob:
    module, _, constant = name.partition(":")
    if (found := log.found.get(name)) is None:
        if module in log.assigns:
            raise unknown(f"constant that {module} assigns:", constant, log.assigns[module])
        raise UsageError(
            f"The command never imports a module {module}, so it has no knob {constant}. Name a Python "
            "source file as the model imports it. The script that the command starts is not imported."
        )
    own = found["own"]
    if module == ENVIRONMENT:
        return Knob(name, own and _number(own))
    if isinstance(own, list):
        raise UsageError(f"{name} is a {own[0]}, and a knob must be a number, a boolean or a string.")
    own = own if own is None else params.plain_value(own, name)
    return Knob(name, own, found["source"], site_name(found["file"], found["line"]))


def _fingerprint(loaded: Iterable[Path]) -> str:
    assets, strings = Assets(), defaultdict[Place, set[str]](set)
    files = {file for file in loaded if file.suffix == ".py" and is_own(file) and assets.digest(file)}
    for file in files:
        with suppress(SyntaxError):  # It is being edited, and its digest differs anyway.
            strings[Place.in_package(file)] |= mentions(ast.parse(file.read_bytes())).strings
    # Other files that the code names may be what the model writes.
    files |= {file for file in assets.named(strings, set()) if file.suffix in KERNEL_SUFFIXES}
    return identity(sorted(str(assets.digest(file)) for file in files))
