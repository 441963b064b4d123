"""What a runner is asked to set up, and the device that it found."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autotune.hardware import Hardware, hardware
from autotune.space.declare import Baseline


@dataclass(frozen=True)
class Chip:
    """What a worker found when it opened its device. `notes` are warnings for the user."""

    arch: str
    grid: str
    dispatch: str
    ttnn_version: str
    ttnn_build: str
    l1_bytes: int | None
    notes: Sequence[str]


@dataclass(frozen=True)
class Opening:
    """How a job wants the device opened, which a running worker cannot change."""

    arch: str | None
    grid: str | None
    dispatch: str | None
    opener: str | None
    options: Mapping[str, Any]

    def serves(self, wanted: Opening, chip: Chip) -> bool:
        """Whether `chip`, which was opened in this way, is also what `wanted` asks for."""
        found = {
            name: getattr(self, name)
            for name in ("grid", "dispatch")
            if getattr(wanted, name) == getattr(chip, name)
        }
        return replace(wanted, **found) == self


@dataclass(frozen=True)
class Job:
    """All that a runner needs to set a space up."""

    space: Path
    device: str
    settings: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    real_inputs: Mapping[str, str] = field(default_factory=dict)
    modules: Sequence[str] = ()
    arch: str | None = None
    grid: str | None = None
    dispatch: str | None = None
    reserve_l1: int = 0
    model_repo: Path | None = None
    opener: str | None = None
    model_table: str | None = None
    opened_with: Mapping[str, Any] = field(default_factory=dict)  # keywords for opening the device
    code: Mapping[str, str] = field(
        default_factory=dict
    )  # each variant's fingerprint, for workers to confirm
    files: Sequence[Path] = ()  # those that went into `code`

    @property
    def opening(self) -> Opening:
        arch = hardware(self.arch).arch if self.device == "sim" else None  # a card is what it is
        return Opening(arch, self.grid, self.dispatch, self.opener, self.opened_with)


@dataclass(frozen=True)
class Device:
    """What a runner found when it opened."""

    arch: str
    grid: str
    dispatch: str | None = None
    ttnn_version: str | None = None
    ttnn_build: str | None = None
    model_baseline: Baseline | None = None
    notes: Sequence[str] = ()  # for the user, on how the baseline was found
    # These two may differ among the cards of one study.
    board: str | None = field(default=None, compare=False)  # its type and serial number
    l1_bytes: int | None = field(default=None, compare=False)  # what one core can allocate

    @property
    def kind(self) -> str:
        """All that must be equal for times to be comparable."""
        return (
            f"{self.arch} {self.grid}, {self.dispatch} dispatch, ttnn {self.ttnn_version} ({self.ttnn_build})"
        )

    def hardware(self, reserve_l1: int) -> Hardware:
        return hardware(self.arch, self.grid, reserve_l1, self.l1_bytes)


@dataclass(frozen=True)
class Supervision:
    stop: threading.Event
    say: Callable[[str], None]
    compile_seconds: float = 300.0
    run_seconds: float | None = None  # None: fixed on a card, and from the baseline's pace on the simulator
    reset: bool = False
    cache_limit: int = 10 << 30
    min_free_disk: int = 1 << 30
    night_ends: float | None = None  # by `time.monotonic`; an absent card is awaited until then
