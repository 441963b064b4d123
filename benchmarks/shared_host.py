"""Nights of three spaces on two fake cards, with mishaps drawn at random.

A night is right if its table has the fastest sound config of every space, and no held card was reset.

python -m benchmarks.shared_host [SEEDS] [FIRST_SEED]
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from typing import Any

import psutil

from benchmarks.harness import commands

mishaps: Any = importlib.import_module("mishaps")

SPACES = ("a", "b", "c")
MISHAPS_A_NIGHT = 3
HELD_SECONDS = 8
RUN_TIMEOUT_SECONDS = 8
MAX_COMMANDS = 4  # the user starts the night again each time that the host comes back

# These strike in the set-up of a config of their own, which would win if it were sound.
IN_A_DECOY = {
    "card away": "strike('away', 8)",
    "card held": "strike('held', 3600)",
    "card wedged": "strike('wedged')",
    "card wedged and held": "(ttnn.HOST / f'proc/driver/tenstorrent/{ttnn.CARD}/pids').write_text('1'); "
    "strike('wedged')",
    "host down": "os.kill(os.getppid(), 9); time.sleep(60)",
}
# These strike the true winner or the baseline.
IN_A_SET_UP = {
    "trace overflow": "ttnn.state.trace_bytes = 100 << 20 if us == WINNER else 0",
    "cache emptied": "if us == WINNER and first_time('empty'): "
    "shutil.rmtree(os.environ['AUTOTUNE_CACHE'], True); raise RuntimeError('TT_THROW: no such file')",
    "log flooded": "if us == WINNER and first_time('flood'): print('x' * (30 << 20))",
    "baseline stalls in the finals": "ttnn.seen = [*getattr(ttnn, 'seen', []), us]\n"
    "if ttnn.seen[-2:] == [WINNER, 100] and ttnn.seen.count(WINNER) > 12 and first_time('baseline'): "
    "return lambda: time.sleep(3600)",
}
STALL = "if us == WINNER and first_time('stall'): time.sleep(1)"
ON_THE_HOST = ("host stalls", "wedged at the start", "held at the start", "output closed", "unseeded space")
ON_RESET = (
    "if [ -e held-$card -o -e proc/driver/tenstorrent/$card/pids ]; then touch reset-while-held; fi; "
    "rm -f wedged-$card"
)


def write_spaces(host: Any, chance: random.Random, drawn: list[str]) -> dict[str, int]:
    """Each space's true winner."""
    struck = {mishap: chance.choice(SPACES) for mishap in drawn}
    winners = {}
    for name in SPACES:
        speeds, lines = chance.sample(range(30, 90, 10), 2), []
        winners[name] = min(speeds)
        for decoy, mishap in enumerate(drawn, start=10):
            if struck[mishap] == name and mishap in IN_A_DECOY:
                speeds.append(decoy)
                lines.append(f"if us == {decoy}: {IN_A_DECOY[mishap]}")
            elif struck[mishap] == name and mishap in IN_A_SET_UP:
                lines.append(IN_A_SET_UP[mishap])
        chance.shuffle(speeds)
        kernel = STALL if struck.get("host stalls") == name else ""
        top = f"WINNER = {winners[name]}"
        mishaps.write_space(host, f"spaces/{name}", speeds, top=top, setup="\n".join(lines), kernel=kernel)
    if "unseeded space" in drawn:
        weights = "torch.tensor(__import__('numpy').random.randn(32, 32)).float()"
        mishaps.write_space(host, "spaces/unseeded", weights=weights)
    return winners


def attend(host: Any, night: subprocess.Popen[str]) -> None:
    """Play the host until the command ends: other jobs let their cards go, and a stall stops everything."""
    while night.poll() is None:
        time.sleep(0.1)
        for hold in (*host.host.glob("held-*"), *host.host.glob("proc/driver/tenstorrent/*/pids")):
            if time.time() > hold.stat().st_mtime + HELD_SECONDS:
                hold.unlink()
        if (host.host / "did-stall").exists() and not (host.host / "stalled").exists():
            (host.host / "stalled").touch()
            with contextlib.suppress(psutil.Error), contextlib.ExitStack() as stall:
                for process in (psutil.Process(night.pid), *psutil.Process(night.pid).children(True)):
                    process.suspend()
                    stall.callback(process.resume)
                time.sleep(RUN_TIMEOUT_SECONDS + 2)


def run_night(host: Any, drawn: list[str]) -> None:
    flags = ["--cards", "0,1", "--time", "1h", "--reset", "--run-timeout", RUN_TIMEOUT_SECONDS]
    for _ in range(MAX_COMMANDS):
        with (host.folder / "night.log").open("a") as log:
            unread, pipe = os.pipe()
            output = pipe if "output closed" in drawn else log
            night = host.start(
                "study",
                "spaces",
                *mishaps.NIGHT,
                *flags,
                "--export",
                "table.py",
                stdout=output,
                stderr=output,
            )
            os.close(unread)
            os.close(pipe)
        attend(host, night)
        if night.returncode >= 0:
            return


def exported(host: Any) -> dict[str, int]:
    table = host.folder / "table.json"
    entries = json.loads(table.read_text())["entries"] if table.exists() else []
    return {entry["name"]: entry["drop_in"]["config"]["us"] for entry in entries}


def main(seeds: range) -> None:
    met: Counter[str] = Counter()
    right = held_resets = 0
    for seed in seeds:
        chance = random.Random(seed)
        drawn = chance.sample([*IN_A_DECOY, *IN_A_SET_UP, *ON_THE_HOST], MISHAPS_A_NIGHT)
        met.update(drawn)
        with commands(fake_cards=2) as host:
            mishaps.install_tt_smi(host, ON_RESET)
            for card in "01":
                (host.host / "proc/driver/tenstorrent" / card).mkdir(parents=True)
            for mishap in ("wedged", "held"):
                if f"{mishap} at the start" in drawn:
                    (host.host / f"{mishap}-{chance.randrange(2)}").write_text("3600")
            winners = write_spaces(host, chance, drawn)
            run_night(host, drawn)
            found, held_reset = exported(host), (host.host / "reset-while-held").exists()
            right += found == winners
            held_resets += held_reset
            verdict = "right" if found == winners else f"WRONG: {found}, not {winners}"
            verdict += ", A HELD CARD WAS RESET" if held_reset else ""
            struck = ", ".join(sorted(path.name[4:] for path in host.host.glob("did-*"))) or "none"
            counts = f"{len(mishaps.openings(host))} openings, {len(mishaps.resets(host))} resets"
            print(f"seed {seed}: {verdict}; {counts}; {', '.join(drawn)}; struck once: {struck}", flush=True)
            if found != winners:
                print((host.folder / "night.log").read_text()[-4000:], flush=True)
    print(f"{right} of {len(seeds)} nights exported every true winner; {held_resets} reset a held card")
    print("Mishaps: " + ", ".join(f"{mishap} {count}" for mishap, count in sorted(met.items())))


if __name__ == "__main__":
    first = int(sys.argv[2]) if sys.argv[2:] else 0
    main(range(first, first + (int(sys.argv[1]) if sys.argv[1:] else 20)))
