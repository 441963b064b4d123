"""Judges configs of any spaces on the simulator, eagerly and all in one process.

`judged(folder, cases)` starts this file as a script. A case is `(space, settings, configs)`, where a
config is `(variant, parameters)`, or None for the space's baseline. The first sets the limits.
"""

import json
import os
import subprocess
import sys
from dataclasses import replace

from support import ROOT, STAND_IN, TESTS, ttnn_environment

from autotune.device.estimate import EstimateRunner
from autotune.hardware import hardware
from autotune.lazy import ttnn
from autotune.lookup import describe
from autotune.space.comparing import Checker
from autotune.space.declare import Baseline
from autotune.space.gates import Limits, Outcome, anchor_of, assess
from autotune.space.inputs import as_list, input_sets, references, tensors_of
from autotune.space.loader import find_spaces, load_space
from autotune.space.memory import Memory, memory
from autotune.space.params import Config
from autotune.space.rules import ask
from autotune.space.task import Task

KERNELS = "hamer.tt_kernels"
GRID = "8x6"  # the simulator's time grows with the cores


def task_of(space, grid=GRID, modules=(KERNELS,), **settings):
    lists = {name: value if isinstance(value, list) else [value] for name, value in settings.items()}
    return Task(load_space(find_spaces([str(space)])[0]), hardware(grid=grid), lists, modules)


def script(folder, name, kind, grid):
    """Run a script beside this one on the mock or the simulator, and return what it wrote."""
    env = ttnn_environment(kind, grid)
    env["PYTHONPATH"] = os.pathsep.join(map(str, (ROOT, STAND_IN)))
    command = [sys.executable, TESTS / name, grid]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=3000)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    return json.loads((folder / "seen.json").read_text())


def judged(folder, cases, grid=GRID):
    """By case, what each config showed."""
    (folder / "cases.json").write_text(json.dumps(cases))
    return script(folder, "spaces_simulated.py", "sim", grid)


def upload(device, item):
    return ttnn.from_torch(
        item.tensor,
        dtype=getattr(ttnn, item.dtype),
        layout=ttnn.ROW_MAJOR_LAYOUT if item.row_major else ttnn.TILE_LAYOUT,
        device=device,
        memory_config=memory(item.memory).build(device, item.tensor.shape),
    )


def run_case(device, task, configs):
    sets, space = input_sets(task.space, task.problem, {}), task.space
    held = {
        name: {key: upload(device, item) for key, item in inputs.items()} for name, inputs in sets.items()
    }
    values = {name: {key: ttnn.to_torch(t).double() for key, t in held[name].items()} for name in sets}
    checker = Checker({name: references(space, task.problem, Config(**values[name])) for name in sets})
    limits, forecaster = Limits(space.min_pcc, space.error_factor), EstimateRunner(task, {})
    baseline = task.complete(task.declared_baseline(list(space.variants)))
    for given in configs:
        candidate = task.complete(Baseline(*given)) if given else baseline
        variant, config = task.variant(candidate.variant), task.config(candidate)
        results, figures, right_layout = {}, [], True
        for name in sets:
            outputs = as_list(
                variant.setup(device, Config(**held[name], host=tensors_of(sets[name])), config)()
            )
            tensors = [ttnn.to_torch(output) for output in outputs]
            results[name] = checker.meaningful(
                name, [variant.view(*tensors, config)] if variant.view else tensors
            )
            figures += checker.figures(name, results[name])
            for output, wanted in zip(outputs, checker.references[name].values(), strict=True):
                place = wanted.memory and memory(wanted.memory).build(device, tuple(output.shape))
                right_layout &= output.dtype.name.lower() == wanted.dtype and (
                    not place
                    or str(Memory.of(describe(place), task.hw.grid_x))
                    == str(Memory.of(describe(output.memory_config()), task.hw.grid_x))
                )
        status, reason = assess(Outcome(figures=figures, complete=True), limits, space.gate)
        if not checker.baseline:
            checker.baseline, limits = results, replace(limits, anchor=anchor_of(figures))
        forecast = forecaster.evaluate(candidate, limits, None).figures
        yield {
            "config": str(candidate),
            "status": status,
            "reason": reason,
            "right_layout": right_layout,
            "identical": not any(item.differing for item in figures),
            "numerics": repr(variant.numerics and ask(variant.numerics, config)),
            "outputs": list(checker.references["normal"]),
            "changes": list(task.rewrite(candidate, baseline).sentences),
            "pcc": min(item.pcc for item in figures),
            "rel_l2": max(item.rel_l2 for item in figures),
            "max_error": max(item.max_error for item in figures),
            "forecast_rel_l2": max(item.rel_l2 for item in forecast),
        }


if __name__ == "__main__":
    opened, seen = ttnn.open_device(device_id=0), {}
    with open("cases.json") as file:
        for case, (name, fields, listed) in json.load(file).items():
            seen[case] = list(run_case(opened, task_of(name, sys.argv[1], **fields), listed))
            with open("seen.json", "w") as out:
                json.dump(seen, out)
    ttnn.close_device(opened)
