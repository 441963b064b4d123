"""Tells ttnn's failures apart. All are plain `RuntimeError`s, so only their text can."""

from __future__ import annotations

import re
import traceback

from autotune.space.gates import Rejected
from autotune.space.outcome import Outcome

TRACE_REGION = re.compile(r"trace_region_size|trace region|Creating trace buffers of size", re.IGNORECASE)
OP_CHECK = re.compile(r"TT_FATAL @ \S*/operations/")
FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded")

_KINDS = (
    (FULL_DISK, "interrupted", "the disk is full"),
    (TRACE_REGION, "unsupported", "the tuner's trace region is too small, which is no fault of the config"),
    (re.compile(r"beyond max L1 size"), "l1_overflow", "never fits in L1"),
    (re.compile(r"clash with L1 buffers"), "l1_overflow", "does not fit beside the tensors resident in L1"),
    (re.compile(r"Out of Memory.* L1 "), "l1_overflow", "a tensor does not fit in L1"),
    (re.compile(r"Failed to generate binaries|build failed"), "compile_error", "a kernel did not compile"),
    (re.compile(r"TIMEOUT: device timeout"), "hang", "ttnn timed out"),
    (re.compile(r"TT_FATAL|TT_THROW"), "invalid", "ttnn refused it"),
)


def as_outcome(error: Exception) -> Outcome:
    """An exception from a trial, as the trial's result."""
    if isinstance(error, Rejected):
        return Outcome(error.status, str(error))
    traceback.print_exception(error)
    for pattern, status, meaning in _KINDS:
        if pattern.search(str(error)):
            return Outcome(status, f"{meaning}: {gist(error)}")
    return Outcome("invalid", f"{type(error).__name__}: {gist(error)}")


def gist(error: BaseException) -> str:
    """An error's own words, without ttnn's source location and backtrace."""
    text = str(error).partition("backtrace:")[0]
    compiler = re.search(r"error: .*", text)
    return " ".join((compiler[0] if compiler else text.partition("info:")[2] or text).split())[:400]
