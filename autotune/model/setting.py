"""Hands knobs to the processes of a model, and reads what became of them. `startup/` is the other end."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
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


class KnobLog:
    """What `Constants` saw. Where processes disagree, the first counts."""

    def __init__(self, folder: Path) -> None:
        self.found: dict[str, Data] = {}  # by knob: `own`, and a constant's place
        self.assigns: dict[str, list[str]] = {}  # the names, by imported module
        self.withdrawn: str | None = None  # why, if any process did not set them
        self.set = False
        for line in (folder / LOG).read_text().splitlines() if (folder / LOG).exists() else ():
            with suppress(ValueError):  # A full disk may have cut it short.
                match json.loads(line):
                    case {"knob": knob, "found": facts}:
                        self.found.setdefault(knob, facts)
                    case {"module": module, "assigns": names}:
                        self.assigns.setdefault(module, names)
                    case {"withdrawn": reason}:
                        self.withdrawn = reason
                    case {"set": _}:
                        self.set = True

    @property
    def warning(self) -> str | None:
        return self.withdrawn and f"The tuned knobs were not set: {self.withdrawn}."
