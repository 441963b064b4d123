"""Times the planning of a placement, from the graph's journal to the table's rules.

    python -m benchmarks.placement [CALLS...]

The model runs on the tests' fake card. It is a chain of calls of 500 shapes, and every tenth result stays
alive for a hundred calls.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time

from autotune.model.checking.hook import SEEN
from autotune.model.checking.model import GRAPH_HOOK
from autotune.model.graph.records import Graph
from autotune.model.intercept import Journal
from autotune.model.launch import STARTUP
from autotune.model.optimizing.placing import Planner
from autotune.model.substitution import leave_entries
from benchmarks.harness import commands, support

MODEL = """\
import collections, sys, ttnn

def infer(calls):
    inputs, alive = [ttnn.tiled(1, 1 + width) for width in range(500)], collections.deque(maxlen=10)
    for number in range(calls // 2):
        made = ttnn.first(inputs[number % 500])
        if number % 5 == 0:
            alive.append(made)
        ttnn.then(made)

infer(int(sys.argv[1]))
"""


def measure(calls: int) -> str:
    with commands(fake_cards=1) as card:
        parts = (support.FAKE_CARD / "ttnn/__init__.py", support.TESTS / "placing_ops.py")
        card.write("ttnn/__init__.py", "\n".join(part.read_text() for part in parts))
        (card.folder / SEEN).mkdir()
        leave_entries(card.folder, [], dry_run=False)
        hook = json.dumps({"module": GRAPH_HOOK, "folder": str(card.folder)})
        env = {
            **card.env,
            "AUTOTUNE_HOOK": hook,
            "PYTHONPATH": os.pathsep.join([str(STARTUP), str(card.folder)]),
        }
        subprocess.run([sys.executable, card.write("model.py", MODEL), str(calls)], env=env, check=True)
        begun = time.process_time()
        graph = Graph.read(Journal(card.folder / SEEN))
        planner = Planner(graph, graph)
        plan = planner.plan()
        rules, seconds = planner.rules(plan), time.process_time() - begun
    placed = sum(len(move.buffers) for move in plan)
    return f"{len(graph.steps):,} calls: {seconds:.2f} s of CPU for {placed:,} results and {len(rules)} rules"


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or ["5000", "50000"]):
        print(measure(count), flush=True)
