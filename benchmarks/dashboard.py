"""Times the dashboard and the named queries on a large database.

    python -m benchmarks.dashboard [--studies 50] [--trials 2000] [--db URL] [--repeats 3] [--html]

One real estimated study of `qkv` is copied, with made-up times, into ten kernels on five ttnn versions.
Pages are timed in a fresh Chromium profile, and queries as whole commands. CPU time is that of all
the processes together, but for a PostgreSQL server. Exits with 1 if a median misses its target.
"""

from __future__ import annotations

import argparse
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import psutil
import sqlalchemy as sa
from playwright.sync_api import Browser, sync_playwright

from autotune.api.queries import NAMED
from autotune.judge.records import SOAK_CALLS
from autotune.judge.results import MAX_FINALISTS
from autotune.space.gates import CHECKS
from autotune.store import schema
from autotune.store.location import Location

MEMORY_MB = 500


def command(name: str, *args: object) -> list[str]:
    return [sys.executable, "-m", f"autotune.{name}", *map(str, args)]


def fill(db: str, folder: str, studies: int, trials: int) -> None:
    seed = command("study", "qkv", "--device", "estimate", "--trials", 40, "--db", db)
    subprocess.run(seed, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    draw, engine = random.Random(0), Location.parse(db).engine(read_only=False)
    with engine.begin() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        study = connection.execute(schema.studies.select()).one()._asdict()
        real = [row._asdict() for row in connection.execute(schema.trials.select().order_by("number"))]
        for table in (schema.attempts, schema.trials, schema.studies):
            connection.execute(table.delete())
        for index in range(1, studies + 1):
            kernel, version = f"kernel{index % 10}", (index - 1) // 10
            start = study["created_at"] + timedelta(days=version)
            rows = []
            for number in range(trials):
                row = {**real[number % len(real)], "id": index * trials + number, "study_id": index}
                latency = row["latency_us"] and row["latency_us"] * draw.uniform(1, 1.5) * (1 + version / 20)
                row.update(number=number, key=f"{number:032x}", is_baseline=number == 0)
                row.update(
                    latency_us=latency, score_us=latency, finished_at=start + timedelta(seconds=number)
                )
                rows.append({**row, "log": None if row["status"] == "ok" else f"{draw.random()} log\n" * 80})
            passed = [row for row in rows[1:] if row["status"] == "ok"]
            finalists = sorted(passed, key=lambda row: row["score_us"])[:MAX_FINALISTS]
            winners = dict.fromkeys(("winner_id", "drop_in_id"), finalists[0]["id"])
            facts = {"id": index, "name": f"{kernel}-{index}", "space": kernel, "entry": kernel, **winners}
            facts.update(device="card", latency_source="measured", ttnn_version=f"0.{70 + version}.0")
            facts.update(setup={**study["setup"], "space": f"{kernel}.py"}, baseline_key=rows[0]["key"])
            facts.update(created_at=start, updated_at=start, finals_at=start)
            connection.execute(schema.studies.insert(), {**study, **facts})
            connection.execute(schema.trials.insert(), rows)
            before = rows[0]["latency_us"]
            connection.execute(
                schema.finals.insert(), [final_of(row, before) for row in (rows[0], *finalists)]
            )
            proof = {name: study[name] for name in ("code", "gate", "min_pcc", "error_factor")}
            proof.update(
                inputs=[], checks=CHECKS, entrants=[], soak_calls=SOAK_CALLS, soaked_calls=SOAK_CALLS
            )
            connection.execute(
                schema.proofs.insert(), {**proof, **winners, "study_id": index, "proved_at": start}
            )
            readings = [
                {
                    "study_id": index,
                    "taken_at": row["finished_at"],
                    "latency_us": before * draw.gauss(1, 0.002),
                }
                for row in rows[::10]
            ]
            connection.execute(schema.drift.insert(), readings)
        if engine.name != "sqlite":
            connection.execute(sa.text("ANALYZE"))  # as autovacuum would have
    engine.dispose()


def final_of(trial: dict[str, Any], baseline_us: float) -> dict[str, Any]:
    final = dict.fromkeys(("speedup", "speedup_low", "speedup_high"), baseline_us / trial["latency_us"])
    final.update(trial_id=trial["id"], study_id=trial["study_id"], latency_us=trial["latency_us"])
    return {**final, "baseline_us": baseline_us, "verdict": "behind", "samples": 40, "soaked_calls": 0}


def cpu_seconds() -> float:
    """Of all child processes, living or ended."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = ended.ru_utime + ended.ru_stime
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(child.cpu_times()[:4])
    return total


def timed(work: Callable[[], Any]) -> tuple[float, float]:
    cpu, start = cpu_seconds(), time.perf_counter()
    work()
    return time.perf_counter() - start, cpu_seconds() - cpu


def time_command(*words: object) -> tuple[float, float]:
    return timed(lambda: subprocess.run(command(*map(str, words)), check=True, capture_output=True))


def time_page(browser: Browser, url: str, ready: str, after: str | None = None) -> tuple[float, float]:
    """Until the selector `ready` is on the page; with `after`, for a reader who comes from that page."""
    with browser.new_context() as context:
        page = context.new_page()
        if after:
            page.goto(after)
            page.wait_for_function("() => Boolean(window.Plotly)", polling=100)
        time.sleep(2)  # Chromium is still starting

        def visit() -> None:
            page.goto(url, wait_until="commit")
            page.wait_for_function("ready => Boolean(document.querySelector(ready))", arg=ready, polling=20)

        return timed(visit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--studies", type=int, default=50)
    parser.add_argument("--trials", type=int, default=2000, help="in each study")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--db", help="an empty database to fill; the default is a temporary SQLite file")
    parser.add_argument("--html", action="store_true", help="also write the self-contained file")
    args = parser.parse_args()
    met = []

    def report(name: str, target: float, measure: Callable[[], tuple[float, float]]) -> None:
        wall, cpu = map(statistics.median, zip(*(measure() for _ in range(args.repeats)), strict=True))
        met.append(wall <= target)
        print(
            f"{name:26} {wall:6.2f} s  {cpu:6.2f} s of CPU  target {target} s{'' if met[-1] else '  MISSED'}"
        )

    with tempfile.TemporaryDirectory() as folder:
        db = args.db or f"{folder}/results.db"
        fill(db, folder, args.studies, args.trials)
        load = psutil.getloadavg()[0]
        print(f"{args.studies * args.trials:,} trials in {args.studies} studies; load {load:.1f}")
        for name in NAMED:
            report(f"query {name}", 1, partial(time_command, "query", name, "--db", db))
        server = subprocess.Popen(
            command("dashboard", "--db", db, "--port", 0), stdout=subprocess.PIPE, text=True
        )
        try:
            assert server.stdout
            url = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=["--disable-gpu"]
                )
                study, drawn = f"{url}#/study/1", "[aria-busy=false] [data-chart=drift] svg"
                for name, target, *visit in (
                    ("overview", 1, url, ".kernels"),
                    ("study from the overview", 2, study, drawn, url),
                    ("study, cold: its text", 2, study, ".tiles"),
                    ("study, cold: every chart", 2, study, drawn),
                    ("trials, cold", 2, f"{study}/trials", ".trials"),
                ):
                    report(name, target, partial(time_page, browser, *visit))
                browser.close()
            for index in range(1, args.studies + 1):
                urlopen(f"{url}data/study/{index}").read()
            status = Path(f"/proc/{server.pid}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].split()[0]) / 1000
        finally:
            server.terminate()
            server.wait()
        met.append(peak <= MEMORY_MB)
        print(f"The server's peak memory, after every study was read: {peak:.0f} MB, target {MEMORY_MB} MB")
        if args.html:
            file = Path(folder, "results.html")
            wall, cpu = time_command("dashboard", "--db", db, "--html", file)
            print(f"--html: {file.stat().st_size / 1e6:.1f} MB in {wall:.1f} s, {cpu:.1f} s of CPU")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
