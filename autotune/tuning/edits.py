"""Spaces that were edited during a run. Results of two versions never meet, so each starts a new study."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from autotune.errors import UsageError

SAVING_SECONDS = 30.0  # for which a space that no longer loads is awaited, if the run has no --time
MAX_EDITS = 5  # of one space during a run


@dataclass
class EditedSpaces:
    """A file may be half saved, so one that does not load waits while the others go on."""

    load: Callable[[Path], object]  # raises `UsageError` for a space that does not load
    patient_until: float | None
    waiting: dict[Path, float] = field(default_factory=dict)  # until when each is awaited
    _edits: Counter[Path] = field(default_factory=Counter)

    def add(self, path: Path) -> bool:
        """False if the space has been edited too often to be given another start."""
        self._edits[path] += 1
        if self._edits[path] > MAX_EDITS:
            return False
        self.waiting[path] = max(time.monotonic() + SAVING_SECONDS, self.patient_until or 0)
        return True

    def take_ready(self) -> list[Path]:
        """Those that load again, and those that have been awaited long enough."""
        ready = [path for path, end in self.waiting.items() if self.loads(path) or time.monotonic() > end]
        for path in ready:
            del self.waiting[path]
        return ready

    def loads(self, path: Path) -> bool:
        try:
            self.load(path)
        except UsageError:
            return False
        return True
