"""Refits the linear estimate to recorded sweeps, and scores it.

    python -m benchmarks.estimate DATA [--folds 5]

DATA holds `silicon*/`, with sweeps in the replay format, and optionally `reference/` with
`matmul_2d_picks.csv` and `matmul_absolute.csv`. The last is never fitted. It prints the score of the
shipped constants, the cross-validated score of a refit with folds by shape, and the constants of a fit
to everything.
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.stats import spearmanr

from autotune.hardware import Hardware, hardware, tiles
from autotune.ops.linear import estimate
from autotune.ops.linear.latency import FITTED, Constants, Work, microseconds, replay_plans, work_of
from autotune.ops.linear.plan import likely_default
from autotune.ops.linear.problem import DEFAULTS
from autotune.ops.linear.validity import fits
from autotune.recipe import Data
from autotune.space.params import divisors, largest_divisor
from autotune.space.pool import Candidate

Times = NDArray[np.float64]
FIELDS = ("op", "arch", "device_grid", *DEFAULTS)
PREFILL, DECODE, PICKS = "silicon and silicon-2d", "silicon-decode", "matmul_2d_picks"
FULL_SWEEP = 10  # rows; one with fewer counts for less
CLEARLY = 1.05  # the ratio from which two times differ

# Round guesses. A fit that started from the shipped constants would have seen the folds it is tested on.
START = Constants(5, 90, 20, 40, 30, 100, 30, 500, 300, 0.01, 1, 1, 0.7, 500, 15, 0.1, 0.1, 0.1, 1, 3)


class Fit(NamedTuple):
    constants: Constants
    pipelined_us: float  # the host's share of a recorded time; a trace has none
    synced_us: float


@dataclass
class Sweep:
    group: str  # its folder, or the file of the picks
    shape: tuple[int, int, int]
    hw: Hardware
    work: Work  # of arrays, with a row for each config that ran
    variants: NDArray[Any]
    measured: Times
    clock: str  # `pipelined` or `synced` on the host, or `device`

    def beyond_a_trace_us(self, fitted: Fit) -> float:
        return {"pipelined": fitted.pipelined_us, "synced": fitted.synced_us, "device": -self.hw.op_gap_us}[
            self.clock
        ]

    def predict(self, fitted: Fit) -> Times:
        return np.asarray(microseconds(self.work, self.hw, fitted.constants)) + self.beyond_a_trace_us(fitted)


def stack(records: Sequence[Any]) -> Any:
    """One named tuple whose numbers are arrays, with a row for each of `records`."""
    if isinstance(records[0], tuple):
        return type(records[0])(*map(stack, zip(*records, strict=True)))
    return np.hstack(records).astype(float)


def sweep_of(table: pd.DataFrame, group: str, clock: str) -> Sweep:
    plans = []
    for row in table.to_dict("records"):
        given: Data = {
            name: int(item) if isinstance(item, float) else item
            for name, item in row.items()
            if pd.notna(item)
        }
        fields = {name: given.pop(name) for name in FIELDS if name in given}
        plans.append(likely_default(replay_plans(fields)(Candidate(given.pop("variant"), given))))
    op, work = plans[0].op, stack([work_of(item) for item in plans])
    return Sweep(
        group, (op.m, op.k, op.n), op.hw, work, table.variant.to_numpy(), table.latency_us.to_numpy(), clock
    )


def read_sweeps(data: Path) -> list[Sweep]:
    """A problem of the decode files or of the picks is one sweep, whatever its variants and files."""
    sweeps, decode = [], []
    for path in sorted(data.glob("silicon*/*.csv*")):
        table = pd.read_csv(path).query("status == 'ok'")
        if path.parent.name == DECODE:
            decode.append(table)
        else:
            sweeps.append(sweep_of(table, PREFILL, "synced" if "synced" in path.stem else "pipelined"))
    picks = [pd.read_csv(path) for path in data.glob(f"reference/{PICKS}.csv")]
    for group, tables, apart in ((DECODE, decode, "weight_dtype"), (PICKS, picks, "transpose_b")):
        if tables:
            sweeps += [
                sweep_of(rows, group, "device") for _, rows in pd.concat(tables).groupby([*"mkn", apart])
            ]
    return sweeps


def fit(sweeps: Sequence[Sweep]) -> Fit:
    """Least squares on log time, robust to outliers.

    Each full sweep counts the same. Sweeps come from different hosts and builds, so a sweep's common error
    counts for less than its configs' errors relative to each other.
    """
    work, hw = stack([sweep.work for sweep in sweeps]), sweeps[0].hw
    measured = np.log(np.hstack([sweep.measured for sweep in sweeps]))
    group = np.hstack([np.full(len(sweep.measured), index) for index, sweep in enumerate(sweeps)])
    weight = np.hstack([_weights(sweep) for sweep in sweeps])
    start = np.log([*START, 5.0, 15.0])

    def residuals(x: Times) -> Times:
        *constants, pipelined_us, synced_us = np.exp(x)
        fitted = Fit(Constants(*constants), pipelined_us, synced_us)
        beyond = np.array([sweep.beyond_a_trace_us(fitted) for sweep in sweeps])[group]
        predicted = microseconds(work, hw, fitted.constants) + beyond
        error = np.log(predicted) - measured
        error -= 0.7 * np.bincount(group, error * weight)[group]
        robust = np.sign(error) * np.sqrt(np.sqrt(error**2 + 0.03**2) - 0.03)
        return np.hstack([robust * np.sqrt(weight), 0.03 * (x - start)])

    found = np.exp(least_squares(residuals, start, bounds=(start - 3, start + 3), max_nfev=100).x)
    return Fit(Constants(*found[:-2]), *found[-2:])


def _weights(sweep: Sweep) -> Times:
    """Configs near the optimum count for more, and so do those of a variant with few rows."""
    _, variant, counts = np.unique(sweep.variants, return_inverse=True, return_counts=True)
    weight = sweep.measured.min() / sweep.measured / np.sqrt(counts[variant])
    return weight / weight.sum() * min(1, len(weight) / FULL_SWEEP)


def score(measured: Times, predicted: Times) -> dict[str, float]:
    order = np.argsort(predicted, kind="stable")
    return {
        "first pick": measured.min() / measured[order[0]],
        "best of five": measured.min() / measured[order[:5]].min(),
        "Spearman": spearmanr(measured, predicted)[0],
    }


def mean_scores(sweeps: Sequence[Sweep], predictions: Sequence[Times]) -> str:
    pairs = zip(sweeps, predictions, strict=True)
    scores = pd.DataFrame([score(sweep.measured, predicted) for sweep, predicted in pairs]).mean()
    return ", ".join(f"{name} {value:.3f}" for name, value in scores.items())


def report(title: str, sweeps: Sequence[Sweep], predictions: Sequence[Times]) -> None:
    print(f"{title}, all {len(sweeps)} sweeps: {mean_scores(sweeps, predictions)}")
    for group in dict.fromkeys(sweep.group for sweep in sweeps):
        pairs = [pair for pair in zip(sweeps, predictions, strict=True) if pair[0].group == group]
        errors = np.hstack([np.abs(predicted / sweep.measured - 1) for sweep, predicted in pairs])
        print(
            f"  {group}, {len(pairs)} sweeps: {mean_scores(*zip(*pairs, strict=True))}, "
            f"median error {np.median(errors):.1%}"
        )
        variants = np.hstack([sweep.variants for sweep, _ in pairs])
        for variant in np.unique(variants):
            own = errors[variants == variant]
            print(f"    {len(own)} rows of {variant}: median error {np.median(own):.1%}")
        if group == PICKS:
            right = [item for sweep, predicted in pairs for item in _ordered(sweep, predicted)]
            print(f"    {sum(right)} of {len(right)} clearly different pairs of configs are in order")


def _ordered(sweep: Sweep, predicted: Times) -> list[bool]:
    """For each pair of explicit configs whose times clearly differ, whether the estimate agrees."""
    pairs = itertools.permutations(np.flatnonzero(sweep.variants != "default"), 2)
    return [predicted[a] > predicted[b] for a, b in pairs if sweep.measured[a] > CLEARLY * sweep.measured[b]]


def cross_validate(sweeps: Sequence[Sweep], folds: int) -> list[Times]:
    shapes = sorted({sweep.shape for sweep in sweeps})
    fold_of = [shapes.index(sweep.shape) % folds for sweep in sweeps]
    fits = {
        fold: fit([sweep for sweep, own in zip(sweeps, fold_of, strict=True) if own != fold])
        for fold in set(fold_of)
    }
    return [sweep.predict(fits[fold]) for sweep, fold in zip(sweeps, fold_of, strict=True)]


def absolute(row: Any) -> float | None:
    """The estimate for a row of the GEMM report. It gives no blocking, so ours is the best that fits."""
    dtype = {"bf16": "bfloat16", "bfp8": "bfloat8_b", "bfp4": "bfloat4_b"}[row.in0_dtype]
    hw = hardware(row.arch, row.grid_available)
    layout = "dram" if row.in0_mem == "DRAM" else f"block:{hw.grid}"
    fields = {
        "m": row.M,
        "k": row.K,
        "n": row.N,
        "in_memory": layout,
        "fidelity": row.fidelity,
        "fp32_acc": False,
    }
    fields["out_memory"] = "dram" if row.out_mem == "DRAM" else f"block:{hw.grid}"
    fields.update(dict.fromkeys(("in_dtype", "weight_dtype", "out_dtype"), dtype))
    plan = replay_plans({**fields, "arch": row.arch, "device_grid": hw.grid})
    if row.family == "auto":
        return estimate(plan(Candidate("default", {})))
    height, width = tiles(row.M) // hw.grid_y, tiles(row.N) // hw.grid_x
    plans = []
    for depth, h, w in itertools.product(*map(divisors, (tiles(row.K) // hw.grid_x, height, width))):
        sub_w = largest_divisor(w, 8)
        params = {"per_core_M": height, "per_core_N": width, "in0_block_w": depth, "out_subblock_w": sub_w}
        params.update(out_block_h=h, out_block_w=w, out_subblock_h=largest_divisor(h, 8 // sub_w))
        plans.append(plan(Candidate("mcast2d", params)))
    return min((estimate(item) for item in plans if fits(item)), default=None)


def report_absolute(path: Path) -> None:
    table = pd.read_csv(path).query("status == 'ok' and timing == 'host_traced_100'")
    table["ratio"] = [(absolute(row) or np.nan) / row.latency_us for row in table.itertuples()]
    print("Estimate over measured time, for traced matmuls that were not fitted:")
    for (arch, variant), rows in table.groupby(["arch", "variant"]):
        low, median, high = rows.ratio.quantile([0.1, 0.5, 0.9])
        error = (rows.ratio - 1).abs().median()
        print(
            f"  {arch} {variant}: {rows.ratio.count()} of {len(rows)} rows, median {median:.2f}, "
            f"10% to 90% {low:.2f} to {high:.2f}, median error {error:.0%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=int, default=5)
    options = parser.parse_args()
    sweeps = read_sweeps(options.data)
    if not sweeps:
        parser.error(f"{options.data / 'silicon'} holds no sweeps")
    print(f"{len(sweeps)} sweeps of {len({sweep.shape for sweep in sweeps})} shapes")
    whole = fit(sweeps)
    report("Shipped constants", sweeps, [sweep.predict(whole._replace(constants=FITTED)) for sweep in sweeps])
    if len({sweep.shape for sweep in sweeps}) > 1:
        report(f"Refitted, {options.folds} folds by shape", sweeps, cross_validate(sweeps, options.folds))
    constants = ", ".join(f"{name}={value:.3g}" for name, value in whole.constants._asdict().items())
    print(f"Fitted to all: {constants}")
    print(
        f"The host adds {whole.pipelined_us:.1f} us when pipelined and {whole.synced_us:.1f} us when synced."
    )
    if (reference := options.data / "reference" / "matmul_absolute.csv").is_file():
        report_absolute(reference)


if __name__ == "__main__":
    main()
