"""What running a config showed, the limits that its figures must meet, and the status that follows."""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from autotune.errors import UsageError

ACCURATE = ("ok", "not_identical")  # these ran rightly, and so were timed
HAZARDS = ("hang", "crash")
UNFINISHED = ("running", "interrupted")
BLAMELESS = ("ok", "unsupported", *UNFINISHED)  # any other status is a fault of the config
# What a config is put through. A proof records these names, so that a later check shows as missing.
FIRST_CHECKS = ("layout", "accuracy", "identity", "trace", "soak")  # those of the first release
CHECKS = (*FIRST_CHECKS, "padding", "intact", "activations", "untraced_soak")
# PCC cannot see a gain error, and a baseline has no other baseline to be held to.
BASELINE_MAX_REL_L2 = 0.1
# A baseline that happens to be exact still leaves room for float32's own rounding.
ERROR_FLOOR = 1e-7
ERRORS = {"rel_l2": "relative L2 error", "max_error": "maximum error"}
Anchor = dict[str, dict[str, float]]


class Cause(enum.Enum):
    """Of a failure that spoils the process in which it happens."""

    FREED_INPUT = enum.auto()
    TRACE_OVERFLOW = enum.auto()
    REGISTER_OVERRUN = enum.auto()  # which stops the simulator


@dataclass(frozen=True)
class Figures:
    """How one output on one input set compares with the reference and with the baseline's bits.

    The errors are None on a set that serves bit-identity alone, and where no reference is known. Figures
    that the first release stored have nothing after `max_error`.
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


class Rejected(Exception):
    """A config failed a gate that needs no limits."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Limits:
    """`anchor` is the first baseline's worst errors by output; it is empty while that is judged."""

    min_pcc: float
    error_factor: float
    anchor: Anchor = field(default_factory=dict)

    def limit(self, output: str, error: str) -> float:
        if output not in self.anchor:
            return BASELINE_MAX_REL_L2 if error == "rel_l2" else float("inf")
        return self.error_factor * max(self.anchor[output][error], ERROR_FLOOR)

    def breach(self, figures: Iterable[Figures]) -> str | None:
        """The first limit that these figures break."""
        for item in figures:
            if item.pcc is None:
                continue
            where = f"{item.output} on the {item.inputs} inputs"
            if item.worst_at:
                where += f"; it is worst in {item.worst_at}"
            if not item.pcc >= self.min_pcc:
                return f"PCC {item.pcc:.6f} is below {self.min_pcc:g} for {where}"
            for error, words in ERRORS.items():
                value, limit = getattr(item, error), self.limit(item.output, error)
                if not value <= limit:
                    return f"{words} {value:.3g} is above {limit:.3g} for {where}"
        return None


def require_valid_pcc(min_pcc: float | None) -> None:
    if min_pcc is not None and not -1 <= min_pcc <= 1:
        raise UsageError("--min-pcc must be between -1 and 1.")


def anchor_of(figures: Iterable[Figures]) -> Anchor:
    anchor: Anchor = {}
    for item in figures:
        if item.pcc is not None:
            worst = anchor.setdefault(item.output, dict.fromkeys(ERRORS, 0.0))
            worst.update({error: max(worst[error], getattr(item, error)) for error in ERRORS})
    return anchor


def checked_against(figures: Sequence[Figures]) -> str | None:
    """What a baseline's figures say that its study's results can be held to."""
    if not figures:
        return None
    return "reference" if anchor_of(figures) else "baseline"


def assess(outcome: Outcome, limits: Limits, gate: str) -> tuple[str, str]:
    """A trial's status and the reason for it. `gate` applies to the outputs that have none of their own."""
    if outcome.failure:
        return outcome.failure, outcome.reason
    if breach := limits.breach(outcome.figures):
        return "inaccurate", breach
    if not outcome.complete:
        return "interrupted", "passes today's limits, but was cut short under earlier ones"
    exact = [item for item in outcome.figures if (item.gate or gate) == "exact"]
    worst = max(exact, key=lambda item: item.differing, default=None)
    if not (worst and worst.differing):
        return "ok", ""
    elements = f"{worst.differing:,} of {worst.elements:,} elements of {worst.output}"
    where = f"on the {worst.inputs} inputs" + (f", in {worst.differing_at}" if worst.differing_at else "")
    return "not_identical", f"{elements} differ from the baseline's bits {where}"
