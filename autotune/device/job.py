"""What the loop, a runner and its worker tell each other: the job, the device and the requests.

The supervisor sends a `Request`, or None when the worker is to leave. The worker sends `Entered` at each
stage of its work, and then the answer, or the `AutotuneError` that it met.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Concatenate, Generic, Literal, NamedTuple, ParamSpec, TypeVar

from autotune.defaults import DEFAULT_CACHE_LIMIT, DEFAULT_COMPILE_TIMEOUT, DEFAULT_MIN_FREE_DISK, SIZE, TIME
from autotune.errors import Interrupted
from autotune.hardware import Hardware, hardware
from autotune.space.declare import Baseline
from autotune.space.gates import Limits, Outcome
from autotune.space.params import Value
from autotune.space.pool import Candidate
from autotune.words import show

Answer = TypeVar("Answer")
Owner = TypeVar("Owner")
Given = ParamSpec("Given")

# Each stage has its own deadline. A first call is in "compile", and work on the host alone is in "check".
Stage = Literal["set-up", "compile", "run", "time", "check"]


@dataclass(frozen=True)
class Opening:
    """How a job wants the device opened, which a running worker cannot change."""

    device: str
    arch: str | None = None
    grid: str | None = None
    dispatch: str | None = None
    opener: str | None = None
    model_repo: Path | None = None  # from which the opener may import
    opened_with: Mapping[str, object] = field(default_factory=dict)  # further keywords

    def serves(self, wanted: Opening, device: Device) -> bool:
        """Whether `device`, which was opened in this way, is also what `wanted` asks for."""
        same_grid = wanted.grid in (self.grid, device.grid)
        same_dispatch = wanted.dispatch in (self.dispatch, device.dispatch)
        same_arch = self.device == "card" or wanted.arch == self.arch  # a card is what it is
        same_otherwise = replace(wanted, arch=self.arch, grid=self.grid, dispatch=self.dispatch) == self
        return same_arch and same_grid and same_dispatch and same_otherwise


@dataclass(frozen=True, kw_only=True)
class Job(Opening):
    """All that a runner needs to set a space up."""

    space: Path
    settings: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    real_inputs: Mapping[str, str] = field(default_factory=dict)
    modules: Sequence[str] = ()
    reserve_l1: int = 0
    model_table: str | None = None
    code: Mapping[str, str] = field(default_factory=dict)  # each variant's fingerprint, which workers confirm
    files: Sequence[Path] = ()  # those that went into `code`

    @property
    def opening(self) -> Opening:
        own = {item.name: getattr(self, item.name) for item in fields(Opening)}
        return replace(Opening(**own), arch=hardware(self.arch).arch)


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
    l1_bytes: int | None = field(default=None, compare=False)  # that one core can allocate; cards may differ

    @property
    def kind(self) -> str:
        """All that must be equal for times to be comparable."""
        ttnn = f"ttnn {self.ttnn_version} ({self.ttnn_build})"
        return f"{self.arch} {self.grid}, {self.dispatch} dispatch, {ttnn}"

    def hardware(self, reserve_l1: int) -> Hardware:
        return hardware(self.arch, self.grid, reserve_l1, self.l1_bytes)


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """Those of `study` that say how workers are watched."""

    reset: bool = False
    compile_timeout: float = TIME.read(DEFAULT_COMPILE_TIMEOUT)
    run_timeout: float | None = None  # None: fixed on a card, and from the baseline's pace on the simulator
    cache_limit: int = int(SIZE.read(DEFAULT_CACHE_LIMIT))
    min_free_disk: int = int(SIZE.read(DEFAULT_MIN_FREE_DISK))


@dataclass(frozen=True)
class Supervision:
    """How a run watches over its workers. It sets `stop` to end them, and `say` tells the user."""

    stop: threading.Event
    say: Callable[[str], None] = lambda text: show(text, err=True)
    options: WorkerOptions = field(default_factory=WorkerOptions)
    night_ends: float | None = None  # by `time.monotonic`; an absent card is awaited until then

    def pause(self, seconds: float = 0.2) -> None:
        if self.stop.wait(seconds):
            raise Interrupted


class Runner(ABC):
    """Runs configs on one device."""

    name: str | None = None  # of the card

    @abstractmethod
    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        """Gate and time a config. One far slower than `best_us` may be timed roughly."""

    def anchor(self, baseline: Candidate, limits: Limits) -> Outcome:
        """Evaluate the baseline, whose bits later configs are compared with."""
        return self.evaluate(baseline, limits, None)

    def refuses(self, candidate: Candidate) -> bool:
        """Whether ttnn refuses a config's arguments or its buffers cannot fit, found without running it."""
        return False

    def ready(self) -> None:  # noqa: B027
        """Recover from the last trial, so that a fault in that is never laid on the next."""

    def rest(self) -> None:  # noqa: B027
        """Give up the device. The next use starts a fresh process."""


class LiveRunner(Runner):
    """One on which configs truly run, so that the finals can time and soak them."""

    board: str | None = None  # tells cards apart: by type and serial number, or else by `name`

    @abstractmethod
    def sample(self, candidate: Candidate) -> Outcome:
        """Time a config once more."""

    @abstractmethod
    def soak(self, candidate: Candidate, limits: Limits, calls: int, seconds: float) -> Outcome:
        """Gate a config again, and check so many calls of it."""


class Request(Generic[Answer]):
    """A call of a method of the worker's `Session` or `LoadedSpace`, as `Request(Session.load, job)`."""

    def __init__(
        self, method: Callable[Concatenate[Owner, Given], Answer], *args: Given.args, **kwargs: Given.kwargs
    ) -> None:
        self.name, self.args, self.kwargs = method.__name__, args, kwargs


class Entered(NamedTuple):
    """The worker has begun a stage. It begins "time" only once the supervisor has answered this."""

    stage: Stage
