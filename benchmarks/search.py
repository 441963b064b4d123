"""Runs our search beside its peers on recorded sweeps.

    python -m benchmarks.search DATA [--seeds 30]

DATA holds `gpu/` and `silicon*/`, with sweeps in the replay format; either may be missing. Simulated
annealing needs `kernel_tuner==1.5.0`, and is left out without it.
"""

from __future__ import annotations

import argparse
import importlib.util
import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, permutations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from autotune.errors import UsageError
from autotune.ops.linear.latency import replay_prior
from autotune.replay_file import Sweep, read_replay
from autotune.search import make_sampler
from autotune.tuning.picker import GAIN, Plateau

Curves = NDArray[np.float64]
TRIALS = 200
WARM_SEED = 10_000  # the first; the constants were chosen with lower ones
AMD = re.compile(r"_(mi|w|rx)\d")  # in a sweep's name. The other GPUs are NVIDIA's.
MARKS = (25, 50, 100, 200)
LABELS = {
    "pool": "ttnn-autotune",
    "annealing": "Kernel Tuner annealing",
    "tpe": "Optuna TPE, valid rows only",
    "random": "Random",
}


def picks(
    name: str,
    sweep: Sweep,
    seed: int,
    prior: Callable[[int], Any] | None = None,
    hints: Sequence[Mapping[int, float]] = (),
) -> Iterator[int]:
    sampler = make_sampler(name, sweep.pool, seed=seed, prior=prior)
    sampler.hint(hints)
    while (row := sampler.propose()) is not None:
        yield row
        result = sweep.results[row]
        sampler.observe(row, result.latency_us, rejected=result.status != "ok")


def annealing(sweep: Sweep) -> Callable[[int], Iterable[int]]:
    """Kernel Tuner's own strategy with its defaults, charged only for distinct, valid configs."""
    from kernel_tuner import util
    from kernel_tuner.interface import Options
    from kernel_tuner.searchspace import Searchspace
    from kernel_tuner.strategies import simulated_annealing

    pool = sweep.pool
    configs = [dict(pool[row].params) for row in range(len(pool))]
    values = {name: sorted(column) for name, column in zip(pool.names[1:], pool.values[1:], strict=True)}
    row_of = {tuple(config.values()): row for row, config in enumerate(configs)}
    cache = {"tune_params": values, "cache": dict(enumerate(configs))}
    space = Searchspace(None, None, None, from_cache=cache)

    def tune(seed: int) -> Iterable[int]:
        random.seed(seed)
        np.random.seed(seed)
        tried: dict[int, None] = {}
        budget = util.TuningBudget(max_fevals=min(TRIALS, len(pool)))

        def measure(config: Any) -> dict[str, Any]:
            row = row_of[tuple(config)]
            budget.add_evaluations(row not in tried)
            tried[row] = None
            result = sweep.results[row]
            passed = result.status == "ok" and result.latency_us
            return {"time": result.latency_us} if passed else {"__error__": util.RuntimeFailedConfig()}

        runner = Options(run=lambda batch, _: list(map(measure, batch)), add_strategy_time=lambda _: None)
        options = Options(
            objective=["time"],
            objective_higher_is_better=[False],
            strategy_options=Options(max_fevals=TRIALS),
            budget=budget,
            verbose=False,
        )
        with np.errstate(over="ignore"):  # Its cost of a failure is the largest float.
            simulated_annealing.tune(space, runner, options)
        return tried

    return tune


def speeds(sweep: Sweep) -> Curves:
    """Each row's fraction of the optimum: the best time over its own, and zero for a failure."""
    times = np.array([(result.status == "ok" and result.latency_us) or np.inf for result in sweep.results])
    return times.min() / times


def curve(speed: Curves, rows: Iterable[int], trials: int) -> Curves:
    """The best fraction after each trial. A search that has found the optimum need not go on."""
    found = np.zeros(trials)
    for trial, row in enumerate(islice(rows, trials)):
        found[trial] = speed[row]
        if speed[row] == 1:
            break
    return np.maximum.accumulate(found)


def race(sweeps: dict[str, Sweep], seeds: dict[str, int]) -> dict[str, Curves]:
    """Curves by sampler, indexed by sweep, seed and trial."""
    curves = {}
    for name, count in seeds.items():
        runs = []
        for title, sweep in sweeps.items():
            print(f"{name}: {title}", file=sys.stderr)
            speed = speeds(sweep)
            tune = annealing(sweep) if name == "annealing" else None
            orders = (tune(seed) if tune else picks(name, sweep, seed) for seed in range(count))
            runs.append([curve(speed, order, TRIALS) for order in orders])
        curves[name] = np.array(runs)
    return curves


def table(header: list[object], rows: Iterable[Iterable[object]]) -> None:
    lines: list[Iterable[object]] = [header, ["---"] * len(header), *rows]
    for row in lines:
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row), "|")
    print(flush=True)


def report_race(titles: Iterable[str], curves: dict[str, Curves]) -> None:
    rows = []
    for name, runs in curves.items():
        by_seed = runs.mean(0)
        mean, error = by_seed.mean(0), by_seed.std(0) / np.sqrt(max(len(by_seed) - 1, 1))
        cells = [f"{mean[mark - 1]:.3f} ± {error[mark - 1]:.3f}" for mark in MARKS]
        rows.append([LABELS[name], len(by_seed), *cells, runs[:, :, -1].mean(1).min()])
    table(["Sampler", "Seeds", *(f"{mark} trials" for mark in MARKS), f"Worst space at {TRIALS}"], rows)
    ours = curves["pool"].mean(1)[:, [mark - 1 for mark in MARKS]]
    table(["Space", *MARKS], ([title, *row] for title, row in zip(titles, ours, strict=True)))


def report_warm(sweeps: dict[str, Sweep], seeds: int) -> None:
    """Each sweep after 100 trials on each other GPU. A sweep's name is its kernel's, `_` and its GPU's."""
    kernel = {name: name.partition("_")[0] for name in sweeps}
    pairs = [(one, other) for one, other in permutations(sweeps, 2) if kernel[one] == kernel[other]]
    runs: dict[tuple[str, str], list[Curves]] = defaultdict(list)
    speed = {name: speeds(sweep) for name, sweep in sweeps.items()}
    for seed in range(WARM_SEED, WARM_SEED + seeds):
        # A cold search is also the earlier study of the other GPUs, which search with other seeds.
        cold = {name: list(islice(picks("pool", sweeps[name], seed), 100)) for name in dict(pairs)}
        for number, (source, target) in enumerate(pairs, 1):
            earlier, sweep = sweeps[source], sweeps[target]
            found = {sweep.pool.find(earlier.pool[row]): speed[source][row] for row in cold[source]}
            rows = [row for row in found if row is not None]
            times = np.array([1 / found[row] if found[row] else np.inf for row in rows])
            orders: dict[str, Iterable[int]] = {
                "Cold": cold[target],
                "The earlier configs, fastest first": np.array(rows)[times.argsort()],
                "The best earlier config, in hindsight": [max(rows, key=speed[target].__getitem__)],
            }
            for start, told in [
                ("Warm", times),
                ("Reversed", np.where(np.isinf(times), times, 1 / times)),
                ("Shuffled", np.random.default_rng(seed).permutation(times)),
            ]:
                hints = [dict(zip(rows, told, strict=True))]
                orders[start] = picks("pool", sweep, seed + number * WARM_SEED, hints=hints)
            vendors = "Two vendors" if bool(AMD.search(source)) != bool(AMD.search(target)) else "One vendor"
            for start, order in orders.items():
                best = curve(speed[target], order, 50)
                for group in ("All", vendors, kernel[target]):
                    runs[group, start].append(best)
    lines = []
    for (group, start), curves in sorted(runs.items()):
        marks = np.array(curves)[:, [9, 24, 49]]
        errors = marks.reshape(seeds, -1, 3).mean(1).std(0) / np.sqrt(max(seeds - 1, 1))
        lines.append(
            [group, len(curves) // seeds, start, *map("{:.3f} ± {:.3f}".format, marks.mean(0), errors)]
        )
    table(["Group", "Pairs", "Start", "10 trials", "25", "50"], lines)


def report_settling(title: str, sweeps: dict[str, Sweep], seeds: int) -> None:
    """What `--until-settled` finds, and what it saves over trying every config."""
    rows = []
    for name, sweep in sweeps.items():
        speed, prior = speeds(sweep), None
        if sweep.fields.get("op"):
            prior = [
                *map(replay_prior(sweep.fields), map(sweep.pool.__getitem__, range(len(speed))))
            ].__getitem__
        close, trials = 0, 0
        for seed in range(seeds):
            plateau, best = Plateau(), 0.0
            for row in picks("pool", sweep, seed, prior):
                plateau.add(1 / speed[row] if speed[row] else None)
                best, trials = max(best, speed[row]), trials + 1
                if plateau.settled(len(speed), guided=prior is not None):
                    break
            close += best >= 1 / (1 + GAIN)
        rows.append((name, close / seeds, trials / seeds, len(speed)))
    share, spent, configs = np.mean([row[1:] for row in rows], 0)
    missed = [[name, float(close), round(trials), size] for name, close, trials, size in rows if close < 1]
    total = [f"All {len(rows)}, saving {1 - spent / configs:.0%}", share, round(spent), round(configs)]
    table([f"Until settled: {title}", "Runs within 1%", "Trials", "Configs"], [*missed, total])


def read_folders(data: Path, pattern: str) -> dict[str, Sweep]:
    paths = sorted(data.glob(f"{pattern}/*.csv*"))
    return {path.name.partition(".csv")[0]: read_replay(path) for path in paths}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--tpe-seeds", type=int, default=10, help="TPE is slow; 0 leaves it out")
    parser.add_argument("--only", choices=("gpu", "settling", "warm"))
    args = parser.parse_args()
    if args.seeds < 1:
        parser.error("--seeds must be 1 or more")
    try:
        gpu, silicon = read_folders(args.data, "gpu"), read_folders(args.data, "silicon*")
    except UsageError as error:
        parser.error(str(error))
    if not gpu and not silicon:
        parser.error(f"{args.data} has no sweeps in gpu/ or silicon/")
    threadpool_limits(1)
    for title, sweeps in (("silicon", silicon), ("GPU", gpu)):
        if sweeps and args.only in (None, "settling"):
            report_settling(title, sweeps, args.seeds)
    if gpu and args.only in (None, "warm"):
        report_warm(gpu, args.seeds)
    if gpu and args.only in (None, "gpu"):
        seeds = {**dict.fromkeys(LABELS, args.seeds), "tpe": min(args.tpe_seeds, args.seeds)}
        if importlib.util.find_spec("kernel_tuner") is None:
            print("Annealing is left out: pip install kernel_tuner==1.5.0", file=sys.stderr)
            seeds["annealing"] = 0
        report_race(gpu, race(gpu, {name: count for name, count in seeds.items() if count > 0}))


if __name__ == "__main__":
    main()
