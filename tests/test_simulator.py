"""The engine on real ttnn: the simulator for results, and the mock for compile-ahead."""

import threading

import pytest

from autotune.device.compile_ahead import CompileAhead
from autotune.device.disk import build_keys, cache_bytes
from autotune.device.environment import cache_home
from autotune.device.job import Job, Request, Supervision
from autotune.device.runner import DeviceRunner
from autotune.device.slot import present_cards, take_folder
from autotune.device.worker.loaded import LoadedSpace
from autotune.hardware import hardware
from autotune.space.declare import Baseline
from autotune.space.gates import Limits, assess
from autotune.space.loader import load_space
from autotune.space.pool import Candidate
from autotune.space.task import Task

SPACE = """
import torch, ttnn
from autotune import Input, Space

space = Space()
space.baseline("right", run=0)


@space.inputs
def inputs():
    return {"x": Input(torch.randn(1, 1, 64, 64), memory="l1"), "y": torch.randn(1, 1, 64, 64)}


@space.reference
def reference(inputs, p):
    return inputs.x + inputs.y


@space.variant(run=range(3))
def right(device, inputs, config):
    kinds = (ttnn.BufferType.L1, ttnn.BufferType.DRAM)
    used = [ttnn.get_memory_view(device, kind).total_bytes_allocated_per_bank for kind in kinds]
    with open("usage", "a") as file:
        print(config.run, *used, device.num_program_cache_entries(), file=file)
    return lambda: ttnn.add(inputs.x, inputs.y)


def unwritten(device, inputs):
    return ttnn.allocate_tensor_on_device(inputs.x.spec, device)


@space.variant()
def writes_nothing(device, inputs, config):
    return lambda: unwritten(device, inputs)


@space.variant()
def writes_once(device, inputs, config):
    calls = []

    def call():
        calls.append(None)
        return ttnn.add(inputs.x, inputs.y) if len(calls) == 1 else unwritten(device, inputs)

    return call


@space.variant()
def reuses_its_output(device, inputs, config):
    out = unwritten(device, inputs)
    return lambda: ttnn.add(inputs.x, inputs.y, output_tensor=out)


@space.variant()
def raises_in_the_trace(device, inputs, config):
    calls = []

    def call():
        calls.append(ttnn.add(inputs.x, inputs.y))
        assert len(calls) == 1, "not twice"
        return calls[0]

    return call


@space.variant()
def overruns(device, inputs, config):
    # ttnn accepts more rows a core than there are, and writes them all.
    one = ttnn.from_torch(torch.eye(64), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
    total = ttnn.add(inputs.x, inputs.y)
    program = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(1, 1), in0_block_w=1, out_subblock_h=1, out_subblock_w=1,
        per_core_M=64, per_core_N=2, out_block_h=16, out_block_w=2, transpose_mcast=False,
        fused_activation=None)
    compute = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4)
    place = inputs.x.memory_config()
    return lambda: ttnn.matmul(
        total, one, program_config=program, compute_kernel_config=compute, memory_config=place)


@space.variant()
def refused(device, inputs, config):
    return lambda: ttnn.reshape(inputs.x, (7, 7))


@space.variant(block=(16, 64))
def hungry(device, inputs, config):
    shapes = ((256, 2048), (2048, 128))
    a, b = (ttnn.zeros(shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device) for shape in shapes)
    program = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(1, 1), in0_block_w=config.block, out_subblock_h=1, out_subblock_w=1,
        per_core_M=8, per_core_N=4, transpose_mcast=False, fused_activation=None)
    return lambda: ttnn.matmul(a, b, program_config=program)
"""

OPENER = """
import pathlib, ttnn

def open_device(grid, dispatch="eth", trace_region_size=0):
    pathlib.Path("opened").write_text(f"{grid} {dispatch} {trace_region_size}")
    return ttnn.open_device(device_id=0, trace_region_size=trace_region_size)
"""


@pytest.mark.sim
def test_stale_answers_and_ttnn_errors_are_caught_and_nothing_accumulates(run):
    run.write("model/tools/open_device_12x10.py", OPENER)
    space = run.write("adds.py", SPACE)
    done = run(
        "study",
        space,
        "--device",
        "sim",
        "--model-repo",
        "model",
        "--reserve-l1",
        "900KB",
        "--soak",
        6,
        "--compile-ahead",
        1,
    )
    rows = {(row["variant"], *row["config"].values()): row for row in run.results()}
    assert {key: row["status"] for key, row in rows.items()} == {
        **{("right", number): "ok" for number in range(3)},
        ("reuses_its_output",): "ok",
        ("writes_nothing",): "inaccurate",
        ("writes_once",): "unstable",
        ("raises_in_the_trace",): "invalid",
        ("refused",): "invalid",
        ("overruns",): "wrong_layout",
        ("hungry", 16): "l1_overflow",
        ("hungry", 64): "l1_overflow",
    }
    assert "past the end" in rows["overruns",]["reason"]
    assert "not twice" in rows["raises_in_the_trace",]["reason"]
    assert "circular buffers need" in rows["hungry", 16]["reason"]
    assert {(row["latency_us"], row["checked_on"], row["ttnn_version"] is None) for row in rows.values()} == {
        (None, "sim", False)
    }
    assert "6 calls soaked" in done.stdout
    assert "Compile-ahead is off: the mock's build key" in done.stderr
    assert (run.folder / "opened").read_text() == f"12x10 worker {64 << 20}"
    assert not (run.folder / "generated").exists()
    kernels = list(cache_home().glob("sim-0/kernels/**/brisc.elf"))
    assert kernels and not [file for file in kernels if b".debug_info" in file.read_bytes()]

    usage = [line.split() for line in (run.folder / "usage").read_text().splitlines()]
    at_start = {number: next(line[1:] for line in usage if line[0] == number) for number in "012"}
    assert at_start["1"] == at_start["2"]
    assert all(int(late) <= int(first) for late, first in zip(at_start["2"], at_start["0"], strict=True))
    assert rows["right", 2]["trial"] > rows["overruns",]["trial"]  # whose set-up takes L1 and DRAM
    assert int(at_start["0"][0]) >= 900 << 10


@pytest.mark.sim
def test_a_model_repo_that_fails_to_import_stops_the_study(run):
    run.write("model/hamer/__init__.py", "")
    run.write("model/hamer/tt_kernels.py", "import no_such_dependency")
    done = run("study", "fc2", "--device", "sim", "--model-repo", "model", status=2)
    assert "hamer.tt_kernels failed to import: ModuleNotFoundError" in done.stderr


@pytest.mark.mock
def test_a_missing_card_is_one_clear_error_on_real_ttnn(run):
    if present_cards():
        pytest.skip("this host has a card")
    done = run("study", "fc2", "--device", "card", status=1, env={"AUTOTUNE_CACHE": str(run.host / "cache")})
    assert "Could not open the card device" in done.stderr
    assert "No chips detected" in done.stderr


@pytest.mark.mock
def test_a_config_compiled_ahead_adds_nothing_to_the_cache_when_it_runs(run, monkeypatch):
    monkeypatch.chdir(run.folder)
    monkeypatch.setenv("AUTOTUNE_CACHE", str(run.host / "cache"))
    said, slot = [], take_folder("mock")
    job = Job("mock", space=run.write("adds.py", SPACE))
    runner = DeviceRunner(job, slot, Supervision(threading.Event(), said.append))
    try:
        runner.ready()
        config = Candidate("right", {"run": 0})
        cold = cache_bytes(runner.slot.cache)
        ahead = CompileAhead(runner, 1)
        ahead.expect(config).result(600)
        ahead.hand_over(config)
        ahead.close()
        before = cache_bytes(runner.slot.cache)
        assert before > cold
        assert runner.ask(Request(LoadedSpace.compile, config)).failure is None
        assert (said, len(build_keys(runner.slot.cache)), cache_bytes(runner.slot.cache)) == ([], 1, before)
    finally:
        runner.rest()
        slot.close()


PADDED = """
import ttnn
from autotune.ops.linear import linear_space

space = linear_space(m=32, k=40, n=32, in_memory="l1")


@space.variant()
def frees(device, inputs, config):
    return lambda: (ttnn.matmul(inputs.x, inputs.w), ttnn.deallocate(inputs.x))[0]
"""


@pytest.mark.sim
def test_a_matmul_that_sums_its_padding_or_frees_its_input_is_refused(run, monkeypatch):
    monkeypatch.chdir(run.folder)
    path, slot, limits = run.write("padded.py", PADDED), take_folder("sim"), Limits(0.999, 2.0)
    task = Task(load_space(path), hardware(grid="8x6"))
    runner = DeviceRunner(Job("sim", space=path, grid="8x6"), slot, Supervision(threading.Event(), print))
    try:
        runner.open()
        assert assess(runner.anchor(task.complete(Baseline("default")), limits), limits, "exact") == (
            "ok",
            "",
        )
        minimal, mcast2d, frees = (
            assess(runner.evaluate(task.complete(Baseline(variant)), limits, None), limits, "exact")
            for variant in ("minimal", "mcast2d", "frees")
        )
    finally:
        slot.close()
    assert minimal[0] == "inaccurate" and "on the dirty_padding inputs" in minimal[1]
    assert mcast2d == ("ok", "")
    assert frees == ("unstable", "it deallocates its input x")
