"""Kills a study with SIGKILL at random moments, and counts the trials lost or duplicated.

python -m benchmarks.kills [KILLS]
"""

from __future__ import annotations

import contextlib
import random
import sqlite3
import sys
import time
from typing import Any

from benchmarks.harness import commands, support


def finished(run: Any) -> dict[int, Any]:
    with contextlib.suppress(sqlite3.OperationalError):  # before the tables exist
        return {row["trial"]: row for row in run.results() if row["status"] not in ("running", "interrupted")}
    return {}


def main(kills: int) -> None:
    chance = random.Random(0)
    args = support.faulty("none", "one_bit", "halved", "refused", us=range(50, 50 + 5 * kills))
    lost = mid_trial = 0
    seen: dict[int, Any] = {}
    with commands(fake_cards=1) as run:
        for kill in range(kills):
            process = run.start("study", *args)
            if kill % 5 == 0:  # during start-up, which includes creating the database and reclaiming
                time.sleep(chance.uniform(0.5, 5))
            else:
                support.wait_for(lambda: len(finished(run)) > len(seen))  # noqa: B023
                time.sleep(chance.uniform(0, 0.3))
            seen |= finished(run)
            process.kill()
            run.finish(process, status=-9)
            kept = finished(run)
            lost += sum(kept.get(number) != row for number, row in seen.items())
            seen = kept
            if kept:
                mid_trial += any(row["status"] == "running" for row in run.results())
                support.assert_optuna_agrees(f"sqlite:///{run.folder}/results.db")
        total = run.study(*args)["valid_configs"] + 1
        kept = finished(run)
        lost += sum(kept.get(number) != row for number, row in seen.items())
        distinct = len({str(row["config"]) for row in kept.values()})
        support.assert_optuna_agrees(f"sqlite:///{run.folder}/results.db")
    print(f"{kills} kills, {mid_trial} of which left a trial running; Optuna agreed after each")
    print(f"{len(kept)} of {total} trials finished, {lost} lost, {len(kept) - distinct} duplicated")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
