"""Trace capture, and timing by replay."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from autotune.device.failures import TRACE_REGION
from autotune.lazy import ttnn

Replay = Callable[[int], None]

CLEARLY_SLOW = 1.3  # times the best so far
SAMPLES_IF_SLOW = 3
SAMPLE_SECONDS = 0.25  # a slow op gets fewer calls in its trace, so that a sample takes about this


@dataclass(frozen=True)
class Repeats:
    calls: int  # in the timing trace
    replays: int  # of it between two readings of the clock
    samples: int
    checked_calls: int  # in the checking trace
    checked_replays: int


REPEATS = {
    "card": Repeats(calls=32, replays=4, samples=15, checked_calls=8, checked_replays=8),
    "sim": Repeats(calls=1, replays=1, samples=1, checked_calls=2, checked_replays=1),
}


@contextmanager
def traced(device: Any, body: Callable[[], object]) -> Iterator[Replay]:
    """Capture `body`, and yield a function that replays it and waits. The trace never stays open."""
    trace = ttnn.begin_trace_capture(device, cq_id=0)

    def replay(times: int) -> None:
        for _ in range(times):
            ttnn.execute_trace(device, trace, cq_id=0, blocking=False)
        ttnn.synchronize_device(device)

    try:
        try:
            body()
        except BaseException:
            with suppress(RuntimeError):  # the body's error is the one to report
                ttnn.end_trace_capture(device, trace, cq_id=0)
            raise
        ttnn.end_trace_capture(device, trace, cq_id=0)
        yield replay
    finally:
        ttnn.release_trace(device, trace)


def time_call(
    device: Any, call: Callable[[], object], repeats: Repeats, call_seconds: float, best_us: float | None
) -> tuple[float, float]:
    """The median time of a warm call inside a trace, and its interquartile range, in microseconds."""
    affordable = int(SAMPLE_SECONDS / repeats.replays / max(call_seconds, 1e-9))
    calls = max(1, min(repeats.calls, affordable))

    def body() -> None:
        for _ in range(calls):
            call()  # dropping the outputs frees them

    while True:
        try:
            with traced(device, body) as replay:
                return time_replays(replay, calls, repeats, best_us)
        except RuntimeError as error:
            if calls == 1 or not TRACE_REGION.search(str(error)):
                raise
            calls //= 2


def time_replays(replay: Replay, calls: int, repeats: Repeats, best_us: float | None) -> tuple[float, float]:
    if repeats.samples > 1:
        replay(1)  # a warm-up
    samples: list[float] = []
    while len(samples) < repeats.samples:
        start = time.perf_counter()
        replay(repeats.replays)
        samples.append((time.perf_counter() - start) * 1e6 / (calls * repeats.replays))
        if best_us and len(samples) >= SAMPLES_IF_SLOW and min(samples) > CLEARLY_SLOW * best_us:
            break
    if len(samples) == 1:
        return samples[0], 0.0
    low, median, high = statistics.quantiles(samples, method="inclusive")
    return median, high - low
