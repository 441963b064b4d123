"""Replays recorded sweeps with noise and drift, and sets the finals beside picking the minimum.

python -m benchmarks.finals SILICON_FOLDER [SEEDS]
"""

from __future__ import annotations

import math
import random
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from autotune.judge.results import front_runners
from autotune.replay_file import read_replay
from autotune.tuning.race_and_duel import Contest

NOISE = 0.03  # standard deviation of every sample
DRIFT, DRIFT_PERIOD = 0.03, 400  # a sine wave's amplitude, and its period in samples


def night(truth: Sequence[float], baseline: int, seed: int) -> tuple[int, int, int]:
    """The finals' winner, the config with the least single sample, and the samples that the finals took."""
    chance = random.Random(seed)
    phase, taken = chance.uniform(0, 2 * math.pi), 0

    def sample(config: int) -> float:
        nonlocal taken
        taken += 1
        drift = 1 + DRIFT * math.sin(phase + 2 * math.pi * taken / DRIFT_PERIOD)
        return truth[config] * drift * chance.lognormvariate(0, NOISE)

    searched = {config: sample(config) for config in chance.sample(range(len(truth)), len(truth))}
    contest = Contest(sample, seed)
    champion, _ = contest.race(
        front_runners({config: time for config, time in searched.items() if config != baseline})
    )
    assert champion is not None
    winner = champion if contest.duel(champion, baseline).won else baseline
    return winner, min(searched, key=searched.__getitem__), taken - len(truth)


def main(folder: Path, seeds: int) -> None:
    sweeps = [
        [time for status, time, _ in read_replay(path).results if status == "ok" and time]
        for path in sorted(folder.glob("*.csv*"))
    ]
    runs = [(truth, index * seeds + seed) for index, truth in enumerate(sweeps) for seed in range(seeds)]
    rows: dict[str, list[list[bool]]] = {}
    samples = []
    for truth, seed in runs:
        best = truth.index(min(truth))
        *picks, _ = night(truth, best, seed)
        rows.setdefault("win claimed; the baseline is the best", []).append([pick != best for pick in picks])
        *picks, _ = night([1.0] * len(truth), 0, seed)
        rows.setdefault("win claimed; all configs are equal", []).append([pick != 0 for pick in picks])
        *picks, taken = night(truth, random.Random(seed).randrange(len(truth)), seed)
        rows.setdefault("within 1% of the best; a random baseline", []).append(
            [truth[pick] <= 1.01 * truth[best] for pick in picks]
        )
        samples.append(taken)
    print(f"{len(runs)} runs of {len(sweeps)} sweeps{'finals':>27}{'minimum':>10}")
    for name, outcomes in rows.items():
        print(
            f"{name:<42}"
            + "".join(f"{statistics.mean(column):>10.1%}" for column in zip(*outcomes, strict=True))
        )
    print(f"samples in the finals: median {statistics.median(samples):.0f}, most {max(samples)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 20)
