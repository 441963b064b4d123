"""Tells ttnn's failures apart. They are plain `RuntimeError`s or a lost worker, so only their text can."""

import enum
import re
import traceback

from autotune.space.gates import Cause, Outcome, Rejected

TRACE_REGION = re.compile(r"trace_region_size|trace region|Creating trace buffers of size", re.IGNORECASE)
OP_CHECK = re.compile(r"TT_FATAL @ \S*/operations/")
FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded")
DEVICE_TIMEOUT = re.compile(r"TIMEOUT: device timeout")
AWAITED_LOCK = re.compile(r"Waiting for lock '(CHIP_IN_USE[^'\s]*)'?(?:.*PID: (\d+))?")
SIMULATOR_LIMIT = re.compile(
    r"((Unsupported|Unimplemented|Untested)Functionality|MissingSpecification|AssertionFailure).*"
)
SIMULATOR_FAULT = re.compile(r"(UndefinedBehavior|UnpredictableValueUsed|NonContractualBehavior).*")
REGISTER_ROW = re.compile(r"Functionality: .*\bdst_row=(\d+).*")
REGISTER_ROWS = 512  # of float32, and twice as many of bfloat16
WORMHOLE_HINT = " (Wormhole's stops so under fp32 accumulation; try --set fp32_acc=false)"

_KINDS = (
    (FULL_DISK, "interrupted", "the disk is full"),
    (TRACE_REGION, "unsupported", "the tuner's trace region is too small, which is no fault of the config"),
    (re.compile(r"beyond max L1 size"), "l1_overflow", "never fits in L1"),
    (re.compile(r"clash with L1 buffers"), "l1_overflow", "does not fit beside the tensors resident in L1"),
    (re.compile(r"Out of Memory.* L1 "), "l1_overflow", "a tensor does not fit in L1"),
    (re.compile(r"Failed to generate binaries|build failed"), "compile_error", "a kernel did not compile"),
    (DEVICE_TIMEOUT, "hang", "ttnn timed out"),
    (re.compile(r"TT_FATAL|TT_THROW"), "invalid", "ttnn refused it"),
)


class Obstacle(enum.Enum):
    LOCKED = "another process has the card's lock, for which ttnn would wait for ever"
    BUSY = "the driver says that the card is in use"
    ABSENT = "ttnn finds no card"
    WEDGED = "the card hangs, does not start its firmware or adds wrongly"
    REFUSED = "opening raises something else, for which the opener or its options may be to blame"
    BASELINE = "the card seems healthy, but the baseline's bits have changed"
    SPACE = "the space's own code loses the worker"


_OBSTACLES = (
    (re.compile(r"resource busy|CHIP_IN_USE", re.IGNORECASE), Obstacle.BUSY),
    (re.compile(r"No chips detected|No such device|/dev/tenstorrent", re.IGNORECASE), Obstacle.ABSENT),
    (re.compile(r"health check|initialize FW|Timeout|timed out|0xffffffff", re.IGNORECASE), Obstacle.WEDGED),
)


def obstacle_in(text: str) -> Obstacle:
    """Why the device did not open, by ttnn's error."""
    return next((obstacle for pattern, obstacle in _OBSTACLES if pattern.search(text)), Obstacle.REFUSED)


class WorkerLost(Rejected):
    """The worker missed a deadline or died. It has been stopped."""

    def as_outcome(self, log: str) -> Outcome:
        """The simulator ends the process both on what it lacks and on what a kernel must not do."""
        if (overrun := REGISTER_ROW.search(log)) and int(overrun[1]) >= REGISTER_ROWS:
            reason = "it overruns a core's registers, as too large a sub-block does, and stops the simulator"
            return Outcome("inaccurate", reason, cause=Cause.REGISTER_OVERRUN)
        if limit := SIMULATOR_LIMIT.search(log):
            hint = WORMHOLE_HINT if "tensix_unpacr: cfg_context_id" in limit[0] else ""
            reason = f"beyond the simulator, which is no fault of the config: {limit[0][:300]}{hint}"
            return Outcome("unsupported", reason)
        if fault := SIMULATOR_FAULT.search(log):
            return Outcome("crash", f"the simulator stopped it: {fault[0][:300]}")
        return Outcome("hang" if DEVICE_TIMEOUT.search(log) else self.status, str(self))


def as_outcome(error: Exception) -> Outcome:
    """An exception from a trial, as the trial's result."""
    if isinstance(error, Rejected):
        return Outcome(error.status, str(error))
    traceback.print_exception(error)
    for pattern, status, meaning in _KINDS:
        if pattern.search(str(error)):
            cause = Cause.TRACE_OVERFLOW if pattern is TRACE_REGION else None
            return Outcome(status, f"{meaning}: {gist(error)}", cause=cause)
    return Outcome("invalid", f"{type(error).__name__}: {gist(error)}")


def overflows_l1(text: str) -> bool:
    return any(pattern.search(text) for pattern, status, _ in _KINDS if status == "l1_overflow")


def gist(error: BaseException) -> str:
    """An error's own words, without ttnn's source location and backtrace."""
    text = str(error).partition("backtrace:")[0]
    if compiler_error := re.search(r"error: .*", text):
        text = compiler_error[0]
    elif reason := text.partition("info:")[2]:
        text = reason
    return " ".join(text.split())[:400]
