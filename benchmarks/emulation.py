"""Compares the emulation's verdicts with the simulator's, on seeded configs across shapes and precisions.

    python -m benchmarks.emulation [--configs 60] [--seed 0]

Both sides are the product's own runners, with the gates of a study. It also counts how often equal
`numerics` keys meant equal bits. A config takes the simulator some ten seconds, mostly to compile.
"""

from __future__ import annotations

import argparse
import random
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from autotune.device.estimate import EstimateRunner
from autotune.device.job import Job, Runner, Supervision
from autotune.device.runner import DeviceRunner
from autotune.device.slot import Slot
from autotune.hardware import hardware
from autotune.ops.linear import numerics, plan_of
from autotune.space.gates import Limits, Outcome, anchor_of, assess
from autotune.space.loader import load_space
from autotune.space.pool import Candidate
from autotune.space.task import Task

PROBLEMS: list[dict[str, Any]] = [
    {"m": 64, "k": 5120, "n": 128, "bias": True, "gelu_before": True, "out_memory": "block"},
    {"m": 96, "k": 1280, "n": 160, "weight_dtype": "bfloat16", "fidelity": "HiFi4"},
    {"m": 1, "k": 1024, "n": 512, "bias": True, "activation": "silu"},
    {"m": 150, "k": 500, "n": 70, "fp32_acc": False, "out_dtype": "bfloat8_b", "bias": True},
    {"m": 64, "k": 768, "n": 128, "weight_dtype": "bfloat4_b", "fidelity": "LoFi", "fp32_acc": False},
    {"m": 64, "k": 256, "n": 64, "batch": 4, "weight_batch": 4, "in_dtype": "bfloat8_b", "packer_acc": False},
]  # fmt: skip
SPACE = """from autotune.ops.linear import guess, linear_space
space = linear_space(**{fields!r})
space.baseline(lambda p: guess("mcast2d", p, in0_block_w=4))
"""


def draw(task: Task, baseline: Candidate, count: int, rng: random.Random) -> list[Candidate]:
    """Evenly by variant. Half keep the baseline's compute config, or nearly all would be inaccurate."""
    pool, _ = task.valid_configs(name for name in task.space.variants if name != "default")
    same = pool.where(**{name: baseline.params[name] for name in ("math_fidelity", "fp32_dest_acc_en")})
    masks = [mask for name in task.space.variants if (mask := pool.where(variant=name)).any()]
    drawn = {baseline: None}
    while len(drawn) <= count:
        mask = rng.choice(masks) & (same | (rng.random() < 0.5))
        drawn[pool[int(rng.choice(mask.nonzero()[0]))]] = None
    return list(drawn)[1:]


def verdicts(
    runner: Runner, baseline: Candidate, configs: Sequence[Candidate]
) -> Iterator[tuple[str, Outcome]]:
    first = runner.anchor(baseline, Limits(0.999, 2.0))
    if first.failure:
        raise SystemExit(f"The baseline {baseline} failed: {first.reason}")
    limits = Limits(0.999, 2.0, anchor_of(first.figures))
    for candidate in configs:
        runner.ready()
        outcome = runner.evaluate(candidate, limits, None)
        yield assess(outcome, limits, "exact")[0], outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--configs", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    pairs: Counter[tuple[str, str]] = Counter()
    keys: Counter[bool] = Counter()
    with tempfile.TemporaryDirectory() as name, (Path(name) / "lock").open("w") as lock:
        folder = Path(name)
        for index, fields in enumerate(PROBLEMS):
            path = folder / f"problem{index}.py"
            path.write_text(SPACE.format(fields=fields))
            task = Task(load_space(path), hardware())
            baseline = task.complete(task.ask("baseline"))
            configs = draw(task, baseline, len(range(index, options.configs, len(PROBLEMS))), rng)
            job, slot = Job(path, "sim", grid=task.hw.grid), Slot(name, None, lock.fileno())
            simulator = DeviceRunner(job, slot, Supervision(threading.Event(), print))
            expected = numerics(plan_of(baseline.variant, task.config(baseline)))
            print(fields, flush=True)
            try:
                sides = (verdicts(side, baseline, configs) for side in (EstimateRunner(task, {}), simulator))
                for candidate, (forecast, _), (status, outcome) in zip(configs, *sides, strict=True):
                    pairs[status, forecast] += 1
                    same_key = numerics(plan_of(candidate.variant, task.config(candidate))) == expected
                    as_keyed = same_key == (status == "ok")
                    keys[as_keyed] += 1
                    if status != forecast or not as_keyed:
                        print(f"  simulator {status}, emulation {forecast}, same key {same_key}: {candidate}")
                        print(f"    {outcome.reason or outcome.figures[-1]}", flush=True)
            finally:
                simulator.rest()
    for (status, forecast), count in sorted(pairs.items()):
        print(f"simulator {status}, emulation {forecast}: {count}")
    agreed = sum(count for (status, forecast), count in pairs.items() if status == forecast)
    print(f"The emulation gave the simulator's verdict on {agreed} of {pairs.total()} configs.")
    print(f"The numerics key told whether the bits were the baseline's on {keys[True]} of {keys.total()}.")


if __name__ == "__main__":
    main()
