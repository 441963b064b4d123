"""Tables to check, on a fake card whose `softmax` is as wrong or as slow as its `program_config` says.

By `marks`, two calls are wrong only together. `when` limits a flaw to some runs of the model.
"""

import math
import os
import runpy
import sys
import traceback
from dataclasses import fields

import pytest
from click.testing import CliRunner
from preloading import warm_up
from support import FAKE_CARD

import autotune.api
import autotune.check
from autotune import Call, TensorSpec
from autotune.device.recovery import CardLost
from autotune.judge.entries import Choice, Entry, Provenance
from autotune.judge.records import StoredConfig
from autotune.model.checking import hook
from autotune.model.checking import model as checked_model
from autotune.model.checking.command import Durations, Ending, ModelCommand
from autotune.model.launch import failure_of
from autotune.space.rewrite import Rewrite, pattern_of
from autotune.tables.file import Table

HUNG = 124  # the exit status by which a forked run stands for one that hangs
TTNN = f"""\
exec(open({str(FAKE_CARD / "ttnn/__init__.py")!r}).read())
state.resident, state.marks, state.run = False, [], 0

@Operation
def softmax(x, *, dim, cur_pos=0, program_config={{}}):
    config = program_config
    if not eval(config.get("when", "True"), vars(state).copy()):
        config = {{"us": config["us"]}}
    if config.get("mishap") == "large" and state.resident:
        raise RuntimeError(CLASH)
    if config.get("mishap") == "sleep":
        time.sleep(600)
    if config.get("mishap") == "wedge":
        open("wedged", "w").close()
    if status := {{"crash": 9, "hang": {HUNG}, "wedge": {HUNG}}}.get(config.get("mishap")):
        os._exit(status)
    clashes = any(mark in state.marks for mark in config.get("marks", ()))
    state.marks += config.get("marks", ())
    noise = config.get("noise", 0) * np.sin(np.arange(x.data.size) * dim)
    us = config.get("us", 100) + cur_pos * config.get("slope", 0)
    us += config.get("traced", 0) * (state.capture is not None)
    state.tax = config.get("tax", 0)  # on a div that follows
    return launch(lambda: x.data * config.get("gain", 1) + noise + clashes, x, us * random.gauss(1, 0.002))

@Operation
def concat(tensors):
    return launch(lambda: tensors[0].data, tensors[0], 7)

@Operation
def div(x):
    return launch(lambda: x.data, x, 30 + vars(state).pop('tax', 0))

divide = div
decorators.REGISTERED_OPERATIONS.append(
    SimpleNamespace(is_cpp_operation=True, python_fully_qualified_name="ttnn.divide")
)
"""
START = """\
import os, sys
import numpy as np
import ttnn

print("run", file=open("runs", "a"), flush=True)
RUN = ttnn.state.run = os.path.getsize("runs") // 4
device = ttnn.open_device(0)
ttnn.state.seconds += 1 + os.getpid() % 7
x = ttnn.Tensor(np.linspace(-1, 1, 64, dtype=np.float32))

def forward(x, layers=4):
    for layer in range(1, layers + 1):
        x = ttnn.softmax(x, dim=layer)
    return x
"""
PLAIN = "ttnn.to_torch(forward(x))"
MODEL = [sys.executable, "model.py"]


def entry(layer, budget=None, **config):
    facts = dict.fromkeys(field.name for field in fields(Provenance))
    facts |= {"arch": "blackhole", "latency_source": "measured", "setup": {"set": {}}, "study": "none"}
    facts |= {"model_min_pcc": budget, "by_command": False}
    calls = [
        Call("softmax", {"x": TensorSpec((64,))}, {"dim": layer, **more}, positional=("x",))
        for more in ({}, {"cur_pos": 0})
    ]
    recipe = {"keywords": {"program_config": {"us": 90, **config}}}
    return Entry(
        name=f"layer{layer}",
        grid="12x10",
        fp32_acc=None,
        patterns=list(map(pattern_of, calls)),
        drop_in=Choice(
            variant="patched",
            config={},
            recipe=recipe,
            rewrite=Rewrite(**recipe),
            baseline_us=100,
            latency_us=90,
        ),
        kernel=None,
        baseline=StoredConfig(variant="model", config={}, recipe={"keywords": {}}),
        provenance=Provenance(**facts),
    )


def forked(command, folder, module, limits, **settings):
    """Stands in for `ModelCommand.run`, and saves the start of Python. The hook and the model are real."""
    assert max(limits.total, limits.silence) < math.inf
    if os.path.exists("wedged"):
        raise CardLost("Card 0 needs a reset.")
    if not (child := os.fork()):
        status = 1
        try:
            sys.modules.pop("ttnn", None)
            sys.path.insert(0, "site")
            hook.start(__import__("ttnn"), str(folder), **settings)
            runpy.run_path("model.py")
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return Ending(failure_of(status), status == HUNG, Durations(0.1, 0.1), "")


@pytest.fixture
def setting(processes, monkeypatch):
    warm_up()
    monkeypatch.setattr(ModelCommand, "run", forked)
    monkeypatch.setattr(checked_model, "PAUSES", (0, 0))
    return processes


@pytest.fixture
def processes(run, monkeypatch):
    """Writes a model and a table, for the commands and for the API."""
    run.env["PYTHONPATH"] += os.pathsep + str(run.write("site/ttnn.py", TTNN).parent)
    monkeypatch.setenv("PYTHONPATH", run.env["PYTHONPATH"])
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(run.host))
    monkeypatch.chdir(run.folder)
    run.write(".host/dev/tenstorrent/0", "")

    def setting(script=PLAIN, layers=2, **planted):
        run.write("model.py", START + script)
        entries = [entry(layer, **planted.get(f"layer{layer}", {})) for layer in range(1, layers + 1)]
        Table(run.folder / "table.py").holding(entries).write()
        return (run.folder / "table.py").read_text()

    return setting


def check(**options):
    return autotune.api.check("table.py", MODEL, **{"pairs": 0, **options})


def command(*options):
    return CliRunner().invoke(autotune.check.main, ["table.py", "--pairs=0", *options, "--", *MODEL])


def names(run):
    return {entry.name for entry in Table.read(run.folder / "table.py").entries}


TRACED = """\
forward(x, 2)
trace = ttnn.begin_trace_capture(device)
y = forward(x, 2)
ttnn.end_trace_capture(device, trace)
for _ in range(9):
    ttnn.execute_trace(device, trace)
ttnn.to_torch(y)
"""
