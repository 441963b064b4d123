"""`Plan`: all that the loop needs to know of one study, whether of a space or of a recorded sweep."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotune.device.base import Runner
from autotune.space.pool import Candidate, Mask, Pool

UNDESCRIBED: Mapping[str, Any] = {"ranked": True, "drop_in": False, "changes": [], "recipe": {}}


@dataclass
class Plan:
    facts: dict[str, Any]  # the study's columns
    runners: Sequence[Runner]
    pool: Pool
    listed: int  # the rows to search; a baseline outside them comes after
    baseline: Candidate | None
    describe: Callable[[Candidate], Mapping[str, Any]]  # a trial's columns that need no run
    prior: Callable[[Candidate], float | None] | None
    drop_in: Mask
    numerics: NDArray[np.intp]
    first: Sequence[int] = ()
    notes: list[str] = field(default_factory=list)  # warnings, for the start and for the summary
