"""The tutorial's kernel, tuned on the simulator beside a copy of it that deadlocks."""

import shutil

import pytest
from spaces_simulated import GRID, task_of
from support import ROOT, Commands

from autotune.space.fingerprint import fingerprints

EXAMPLE = ROOT / "examples" / "add_relu"
WAIT = "cb_wait_front(CB_OUT, BATCH);"
STARVED = f'''

@space.variant(first=[{{}}])
def starved(device, inputs, config):
    """The writer waits for a page more than it is ever given."""
    import _launch

    def call():
        source = _launch.SOURCE
        _launch.SOURCE = source.replace("{WAIT}", "cb_wait_front(CB_OUT, BATCH + 1);")
        try:
            return _launch.add_relu(inputs.a, inputs.b, 1, False, 2)
        finally:
            _launch.SOURCE = source

    return call
'''


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    run = Commands(tmp_path_factory.mktemp("example"))
    space = shutil.copytree(EXAMPLE, run.folder / "example") / "add_relu.py"
    assert WAIT in (EXAMPLE / "kernel.cpp").read_text()
    space.write_text(space.read_text() + STARVED)
    # 50 batches of two tiles on 48 cores, so that some cores take two.
    narrowed = [
        word for item in ("rows=160", "columns=640", "batch=2", "depth=1") for word in ("--set", item)
    ]
    run.study(space, "--device", "sim", "--grid", GRID, "--run-timeout", "20s", *narrowed)
    return run.results()


@pytest.mark.sim
def test_a_deadlock_is_a_hang(study):
    assert [(row["variant"], row["status"]) for row in study[:2]] == [("library", "ok"), ("starved", "hang")]


@pytest.mark.sim
def test_the_study_goes_on_and_our_kernel_gives_the_librarys_bits(study):
    assert sorted(row["config"]["strided"] for row in study[2:]) == [False, True]
    assert all(row["status"] == "ok" and row["bit_identical"] and row["pcc"] > 0.9999 for row in study[2:])


def test_a_batch_must_divide_a_row():
    pool, _ = task_of(EXAMPLE / "add_relu.py", columns=192).valid_configs(["fused"])
    assert {pool[row].params["batch"] for row in range(len(pool))} == {1, 2}


def test_editing_the_kernel_changes_the_fingerprint(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "example")
    before = fingerprints(task_of(folder / "add_relu.py").space)
    (folder / "kernel.cpp").write_text((folder / "kernel.cpp").read_text().replace("relu_tile(i);", ""))
    after = fingerprints(task_of(folder / "add_relu.py").space)
    assert [name for name in before if before[name] != after[name]] == ["fused"]
