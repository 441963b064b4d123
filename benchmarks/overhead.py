"""The tuner's own time a trial, storage included, beside stock TPE on SQLite; and its start-up times.

python -m benchmarks.overhead SWEEP.csv.gz
"""

from __future__ import annotations

import os
import sys
import time
from datetime import datetime
from pathlib import Path

import optuna

from autotune.replay_file import read_replay
from autotune.space.pool import Candidate
from benchmarks.harness import commands

WINDOW = 100  # the last trials, over which the time is averaged


def ours(sweep: Path, trials: int) -> tuple[float, float]:
    """Milliseconds a trial, and the peak memory in MB. A replayed trial itself costs nothing."""
    with commands() as run, open(os.devnull, "w") as nowhere:
        process = run.start(
            "study", "--replay", sweep.resolve(), "--trials", trials, stdout=nowhere, stderr=nowhere
        )
        _, status, usage = os.wait4(process.pid, 0)
        ends = [datetime.fromisoformat(row["finished_at"]) for row in run.results()]
    assert status == 0 and len(ends) == trials
    return (ends[-1] - ends[-1 - WINDOW]).total_seconds() * 1000 / WINDOW, usage.ru_maxrss / 1024


def stock_tpe(path: Path, trials: int) -> float:
    sweep = read_replay(path)
    variant, *choices = sweep.pool.values

    def objective(trial: optuna.Trial) -> float:
        named = zip(sweep.pool.names[1:], choices, strict=True)
        params = {name: trial.suggest_categorical(name, values) for name, values in named}
        row = sweep.pool.find(Candidate(str(variant[0]), params))  # type: ignore[arg-type]
        return (row is not None and sweep.results[row].latency_us) or 1e12

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with commands() as run:
        storage = f"sqlite:///{run.folder}/tpe.db"
        study = optuna.create_study(storage=storage, sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(objective, trials - WINDOW)
        start = time.monotonic()
        study.optimize(objective, WINDOW)
        return (time.monotonic() - start) * 1000 / WINDOW


def start_up(*args: str) -> float:
    """The median of five runs, in seconds."""
    times = []
    with commands() as run:
        for _ in range(5):
            start = time.monotonic()
            run(*args)
            times.append(time.monotonic() - start)
    return sorted(times)[2]


def main(sweep: Path) -> None:
    for args in (("study", "--help"), ("study", "--list"), ("study", "fc2", "--list")):
        print(f"{' '.join(args)}: {start_up(*args):.2f} s")
    print(f"stock TPE at 500 trials: {stock_tpe(sweep, 500):.1f} ms a trial")
    for trials in (500, 5000):
        print("ours at {} trials: {:.1f} ms a trial, {:.0f} MB".format(trials, *ours(sweep, trials)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
