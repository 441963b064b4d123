"""`export` and `verify`."""

import json
import runpy
import sys
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support import TESTS, faulty

import autotune
from autotune.store.schema import metadata
from autotune.tables.file import Table

TOY = TESTS / "toy.py"
EXPORT = ("export", "--out", "table.py", "--allow-unmeasured")


@pytest.fixture
def tune(run, monkeypatch):
    monkeypatch.chdir(run.folder)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return lambda space=TOY, **options: autotune.tune(space, device="estimate", **{"trials": 20, **options})


@pytest.fixture
def load(monkeypatch):
    """Runs a table against a ttnn whose constructors return their arguments."""
    ttnn = SimpleNamespace(
        Program=dict, WormholeComputeKernelConfig=dict, MathFidelity=SimpleNamespace(HiFi2=2)
    )
    ttnn.__version__ = "0.0.fake"
    monkeypatch.setitem(sys.modules, "ttnn", ttnn)
    return lambda path: SimpleNamespace(**runpy.run_path(str(path)))


def test_one_file_serves_several_grids_and_both_accumulations(run, tune, load):
    tune()
    tune(grid="11x10", set={"a": [1, 2]})
    tune(set={"fp32_acc": False, "scale": 1, "a": [1, 6]})
    assert (
        "matmul_configs_bf16 = table.tuned_matmul_configs(grid, fp32_acc=False, base=" in run(*EXPORT).stdout
    )
    table, grid = load(run.folder / "table.py"), SimpleNamespace(x=12, y=10)
    assert table.tuned_matmul_configs(grid, fp32_acc=True) == {"toy": {"a": 7, "b": 2}}
    assert table.tuned_matmul_configs(grid, fp32_acc=False) == {"toy": {"a": 6, "b": 2}}
    assert table.tuned_matmul_configs((11, 10)) == {"toy": {"a": 2, "b": 2}}
    assert table.tuned_compute_configs(grid, fp32_acc=False)["toy"]["fp32_dest_acc_en"] is False
    assert table.tuned_attention_configs(grid) == table.tuned_kernel_configs(grid) == {}
    assert table.tuned_matmul_configs(grid, base={"toy": 0, "qkv": 1}) == {"toy": {"a": 7, "b": 2}, "qkv": 1}
    assert table.tuned_matmul_configs((8, 8), base=lambda grid, fp32_acc: {"toy": grid}) == {"toy": (8, 8)}
    with pytest.raises(KeyError, match=r"8x8.*Tuned: 11x10.*12x10"):
        table.tuned_matmul_configs((8, 8))
    recorded = json.loads((run.folder / "table.json").read_text())["entries"]
    assert [item["drop_in"]["recipe"] for item in recorded] == [
        item["drop_in"]["recipe"] for item in table.ENTRIES
    ]


@pytest.mark.slow
def test_export_is_repeatable_keeps_other_entries_and_checks_staleness(run, tune, load):
    tune(trials=1)
    assert "--allow-unmeasured" in run("export", "--out", "table.py", status=1).stderr
    assert not (run.folder / "table.py").exists()
    assert "the baseline (estimated)" in run(*EXPORT).stdout
    first = (run.folder / "table.py").read_bytes()
    (run.folder / "table.py").unlink()
    run(*EXPORT)
    assert (run.folder / "table.py").read_bytes() == first
    run(*EXPORT, "--check")

    tune()
    assert "a=7" in run(*EXPORT, "--check", status=1).stdout
    assert (run.folder / "table.py").read_bytes() == first

    tune(gate="accurate", trials=76, db="accurate.db")
    assert (
        "changes the model's bits"
        in run("export", "--out", "other.py", "--allow-unmeasured", "--db", "accurate.db").stdout
    )

    name = 'o\'dd""" \\n{x} é'
    tune(run.write(f"{name}.py", TOY.read_text()), db="other.db")
    run(*EXPORT, "--db", "other.db")
    assert load(run.folder / "table.py").tuned_matmul_configs((12, 10)) == {
        "toy": {"a": 1, "b": 1},
        name: {"a": 7, "b": 2},
    }


def test_a_file_that_we_did_not_write_is_never_overwritten(run, tune):
    tune(trials=2)
    for name in ("table.py", "table.json"):
        theirs = run.write(name, "{}  ")
        assert "not written by ttnn-autotune" in run(*EXPORT, status=2).stderr
        assert theirs.read_text() == "{}  "
        theirs.unlink()
    assert not list(run.folder.glob("*table*"))
    assert "no database" in run(*EXPORT, "--db", "none.db", status=2).stderr
    assert "Did you mean 'toy'" in run(*EXPORT, "toys", status=2).stderr


def test_two_problems_under_one_name_must_be_told_apart(run, tune):
    wanted = tune(trials=2)["study"]
    tune(trials=2, set={"rows": 16})
    assert wanted in run(*EXPORT, status=2).stderr
    run(*EXPORT, wanted)
    assert (
        json.loads((run.folder / "table.json").read_text())["entries"][0]["provenance"]["problem"]["rows"]
        == 8
    )


def test_replacing_the_entry_of_another_problem_is_said(run, tune):
    tune(trials=2)
    assert "Warning" not in run(*EXPORT).stdout
    said = run(*EXPORT, tune(trials=2, set={"rows": 16})["study"]).stdout
    assert "only for a call with rows=16" in said
    assert "replaces an entry toy that was tuned for rows=8" in said


def test_after_an_edit_is_undone_the_resumed_study_is_exported(run, tune):
    source = TOY.read_text()
    studies = [
        tune(run.write("toy.py", text), trials=2)["study"]
        for text in (source, source.replace("raise NotImplementedError", "raise KeyError"), source)
    ]
    assert studies[0] == studies[2] != studies[1]
    run(*EXPORT)
    assert (
        json.loads((run.folder / "table.json").read_text())["entries"][0]["provenance"]["study"] == studies[0]
    )


@pytest.mark.slow
def test_a_study_exports_to_a_sweep_that_replays(run, tune):
    summary = tune(trials=76)
    run("export", "toy", "--out", "sweep.csv", "--allow-unmeasured")
    again = run.study("--replay", "sweep.csv", "--db", "replay.db")
    for key in ("config", "latency_us", "speedup"):
        assert again["best"][key] == summary["best"][key]
    assert {key: item["count"] for key, item in again["rejections"].items()} == {
        "inaccurate": 38,
        "not_identical": 19,
    }


def test_the_migrations_make_the_tables_that_the_code_expects(run, tune):
    tune(trials=1)
    # The code knows the columns of our tables. Keys and indexes are the migrations' own.
    ours = {"include_name": lambda name, kind, _: kind in ("schema", "column") or name in metadata.tables}
    with sa.create_engine(
        f"sqlite:///{run.folder}/results.db", poolclass=sa.NullPool
    ).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=ours), metadata) == []


@pytest.mark.slow
def test_a_measured_table_holds_the_drop_in_and_the_faster_kernel_and_verify_guards_it(card, load):
    done = card("study", *faulty("none", us=[60, 70]), "--variant", "other", "--export", "table.py")
    assert "The model must: use the other kernel" in done.stdout
    table = load(card.folder / "table.py")
    assert table.tuned_matmul_configs((12, 10)) == {"faulty": {"us": 60}}
    kernel = table.tuned_kernel_configs((12, 10))["faulty"]
    assert (kernel["variant"], kernel["config"]) == ("other", {"speed": 40})
    assert Table.read(card.folder / "table.py").entries[0].provenance.measured

    assert card("verify", "table.py").stdout.count("ok ") == 2
    for env, words in (
        ({"FAKE_FAULT": "one_bit"}, "wrong     faulty on 12x10, drop-in: not_identical"),
        ({"FAKE_FACTOR": "1.2"}, "slower    faulty on 12x10, drop-in: 72.00 us measured"),
        ({"FAKE_BASE_FACTOR": "0.5"}, "the baseline 50.00 us"),
    ):
        assert words in card("verify", "table.py", env=env, status=1).stdout
    path = card.folder / "table.py"
    path.write_text(path.read_text().replace('call("Program", us=60)', 'call("Program", us=61)'))
    assert "edited" in card("verify", "table.py", status=1).stdout
