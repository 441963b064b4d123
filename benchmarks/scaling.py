"""Compares eight workers with one, on trials that take a second.

python -m benchmarks.scaling
"""

from __future__ import annotations

import time
from datetime import datetime

from benchmarks.harness import commands, support

TRIALS = 240


def measure(workers: int) -> tuple[float, float]:
    """Seconds from the first trial's start to the last one's end, and for the whole command."""
    with commands(fake_cards=workers) as run:
        args = [*support.faulty("none", us=range(50, 50 + TRIALS)), "--set", "pause=1"]
        start = time.monotonic()
        run.study(*args, "--cards", ",".join(map(str, range(workers))))
        whole = time.monotonic() - start
        (row,) = run.sql(
            "SELECT min(started_at) a, max(finished_at) b, count(*) n FROM results WHERE trial > 0"
        )
    assert row["n"] == TRIALS
    return (datetime.fromisoformat(row["b"]) - datetime.fromisoformat(row["a"])).total_seconds(), whole


def main() -> None:
    (one, one_whole), (eight, eight_whole) = measure(1), measure(8)
    print(
        f"{TRIALS} trials: {one:.1f} s on one worker, {eight:.1f} s on eight: {one / eight:.2f} times as fast"
    )
    print(f"with start-up and the finals: {one_whole:.1f} s and {eight_whole:.1f} s")


if __name__ == "__main__":
    main()
