"""What a runner is asked to set up, and the device that it found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autotune.space.declare import Baseline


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
