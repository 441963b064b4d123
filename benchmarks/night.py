"""Replays recorded sweeps as the kernels of one model, and sets a shared budget beside an even split.

python -m benchmarks.night SILICON_FOLDER [SEEDS]
"""

from __future__ import annotations

import contextlib
import io
import random
import statistics
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna

from autotune.replay_file import Sweep, read_replay
from autotune.tuning.options import Options
from autotune.tuning.planning import plan_sweep
from autotune.tuning.resources import Resources
from autotune.tuning.schedule import saving_per_trial
from autotune.tuning.tuner import Tuner

CALLS = (1, 1, 2, 6, 32)
BUDGETS = (0.5, 1, 2, 4)  # trials a kernel, after its baseline


def as_kernel(sweep: Sweep, chance: random.Random) -> Sweep:
    """The sweep with a call count, and one of its working configs as the model's."""
    working = [row for row, result in enumerate(sweep.results) if result.status == "ok"]
    return replace(sweep, calls=chance.choice(CALLS), baseline=chance.choice(working))


def savings(model: dict[Path, Sweep], shared: bool, seed: int) -> list[float]:
    """The saving per inference at each of `BUDGETS`, as a share of the most that can be saved."""
    today = [sweep.results[sweep.baseline or 0].latency_us or 0 for sweep in model.values()]
    least = [
        min(time for status, time, _ in sweep.results if status == "ok" and time) for sweep in model.values()
    ]
    calls = [sweep.calls for sweep in model.values()]

    def saved(times: list[float]) -> float:
        return sum(count * (before - after) for count, before, after in zip(calls, today, times, strict=True))

    found = []
    with TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        options = Options(seed=seed, db=f"{folder}/results.db")
        resources = Resources(options, "replay")
        tuners = [Tuner(plan_sweep(sweep, path), options, resources) for path, sweep in model.items()]
        for tuner in tuners:
            tuner.loop.search(trials=0)
        in_turn = random.Random(seed).sample(tuners, len(tuners))
        for spent in range(1, round(BUDGETS[-1] * len(tuners)) + 1):
            waiting = [tuner for tuner in in_turn if len(tuner.trials) < tuner.plan.listed]
            turn = max(waiting, key=saving_per_trial if shared else lambda tuner: -len(tuner.trials))
            turn.loop.search(trials=1)
            if spent in [round(budget * len(tuners)) for budget in BUDGETS]:
                best = [tuner.trials.fastest.latency_us or 0 for tuner in tuners if tuner.trials.fastest]
                found.append(saved(best) / saved(least))
        resources.cleanup.close()
    return found


def main(folder: Path, seeds: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sweeps = {path: read_replay(path) for path in sorted(folder.glob("*.csv*"))}
    chances = [random.Random(seed) for seed in range(seeds)]
    models = [{path: as_kernel(sweep, chance) for path, sweep in sweeps.items()} for chance in chances]
    print(f"{'trials a kernel':<16}" + "".join(f"{budget:>8}" for budget in BUDGETS))
    for name, shared in (("even split", False), ("shared", True)):
        results = [savings(model, shared, seed) for seed, model in enumerate(models)]
        print(
            f"{name:<16}"
            + "".join(f"{statistics.mean(column):>8.1%}" for column in zip(*results, strict=True))
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 5)
