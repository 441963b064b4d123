"""`optimize`, on a fake card whose times are known, and on the simulator."""

import json
import signal
import subprocess
import sys
from unittest.mock import Mock

import pytest
from faulty_model import ONE_CALL, FaultyModel
from support import FAKE_CARD, ROOT, TESTS, ttnn_environment, wait_for

import autotune.api
from autotune.optimize import main
from autotune.store.snapshot import snapshot
from autotune.store.whole_model import latest_discovery
from autotune.tables.file import Table

COMMAND = ("--", sys.executable, "model.py")


@pytest.mark.slow
def test_on_a_card_the_runner_up_takes_a_culprits_place_and_a_budget_buys_more(card):
    model = FaultyModel(card, fault="if call.script and call.cores == 4: call.offset = 9", cores=(1, 2, 4))
    done = json.loads(model.optimize("--json", "--trials", 12, "--min-pcc", 0.9999).stdout)
    (changed,), check = done["changed"], done["check"]
    assert (changed["config"]["cores"], changed["config"]["math_fidelity"]) == (2, "HiFi2")
    assert changed["bit_identical"] is False and changed["changes"] == ["pass this compute config"]
    assert (check["pruned"], check["predicted_us"]) == ([changed["name"]], pytest.approx(120))
    assert 0.99995 <= check["pcc"] < 1 and Table.read(card.folder / "table.py").checked == check
    assert {row["config"]["cores"] for row in card.results() if row["status"] == "pruned"} == {4}
    soaks = card.sql("SELECT * FROM attempts WHERE test = 'soak' AND failure IS NULL")
    assert changed["config"] in [row["config"] for row in soaks]

    bought = (card.folder / "table.py").read_text()
    assert "Kept, since `optimize --min-pcc 0.9999` chose it" in card("export", "--out", "table.py").stdout
    assert (card.folder / "table.py").read_text() == bought
    assert "PCC 0.9999" in model.optimize().stdout and model.served() == (2, "HiFi2")
    bought = model.table.read_text()
    assert "gives up what an accuracy budget had bought" in model.optimize("--gate", "exact").stdout
    (entry,) = Table.read(model.table).entries
    assert model.served() == (2, "HiFi4") and entry.provenance.model_min_pcc is None

    model.table.write_text(bought)
    assert "gives up the accuracy budget" in card("export", "--out", "table.py", "--replace").stdout
    assert Table.read(card.folder / "table.py").checked is None


RACES_IN_ITS_SOAK = """\
if not call.script and call.fidelity == "LoFi":
    state.lofi_calls = getattr(state, "lofi_calls", 0) + 1
    call.offset = 9 * (state.lofi_calls == 250)
"""
SLOWER_IN_THE_MODEL = 'if call.script and call.fidelity == "LoFi": call.us = 400'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "options", "reason"),
    [(RACES_IN_ITS_SOAK, ("--soak", 300), "its soak"), (SLOWER_IN_THE_MODEL, ("--pairs", 2), "last check")],
    ids=["soak", "slower"],
)
def test_what_a_budget_bought_gives_way_if_it_fails_afterwards(card, fault, options, reason):
    model = FaultyModel(card, fault=fault, cores=(1,))
    done = json.loads(model.optimize("--json", "--trials", 8, "--min-pcc", 0.9, *options).stdout)
    assert model.served() == (1, "HiFi2") and done["refused"]
    assert all("LoFi" in item["config"] and reason in item["reason"] for item in done["refused"])


@pytest.mark.slow
def test_a_recording_that_dies_is_repeated_and_a_winner_that_is_slower_in_the_model_gives_way(card):
    fault = "if call.run == 3: sys.exit('no server')\nif call.script and call.cores == 4: call.us = 200"
    model = FaultyModel(card, fault=fault, cores=(1, 2, 4))
    check = json.loads(model.optimize("--json", "--pairs", 2).stdout)["check"]
    assert [item["fault"] for item in check["culprits"]] == ["slower"]
    assert check["time"]["saving_us"] == pytest.approx(80) and model.served() == (2, "HiFi4")


@pytest.mark.slow
def test_calls_that_bypass_the_table_are_named_and_the_night_goes_on(card):
    model = FaultyModel(card)
    model.optimize()
    uses = "sys.path.insert(0, '.')\nimport table\n"
    through = "ttnn.to_torch(table.tuned(ttnn.stretch)(x, by=1.5, compute_kernel_config=compute))\n"
    model.write("model.py", uses + through + ONE_CALL)
    assert "These calls run untuned" in model.optimize().stdout
    assert model.served() == (4, "HiFi4")


@pytest.mark.slow
def test_only_a_model_that_does_not_install_its_table_is_told_to(card):
    model = FaultyModel(card)
    assert "table.install()" in model.optimize().stdout
    model.write("model.py", "sys.path.insert(0, '.')\nimport table\ntable.install()\n" + ONE_CALL)
    again = model.optimize().stdout
    assert "Changed" in again and "table.install()" not in again


@pytest.mark.sim
def test_the_example_resumes_after_a_kill_and_keeps_its_bits(run):
    options = ("--out", "tuned_configs.py", "--device", "sim", "--allow-unmeasured", "--trials", 2)
    words = ("optimize", *options, "--", sys.executable, ROOT / "examples" / "mlp.py")
    killed = run.start(*words)
    wait_for(lambda: run.sql("SELECT * FROM results WHERE status = 'ok'"), 600)
    killed.send_signal(signal.SIGKILL)
    run.finish(killed, status=None)
    assert not (run.folder / "tuned_configs.py").exists()

    done = run(*words[:-3], "--trials", 3, *words[-3:])
    assert "tried already" in done.stderr and len(run.sql("SELECT * FROM best")) == 1
    assert "equal bits in 1 output" in done.stdout and "3 calls changed" in done.stdout
    assert "The simulator has no time" in done.stdout and "tuned_configs.install()" in done.stdout
    assert len(done.stdout.splitlines()) <= 40 and max(map(len, done.stdout.splitlines())) <= 100
    assert Table.read(run.folder / "tuned_configs.py").checked["passed"]

    env = {
        **ttnn_environment("sim", "12x10"),
        "PYTHONPATH": str(run.folder),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    model = run.write("test_model.py", (TESTS / "traced_model.py").read_text())
    words = [sys.executable, "-m", "pytest", "-q", "-Werror::UserWarning:tuned_configs", model]
    tested = subprocess.run(words, cwd=run.folder, env=env, capture_output=True, text=True)
    assert "1 passed" in tested.stdout, tested.stdout[-3000:]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "This host has no card"),
        (("--device", "sim"), "needs --allow-unmeasured"),
        (("--gate", "exact", "--min-pcc", "0.9"), "takes no --min-pcc"),
        (("--min-pcc", "99"), "between -1 and 1"),
    ],
)
def test_what_cannot_work_is_refused_before_the_model_runs(run, options, words):
    assert words in run("optimize", "--out", "table.py", *options, *COMMAND, status=2).stderr
    assert not list(run.folder.glob("*.*[yb]"))


def test_the_command_that_resumes_a_night_has_its_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(tmp_path))
    monkeypatch.setattr("autotune.api.models.present_cards", lambda: [0])
    monkeypatch.setattr("autotune.api.models.Optimizer", optimizer := Mock(side_effect=InterruptedError))
    line = "--out t.py --time 2h --trials 3 --min-pcc 0.99 --no-placement --soak 7 --seed 1 --pairs 2"
    given = main.make_context("optimize", [*line.split(), "--timeout", "9s", *COMMAND]).params
    with pytest.raises(InterruptedError):
        autotune.api.optimize(**{name: given[name] for name in given.keys() - {"as_json", "chdir"}})
    _, _, options, *_ = optimizer.call_args.args
    assert main.make_context("optimize", list(options.optimize)).params == given


def test_discover_gives_typed_ops_and_stores_them_if_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(FAKE_CARD))
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(tmp_path))
    script = "import ttnn; ttnn.linear(ttnn.tiled(64, 128), ttnn.tiled(128, 256))"
    found = autotune.api.discover([sys.executable, "-c", script], out="found", db="model.db")
    (op,) = found.ops
    assert (op.function, op.calls, op.time_source, op.reason) == ("linear", 1, "estimated", None)
    assert [path.stem for path in found.spaces] == [op.space] == ["linear_64x128x256"]
    with snapshot("model.db") as connection:
        assert latest_discovery(connection).ops == [op]
