"""`apply` and `applied`, on the fake ttnn."""

import ast
import json
import os
import runpy
import sys
import time
import types
from dataclasses import replace
from pathlib import Path

import pytest
from support import FAKE_CARD, Commands

import autotune
from autotune.hardware import hardware
from autotune.ops import linear_space
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.tables.file import Table

MODEL = """\
import ttnn
from ttnn import linear, tiled

def config(depth):
    return ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=ttnn.CoreCoord(1, 1), in0_block_w=depth, out_subblock_h=1,
        out_subblock_w=1, per_core_M=4, per_core_N=8, transpose_mcast=False, fused_activation=None,
        out_block_h=4, out_block_w=8, fuse_batch=True)

def by_hand(depth=4, weights="bfloat16", fidelity=None, **more):
    if fidelity:
        more["compute_kernel_config"] = ttnn.WormholeComputeKernelConfig(
            math_fidelity=ttnn.MathFidelity[fidelity], packer_l1_acc=True)
    w = tiled(128, 256, dtype=getattr(ttnn, weights))
    return linear(tiled(128, 128), w, program_config=config(depth), **more)

def on_a_grid():
    return linear(tiled(128, 128), tiled(128, 512), core_grid=ttnn.CoreGrid(x=1, y=1), activation="gelu")

if __name__ == "__main__":
    by_hand(), by_hand(), on_a_grid()
    print([str(keywords.get("program_config")) for keywords in ttnn.state.matmuls])
"""


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A folder with the model and its table."""
    run = Commands(tmp_path_factory.mktemp("tuned"))
    run.env["PYTHONPATH"] += os.pathsep + str(FAKE_CARD)
    run.write("model.py", MODEL)
    run("discover", "--out", "found", "--", sys.executable, "model.py")
    same = ("--set=math_fidelity=LoFi", "--set=fp32_dest_acc_en=false", "--set=shard_in=false")
    run("study", "found", "--trials", 8, "--gate", "accurate", "--variant", "mcast2d", *same)
    run("export", "--out", "table.py", "--allow-unmeasured")
    return run


@pytest.fixture
def model(tuned, monkeypatch):
    """The model's functions in this process. They hold `linear` before any patching."""
    ttnn = types.ModuleType("ttnn")
    ttnn.__file__ = str(FAKE_CARD / "ttnn/__init__.py")
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(tuned.host))
    monkeypatch.setattr(time, "perf_counter", time.perf_counter)  # which the fake replaces
    exec(Path(ttnn.__file__).read_text(), vars(ttnn))
    monkeypatch.setitem(sys.modules, "ttnn", ttnn)
    return types.SimpleNamespace(**runpy.run_path(str(tuned.folder / "model.py")))


@pytest.fixture
def edited(tuned, tmp_path):
    """A table that holds one entry as a space of these fields, written by hand, would have given it."""

    def edited(index=0, guessed=False, releases=(), baseline=None, source="estimated", **fields):
        entry = Table.read(tuned.folder / "table.py").entries[index]
        task = Task(linear_space(**{**entry.provenance.problem, **fields}), hardware("blackhole", "12x10"))
        patterns = task.patterns(baseline or entry.baseline.candidate, guessed)
        facts = replace(entry.provenance, call=None, latency_source=source)
        entry = replace(entry, patterns=patterns, releases=releases, provenance=facts)
        Table(tmp_path / "edited.py", [entry]).write()
        return tmp_path / "edited.py"

    return edited


def apply(run, *options, **more):
    return run("apply", "table.py", *options, "--", sys.executable, "model.py", **more)


@pytest.mark.slow
def test_the_command_changes_the_calls_and_says_that_times_are_estimates(tuned):
    done, dry = apply(tuned), apply(tuned, "--dry-run", "--json")
    assert done.stdout.count("ProgramConfig(") == 3 and "per_core_M=4,per_core_N=8" not in done.stdout
    assert "Never checked on ttnn" in done.stderr
    assert "3 of 3 calls matched; 3 ran" in done.stderr and "estimated, not measured" in done.stderr
    assert dry.stderr.count("per_core_M=4,per_core_N=8") == 2
    report = json.loads(dry.stdout)
    assert [(row["calls"], row["status"]) for row in report["calls"]] == [(2, "changed"), (1, "changed")]
    assert report["changed_calls"] == 0


@pytest.mark.parametrize("chip", ["BLACKHOLE 13 10", "WORMHOLE_B0 12 10"])
def test_another_chip_is_refused(tuned, chip):
    done = apply(tuned, env={"FAKE_CHIP": chip}, status=1)
    assert done.stdout.count("per_core_M=4,per_core_N=8") == done.stdout.count("ProgramConfig(") == 2
    assert "tuned for blackhole 12x10" in done.stderr and "Unused entries" in done.stderr


def test_bad_tables_and_commands_get_a_message(tuned):
    assert "not written by" in tuned("apply", "model.py", "--", "true", status=2).stderr
    assert "after --" in tuned("apply", "table.py", status=2).stderr
    assert "import ttnn" in tuned("apply", "table.py", "--", "true", status=1).stderr
    assert "exit status 1" in tuned("apply", "table.py", "--", "false", status=1).stderr


def test_both_configs_are_passed_and_only_within_the_block(tuned, model):
    with autotune.applied(tuned.folder / "table.py") as outcome:
        model.by_hand(), model.on_a_grid()
    model.by_hand()
    inside, on_a_grid, after = model.ttnn.state.matmuls
    table = runpy.run_path(str(tuned.folder / "table.py"))
    assert str(inside["program_config"]) == str(
        table["tuned_matmul_configs"]("12x10", False)["linear_128x128x256"]
    )
    assert inside["compute_kernel_config"].math_fidelity.name == "LoFi"
    # ttnn refuses a core grid beside a config, and would apply the activation a second time.
    assert (on_a_grid["core_grid"], on_a_grid["activation"]) == (None, None)
    assert on_a_grid["program_config"].fused_activation.op_type.name == "GELU"
    assert list(after) == ["program_config"] and str(after["program_config"]) == str(model.config(4))
    assert (outcome.changed_calls, outcome.unused_entries) == (2, [])


def test_the_tables_own_lookup_passes_what_apply_does_and_only_to_tuned_calls(tuned, model):
    with autotune.applied(tuned.folder / "table.py", quiet=True):
        model.by_hand(), model.on_a_grid(), model.by_hand(depth=2)
    text = (tuned.folder / "table.py").read_text()
    imports = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {ast.unparse(node).split()[1].partition(".")[0] for node in imports}
    assert modules - sys.stdlib_module_names == {"ttnn"}
    table = runpy.run_path(str(tuned.folder / "table.py"))
    model.by_hand.__globals__["linear"] = table["tuned"](model.ttnn.linear)
    model.by_hand(), model.on_a_grid(), model.by_hand(depth=2)
    assert str(model.ttnn.state.matmuls[:3]) == str(model.ttnn.state.matmuls[3:])
    assert ["compute_kernel_config" in keywords for keywords in model.ttnn.state.matmuls[3:]] == [
        True,
        True,
        False,
    ]

    with autotune.applied(tuned.folder / "table.py", dry_run=True, quiet=True) as outcome:
        model.by_hand()
    assert (
        list(model.ttnn.state.matmuls[-1]) == ["program_config"]
        and "model.py" in outcome.calls[0]["sites"][0]
    )


def test_install_serves_what_apply_does_until_it_is_undone(tuned, model):
    table, ran = (
        types.SimpleNamespace(**runpy.run_path(str(tuned.folder / "table.py"))),
        model.ttnn.state.matmuls,
    )
    with autotune.applied(tuned.folder / "table.py", quiet=True):
        model.by_hand(), model.on_a_grid(), model.by_hand(depth=2)
    table.install()
    with table.install():
        model.by_hand(), model.on_a_grid(), model.by_hand(depth=2)
        with autotune.applied(tuned.folder / "table.py", dry_run=True, quiet=True) as outcome:
            model.by_hand()
    model.by_hand()
    assert str(ran[:3]) == str(ran[3:6]) and "compute_kernel_config" in ran[3]
    assert list(ran[6]) == list(ran[7]) == ["program_config"] and "model.py" in outcome.calls[0]["sites"][0]


def test_the_outcome_is_filled_in_although_the_block_fails(tuned, model):
    with pytest.raises(KeyError), autotune.applied(tuned.folder / "table.py") as outcome:
        model.by_hand()
        raise KeyError
    assert outcome.changed_calls == 1


def test_a_traced_call_counts_once_for_each_replay(tuned, model):
    ttnn = model.ttnn
    with autotune.applied(tuned.folder / "table.py", quiet=True) as outcome:
        model.by_hand(), model.on_a_grid()
        trace = ttnn.begin_trace_capture(None)
        model.by_hand()
        ttnn.end_trace_capture(None, trace)
        for _ in range(7):
            ttnn.execute_trace(None, trace)
    assert [row["calls"] for row in outcome.calls] == [7, 1]


def test_an_installed_config_that_ttnn_refuses_warns_once(tuned, model, capsys):
    model.ttnn.state.refuse = lambda keywords: "compute_kernel_config" in keywords
    install = runpy.run_path(str(tuned.folder / "table.py"))["install"]
    with install(log_misses=True), pytest.warns(match="refused the config of linear_128x128x256") as warned:
        model.by_hand(), model.by_hand(), model.by_hand(depth=2), model.by_hand(depth=2)
    assert len(warned) == 1
    assert [list(keywords) for keywords in model.ttnn.state.matmuls] == [["program_config"]] * 4
    assert capsys.readouterr().err.count("program_config.in0_block_w=4, not 2") == 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"depth": 2}, "program_config.in0_block_w=4, not 2"),
        ({"weights": "bfloat8_b"}, "input_tensor_b.dtype=bfloat16, not bfloat8_b"),
        ({"activation": "relu"}, "activation=None, not relu"),
        ({"fidelity": "HiFi4"}, "compute_kernel_config=None, not hifi4"),
        ({"output_tile": "small"}, "output_tile=None, not small"),
    ],
)
def test_a_call_that_differs_in_anything_is_left_alone(tuned, model, change, reason):
    model.by_hand(**change)
    with autotune.applied(tuned.folder / "table.py") as outcome:
        model.by_hand(**change)
    assert str(model.ttnn.state.matmuls[0]) == str(model.ttnn.state.matmuls[1])
    assert outcome.calls[0]["status"] == "unmatched" and reason in outcome.calls[0]["reason"]
    assert len(outcome.unused_entries) == 2


def test_an_inferred_baseline_matches_on_the_ops_own_fields(tuned, model, edited):
    with autotune.applied(edited(guessed=True, source="measured")) as outcome:
        model.by_hand(depth=2), model.by_hand(weights="bfloat8_b")
    assert [row["status"] for row in outcome.calls] == ["changed", "unmatched"]
    assert "inferred" in outcome.calls[0]["reason"] and not outcome.estimated_entries

    with autotune.applied(edited()) as outcome:
        model.by_hand(), model.by_hand(depth=2)
    assert [row["status"] for row in outcome.calls] == ["changed", "unmatched"]


def test_an_entry_from_another_ttnn_is_not_used(model, edited):
    model.ttnn.__version__ = "2.0"
    for version, warned in (("1.0", True), ("2.0", False)):
        with autotune.applied(edited(releases=[version]), quiet=True) as outcome:
            model.by_hand()
        assert (str(outcome).count("edited.py --renew"), outcome.changed_calls) == (warned, not warned)


def test_a_config_that_ttnn_refuses_gives_way_to_the_models(tuned, model):
    model.ttnn.state.refuse = lambda keywords: "compute_kernel_config" in keywords
    with autotune.applied(tuned.folder / "table.py") as outcome:
        model.by_hand(), model.by_hand()
    assert [list(keywords) for keywords in model.ttnn.state.matmuls] == [["program_config"]] * 2
    assert [(row["status"], row["calls"]) for row in outcome.calls] == [("failed", 2)]
    assert "--reserve-l1" in outcome.problems[0]


def test_a_profiled_baseline_stands_for_ttnns_choice_only_on_the_same_core_grid(tuned, model, edited):
    by_hand = Table.read(tuned.folder / "table.py").entries[0].baseline.config
    whole = Candidate("mcast2d", {**by_hand, "per_core_N": 16, "fuse_activation": True})  # as in a profile
    for grid, changed in (("1x1", 1), ("2x1", 0)):
        with autotune.applied(edited(1, baseline=whole, core_grid=grid), quiet=True) as outcome:
            model.on_a_grid()
        assert outcome.changed_calls == changed
        assert changed or "core_grid.x=2, not 1" in outcome.calls[0]["reason"]


def test_export_advises_install_only_where_it_would_change_a_call(tuned, run):
    export = ("export", "--out", run.folder / "table.py", "--allow-unmeasured")
    run("study", tuned.folder / "found", "--trials", 1)
    assert "install(" not in run(*export).stdout
    assert "table.install()" in tuned(*export).stdout
