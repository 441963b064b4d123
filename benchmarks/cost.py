"""Refits the general estimate to recorded times of all kinds of op, and scores it.

    python -m benchmarks.cost DATA

DATA holds `ops/`, with a file of distinct calls for each profiled model, and optionally `profiles/`.
Each model is scored by a fit that leaves out all of its files. Nothing else is fitted.
"""

from __future__ import annotations

import argparse
import csv
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from autotune.hardware import Hardware, hardware
from autotune.model.findings import label, ranked
from autotune.model.profile import read_profile
from autotune.ops.cost import COLLECTIVE, FITTED, Constants, Demand, demand_of, device_us, microseconds
from autotune.ops.profile_rows import memory_config
from autotune.space.call import Call, TensorSpec
from autotune.space.memory import interleaved
from benchmarks.estimate import stack

Times = NDArray[np.float64]
Row = Mapping[str, str]
# Round guesses. A fit that started from the shipped constants would have seen the model it is tested on.
START = Constants(
    500, 500, 50, 500, 300, 1, 1, 1, 3, 20, 500, 200, 3000, 3000, 1000, 1000, 100, 3000, 200, 500
)
CLEARLY = 1.2  # the ratio from which two times differ
BOARDS = {"p100a": "blackhole", "n150": "wormhole_b0"}


class Timed(NamedTuple):
    file: str
    op: str
    hw: Hardware
    kind: str
    demand: Demand
    calls: int
    measured_us: float

    @property
    def model(self) -> str:
        """`segformer2024_wh` and `segformer2025_wh` are one model."""
        return re.split(r"[\d_]", self.file)[0]


def rows_of(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def shape_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("x")))


def read_model(path: Path) -> list[Timed]:
    def tensor(row: Row, name: str) -> TensorSpec:
        dtype, layout = row[f"{name}_dtype"].lower(), row[f"{name}_layout"].lower()
        return TensorSpec(shape_of(row[f"{name}_shape"]), dtype, layout, memory_config(row[f"{name}_memory"]))

    found = []
    for row in rows_of(path):
        if "cores" in row and row.get("suspect") == "False":  # Other files are not from the profiler.
            tensors = {name: tensor(row, name) for name in ("in0", "in1", "in2") if row[f"{name}_shape"]}
            name = (
                f"{row['op']} {row['detail'].partition(' ')[0]}"
                if row["kind"] == "elementwise"
                else row["op"]
            )
            call = Call(name, tensors, outputs=(tensor(row, "out"),) if row["out_shape"] else ())
            hw = hardware(row["arch"])
            if demand := demand_of(call, hw, int(row["cores"]), row["fidelity"]):
                found.append(
                    Timed(path.stem, row["op"], hw, *demand, int(row["calls"]), float(row["median_us"]))
                )
    return found


def fit(rows: Sequence[Timed]) -> Constants:
    """Least squares on log time, robust to outliers. The rows of a common op count for less."""
    groups, counts = defaultdict(list), Counter((row.model, row.op) for row in rows)
    for row in rows:
        groups[row.kind, row.hw].append(row)
    stacked = {key: stack([row.demand for row in group]) for key, group in groups.items()}
    ordered = [row for group in groups.values() for row in group]
    measured = np.log([row.measured_us for row in ordered])
    weight = np.array([counts[row.model, row.op] for row in ordered]) ** -0.5
    start = np.log(START)

    def residuals(x: Times) -> Times:
        k = Constants(*np.exp(x))
        predicted = np.hstack([microseconds(kind, demand, hw, k) for (kind, hw), demand in stacked.items()])
        error = np.log(predicted) - measured
        robust = np.sign(error) * np.sqrt(np.sqrt(error**2 + 0.1**2) - 0.1)
        return np.hstack([robust * np.sqrt(weight), 0.3 * (x - start)])

    return Constants(*np.exp(least_squares(residuals, start, max_nfev=60).x))


def errors(rows: Sequence[Timed], constants: Constants) -> Times:
    return np.array([abs(microseconds(r.kind, r.demand, r.hw, constants) / r.measured_us - 1) for r in rows])


def report_models(rows: Sequence[Timed]) -> None:
    held_out = []
    for model in sorted({row.model for row in rows}):
        own, constants = (
            [row for row in rows if row.model == model],
            fit([r for r in rows if r.model != model]),
        )
        held_out.append(error := errors(own, constants))
        print(
            f"  {model}: {len(own)} distinct calls, median error {np.median(error):.0%}, "
            f"over all calls {np.median(np.repeat(error, [row.calls for row in own])):.0%}, "
            f"with the shipped constants {np.median(errors(own, FITTED)):.0%}"
        )
    median, worst = np.quantile(np.hstack(held_out), [0.5, 0.9])
    print(f"  All {len(rows)}: median error {median:.1%}, and one in ten is over {worst:.0%}")


def placed_us(row: Row, place: str) -> float:
    """The estimate for a row of the placement pairs, with what it moves in this place."""
    shape, moved = shape_of(row["shape"]), interleaved(place)
    source = {"out (inputs in l1)": interleaved("l1"), "in and out": moved}.get(
        row["moved"], interleaved("dram")
    )
    inputs, result = [shape], shape
    if row["op"] == "matmul":
        inputs, result = [shape[:2], shape[1:]], shape[::2]
    elif row["op"] == "permute":
        result = tuple(shape[int(axis)] for axis in row["config"].removeprefix("dims=").split(";"))
    tensors = {str(index): TensorSpec(item, memory=source) for index, item in enumerate(inputs)}
    call = Call(row["op"], tensors, outputs=(TensorSpec(result, memory=moved),))
    return device_us(call, hardware(grid="13x10"), fidelity="HiFi4") or np.nan


def report_placements(path: Path) -> None:
    pairs = [(float(r["speedup"]), placed_us(r, "dram") / placed_us(r, "l1")) for r in rows_of(path)]
    measured, estimated = np.log([pair for pair in pairs if max(pair[0], 1 / pair[0]) > CLEARLY]).T
    right = measured * estimated > 0
    print(
        f"Placements that clearly differ: the direction is right in {right.sum()} of {len(right)}, "
        f"and in {right[measured < 0].sum()} of the {(measured < 0).sum()} where L1 is slower. "
        f"The median error of the ratio is {np.median(np.abs(np.exp(estimated - measured) - 1)):.0%}."
    )


def report_elementwise(path: Path) -> None:
    """The file does not say how many operands an op has, so each is given one."""
    found = []
    for row in rows_of(path):
        x = TensorSpec(shape_of(row["shape"]))
        estimate = device_us(Call(row["op"], {"x": x}, outputs=(x,)), hardware(BOARDS[row["board"]]))
        found.append(abs((estimate or np.nan) / float(row["median_us"]) - 1))
    print(f"{len(found)} elementwise ops and reductions, by name alone: median error {np.median(found):.0%}")


def report_profile(path: Path) -> None:
    """What `discover` shows."""
    ops = [op for op in ranked(read_profile(path, None, None).items.values()) if op.time_us]
    ops = [op for op in ops if not COLLECTIVE.search(label(op.finding.summary).casefold())]
    times = np.array([(op.time_us, op.estimated_us) for op in ops if op.estimated_us]).T
    share = times[0].sum() / sum(op.time_us or 0 for op in ops)
    print(
        f"  {path.stem}: {share:.0%} of the time has an estimate, "
        f"median error {np.median(np.abs(times[1] / times[0] - 1)):.0%} over {times.shape[1]} ops, "
        f"which sum to {times[1].sum() / times[0].sum():.2f} of their measured time"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    rows = [row for path in sorted(data.glob("ops/*.csv")) for row in read_model(path)]
    if len({row.model for row in rows}) < 2:
        parser.error(f"{data / 'ops'} must hold the ops of at least two models")
    print("Each model, left out of the fit:")
    report_models(rows)
    print("Fitted to all:", ", ".join(f"{name}={value:.3g}" for name, value in fit(rows)._asdict().items()))
    for path in data.glob("ops/placement_pairs*.csv"):
        report_placements(path)
    for path in data.glob("ops/elementwise_dram.csv"):
        report_elementwise(path)
    print("Whole profiles with the shipped constants, collectives apart:")
    for path in sorted(data.glob("profiles/*.csv")):
        report_profile(path)


if __name__ == "__main__":
    main()
