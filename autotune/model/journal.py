"""Carries calls from a model's processes to ours. Each is written at once, so a crash loses none."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Tally:
    """The calls that a hook counted under one key. `facts` is the JSON that it defined the key with."""

    facts: dict[str, Any]
    calls: int = 0
    most: int = 0  # of the figure that came with each call
    total: int = 0  # likewise


class Journal:
    """One file, to which any number of processes append whole lines. It exists once ttnn is imported."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "journal"

    def begin(self) -> None:
        self._append("")

    @property
    def begun(self) -> bool:
        return self.path.exists()

    @property
    def has_gaps(self) -> bool:
        """Whether anything could not be written, as on a full disk."""
        return self.path.with_suffix(".gaps").exists()

    def note_gap(self) -> None:
        with contextlib.suppress(OSError):  # An empty file takes no room. The model may outlive the folder.
            self.path.with_suffix(".gaps").touch()

    def define(self, facts: Mapping[str, object]) -> str:
        """The key to count such calls under; the same in every process."""
        text = json.dumps(facts)
        key = hashlib.sha256(text.encode()).hexdigest()[:12]
        self._append(f"\n{key} {text}\n")
        return key

    def count(self, key: str, figure: int = 0) -> None:
        self._append(f"{key} {figure}\n")

    def read(self) -> dict[str, Tally]:
        """In the order of their first calls. A line that a full disk cut short is skipped."""
        found: dict[str, Tally] = {}
        with contextlib.suppress(FileNotFoundError), self.path.open() as lines:
            for line in lines:
                key, _, rest = line.partition(" ")
                with contextlib.suppress(ValueError, KeyError):
                    if rest.startswith("{"):
                        found.setdefault(key, Tally(json.loads(rest)))
                    else:
                        found[key].most = max(found[key].most, int(rest))
                        found[key].total += int(rest)
                        found[key].calls += 1
        return {key: tally for key, tally in found.items() if tally.calls}

    def _append(self, text: str) -> None:
        try:  # No descriptor is kept, since the model may fork or close them all.
            with self.path.open("ab", buffering=0) as file:
                whole = file.write(text.encode()) == len(text)
        except OSError:
            whole = False
        if not whole:
            self.note_gap()


def site_name(file: str, line: int) -> str:
    return f"{file.removeprefix(os.getcwd() + os.sep)}:{line}"
