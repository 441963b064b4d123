"""`discover -- COMMAND`, on the fake ttnn."""

import json
import os
import signal
import subprocess
import sys

import pytest
from safetensors.numpy import load_file
from support import FAKE_CARD, wait_for

from autotune.space.loader import load_space

HEAD = "import os, signal, sys, ttnn\nfrom ttnn import linear, tiled\n"
CALL = "linear(tiled(64, 128), tiled(128, 256))\n"


@pytest.fixture
def run(run):
    run.env["PYTHONPATH"] += os.pathsep + str(FAKE_CARD)
    return run


def discover(run, script, *options, status=0):
    run.write("model.py", HEAD + script)
    done = run("discover", "--json", *options, "--", sys.executable, "model.py", status=status)
    return json.loads(done.stdout), done.stderr


def test_equal_calls_merge_and_nothing_is_called_measured(run):
    script = (
        f"for _ in range(3): {CALL}"
        "ttnn.matmul(input_tensor_b=tiled(128, 256), input_tensor_a=tiled(1, 1, 64, 128))\n"
        "linear(tiled(64, 128), tiled(128, 256), core_grid=ttnn.CoreGrid(x=2, y=3))\n"
        "linear(tiled(64, 128), tiled(256, 128), transpose_b=True)\n"
        "print('from the model')\n"
    )
    rows, err = discover(run, script, "--out", "spaces", "--inferences", 2)
    plain, on_grid, turned = sorted(rows, key=lambda row: row["sites"])
    assert [(row["m"], row["k"], row["n"]) for row in (plain, on_grid, turned)] == [(64, 128, 256)] * 3
    assert (plain["calls"], plain["sites"]) == (4, ["model.py:3", "model.py:4"])
    assert (plain["device_time_us"], plain["time_source"]) == (None, "estimated")
    # ttnn lowers its default fidelity when it is given a core grid.
    assert (plain["fields"]["fidelity"], on_grid["fields"]["fidelity"]) == ("HiFi2", "LoFi")
    assert turned["space"] != plain["space"] and turned["time_source"] == "estimated"
    assert (turned["fields"], turned["baseline"]) == (plain["fields"], plain["baseline"])
    assert "from the model" in err and "--arch blackhole --grid 12x10" in err
    assert load_space(run.folder / plain["space"]).calls == 2
    assert plain["space"] != on_grid["space"]


def test_children_are_seen_and_the_script_is_undisturbed(run):
    run.write("site/sitecustomize.py", "import builtins\nbuiltins.CUSTOM = 'mine'\n")
    run.write("package/__main__.py", HEAD + CALL)
    script = (
        "import subprocess, sitecustomize\n"
        "subprocess.run([sys.executable, '-m', 'package'], check=True)\n"
        f"if not os.fork():\n    {CALL}    os._exit(0)\n"
        f"os.wait()\nos.closerange(3, 100)\n{CALL}"
        "print(CUSTOM, sitecustomize.__file__, sys.argv, sys.path, ttnn.state.matmuls, input())\n"
        "print('a warning', file=sys.stderr)\n"
    )
    run.write("model.py", HEAD + script)
    env = {"PYTHONPATH": os.pathsep.join([str(run.folder / "site"), run.env["PYTHONPATH"]])}
    command = [sys.executable, "model.py", "--json", "--"]
    with run.write("typed", "typed\n").open() as typed:
        hooked = run("discover", "--", *command, env=env, stdin=typed)
    alone = subprocess.run(
        command, cwd=run.folder, env={**run.env, **env}, input="typed\n", text=True, capture_output=True
    )
    assert alone.stdout.startswith("mine") and hooked.stdout.startswith(alone.stdout)
    assert hooked.stderr == alone.stderr == "a warning\n"
    assert hooked.stdout.splitlines()[3].split()[:3] == ["linear", "64x128x256", "3"]


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ("sys.excepthook = print; 1 / 0", "exit status 1"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "Segmentation fault"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "Killed"),
    ],
)
def test_a_crash_keeps_what_was_recorded(run, end, message):
    (row,), err = discover(run, f"{CALL * 2}{end}\n{CALL}", "--out", "spaces", status=1)
    assert row["calls"] == load_space(run.folder / row["space"]).calls == 2
    assert message in err and "kept: 2 calls" in err


def test_stopping_discover_stops_the_model_and_keeps_its_calls(run):
    run.write("model.py", f"{HEAD}{CALL}open('ready', 'w')\nsignal.pause()\n")
    process = run.start("discover", "--json", "--", sys.executable, "model.py")
    wait_for((run.folder / "ready").exists)
    process.send_signal(signal.SIGTERM)
    assert json.loads(run.finish(process, status=1).stdout)[0]["calls"] == 1


def test_a_traced_call_counts_once_for_each_replay(run):
    script = (
        f"def layers():\n  for _ in range(8): {CALL}"
        "linear(tiled(32, 32), tiled(32, 32))\nlayers()\n"
        "trace = ttnn.begin_trace_capture(None)\nlayers()\nttnn.end_trace_capture(None, trace)\n"
        "for _ in range(7): ttnn.execute_trace(None, trace)\n"
    )
    rows, _ = discover(run, script, "--out", "spaces", "--inferences", 7)
    assert [row["calls"] for row in rows] == [56, 1]
    assert load_space(run.folder / rows[0]["space"]).calls == 8


def test_samples_and_l1_are_noted_but_no_tensor_is_read_in_a_trace(run):
    script = (
        "ttnn.state.l1_bytes, L1 = 10 * 1024, ttnn.L1_MEMORY_CONFIG\n"
        "for value in (2.0, 3.0): linear(tiled(64, 128, value=value, memory=L1), tiled(128, 256))\n"
        "ttnn.state.l1_bytes = 0\n"
        "linear(tiled(32, 64, value=float('nan')), tiled(64, 64))\n"
        "ttnn.begin_trace_capture(None)\nlinear(tiled(32, 32), tiled(32, 32))\n"
    )
    rows, err = discover(run, script, "--out", "spaces", "--samples", "--l1")
    inputs = {row["k"]: load_space(run.folder / row["space"]).real_inputs for row in rows}
    assert inputs == {128: {"x": "linear_64x128x256.safetensors"}, 64: {}, 32: {}}
    assert (load_file(run.folder / "spaces" / inputs[128]["x"])["x"] == 3).all()
    assert {row["k"]: load_space(run.folder / row["space"]).reserve_l1 for row in rows} == {
        128: 10240,
        64: 0,
        32: 0,
    }
    assert "not finite" in err and "No sample could be read for linear 32x32x32" in err

    discover(run, script, "--out", "spaces")
    assert load_space(run.folder / "spaces/linear_64x128x256.py").real_inputs == inputs[128]


def test_commands_that_show_nothing_say_why(run):
    assert "made no call" in discover(run, "")[1]
    assert "-I" in run("discover", "--", sys.executable, "-I", "-c", "pass").stderr
    assert "-- python model.py" in run("discover", "--", "model.py", status=2).stderr
    assert "goes after --" in run("discover", "python", "model.py", status=2).stderr
    assert "needs --out" in run("discover", "--samples", "--", "true", status=2).stderr


def test_the_command_can_be_sent_to_the_simulator(run):
    library = run.write("ttsim/libttsim.so", "")
    run.write("ttsim/soc_descriptor.yaml", "")
    run.env.update(TT_METAL_SIMULATOR=str(library), AUTOTUNE_CACHE=str(run.folder / "cache"))
    script = f"{CALL}print('last core', os.environ['TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE'])"
    _, err = discover(run, script, "--device", "sim", "--grid", "5x4", "--out", "spaces")
    assert "last core 4,3" in err and err.endswith("--device sim\n")
