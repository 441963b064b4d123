"""The exported file is never damaged, and what it tells the model can be done."""

import json
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TESTS

import autotune
from autotune import api
from autotune.recipe import call, const
from autotune.report.exported import export_lines
from autotune.tables.file import Table, parse, render

TOY = (TESTS / "toy.py").read_text()
BEST = {"a": 7, "b": 2}


@pytest.fixture
def repo(run, monkeypatch):
    """A model repo, whose ttnn's constructors return their arguments."""
    monkeypatch.chdir(run.folder)
    monkeypatch.setattr(sys, "path", [str(run.folder), *sys.path])
    ttnn = SimpleNamespace(
        Program=dict, WormholeComputeKernelConfig=dict, MathFidelity=SimpleNamespace(HiFi2=2)
    )

    def tune(name="toy", text=TOY, **options):
        return autotune.tune(run.write(f"{name}.py", text), **{"device": "estimate", "trials": 8, **options})

    def load(name="table.py"):
        monkeypatch.setitem(sys.modules, "ttnn", ttnn)
        return SimpleNamespace(**runpy.run_path(name))

    def export(*names, out="table.py", **options):
        return api.export(*names, out=out, allow_unmeasured=True, **options)

    return SimpleNamespace(tune=tune, load=load, export=export, table=run.folder / "table.py")


@pytest.mark.slow
def test_exports_at_once_lose_no_entry(repo):
    names = [f"kernel{number}" for number in range(4)]
    for name in names:
        repo.tune(name, trials=2)
        (repo.table.parent / f"{name}.py").unlink()  # a space is loaded by one thread at a time
    for _ in range(5):
        with ThreadPoolExecutor(len(names)) as threads:
            list(threads.map(repo.export, names))
        assert list(repo.load().tuned_matmul_configs("12x10")) == names
        repo.table.unlink()
        repo.table.with_suffix(".json").unlink()


def test_the_python_file_holds_no_evidence_and_is_enough_without_it(repo):
    repo.tune()
    repo.export()
    text, evidence = repo.table.read_text(), repo.table.with_suffix(".json")
    (entry,) = Table.read(repo.table).entries
    timed_again = replace(entry, drop_in=replace(entry.drop_in, latency_us=1.0, trial=99))
    Table(repo.table, [timed_again], checked={"passed": True}).write()
    assert repo.table.read_text() == text and Table.read(repo.table).entries[0].drop_in.trial == 99

    repo.table.write_text(text.replace("a=7", "a=6"))
    edited = Table.read(repo.table)
    assert (edited.entries[0].drop_in.recipe["matmul"]["kwargs"]["a"], edited.entries[0].gain) == (6, 0)
    assert edited.checked is None and edited.entries[0].baseline == entry.baseline

    repo.table.write_text(text)
    evidence.write_text(evidence.read_text()[:200])
    with pytest.raises(autotune.UsageError, match=r"table\.json is damaged"):
        repo.export()
    evidence.unlink()
    Table.read(repo.table).write()
    assert repo.table.read_text() == text and Table.read(repo.table).entries[0].setting == entry.setting
    repo.tune("other")
    repo.export("other")
    assert list(repo.load().tuned_matmul_configs("12x10")) == ["other", "toy"]
    repo.export("toy")
    assert Table.read(repo.table).entries[1] == entry


def test_an_infinite_value_survives_in_both_files(repo):
    repo.tune(text=TOY.replace("a=a, b=b)", 'a=a, b=b, floor=-float("inf"))'))
    repo.export()
    repo.table.unlink()
    repo.tune("other")
    repo.export("other")
    assert repo.load().tuned_matmul_configs("12x10") == {
        "other": BEST,
        "toy": {**BEST, "floor": -float("inf")},
    }
    json.loads(repo.table.with_suffix(".json").read_text(), parse_constant=pytest.fail)


data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@pytest.mark.slow
@settings(max_examples=25)
@given(data)
def test_any_data_is_read_back_as_it_was_written(value):
    items = [{"name": value, "drop_in": call("Config", value, member=const("Some.Name"), other=value)}]
    assert parse(render("", items, "own = 1\n")) == ({"FORMAT": 3, "ENTRIES": items}, "own = 1\n", False)


def test_the_users_own_edits_are_kept_or_refused_and_never_erased(repo):
    repo.tune(trials=1)
    repo.export()
    repo.table.write_text(repo.table.read_text() + "\n\ndef mine():  # µs\n    return len(ENTRIES)\n")
    repo.tune()
    repo.export()
    assert (repo.load().mine(), repo.load().tuned_matmul_configs("12x10")) == (1, {"toy": BEST})
    assert not repo.export(check=True).difference
    sound = repo.table.read_text()
    for old, new, words in (
        ("ENTRIES = [\n", 'ENTRIES = [\n    {"name": "fc9", "grid": "12x10"},\n', "'fc9' .* added by hand"),
        ("ENTRIES = [\n", "ENTRIES = [\n    ttnn.Program(),\n", "is damaged"),
        ('return _table("matmul"', 'return _table("attention"', "was edited"),
        ("import ttnn\n", "import ttnn\nSCALE = 2\n", "was edited"),
    ):
        repo.table.write_text(edited := sound.replace(old, new))
        with pytest.raises(autotune.UsageError, match=words):
            repo.export()
        with pytest.raises(autotune.UsageError, match=words):
            repo.tune("late", export="table.py", allow_unmeasured=True)
        assert repo.table.read_text() == edited
    assert {row["space"] for row in api.query()} == {"toy"}


@pytest.mark.parametrize("name", ["tuned_configs.py", "tuned-configs.py", "class.py"])
def test_the_advice_runs_and_hides_none_of_the_models_functions(repo, name):
    repo.tune()
    lines = list(export_lines(repo.export(out=name)))
    advice = [line.strip() for line in lines[lines.index("In the model, where it builds its configs:") + 1 :]]
    repo.load(name)

    def own(grid, fp32_acc):
        return {"qkv": "the model's"}

    model = {"grid": "12x10", "your_own_matmul_table": own, "tuned_matmul_configs": own}
    exec("\n".join(advice), model)
    del sys.modules[name.removesuffix(".py")]
    assert model["matmul_configs"] == {"qkv": "the model's", "toy": BEST}
    assert model["tuned_matmul_configs"] is own


@pytest.mark.parametrize(("source", "alone"), [("inferred", {}), ("declared", {"toy": {"a": 1, "b": 1}})])
def test_a_baseline_that_nothing_beat_never_replaces_the_models_config(repo, source, alone):
    repo.tune(text=TOY.replace('baseline("tiled",', f'baseline("tiled", source="{source}",'), trials=1)
    repo.export()
    table = repo.load()
    assert table.tuned_matmul_configs("12x10", base={"toy": "mine"}) == {"toy": "mine"}
    assert table.tuned_matmul_configs("12x10") == alone
    assert bool(table.tuned_compute_configs("12x10")) == bool(alone)


def test_an_export_says_what_it_changed_and_that_emulated_bits_are_a_guess(repo):
    def said():
        return "\n".join(export_lines(repo.export()))

    repo.tune(trials=1)
    assert "the baseline (estimated); new" in said()
    repo.tune()
    assert (
        "1.70x (estimated); changed a from 1 to 7, b from 1 to 2\n    Its bits were only emulated" in said()
    )
    assert "1.70x (estimated); unchanged" in said()
    assert Table.read(repo.table).entries[0].drop_in.bit_identical is None


@pytest.mark.slow
def test_export_asks_todays_space_without_another_study(repo):
    repo.tune(trials=76)
    repo.export()
    path = repo.table.with_name("toy.py")
    for old, new in (("a + b != 5", "a + b not in (5, 9)"), ("a=range(1, 9)", "a=range(1, 7)")):
        path.write_text(TOY.replace(old, new))
        repo.export()
        assert repo.load().tuned_matmul_configs("12x10")["toy"] != BEST
    for old, new, words in (
        ("raise NotImplementedError", "raise KeyError", "its code"),
        ("rows=8", "rows=16", "its problem"),
        ('a=1, b=1, mode="same"', 'a=2, b=1, mode="same"', "its baseline"),
    ):
        path.write_text(TOY.replace(old, new))
        with pytest.raises(autotune.AutotuneError, match=f"{words} was edited. Tune it again: python -m"):
            repo.export()
    path.unlink()
    assert "is gone" in repo.export().changes[0].warnings[0]


def test_two_spaces_never_share_an_entry(run, repo):
    text = TOY + 'space.entry(lambda: "toy")\n'
    done = run("study", run.write("a.py", text), run.write("b.py", text), status=2)
    assert "both export the entry 'toy'" in done.stderr
    assert not (run.folder / "results.db").exists()
    repo.tune("a", text, export="table.py", allow_unmeasured=True)
    repo.tune("b", text)
    with pytest.raises(autotune.UsageError, match="by several spaces"):
        repo.export()
    with pytest.raises(autotune.AutotuneError, match="of another space"):
        repo.export("b")
    assert repo.export("b", replace=True).changes[0].after.provenance.space == "b"


def test_python_takes_times_sizes_and_a_variant_as_the_command_does(repo):
    summary = repo.tune(time="1h30m", reserve_l1="300KB", variants="tiled")
    assert summary["trials"] == 8
    assert repo.export().changes[0].after.provenance.setup["reserve_l1"] == 300 * 1024
    with pytest.raises(autotune.UsageError, match="like 8h"):
        repo.tune(time="a night")
