"""Hands knobs to the processes of a model, and reads what became of them. `startup/` is the other end."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from autotune.judge.entries import Entry
from autotune.recipe import Data

WANTED, LOG = "knobs.json", "knobs.log"


def entry_of_knobs(entries: Iterable[Entry]) -> Entry | None:
    """A table has at most one."""
    return next((entry for entry in entries if entry.constants), None)


def leave_knobs(folder: Path, knobs: Mapping[str, Data], releases: Sequence[str] = ()) -> None:
    """Beside a journal, for a ttnn of one of these releases or else for any."""
    (folder / WANTED).write_text(json.dumps({"knobs": knobs, "releases": releases}))


def leave_knobs_of(folder: Path, entries: Iterable[Entry]) -> None:
    if entry := entry_of_knobs(entries):
        leave_knobs(folder, entry.constants, entry.releases)


@dataclass
class KnobLog:
    """What `Constants` saw. Where processes disagree, the first counts."""

    found: dict[str, Data] = field(default_factory=dict)  # by knob: `own`, and a constant's place
    assigns: dict[str, list[str]] = field(default_factory=dict)  # the names, by imported module
    withdrawn: str | None = None  # why, if any process did not set them
    set: bool = False

    @classmethod
    def read(cls, folder: Path) -> KnobLog:
        log = cls()
        for line in (folder / LOG).read_text().splitlines() if (folder / LOG).exists() else ():
            with suppress(ValueError):  # A full disk may have cut it short.
                match json.loads(line):
                    case {"knob": knob, "found": facts}:
                        log.found.setdefault(knob, facts)
                    case {"module": module, "assigns": names}:
                        log.assigns.setdefault(module, names)
                    case {"withdrawn": reason}:
                        log.withdrawn = reason
                    case {"set": _}:
                        log.set = True
        return log

    @property
    def warning(self) -> str | None:
        return self.withdrawn and f"The tuned knobs were not set: {self.withdrawn}."

    @property
    def took_effect(self) -> bool:
        return self.set and not self.withdrawn
