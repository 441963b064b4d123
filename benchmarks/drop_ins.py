"""Of each space's first eight trials after the baseline, under the exact gate: how many could be exported.

    python -m benchmarks.drop_ins SPACES... [FLAGS OF STUDY]

SPACES are files or folders, such as those that `discover --out` writes.
"""

from __future__ import annotations

import itertools
import os
import sys

from benchmarks.harness import commands

TRIALS = 8


def main(arguments: list[str]) -> None:
    arguments = [os.path.abspath(word) if os.path.exists(word) else word for word in arguments]
    with commands() as run:
        run("study", *arguments, "--gate", "exact", "--trials", TRIALS + 1)
        trials = [row for row in run.results() if not row["is_baseline"]]
    useful = 0
    for space, rows in itertools.groupby(trials, lambda row: row["space"]):
        passed = [bool(row["drop_in"]) and row["status"] == "ok" for row in rows]
        useful += sum(passed)
        print(f"{space}: {sum(passed)} of {len(passed)}")
    print(f"Drop-in and passing: {useful} of {len(trials)}, {useful / len(trials):.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
