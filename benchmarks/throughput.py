"""What a long-lived worker and compile-ahead save, on the simulator and the mock. All times are the host's.

python -m benchmarks.throughput
"""

from __future__ import annotations

import os
import statistics
import threading
import time
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from autotune.device.compile_ahead import CompileAhead
from autotune.device.job import Job, Request, Supervision
from autotune.device.runner import DeviceRunner
from autotune.device.worker.loaded import LoadedSpace
from autotune.hardware import hardware
from autotune.space.loader import find_spaces, load_space
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.tuning.resources import take_slots
from benchmarks.harness import commands

SHAPE = {"m": [64], "k": [128], "n": [128]}
TRIALS, ALONE, AHEAD = 40, 5, 5


def trials_a_minute() -> tuple[float, float]:
    """In one study, start-up included; and with a command for each config."""
    args = [
        "linear",
        "--device",
        "sim",
        "--variant",
        "mcast2d",
        *(f"--set={k}={v[0]}" for k, v in SHAPE.items()),
    ]
    with commands() as run:
        run("study", *args, "--trials", TRIALS, "--db", "warm-up.db")
        start = time.monotonic()
        run("study", *args, "--trials", TRIALS)
        together = time.monotonic() - start
        start = time.monotonic()
        for trials in range(2, 2 + ALONE):  # each command adds one config to the study
            run("study", *args, "--trials", trials, "--db", "alone.db")
        return 60 * TRIALS / together, 60 * ALONE / (time.monotonic() - start)


def first_call(runner: DeviceRunner, config: Candidate) -> float:
    outcome = runner.starter.ask(Request(LoadedSpace.compile, config))
    assert outcome.latency_us is not None, outcome.reason
    return outcome.latency_us / 1e6


def first_calls() -> tuple[list[float], list[float]]:
    """Seconds for configs that nobody has compiled, and for ones compiled ahead, with a mock as the card."""
    (path,) = find_spaces(["linear"])
    pool, _ = Task(load_space(path), hardware(), SHAPE).valid_configs(["mcast2d"])
    cold, *configs = [pool[row] for row in range(0, len(pool), len(pool) // (2 * AHEAD + 1))]
    with ExitStack() as cleanup:
        (slot,) = take_slots("mock", [], cleanup)
        runner = DeviceRunner(Job(path, "mock", SHAPE), slot, Supervision(threading.Event(), print))
        cleanup.callback(runner.rest)
        runner.open()
        runner.starter.ask(Request(LoadedSpace.prepare))
        runner.starter.ask(Request(LoadedSpace.compile, cold))
        plain = [first_call(runner, config) for config in configs[0 : 2 * AHEAD : 2]]
        ahead = CompileAhead(runner, 1)
        cleanup.callback(ahead.close)
        for config in configs[1 : 2 * AHEAD : 2]:
            ahead.expect(config).result(600)
        return plain, [first_call(runner, config) for config in configs[1 : 2 * AHEAD : 2]]


def main() -> None:
    together, alone = trials_a_minute()
    print(f"{together:.1f} trials a minute, {alone:.1f} with a process each: {together / alone:.1f} times")
    with TemporaryDirectory() as os.environ["AUTOTUNE_CACHE"]:
        for name, seconds in zip(("without", "with"), first_calls(), strict=True):
            median = statistics.median(seconds)
            print(f"first call {name} compile-ahead: median {median:.3f} s, most {max(seconds):.3f} s")


if __name__ == "__main__":
    main()
