"""Checks `discover` on a folder of real profiles.

    python -m benchmarks.profiles FOLDER [--only size|share|study|mock] [--megabytes 500] [--trials N]

size   reads the largest profile, repeated with other durations up to --megabytes: 60 s and 1 GB at most
share  at least 90% of each profile's matmul time is tunable; also the share of all its time
study  `study DIR` completes every space that has an estimate
mock   ttnn's mock device accepts every baseline, and its buffers fit in L1

Exits with 1 if any misses its target.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from autotune.device.environment import environment
from autotune.model.profile import DURATION
from autotune.ops import conv2d

CHECKS = ("size", "share", "study", "mock")


def command(name: str, *args: object) -> list[str]:
    return [sys.executable, "-m", f"autotune.{name}", *map(str, args)]


def size(profile: Path, folder: Path, megabytes: int) -> bool:
    with profile.open(newline="") as file:
        header, *rows = csv.reader(file)
    large, column, draw, count = folder / "large.csv", header.index(DURATION), random.Random(0), 0
    with large.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        while file.tell() < megabytes * 10**6:
            for row in rows:
                row[column] = row[column] and str(draw.randrange(10**3, 10**6))
                count += bool(row[column])
            writer.writerows(rows)
    start = time.monotonic()
    with subprocess.Popen(command("discover", large, "--json"), stdout=subprocess.PIPE) as process:
        assert process.stdout
        calls = sum(row["calls"] for row in json.load(process.stdout))
        usage = os.wait4(process.pid, 0)[2]
    seconds, peak = time.monotonic() - start, usage.ru_maxrss / 1024
    print(
        f"{large.stat().st_size / 1e6:.0f} MB, {count:,} rows, {calls:,} calls: {seconds:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {peak:.0f} MB at most"
    )
    return seconds < 60 and peak < 1000


def discover(*args: object) -> list[dict[str, Any]]:
    done = subprocess.run(command("discover", *args, "--json"), capture_output=True, check=True)
    return json.loads(done.stdout)


def share(rows: list[dict[str, Any]]) -> bool:
    matmuls = [row for row in rows if "matmul" in row["op"].lower()]
    total = sum(row["device_time_us"] for row in matmuls)
    tunable = sum(row["device_time_us"] for row in matmuls if row["tunable"])
    everything = sum(row["share"] or 0 for row in rows if row["tunable"])
    spaces = sum(row["tunable"] for row in rows)
    print(f"  tunable: {tunable / total:.1%} of matmul time, {everything:.1%} of all, in {spaces} spaces")
    return tunable >= 0.9 * total


def study(spaces: Path, trials: int | None) -> bool:
    words = command(
        "study", spaces, "--device", "estimate", "--json", *(["--trials", trials] if trials else [])
    )
    done = subprocess.run(words, cwd=spaces.parent, capture_output=True, text=True)
    complete = sum(
        item["best"] is not None for item in json.loads(done.stdout or '{"studies": []}')["studies"]
    )
    print(f"  studies that completed: {complete} of {len(list(spaces.glob('*.py')))}")
    print(done.stderr[-2000:] if done.returncode else "", end="")
    return not done.returncode


def mock(spaces: Path, grid: str) -> bool:
    env = environment("mock", spaces.parent / "mock", grid=grid)
    words = [sys.executable, __file__, str(spaces), "--on-device"]
    done = subprocess.run(words, cwd=spaces.parent, env=env, capture_output=True, text=True)
    verdicts = [line.split(" ", 2)[1:] for line in done.stdout.splitlines() if line.startswith("BASELINE ")]
    accepted, count = sum(verdict == "ok" for _, verdict in verdicts), len(list(spaces.glob("*.py")))
    print(f"  baselines that the mock accepts: {accepted} of {count}")
    print("".join(f"    {name}: {verdict}\n" for name, verdict in verdicts if verdict != "ok"), end="")
    print(done.stderr[-2000:] if done.returncode else "", end="")
    return accepted == count


def run_baselines(spaces: Path) -> None:
    """In the mock's process. Tensors are allocated and never filled, and no kernel is compiled."""
    import torch
    import ttnn

    from autotune.device.failures import gist
    from autotune.hardware import hardware
    from autotune.space.loader import load_space
    from autotune.space.memory import memory_config
    from autotune.space.params import Config
    from autotune.space.task import Task

    device = ttnn.open_device(device_id=0, **conv2d.OP.opened_with)
    for path in sorted(spaces.glob("*.py")):
        space = load_space(path)
        task = Task(space, hardware(space.arch, space.grid))
        baseline = task.complete(task.ask("baseline"))
        with contextlib.nullcontext() if "model" in space.variants else torch.device("meta"):
            wanted = task.ask("inputs")
        host = Config(**{name: item.tensor.bfloat16() for name, item in wanted.items() if not item.upload})
        ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NO_DISPATCH)
        try:
            tensors = {
                name: ttnn.allocate_tensor_on_device(
                    ttnn.Shape(item.tensor.shape),
                    getattr(ttnn, item.dtype),
                    ttnn.ROW_MAJOR_LAYOUT if item.row_major else ttnn.TILE_LAYOUT,
                    device,
                    memory_config(item.memory, device, item.tensor.shape),
                )
                for name, item in wanted.items()
                if item.upload
            }
            task.variant(baseline.variant).setup(
                device, Config(**tensors, host=host), task.config(baseline)
            )()
            verdict = "ok"
        except RuntimeError as error:
            verdict = gist(error)
        peak = ttnn.graph.extract_resource_usage_per_core(ttnn.graph.end_graph_capture()).peak_total
        tensors = {}  # frees their L1
        print(
            f"\nBASELINE {path.stem} {f'takes {peak:,} bytes of L1' if peak > task.hw.l1_bytes else verdict}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=CHECKS, action="append")
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--on-device", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.on_device:
        return run_baselines(args.folder)
    profiles, checks, met = sorted(args.folder.glob("*.csv")), args.only or CHECKS, []
    if not profiles:
        parser.error(f"{args.folder} holds no .csv files")
    with tempfile.TemporaryDirectory() as scratch:
        if "size" in checks:
            met.append(
                size(max(profiles, key=lambda path: path.stat().st_size), Path(scratch), args.megabytes)
            )
        for profile in profiles if set(checks) - {"size"} else ():
            spaces = Path(scratch, profile.stem, "found")
            rows = discover(profile, "--out", spaces)
            grid = next(row["grid"] for row in rows if row["tunable"])
            print(f"{profile.name}: {sum(row['tunable'] for row in rows)} spaces on {grid}", flush=True)
            if "share" in checks:
                met.append(share(rows))
            if "study" in checks:
                met.append(study(spaces, args.trials))
            if "mock" in checks:
                met.append(mock(spaces, grid))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
