"""Runs `optimize` on models of many distinct calls, and measures its overrun, its memory and its choice.

python -m benchmarks.many_calls [SECONDS [CALLS...]]
"""

from __future__ import annotations

import contextlib
import importlib
import json
import random
import resource
import subprocess
import sys
import time

import psutil

from benchmarks.harness import commands

SECONDS, CALLS = 120, (50, 500)
ALLOWED_OVERRUN = 0.1  # of the time, besides one run of the model


def model_of(calls: int) -> tuple[str, str]:
    """A line for each call, in no order, and their times: the nth costliest takes 1/n of the first's."""
    ranks = random.Random(0).sample(range(1, calls + 1), calls)
    line = "ttnn.to_torch(ttnn.stretch(x, by={}.0, compute_kernel_config=compute))\n"
    return "".join(map(line.format, ranks)), "call.us *= 100 / call.by"


def peak_bytes(process: subprocess.Popen[str]) -> tuple[int, int]:
    """The most that was resident until it ended: in the process, and in it with all that it started."""
    tuner, own, whole = psutil.Process(process.pid), 0, 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            sizes = [member.memory_info().rss for member in (tuner, *tuner.children(recursive=True))]
            own, whole = max(own, sizes[0]), max(whole, sum(sizes))
        time.sleep(0.2)
    return own, whole


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(calls: int, seconds: int) -> tuple[bool, int]:
    """Prints the figures, and returns whether the deadline held, and the tuner's peak memory."""
    with commands(fake_cards=1) as card:
        faulty_model = importlib.import_module("faulty_model")
        model = faulty_model.FaultyModel(card, *model_of(calls), cores=(1, 2, 4, 8))
        start = time.monotonic()
        subprocess.run(model.command, cwd=card.folder, env=card.env, check=True)
        one_run = time.monotonic() - start

        words = ("--out", "table.py", "--time", f"{seconds}s", "--json", "--", *model.command)
        out, err = card.folder / "out", card.folder / "err"
        start, cpu_before = time.monotonic(), cpu_seconds()
        with out.open("w") as stdout, err.open("w") as stderr:
            process = card.start("optimize", *words, stdout=stdout, stderr=stderr)
            own, whole = peak_bytes(process)
        took, cpu = time.monotonic() - start, cpu_seconds() - cpu_before
        if process.returncode:
            sys.exit(err.read_text())
        done = json.loads(out.read_text())
        (tried,) = card.sql("SELECT count(DISTINCT study) studies, count(*) trials FROM results")
        table = json.loads((card.folder / "table.json").read_text())

    ranks = sorted(round(entry["patterns"][0]["arguments"]["by"][0]) for entry in table["entries"])
    limit = (1 + ALLOWED_OVERRUN) * seconds + one_run
    print(
        f"{calls} calls: {took:.1f} s of at most {limit:.1f}, and {cpu:.0f} CPU seconds. "
        f"Peak memory {own / 1e6:.0f} MB, or {whole / 1e6:.0f} MB with its children. "
        f"{tried['studies']} studies, {tried['trials']} trials, {len(done['changed'])} calls changed. "
        f"The table has the calls of ranks {ranks}."
    )
    return took <= limit, own


def main(seconds: int = SECONDS, *counts: int) -> None:
    counts = counts or CALLS
    held, memory = zip(*(measure(calls, seconds) for calls in counts), strict=True)
    if not all(held):
        sys.exit("The deadline was missed.")
    if memory[-1] / memory[0] > counts[-1] / counts[0]:
        sys.exit("Memory grew faster than the calls.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
