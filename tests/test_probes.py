"""The shipped spaces' probes and side checks, on the simulator against the stand-in model."""

import shutil
import threading

import pytest
from support import ROOT, STAND_IN

from autotune.device.job import Job, Supervision
from autotune.device.runner import DeviceRunner
from autotune.device.slot import take_folder
from autotune.hardware import hardware
from autotune.space.declare import Baseline
from autotune.space.loader import load_space
from autotune.space.task import Task

MODULES = ("hamer.tt_kernels",)
GRID = "8x6"
FC2 = {"m": 32, "k": 64, "n": 64}
ADDLN = {"rows": 64, "width": 128, "in_memory": "block:2x2"}
CHAIN = {"m": 64, "k": 128, "n": 128, "residual_memory": "block:2x2"}


@pytest.fixture
def probed(tmp_path, monkeypatch):
    """`probed(space, fields)` gives each probe's outcome with the space's baseline, or with a config."""
    monkeypatch.chdir(tmp_path)
    slot = take_folder("sim")

    def run(name, fields, config=None, model=STAND_IN):
        path, settings = ROOT / f"spaces/{name}.py", {key: [value] for key, value in fields.items()}
        task = Task(load_space(path), hardware(grid=GRID), settings, MODULES)
        job = Job("sim", space=path, settings=settings, modules=MODULES, grid=GRID, model_repo=model)
        runner = DeviceRunner(job, slot, Supervision(threading.Event(), print))
        runner.open()
        candidate = task.complete(config or task.declared_baseline(list(task.space.variants)))
        return {probe: runner.probe(probe, candidate) for probe in task.space.probes}

    yield run
    slot.close()


def timed(outcomes):
    assert [outcome.reason for outcome in outcomes.values() if outcome.failure] == []
    return [name for name, outcome in outcomes.items() if outcome.complete]


@pytest.mark.sim
def test_each_shipped_probe_runs_and_skips_a_config_that_it_does_not_fit(probed):
    assert timed(probed("fc2", FC2)) == ["gelu_alone", "gelu_with_prefetch"]
    assert timed(probed("fc2", FC2, Baseline("cmm", {"pairs": 0}))) == ["gelu_alone"]
    assert timed(probed("addln", ADDLN)) == ["add_layernorm_sharded"]
    assert timed(probed("addln_qkv", CHAIN)) == [
        "qkv_alone",
        "add_layernorm_alone",
        "add_layernorm_beside_qkv",
        "library_norm_beside_qkv",
    ]


@pytest.mark.sim
def test_a_kernel_whose_shards_differ_from_its_interleaved_result_is_found(probed, tmp_path):
    model = shutil.copytree(STAND_IN, tmp_path / "model")
    kernel = model / "hamer/_addln.py"
    kernel.write_text(kernel.read_text().replace("epsilon=eps", "epsilon=0.1 if out_memory_config else eps"))
    (outcome,) = probed("addln", ADDLN, model=model).values()
    assert outcome.failure == "not_identical"
    assert "elements of out differ between its sharded and its interleaved result" in outcome.reason
