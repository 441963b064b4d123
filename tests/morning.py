"""The database that the dashboard's and the queries' tests share, made once by real studies.

1 and 2 are `faulty` on the fake card, 30% slower under the second ttnn; 3 is a replay whose names are
markup and formulas; 4, on SQLite only, is `GRIDS`, estimated.
"""

import csv
import functools
import sqlite3
from contextlib import closing
from types import SimpleNamespace

from support import TESTS, Commands

MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>%{x}</a>"
FORMULA = "=1+1"
SWEEP = [
    ["variant", "gate", "flavour", "status", "latency_us", "is_baseline", "reason"],
    *([FORMULA, n, "plain", "ok", 200 - n, n == 0, ""] for n in range(110)),
    *([MARKUP, n, text, "ok", 50 + n, False, ""] for n, text in enumerate((MARKUP, "plain"))),
    [MARKUP, 9, "plain", "invalid", "", False, MARKUP],
]

# The time falls with grid_x alone. `guessed` claims to be far faster, but is not calibrated.
GRIDS = """
import pathlib, time, torch
from autotune import Space
from autotune.recipe import call

space = Space(calls=4)
space.baseline("tiled", grid_x=1, grid_y=1, mode="same")

@space.inputs
def inputs():
    return {"x": torch.randn(8, 32)}

@space.reference
def reference(inputs, p):
    return inputs.x * 3

def emulate(inputs, config):
    while getattr(config, "grid_x", 0) == 3 and pathlib.Path("hold").exists():
        time.sleep(0.1)
    return (inputs.x * 3).bfloat16().float() * (1.5 if getattr(config, "mode", "") == "far" else 1)

@space.variant(
    grid_x=(1, 2, 3), grid_y=(1, 2), mode=("same", "far"), emulate=emulate,
    estimate=lambda grid_x: 30 / grid_x, recipe=lambda grid_x: {"matmul": call("Program", x=grid_x)},
)
def tiled(device, inputs, config): ...

@space.variant(depth=(1, 2), emulate=emulate, estimate=lambda depth: depth / 8, calibrated=False)
def guessed(device, inputs, config): ...
"""


def morning(tmp_path_factory, postgres=None):
    return _fill(tmp_path_factory.getbasetemp() / f"morning-{bool(postgres)}", postgres)


@functools.cache
def _fill(folder, postgres):
    run = Commands(folder, fake_cards=1)
    db = postgres.new_database() if postgres else str(run.folder / "results.db")
    faulty = (
        TESTS / "fake_card/faulty.py",
        "--variant",
        "tuned",
        "--set",
        "us=41,60",
        "--soak",
        50,
        "--db",
        db,
    )
    for version, factor, faults in (("0.1", "1", "none,halved,one_bit,typo"), ("0.2", "1.3", "none")):
        env = {"FAKE_NOISE": "0.01", "FAKE_TTNN_VERSION": version, "FAKE_FACTOR": factor}
        run.study(*faulty, "--set", f"fault={faults}", env=env)
    with open(run.folder / "sweep.csv", "w", newline="") as file:
        csv.writer(file).writerows(SWEEP)
    run.study("--replay", "sweep.csv", "--trials", 200, "--sampler", "exhaustive", "--db", db)
    if not postgres:
        run.study(run.write("grids.py", GRIDS), "--device", "estimate", "--trials", 14, "--db", db)
    return SimpleNamespace(run=run, db=db)


def edited(filled, folder, sql):
    """A copy of the SQLite database, changed by `sql`."""
    path = folder / "edited.db"
    with closing(sqlite3.connect(filled.db)) as source, closing(sqlite3.connect(path)) as copy:
        source.backup(copy)
        copy.executescript(sql)
    return path
