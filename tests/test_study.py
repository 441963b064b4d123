"""`study` on the estimate device and on recorded sweeps."""

import json
import os
import pickle
import pty
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import optuna
import pytest
import safetensors.torch
import torch
from support import TESTS, assert_optuna_agrees

import autotune

TOY = TESTS / "toy.py"
HUGE = (("linear", "m"), ("sdpa", "k_len"), ("addln", "rows"))


@pytest.fixture
def tune(run, monkeypatch):
    """The same from Python, which spares each case the start of a process."""
    monkeypatch.chdir(run.folder)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return lambda space=TOY, **options: autotune.tune(space, **{"device": "estimate", **options})


@pytest.mark.slow
def test_fc2_completes_with_no_card_and_no_ttnn(run):
    run.write("blocked/ttnn.py", "raise ImportError('there is no ttnn here')")
    done = run("study", "fc2", env={"PYTHONPATH": f"{run.env['PYTHONPATH']}:{run.folder / 'blocked'}"})
    rows = run.results()
    assert (
        len(rows) == len({(row["variant"], json.dumps(row["config"], sort_keys=True)) for row in rows}) == 200
    )
    assert [row["is_baseline"] for row in rows] == [True] + [False] * 199
    assert {"cmm", "mcast2d", "mcast1d_in0"} <= {row["variant"] for row in rows}
    assert {row["checked_on"] for row in rows} == {"emulation"}
    assert {row["latency_source"] for row in rows if row["latency_us"]} == {"estimated"}
    assert all(row["reason"] for row in rows if row["status"] != "ok")
    assert 0 < sum(row["status"] == "not_identical" for row in rows) <= 0.15 * 200
    assert run.sql("SELECT variant FROM best") != [{"variant": "cmm"}]
    assert "Device: estimate" in done.stderr and "Warning" not in done.stdout + done.stderr
    assert len(done.stdout.splitlines()) <= 32 and max(map(len, done.stdout.splitlines())) <= 100
    for words in (
        "Baseline (inferred)",
        "ranked only among its own",
        "Rejected",
        "bit-identity",
        "Next:",
    ):
        assert words in done.stdout
    assert "measured" not in done.stdout + (run.folder / "tuned_preview.py").read_text()
    assert_optuna_agrees(f"sqlite:///{run.folder}/results.db")


def test_a_study_resumes_to_its_total_and_then_does_nothing(run, tune):
    tune(trials=5)
    first = run.results()
    assert tune(trials=12)["trials"] == 12
    assert run.results()[:5] == first
    before = run.results()
    assert tune(trials=12)["trials"] == 12
    assert run.results() == before


def test_a_narrowed_study_counts_its_earlier_trials_and_says_when_the_budget_is_spent(run, tune, capsys):
    def narrowed(**options):
        tune(set={"mode": "same", "a": 7}, **options)
        return capsys.readouterr().err

    tune(set={"mode": "far"}, trials=7)
    assert "pass more than 7 to search on" in narrowed(trials=5)
    assert re.search(r" (8|9|10)/10 ", narrowed())
    assert len(run.results()) == 10
    assert "search on" not in narrowed(trials=5)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["pool", "tpe", "random", "exhaustive"])
def test_every_sampler_exhausts_the_valid_configs_once(run, tune, sampler):
    summary = tune(sampler=sampler)
    configs = [tuple(row["config"].values()) for row in run.results()]
    assert len(configs) == len(set(configs)) == summary["valid_configs"] == 76
    assert all(a + b != 5 for a, b, _ in configs)
    assert summary["best"]["config"] == {"a": 7, "b": 2, "mode": "same"}
    assert summary["best"]["speedup"] == pytest.approx(1.7)
    assert summary["best_not_identical"]["times_faster_than_best"] == pytest.approx(2)


def test_a_seed_repeats_a_search(run, tune):
    for db, seed in (("a.db", 1), ("b.db", 1), ("c.db", 2)):
        tune(db=db, seed=seed, trials=25, sampler="random")
    a, b, c = (run.sql("SELECT config FROM results ORDER BY trial", db=f"{name}.db") for name in "abc")
    assert a == b != c


@pytest.mark.slow
def test_another_gate_or_limit_judges_the_trials_again_without_rerunning(run, tune):
    def statuses():
        return {row["config"]["mode"]: row["status"] for row in run.results()}

    tune()
    times = run.sql("SELECT finished_at FROM results WHERE status != 'inaccurate' ORDER BY trial")
    assert statuses() == {"same": "ok", "close": "not_identical", "rough": "inaccurate", "far": "inaccurate"}
    assert tune(gate="accurate")["best"]["config"]["mode"] == "close"
    assert run.sql("SELECT finished_at FROM results WHERE status = 'ok' ORDER BY trial") == times
    tune(gate="accurate", error_factor=20)
    assert statuses() == {"same": "ok", "close": "ok", "rough": "ok", "far": "inaccurate"}
    assert tune()["best"]["config"]["mode"] == "same"
    assert statuses()["rough"] == "inaccurate"
    assert len(run.sql("SELECT * FROM best")) == 1
    assert_optuna_agrees(f"sqlite:///{run.folder}/results.db")


def test_a_wider_range_keeps_the_study_and_an_edited_kernel_starts_another(run, tune):
    text = TOY.read_text().replace("raise NotImplementedError", "return KERNEL, helper.LIMIT")
    text = text.replace("space = Space", 'import helper\nKERNEL = "kernels/k.cpp"\nspace = Space')
    run.write("kernels/k.cpp", '#include "k.h"\n')
    run.write("kernels/k.h", "int depth = 1;\n")
    run.write("helper.py", "LIMIT = 1\n")

    def study(text):
        return tune(run.write("mine.py", text), set={"a": 1}, trials=50)["study"]

    first = study(text.replace(', "rough", "far"),', "),"))
    assert study("# a comment\n" + text.replace("range(1, 9),\n    b", "range(1, 20),\n    b")) == first
    assert len(run.results()) == 4
    assert {
        name
        for trial in optuna.load_study(study_name=first, storage="sqlite:///results.db").trials
        for name in trial.params
    } >= {"a", "mode", "mode (2)"}
    names = [first, study(text.replace("return KERNEL,", "return KERNEL, 1,"))]
    for file, content in (("kernels/k.h", "int depth = 2;\n"), ("helper.py", "LIMIT = 22\n")):
        run.write(file, content)
        names.append(study(text))
    assert len(set(names)) == 4


def test_error_limits_stay_with_the_first_baseline(run, tune):
    tune(run.write("mine.py", TOY.read_text()), trials=1)
    sloppier = run.write("mine.py", TOY.read_text().replace('b=1, mode="same"', 'b=1, mode="rough"'))
    with pytest.raises(autotune.AutotuneError, match=r"baseline .* fails its own gates: inaccurate"):
        tune(sloppier, trials=1)
    assert tune(sloppier, trials=1, db="fresh.db")["baseline"]["status"] == "ok"


def test_fixing_every_parameter_runs_just_that_config(run, tune):
    tune(trials=3)
    summary = tune(set={"a": 8, "b": 8, "mode": "far"})
    assert summary["trials"] == 4
    assert (summary["by_hand"]["config"], summary["by_hand"]["status"]) == (
        {"a": 8, "b": 8, "mode": "far"},
        "inaccurate",
    )


def test_real_activations_come_from_three_kinds_of_file(run, tune):
    values = torch.randn(1, 8, 32)
    torch.save({"x": values, "other": torch.ones(1)}, run.folder / "a.pt")
    np.save(run.folder / "a.npy", values.numpy())
    safetensors.torch.save_file({"block.0": values, "block.1": values * 2}, run.folder / "a.safetensors")
    for file in ("a.pt", "a.npy", "a.safetensors:block.0"):
        tune(inputs={"x": file}, trials=1)
    real = [
        item
        for row in run.sql("SELECT figures FROM autotune_trials")
        for item in json.loads(row["figures"])
        if item["inputs"] == "real"
    ]
    assert len(real) == 3
    assert real[0] == real[1] == real[2]


def test_pickled_code_in_an_activation_file_is_refused_not_run(run, tune):
    class Marks:
        def __reduce__(self):
            return os.mkdir, (str(run.folder / "ran"),)

    torch.save(Marks(), run.folder / "a.pt")
    (run.folder / "a.npy").write_bytes(pickle.dumps(Marks()))
    np.save(run.folder / "turned.npy", np.zeros((32, 8)))
    for file, message in (
        ("a.pt", "never run"),
        ("a.npy", "Cannot read"),
        ("turned.npy", "has shape"),
        ("no.pt", "no file"),
    ):
        with pytest.raises(autotune.UsageError, match=message):
            tune(inputs={"x": file})
    assert not (run.folder / "ran").exists()


def test_a_space_object_is_tuned_from_its_own_script(run):
    call = 'import autotune\nprint(autotune.tune(space, device="estimate", trials=2)["trials"])'
    guarded = TOY.read_text() + 'if __name__ == "__main__":\n    ' + call.replace("\n", "\n    ")
    done = subprocess.run(
        [sys.executable, run.write("mine.py", guarded)], cwd=run.folder, env=run.env, capture_output=True
    )
    assert done.stdout == b"2\n", done.stderr
    assert (
        '__name__ == "__main__"'
        in run("study", run.write("bare.py", TOY.read_text() + call), status=2).stderr
    )


def test_listing_runs_nothing_and_loads_nothing_heavy(run):
    assert "fc2" in run("study", "--list").stdout
    done = run("study", "fc2", "--list", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    (space,) = json.loads(done.stdout)
    assert space["configs"] == sum(variant["configs"] for variant in space["variants"].values())
    assert space["variants"]["cmm"]["parameters"]["pairs"] == [0, 1, 2, 3, 4]
    assert not {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & {
        "torch",
        "ttnn",
        "optuna",
        "pandas",
    }
    assert os.listdir(run.folder) == [".host"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["fc3"], "Did you mean 'fc"),
        (["fc2", "--set", "in0_blok_w=4"], "Did you mean 'in0_block_w'"),
        (["fc2", "--variant", "mcast2"], "Did you mean 'mcast2d'"),
        (["fc2", "--set", "pairs"], "not NAME=VALUE"),
        (["fc2", "--time", "8 fortnights"], "like 8h"),
        (["fc2", "--grid", "12"], "no core grid"),
        *(([space, "--set", f"{size}=1000000000"], "the limit is") for space, size in HUGE),
        (["fc2", "--trials", "0"], "above 0"),
        (["fc2", "--export", "table.py"], "--allow-unmeasured"),
        (["fc2", "--model-repo", "nowhere"], "not a folder"),
        ([TOY, "--set", "a=2", "--set", "b=3"], "is empty"),
        (["syntax.py"], "syntax.py, line 2: SyntaxError"),
        (["raises.py"], "raises.py, line 1: ZeroDivisionError"),
        (["nothing.py"], "must assign one Space"),
        (["missing.py"], "no space file"),
        ([], "Name a space"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(run, args, message):
    run.write("syntax.py", "x = 1\ndef (")
    run.write("raises.py", "1 / 0")
    run.write("nothing.py", "")
    errors = [line for line in run("study", *args, status=2).stderr.splitlines() if line.startswith("Error")]
    assert len(errors) == 1
    assert message in errors[0]
    assert not (run.folder / "results.db").exists()


def test_a_foreign_or_unusable_database_is_refused_and_left_alone(run, tune):
    with closing(sqlite3.connect(run.folder / "theirs.db")) as connection:
        connection.execute("CREATE TABLE results (x)")
    run.write("notes.db", "These are notes, and no database at all.\n" * 10)
    tune(db="newer.db", trials=1)
    with closing(sqlite3.connect(run.folder / "newer.db")) as connection, connection:
        connection.execute("UPDATE autotune_version SET version_num = '9999'")
    for db, message in (
        ("theirs.db", "another program's"),
        ("notes.db", "not a database"),
        ("newer.db", "newer"),
    ):
        before = (run.folder / db).read_bytes()
        with pytest.raises(autotune.UsageError, match=message):
            tune(db=db)
        assert (run.folder / db).read_bytes() == before
    for db, message in (
        ("no/such/results.db", "no folder"),
        (".host", "Cannot use"),
        ("mysql://h/d", "PostgreSQL URL"),
    ):
        with pytest.raises(autotune.UsageError, match=message):
            tune(db=db)
    assert tune(db="odd {name} 100%?.db", trials=2)["trials"] == 2
    assert [path.name for path in run.folder.glob("odd*")] == ["odd {name} 100%?.db"]


@pytest.mark.slow
def test_among_several_spaces_one_that_fails_does_not_stop_the_others(run):
    run.write("spaces/a_broken.py", "1 / 0")
    run.write(
        "spaces/b_sloppy.py",
        TOY.read_text().replace("reference(inputs, p):", "reference(inputs, p):\n    1 / 0"),
    )
    for name in ("c", "d"):
        run.write(f"spaces/{name}.py", TOY.read_text())
    run.write("pyproject.toml", '\ufeff[tool.autotune]\r\nspaces = "spaces"\r\n')
    report = json.loads(run("study", "--time", "10m", "--json", status=1).stdout)
    assert set(report["errors"]) == {"a_broken", "b_sloppy"}
    assert report["saving_us"] == {"estimated": pytest.approx(2 * 4 * 7)}


def sweep(run, name="sweep.csv", optimum=13):
    lines = [
        f"{x},{y},{'invalid,' if x == y else f'ok,{10 + (x - optimum) ** 2 + (y - 4) ** 2}'}"
        for x in range(20)
        for y in range(20)
    ]
    return run.write(name, "x,y,status,latency_us\n" + "\n".join(lines))


def test_a_replay_needs_neither_torch_nor_ttnn(run):
    for module in ("torch", "ttnn"):
        run.write(f"{module}.py", "raise ImportError")
    summary = run.study("--replay", sweep(run), "--trials", 60)
    assert (summary["best"]["config"], summary["best"]["latency_us"]) == ({"x": 13, "y": 4}, 10)
    assert {(row["latency_source"], row["checked_on"]) for row in run.results() if row["latency_us"]} == {
        ("replayed", None)
    }
    assert_optuna_agrees(f"sqlite:///{run.folder}/results.db")


def test_an_earlier_study_seeds_the_search_but_lends_it_no_result(run):
    run.study("--replay", sweep(run), "--trials", 60)
    summary = run.study("--replay", sweep(run, optimum=14), "--trials", 2)
    assert summary["trials"] == 2
    config = summary["best"]["config"]
    assert summary["best"]["latency_us"] == 10 + (config["x"] - 14) ** 2 + (config["y"] - 4) ** 2 <= 12


def test_a_terminal_gets_a_progress_bar(run):
    ours, theirs = pty.openpty()
    process = run.start(
        "study",
        "--replay",
        sweep(run),
        "--trials",
        30,
        stderr=theirs,
        env={"TERM": "xterm", "COLUMNS": "120"},
    )
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):
        while True:
            shown += terminal.read(4096)
    process.communicate()
    assert process.returncode == 0
    assert all(part.encode() in shown for part in ("\x1b[", "30/30", "(replayed)", "left"))


@pytest.mark.slow
def test_text_that_the_terminal_cannot_show_is_escaped(run):
    run.write("sweep.csv", "layout,status,latency_us\n行,ok,5\n列,ok,9\n")
    for encoding in ("ascii", "latin-1"):
        terminal = {"PYTHONIOENCODING": encoding}
        assert r"layout=\u884c" in run("study", "--replay", "sweep.csv", env=terminal).stdout
    queried = run("query", "SELECT char(34892) AS layout", env={"PYTHONIOENCODING": "latin-1"})
    assert queried.stdout.split()[-1] == r"\u884c"
