"""The small records through which runners, the loop and the store meet."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autotune.space.declare import Baseline

HAZARDS = ("hang", "crash")
UNFINISHED = ("running", "interrupted")


@dataclass(frozen=True)
class Figures:
    """How one output on one input set compares with the reference and with the baseline's bits.

    The errors are None on a set that serves bit-identity alone.
    """

    inputs: str
    output: str
    elements: int
    differing: int
    pcc: float | None = None
    rel_l2: float | None = None
    max_error: float | None = None


@dataclass(frozen=True)
class Outcome:
    """What running a config showed. `failure` is a status that no choice of gate or limit can change."""

    failure: str | None = None
    reason: str = ""
    figures: Sequence[Figures] = ()
    complete: bool = False  # it got as far as the checking trace and the timing
    latency_us: float | None = None
    spread_us: float | None = None
    calls: int = 0  # traced calls whose outputs were checked
    digest: str = ""  # of the outputs' bits
    log: str = ""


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


@dataclass(frozen=True)
class Device:
    """What a runner found when it opened."""

    arch: str
    grid: str
    dispatch: str | None = None
    ttnn_version: str | None = None
    ttnn_build: str | None = None
    model_baseline: Baseline | None = None
