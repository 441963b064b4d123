"""What `optimize` gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from autotune.judge.entries import Entry
from autotune.store.whole_model import Check, ModelOp


@dataclass(frozen=True)
class Changed:
    """An entry that changes calls of the model. `saving_us` is for one run, by the kernel's own times."""

    entry: Entry
    calls: int
    saving_us: float | None


@dataclass(frozen=True)
class Optimized:
    """`left` has the ops that run as before, each with the `reason`."""

    table: Path
    check: Check
    changed: Sequence[Changed]
    left: Sequence[ModelOp]
    errors: Sequence[str]  # of spaces that could not be studied
