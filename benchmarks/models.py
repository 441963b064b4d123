"""Takes two pretrained models through `optimize` on the simulator. It needs the extra `models`.

    python benchmarks/models.py [minilm] [resnet18] [--folder DIR]

Each is tuned on one input, with an accuracy budget; the other stages keep the bits. The table is then
checked on inputs that tuning never saw. Savings are estimates: the simulator has no time.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import autotune.api
from autotune.store.snapshot import snapshot
from autotune.store.whole_model import latest_discovery

PORTS = Path(__file__).resolve().with_name("ports")
# With --trials the convolutions would be studied too, and on the simulator none of their configs can win.
LIMITS: dict[str, dict[str, Any]] = {"minilm": {"trials": 3}, "resnet18": {"time": "1h"}}
TUNING_SEEDS, UNSEEN_SEEDS = ["0"], ["1", "2"]
BUDGET = 0.99


def measure(name: str) -> None:
    command, table = [sys.executable, str(PORTS / f"{name}.py")], f"{name}_configs.py"
    options = {"device": "sim", "allow_unmeasured": True, "min_pcc": BUDGET, **LIMITS[name]}
    done = autotune.api.optimize([*command, *TUNING_SEEDS], out=table, **options)
    with snapshot("results.db") as connection:
        discovery = latest_discovery(connection)
    assert discovery
    estimated_us = sum(op.time_us or 0 for op in discovery.ops)
    print(f"{name}: an estimated {estimated_us:.1f} us untuned; PCC {done.check.pcc:.6f}")
    for stage in done.stages:
        print(f"  {stage.stage}: an estimated {stage.saving_us or 0:.1f} us saved; {stage.text}", flush=True)
    unseen = autotune.api.check(table, [*command, *UNSEEN_SEEDS], device="sim", min_pcc=BUDGET)
    print(
        f"{name}, budget, on {unseen.outputs} unseen inputs: {unseen.verdict}; worst PCC {unseen.pcc}, "
        f"relative error {unseen.rel_l2}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"Of {', '.join(LIMITS)}; by default both.")
    parser.add_argument("--folder", help="Keep the tables and the database here, and resume from them.")
    arguments = parser.parse_args()
    with (
        contextlib.nullcontext(arguments.folder)
        if arguments.folder
        else tempfile.TemporaryDirectory() as folder
    ):
        os.chdir(folder)
        for name in arguments.models or LIMITS:
            measure(name)


if __name__ == "__main__":
    main()
