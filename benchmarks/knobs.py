"""Studies 100 combinations of three knobs, of a made-up model whose every run has 3% noise.

python -m benchmarks.knobs [NIGHTS]

The plan, the sampler, the judge and the finals are those of `optimize --knob`. Only the model is not real.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import math
import random
import statistics
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from autotune.device.job import Device, LiveRunner
from autotune.model.checking.outputs import ModelGate
from autotune.model.knobs.study import SOAK_RUNS, candidate_of, plan_knobs, tune
from autotune.model.knobs.survey import Knob, Survey
from autotune.space.gates import Limits, Outcome
from autotune.space.pool import Candidate
from autotune.tuning.options import Options

NOISE = 0.03
VALUES = {"kernels:KB": (2, 4, 8, 16, 32), "kernels:PAIRS": (0, 1, 2, 3, 4), "kernels:LA": (1, 2, 3, 4)}


class NoisyModel(LiveRunner):
    def __init__(self, truth: Mapping[Candidate, float], chance: random.Random) -> None:
        self._truth, self._chance = truth, chance
        self.runs: list[float] = []  # the true time of each

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        return self.sample(candidate)

    def sample(self, candidate: Candidate) -> Outcome:
        self.runs.append(self._truth[candidate])
        return Outcome(complete=True, latency_us=self.runs[-1] * self._chance.lognormvariate(0, NOISE))

    def soak(self, candidate: Candidate, limits: Limits, calls: int, seconds: float) -> Outcome:
        self.runs += [self._truth[candidate]] * SOAK_RUNS
        return Outcome(complete=True, calls=SOAK_RUNS)


def night(db: Path, seed: int, depth: float) -> tuple[bool, float, float, int]:
    """Whether a win was claimed, the winner's time over the best, the first run within 1%, and all runs.

    The times form a bowl of this `depth`, whose axes interact. With 0 all are equal.
    """
    chance = random.Random(seed)
    knobs = [Knob(name, chance.choice(values)).trying(values) for name, values in VALUES.items()]
    centre, truth = [chance.random() for _ in knobs], {}
    for values in itertools.product(*VALUES.values()):
        places = (
            listed.index(value) / (len(listed) - 1)
            for value, listed in zip(values, VALUES.values(), strict=True)
        )
        x, y, z = (place - middle for place, middle in zip(places, centre, strict=True))
        truth[candidate_of(knobs, values)] = 1000 * (1 + depth * (x * x + y * y + z * z + x * y - y * z))
    model, found = NoisyModel(truth, chance), Survey(knobs, Device("blackhole", "12x10"), "")
    plan = plan_knobs(found, model, ModelGate(), "card", ["model"])
    options = Options(device="card", db=db, seed=seed, until_settled=True)
    with contextlib.redirect_stderr(io.StringIO()):
        winner = tune(plan, options, threading.Event(), math.inf, math.inf).winners.best
    db.unlink()
    assert winner is not None
    best = min(truth.values())
    near = next((run for run, time in enumerate(model.runs, 1) if time <= 1.01 * best), math.inf)
    return not winner.is_baseline, truth[winner.candidate] / best, near, len(model.runs)


def main(nights: int) -> None:
    with TemporaryDirectory() as folder:
        flat = [night(Path(folder, f"flat{seed}.db"), seed, 0) for seed in range(nights)]
        print(f"All are equal: a win is claimed in {sum(row[0] for row in flat)} of {nights} nights.")
        _, ratios, near, runs = zip(
            *(night(Path(folder, f"{seed}.db"), seed, 0.3) for seed in range(nights)), strict=True
        )
    print(
        f"A bowl: the winner is within 1% of the best in {sum(r <= 1.01 for r in ratios)} of {nights} nights,"
    )
    print(f"  and at worst {max(ratios) - 1:.1%} from it.")
    print(f"  Runs of the model until one is within 1%: median {statistics.median(near):.0f}.")
    print(f"  Runs with the finals and the soak: median {statistics.median(runs):.0f}, most {max(runs)}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
