"""What running a config showed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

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
    gate: str | None = None  # the output's own; None where the run's applies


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
    digest: str = ""  # of the outputs' bits
    log: str = ""
