"""A kernel is known by its call and a study by its key, whatever their files are called."""

import sys
from pathlib import Path

import pytest
from known_card import KnownCard
from support import TESTS

import autotune
from autotune import api
from autotune.ops.linear import op as linear
from autotune.tables.file import Table

RECORDED = """
from autotune import Call, TensorSpec
from autotune.ops import call_space
from autotune.recipe import const

tensors = dict(input_tensor_a=TensorSpec((64, 128)), input_tensor_b=TensorSpec((128, 256)))
space = call_space(Call("linear", tensors, {}, chosen={"compute_kernel_config": None}))
"""
ANOTHER_CALL = RECORDED.replace("tensors, {}", 'tensors, {"memory_config": const("L1_MEMORY_CONFIG")}')
BY_HAND = """
from autotune.ops import linear_space

space = linear_space(m=64, k=128, n=256, in_memory="dram", out_memory="dram")
"""
OWN_OP = """
from autotune import Call, Op, TensorSpec
from autotune.ops import call_space

op = Op(
    ("scale",),
    lambda call, hw: {"cores": [1, 2, 4]},
    lambda call, params: {"cores": params["cores"]},
    lambda call, inputs: inputs["x"],
    estimate=lambda call, params: 80 / params.get("cores", 1),
)
space = call_space(Call("scale", {"x": TensorSpec((8, 32), padding=0.0)}, {"cur_pos": 0}), op=op)
"""


@pytest.fixture
def tune(run, monkeypatch):
    monkeypatch.chdir(run.folder)
    monkeypatch.setattr(sys, "path", sys.path[:])

    def tune(name, text, **options):
        options = {"device": "estimate", "trials": 3, **options}
        return autotune.tune(run.write(f"{name}.py", text), **options)

    return tune


def exported(*names, **options):
    """The names that the export speaks of, and those in the table."""
    changes = api.export(*names, out="t.py", allow_unmeasured=True, **options).changes
    return [change.after.name for change in changes], [item.name for item in Table.read(Path("t.py")).entries]


@pytest.mark.slow
@pytest.mark.parametrize("text", [RECORDED, BY_HAND], ids=["recorded", "by hand"])
def test_a_renamed_space_leaves_one_entry(tune, text):
    tune("old", text)
    assert exported() == (["old"], ["old"])
    Path("old.py").unlink()
    tune("new", text)
    assert exported() == exported() == (["new"], ["new"])


def test_another_call_of_the_same_name_in_a_fresh_clone_gets_an_entry_of_its_own(tune):
    tune("linear_64", RECORDED, export="t.py", allow_unmeasured=True)
    (first,) = Table.read(Path("t.py")).entries
    tune("linear_64", ANOTHER_CALL, db="clone.db", export="t.py", allow_unmeasured=True)
    assert exported(db="clone.db") == (["linear_64_2"], ["linear_64", "linear_64_2"])
    assert Table.read(Path("t.py")).entries[0] == first


def test_the_tables_winner_is_tried_first_for_its_call_under_any_name(tune):
    tune("old", RECORDED, trials=12, export="t.py", allow_unmeasured=True)
    (entry,) = Table.read(Path("t.py")).entries
    tune("new", RECORDED, trials=2, sampler="random", db="clone.db", export="t.py", allow_unmeasured=True)
    (tried,) = api.query("SELECT config FROM results WHERE trial = 1", db="clone.db")
    assert tried["config"] in [choice.config for choice in entry.choices.values()]


@pytest.mark.parametrize("edit", [("padding=0.0", "padding=3.0"), ('"cur_pos": 0', '"cur_pos": 900')])
def test_a_call_recorded_with_other_padding_or_positions_keeps_its_failures(tune, monkeypatch, edit):
    card = KnownCard(monkeypatch)
    card.hangs = {"cores": 4}
    first = tune("scale", OWN_OP, device="card", trials=4)
    card.hangs = {}
    second = tune("scale", OWN_OP.replace(*edit), device="card", trials=4)
    assert first["study"] != second["study"]
    assert (second["rejections"]["hang"]["count"], second["best"]["config"]) == (1, {"cores": 2})


def test_a_users_changed_estimate_resumes_no_stale_time(tune):
    toy = (TESTS / "toy.py").read_text()
    edited = toy.replace("else 0.5)", "else 0.5) + (a > 1)")  # The baseline keeps its time.
    first = tune("toy", toy, trials=8)
    Path("toy.py").write_text(edited)
    with pytest.raises(autotune.AutotuneError, match="its estimate was changed"):
        exported()
    second = tune("toy", edited, trials=8)
    assert second["study"] != first["study"]
    assert second["best"]["latency_us"] == first["best"]["latency_us"] + 1
    assert tune("toy", edited)["study"] == second["study"]
    assert tune("toy", toy)["study"] == first["study"]


def test_an_ops_changed_estimate_resumes_no_stale_time(tune, monkeypatch):
    KnownCard(monkeypatch)
    texts = (OWN_OP, OWN_OP, OWN_OP.replace("80 /", "40 /"))
    first, same, other = (tune("scale", text, device="sim", trials=4) for text in texts)
    assert first["study"] == same["study"] != other["study"]
    assert (first["best"]["latency_us"], other["best"]["latency_us"]) == (20, 10)


def test_a_changed_built_in_estimate_resumes_no_stale_time(tune, monkeypatch):
    first, estimate = tune("fc", BY_HAND), linear.estimate
    assert tune("fc", BY_HAND)["study"] == first["study"]
    monkeypatch.setattr(linear, "estimate", lambda plan: 2 * estimate(plan))
    second = tune("fc", BY_HAND)
    assert second["study"] != first["study"]
    assert second["baseline"]["latency_us"] == pytest.approx(2 * first["baseline"]["latency_us"])
