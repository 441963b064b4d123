"""The records that describe a runner's work: its job, its limits, and the device that it found."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from autotune.defaults import DEFAULT_CACHE_LIMIT, DEFAULT_COMPILE_TIMEOUT, DEFAULT_MIN_FREE_DISK
from autotune.hardware import Hardware, hardware
from autotune.quantities import SIZE, TIME
from autotune.space.declare import Baseline
from autotune.space.params import Value


@dataclass(frozen=True)
class Opening:
    """How a job wants the device opened, which a running worker cannot change."""

    device: str
    arch: str | None = None
    grid: str | None = None
    dispatch: str | None = None
    opener: str | None = None
    model_repo: Path | None = None  # from which the opener may import
    options: Mapping[str, object] = field(default_factory=dict)

    def serves(self, wanted: Opening, device: Device) -> bool:
        """Whether `device`, which was opened in this way, is also what `wanted` asks for."""
        same_grid = wanted.grid in (self.grid, device.grid)
        same_dispatch = wanted.dispatch in (self.dispatch, device.dispatch)
        same_arch = self.device == "card" or wanted.arch == self.arch  # a card is what it is
        same_otherwise = replace(wanted, arch=self.arch, grid=self.grid, dispatch=self.dispatch) == self
        return same_arch and same_grid and same_dispatch and same_otherwise


@dataclass(frozen=True)
class Job:
    """All that a runner needs to set a space up."""

    space: Path
    device: str
    settings: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    real_inputs: Mapping[str, str] = field(default_factory=dict)
    modules: Sequence[str] = ()
    arch: str | None = None
    grid: str | None = None
    dispatch: str | None = None
    reserve_l1: int = 0
    model_repo: Path | None = None
    opener: str | None = None
    model_table: str | None = None
    opened_with: Mapping[str, object] = field(default_factory=dict)  # keywords for opening the device
    code: Mapping[str, str] = field(default_factory=dict)  # each variant's fingerprint, which workers confirm
    files: Sequence[Path] = ()  # those that went into `code`

    @property
    def opening(self) -> Opening:
        arch = hardware(self.arch).arch
        return Opening(
            self.device, arch, self.grid, self.dispatch, self.opener, self.model_repo, self.opened_with
        )


@dataclass(frozen=True)
class Device:
    """What a runner found when it opened."""

    arch: str
    grid: str
    dispatch: str | None = None
    ttnn_version: str | None = None
    ttnn_build: str | None = None
    model_baseline: Baseline | None = None
    notes: Sequence[str] = ()  # for the user, on how the device opened or how the baseline was found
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
    """How a run watches over its workers. It sets `stop` to end them, and `say` tells the user."""

    stop: threading.Event
    say: Callable[[str], None]
    compile_seconds: float = TIME.read(DEFAULT_COMPILE_TIMEOUT)
    run_seconds: float | None = None  # None: fixed on a card, and from the baseline's pace on the simulator
    reset: bool = False
    cache_limit: int = int(SIZE.read(DEFAULT_CACHE_LIMIT))
    min_free_disk: int = int(SIZE.read(DEFAULT_MIN_FREE_DISK))
    night_ends: float | None = None  # by `time.monotonic`; an absent card is awaited until then
