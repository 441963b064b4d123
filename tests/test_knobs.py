"""`optimize --knob` and `--gate command`, and the constants that a table sets."""

import importlib
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from faulty_model import FaultyModel
from support import FAKE_CARD, ROOT, STAND_IN, TESTS, assert_optuna_agrees, paste, wait_for

from autotune.constants import Constants
from autotune.errors import UsageError
from autotune.model.knobs.survey import Knob, read_knobs
from autotune.space.loader import load_space
from autotune.tables.file import Table
from autotune.web import pages

KERNELS = """\
import os

KB: int = 8
UNUSED = False
SHAPE = (1, 2)
BYTES = KB * 2048
LA = int(os.environ.get("CMM_LA", 1))
"""
MODEL = """\
from kernels import BYTES, LA
import ttnn

ttnn.to_torch(ttnn.own_kernel(ttnn.tiled(32, 32), BYTES // 2048, LA))
print("ran with", BYTES // 2048, LA)
"""
# Each knob alone is slower than the model, and both together are faster. KB=32 is faster still, and wrong.
OWN_OP = """\
import os, time
__file__ = {fake!r}
exec(compile(open(__file__).read(), __file__, "exec"))
TIMES = {{(8, 1): 100, (8, 2): 110, (16, 1): 120, (16, 2): 70, (32, 1): 10, (32, 2): 10}}


@Operation
def own_kernel(x, kb, la):
    if kb == 4:
        time.sleep(600) if la == 1 else 1 / 0
    with (HOST / f"runs-{{kb}}-{{la}}").open("a") as runs:
        runs.write(".")
        raced = (kb, la, runs.tell()) == (16, 2, int(os.environ.get("RACE_AT", 0)))
    return launch(lambda: x.data + (kb == 32 or raced), x, us=TIMES[kb, la])
"""
COMMAND = ("--", sys.executable, "model.py")
SIMULATED = ("--out", "table.py", "--device", "sim", "--allow-unmeasured")


@pytest.fixture
def own(card):
    """A card with a model whose only op is a kernel of its own."""
    card.env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(card.host / "site-packages")])
    card.write(".host/site-packages/ttnn.py", OWN_OP.format(fake=str(FAKE_CARD / "ttnn/__init__.py")))
    card.write("kernels.py", KERNELS)
    card.write("model.py", MODEL)
    return card


def python(card, code, **env):
    words = [sys.executable, "-c", code]
    return subprocess.run(
        words, cwd=card.folder, env=card.env | env, text=True, capture_output=True, check=True
    )


def statuses(commands):
    return {tuple(row["config"].values()): row["status"] for row in commands.results()}


@pytest.mark.slow
def test_two_knobs_reach_their_optimum_after_a_kill_and_the_table_sets_them(own):
    own.write("pyproject.toml", '[tool.autotune]\nknobs = ["env:CMM_LA=2"]\n')
    words = ("optimize", "--out", "table.py", "--pairs", 2, "--timeout", "5s", "--soak", 2)
    words = (*words, "--knob", "kernels:KB=16,32,4", *COMMAND)
    killed = own.start(*words)
    wait_for(lambda: own.sql("SELECT * FROM results WHERE trial = 2"))
    killed.send_signal(signal.SIGKILL)
    own.finish(killed, status=None)
    db = str(own.folder / "results.db")
    done = paste(own, wait_for(lambda: pages.study_page(db, 1)["resume"]))
    assert "tried already" in done.stderr and (own.folder / "kernels.py").read_text() == KERNELS
    assert statuses(own) == {
        **dict.fromkeys([(8,), (16,), (8, 2), (16, 2)], "ok"),
        **dict.fromkeys([(32,), (32, 2)], "not_identical"),
        (4,): "hang",
        (4, 2): "crash",
    }
    assert "ZeroDivisionError" in own.sql("SELECT reason FROM results WHERE status = 'crash'")[0]["reason"]
    for line in ("kernels.py:3: KB = 16  # was 8", "export CMM_LA=2", "1.429x as fast", "It saves 30.0 us"):
        assert line in done.stdout
    assert re.search(r"Faster, but refused:\n.*10.00x.*KB=32\n.*differ", done.stdout)
    assert "changes nothing" not in done.stdout

    assert_optuna_agrees(f"sqlite:///{db}")
    shown = pages.overview(db)
    (row,), (knobs,) = shown["tables"][0]["sections"][0]["kernels"], shown["studies"]
    assert row["saving_us"] == pytest.approx(30)
    assert not any(trial["rerun"] for trial in pages.details(db, knobs["id"]).values())

    installed = "import table; table.install(); import model"
    assert (ran := python(own, installed)).stdout == "ran with 16 2\n" and not ran.stderr
    assert own("apply", "table.py", *COMMAND).stdout == "ran with 16 2\n"
    late = python(own, f"import kernels; {installed}")
    assert late.stdout == "ran with 8 1\n" and "kernels was imported before install()" in late.stderr
    assert python(own, installed, FAKE_TTNN_VERSION="9").stdout == "ran with 8 1\n"
    own.write("installing.py", installed)
    checked = json.loads(
        own("check", "table.py", "--json", "--pairs", 2, *COMMAND[:2], "installing.py").stdout
    )
    assert checked["used"] == ["model_knobs"] and checked["time"]["saving_us"] == pytest.approx(30)
    own.write("kernels.py", KERNELS.replace("= 8", "= 32"))
    edited = python(own, installed)
    assert edited.stdout == "ran with 32 1\n" and "kernels:KB has changed" in edited.stderr


@pytest.mark.slow
def test_a_later_night_keeps_the_tables_knob_until_the_user_changes_it(own):
    def night(knob):
        words = ("--out", "table.py", "--pairs", 0, "--soak", 2, "--knob", knob, *COMMAND)
        own("optimize", *words, env={"CMM_LA": "2"})
        return python(own, "import table; table.install(); import model", CMM_LA="2").stdout

    assert night("kernels:KB=16") == night("kernels:UNUSED=true") == "ran with 16 2\n"
    upgraded = {"FAKE_TTNN_VERSION": "9", "CMM_LA": "2"}
    assert "may have read some knobs" in own("apply", "table.py", *COMMAND, env=upgraded, status=1).stderr
    runs = (own.host / "runs-16-2").read_text()
    assert "none was proved on ttnn 9" in own("check", "table.py", *COMMAND, env=upgraded, status=1).stdout
    assert (own.host / "runs-16-2").read_text() == runs, "the model reads its knob before it imports ttnn"
    own.write("kernels.py", KERNELS.replace("= 8", "= 32"))
    assert night("kernels:UNUSED=true") == "ran with 32 2\n"
    assert not Table.read(own.folder / "table.py").entries


@pytest.mark.slow
def test_a_race_costs_the_winner_its_place_and_an_idle_knob_is_named(own):
    knobs = ("--knob", "kernels:KB=16", "--knob", "kernels:UNUSED=true")
    env = {"CMM_LA": "2", "RACE_AT": "10"}  # after its trial and the finals' 7 samples, in the soak
    done = own("optimize", "--out", "table.py", "--pairs", 0, "--trials", 3, *knobs, *COMMAND, env=env)
    assert statuses(own) == {(8, False): "ok", (16, False): "unstable", (8, True): "ok"}
    assert "kernels:UNUSED changes nothing" in done.stdout and not Table.read(own.folder / "table.py").entries


@pytest.mark.parametrize(
    ("knob", "words"),
    [
        ("kernels:KBS=16", "Did you mean 'KB'?"),
        ("kernel:KB=16", "never imports a module kernel"),
        ("kernels:KB=16,big", "must be a whole number, which 'big' is not"),
        ("kernels:SHAPE=1", "is a tuple"),
    ],
)
def test_a_mistake_is_found_in_the_first_run(own, knob, words):
    assert words in own("optimize", "--out", "table.py", "--knob", knob, *COMMAND, status=2).stderr
    assert (own.host / "runs-8-1").read_text() == "."


@pytest.mark.parametrize(
    "given", ["KB=1", "m:KB", "m:KB=,", "m:KB=4..1", "m:KB=0..9999999", ["m:A=1", "m:A=2"], {"m:A": [None]}]
)
def test_a_knob_that_cannot_be_read_is_refused(given):
    with pytest.raises(UsageError):
        read_knobs(given)


@pytest.mark.parametrize(
    ("knob", "given", "values"),
    [
        (Knob("m:A", 0.5), ["1", "0.5"], [0.5, 1.0]),
        (Knob("m:A", True), ["off"], [True, False]),
        (Knob("m:A", "row"), ["col", 8], ["row", "col", "8"]),
        (Knob("env:A", None), ["08", "8", True], [None, "08", 8, 1]),
    ],
)
def test_values_take_the_kind_that_the_model_has(knob, given, values):
    assert repr(knob.trying(given).values) == repr(values)


@pytest.mark.parametrize(
    ("text", "variable", "wanted", "warned"),
    [
        ("A = 8\nB = A * 2", None, (16, 32, "2"), False),
        (
            "if True:\n    A = 1\n    A = 8\ndef f():\n    A = 8\n    return A\nB = f()",
            None,
            (16, 8, "2"),
            False,
        ),
        ("A = 16\nB = A * 2", None, (16, 32, "2"), False),  # the user has made the edit
        ("A = 4\nB = A * 2", None, (4, 8, None), True),
        ("A = int('8')\nB = A * 2", None, (8, 16, None), True),
        ("A = 8\nB = A * 2", "3", (8, 16, "3"), True),
    ],
)
def test_knobs_are_set_together_unless_the_user_has_changed_one(
    tmp_path, monkeypatch, recwarn, text, variable, wanted, warned
):
    (tmp_path / "knobbed.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    load_space(TESTS / "toy.py")  # Its finder asks all the others too.
    if variable:
        monkeypatch.setenv("KNOBBED", variable)
    knobs = {
        "knobbed:A": {"value": 16, "own": 8, "source": "8"},
        "env:KNOBBED": {"value": "2", "own": None, "source": None},
    }
    with closing(Constants(knobs)):
        module = importlib.import_module("knobbed")
        del sys.modules["knobbed"]
        assert (module.A, module.B, os.environ.get("KNOBBED")) == wanted
    assert len(recwarn) == warned and os.environ.get("KNOBBED") == variable


@pytest.mark.slow
def test_the_commands_own_test_is_a_budget_and_one_that_cannot_fail_is_refused(card):
    test = "assert torch.allclose(ttnn.to_torch(stretch(x)).float(), 1.5 * x.data.float(), rtol=0.025)\n"
    model = FaultyModel(card, test, cores=(1,))
    done = json.loads(model.optimize("--json", "--gate", "command").stdout)
    assert done["check"]["gate"] == "command" and model.served() == (1, "HiFi2")
    (refused,) = done["refused"]
    assert "LoFi" in refused["config"] and "AssertionError" in refused["reason"]
    model.table.with_suffix(".json").unlink()
    assert "the command's own test" in model.check().stdout
    (facts,) = (entry.provenance for entry in Table.read(model.table).entries)
    assert (facts.by_command, facts.model_min_pcc) == (True, None)
    blind = model.write("blind.py", "ttnn.to_torch(stretch(x))\n")
    assert "did not fail when its results were spoilt" in model.check(command=blind, status=2).stderr


ADD_RELU = """\
import torch, ttnn
from _launch import add_relu
from kernels import BATCH, STRIDED

torch.manual_seed(0)
device, both = ttnn.open_device(device_id=0), torch.randn(2, 32, 64).bfloat16()
a, b = (ttnn.from_torch(x, layout=ttnn.TILE_LAYOUT, device=device) for x in both)
out = ttnn.to_torch(add_relu(a, b, BATCH, STRIDED, 2))
ttnn.close_device(device)
"""
FC2 = """\
import os
import torch, ttnn
from hamer import tt_kernels as tk

torch.manual_seed(0)
device = ttnn.open_device(device_id=0)
x, bias = (
    ttnn.from_torch(torch.randn(rows, columns), ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
    for rows, columns in ((32, 1024), (1, 32))
)
weight = tk.CmmWeight(torch.randn(1024, 32), device, 1, 1, tk.KB, ttnn.bfloat8_b)
ahead = tk.CmmPrefetch(device, 1, 1, weight, tk.PAIRS)
x = tk.gelu(x, memory_config=ttnn.L1_MEMORY_CONFIG, prefetch=ahead)
out = ttnn.create_sharded_memory_config((32, 32), ttnn.CoreGrid(x=1, y=1), ttnn.ShardStrategy.BLOCK)
defines = ("CMM_FLUSH", f"CMM_LA={os.environ.get('CMM_LA', 1)}", "CMM_DRAM0")
ttnn.to_torch(tk.cmm_linear(x, weight, bias, out, kb=tk.KB, defines=defines, prefetch=ahead))
ttnn.close_device(device)
"""


@pytest.mark.sim
def test_a_kernels_defines_are_tried_and_gated_on_the_simulator(run):
    run.env["PYTHONPATH"] += os.pathsep + str(ROOT / "examples/add_relu")
    run.write("kernels.py", "BATCH, STRIDED = 1, False\n")
    run.write("model.py", ADD_RELU)
    done = run("optimize", *SIMULATED, "--knob", "kernels:BATCH=2", *COMMAND)
    assert statuses(run) == {(1,): "ok", (2,): "ok"}
    assert "only gated" in done.stdout and "changes nothing" not in done.stdout


@pytest.mark.sim
def test_the_three_knobs_of_fc2_are_tried_on_the_simulator(run):
    run.env["PYTHONPATH"] += os.pathsep + str(STAND_IN)
    run.write("model.py", FC2)
    knobs = ("hamer.tt_kernels:KB=8,16,32", "env:CMM_LA=1,2,3", "hamer.tt_kernels:PAIRS=0")
    night = run.start("optimize", *SIMULATED, "--trials", 6, *(f"--knob={knob}" for knob in knobs), *COMMAND)
    wait_for(lambda: run.sql("SELECT * FROM results WHERE trial = 5 AND status != 'running'"), 600)
    night.send_signal(signal.SIGINT)  # The study of its matmul, which comes next, is not the point.
    run.finish(night, status=1)
    tried = {json.dumps(row["config"], sort_keys=True): row["status"] for row in run.results()}
    assert sorted(tried.values()).count("crash") == 1 and len(tried) == 6, tried
    assert tried['{"hamer.tt_kernels:KB": 16, "hamer.tt_kernels:PAIRS": 0}'] == "crash"
    assert tried['{"env:CMM_LA": 2, "hamer.tt_kernels:KB": 16, "hamer.tt_kernels:PAIRS": 3}'] == "ok"
    assert {json.loads(config)["hamer.tt_kernels:KB"] for config in tried} == {8, 16, 32}
