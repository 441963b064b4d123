"""What running a config showed."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field

ACCURATE = ("ok", "not_identical")  # these ran rightly, and so were timed
HAZARDS = ("hang", "crash")
UNFINISHED = ("running", "interrupted")
BLAMELESS = ("ok", "unsupported", *UNFINISHED)  # any other status is a fault of the config


class Cause(enum.Enum):
    """Of a failure that spoils the process in which it happens."""

    FREED_INPUT = enum.auto()
    TRACE_OVERFLOW = enum.auto()


@dataclass(frozen=True)
class Figures:
    """How one output on one input set compares with the reference and with the baseline's bits.

    The errors are None on a set that serves bit-identity alone. Figures that the first release stored
    have nothing after `max_error`.
    """

    inputs: str
    output: str
    elements: int
    differing: int
    pcc: float | None = None
    rel_l2: float | None = None
    max_error: float | None = None  # as a share of the reference's largest value
    gate: str | None = None  # the output's own; None where the run's applies
    max_abs: float | None = None  # the largest absolute error
    mean_abs: float | None = None
    misrounded: int | None = None  # elements that are not the reference, rounded to the output's precision
    max_change: float | None = None  # the largest absolute difference from the baseline
    worst_at: str = ""  # the tiles and cores with the largest errors
    differing_at: str = ""  # those whose bits are not the baseline's


@dataclass(frozen=True)
class Outcome:
    """What running a config showed. `failure` is a status that no choice of gate or limit can change."""

    failure: str | None = None
    reason: str = ""
    figures: Sequence[Figures] = ()
    complete: bool = False  # it got as far as the checking trace and the timing
    latency_us: float | None = None
    spread_us: float | None = None
    calls: int = 0  # traced calls that were checked; after a failure, those reached
    needs_retry: bool = False  # a failure in the model that only `check --retry` can clear
    digest: str = ""  # of the outputs' bits
    log: str = ""
    cause: Cause | None = field(default=None, compare=False)  # for the runner; it is not stored
