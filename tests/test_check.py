"""`check`, on a ttnn whose op is as wrong or as slow as a table's entry says."""

import json
import math
import os
import sys
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import fields, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TESTS

import autotune.api
from autotune.errors import AutotuneError
from autotune.judge.entries import Choice, Entry, Provenance, TableConfig
from autotune.model.checking.blame import smallest_failing
from autotune.model.checking.model import OutOfTime, model_of
from autotune.model.checking.outputs import ModelGate, TensorRead, compare
from autotune.model.optimizing.budget import spend
from autotune.model.optimizing.optimizer import Optimizer
from autotune.store.database import Database
from autotune.store.whole_model import read_checks
from autotune.tables.file import Table
from autotune.tables.verifying import Verifier
from autotune.tuning.devices import take_slots
from autotune.tuning.options import Options

START = """\
import os, sys
import numpy as np
import ttnn

print("run", file=open("runs", "a"))
device = ttnn.open_device(0)
x = ttnn.Tensor(np.linspace(-1, 1, 64, dtype=np.float32))

def forward(x, layers=32):
    for layer in range(1, layers + 1):
        x = ttnn.softmax(x, dim=layer)
    return x
"""
PLAIN = "ttnn.to_torch(forward(x))"
MODEL = [sys.executable, "model.py"]
X = {"shape": [64], "dtype": "float32", "layout": "row_major", "memory": "dram"}


def entry(layer, **config):
    facts = dict.fromkeys(field.name for field in fields(Provenance))
    facts |= {"arch": "blackhole", "latency_source": "measured", "setup": {"set": {}}, "study": "none"}
    key = {"function": "softmax", "arguments": {"x": X, "dim": layer}}
    recipe = {"keywords": {"program_config": {"us": 90, **config}}}
    return Entry(
        name=f"layer{layer}",
        grid="12x10",
        fp32_acc=None,
        call=[{"key": key, "positional": ["x"]}],
        drop_in=Choice(variant="patched", config={}, recipe=recipe, baseline_us=100, latency_us=90),
        kernel=None,
        baseline=TableConfig(variant="model", config={}, recipe={"keywords": {}}),
        provenance=Provenance(**facts),
    )


@pytest.fixture
def setting(run, monkeypatch):
    """Writes a model and a table, for the commands and for the API."""
    run.env["PYTHONPATH"] += os.pathsep + str(TESTS / "clocked_ttnn")
    monkeypatch.setenv("PYTHONPATH", run.env["PYTHONPATH"])
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(run.host))
    monkeypatch.chdir(run.folder)
    run.write(".host/dev/tenstorrent/0", "")

    def setting(script=PLAIN, layers=2, **planted):
        run.write("model.py", START + script)
        entries = [entry(layer, **planted.get(f"layer{layer}", {})) for layer in range(1, layers + 1)]
        Table(run.folder / "table.py").holding(entries).write()
        return (run.folder / "table.py").read_text()

    return setting


def check(**options):
    return autotune.api.check("table.py", MODEL, **{"pairs": 0, **options})


def names(run):
    return {entry.name for entry in Table.read(run.folder / "table.py").entries}


def test_one_culprit_among_32_is_pruned_in_ten_runs(run, setting):
    setting(layers=32, layer22={"gain": 1.001})
    Database("results.db").close()
    done = run("check", "table.py", "--prune", "--pairs=0", "--json", "--", *MODEL)
    found = json.loads(done.stdout)
    assert (found["guilty"], found["pruned"], found["passed"]) == (["layer22"], ["layer22"], True)
    assert len((run.folder / "runs").read_text().split()) == found["runs"] <= 10
    assert names(run) == {f"layer{layer}" for layer in range(1, 33)} - {"layer22"}
    checked = Table.read(run.folder / "table.py").checked
    assert (checked["gate"], checked["outputs"], checked["changed_calls"]) == ("exact", 1, 31)
    assert "model.py" in checked["command"]
    with closing(Database("results.db")) as database:
        assert database.read(read_checks)[0].as_data() == found


def test_a_clash_and_a_pair_are_named_and_the_table_is_left_alone(run, setting):
    script = "ttnn.state.resident = True\n" + PLAIN
    before = setting(script, 4, layer1={"marks": [1]}, layer2={"mishap": "large"}, layer4={"marks": [1]})
    shown = run("check", "table.py", "--pairs=0", "--", *MODEL, status=1).stdout
    assert "layer2 does not fit in L1" in shown and "layer1 with layer4, only together," in shown
    assert "layer3" not in shown and "There is no database" in shown
    assert (run.folder / "table.py").read_text() == before


def test_an_entry_that_is_in_two_pairs_goes_alone(run, setting):
    setting(layers=3, layer1={"marks": [1]}, layer2={"marks": [2]}, layer3={"marks": [1, 2]})
    assert check(prune=True).passed and names(run) == {"layer1", "layer2"}


@pytest.mark.slow
def test_a_hang_and_a_crash_are_traced_to_their_entries(run, setting):
    setting(layers=3, layer1={"mishap": "crash"}, layer3={"mishap": "hang"})
    found = check(prune=True, timeout=8)
    assert [(item.entries, item.fault) for item in found.culprits] == [
        (["layer1"], "crash"),
        (["layer3"], "hang"),
    ]
    assert found.passed and names(run) == {"layer2"}


def test_the_accurate_gate_allows_noise_and_sees_a_gain(run, setting):
    setting(layer1={"noise": 0.01}, layer2={"gain": 1.1})
    found = check(gate="accurate", prune=True)
    assert found.pruned == ["layer2"] and found.differing and 0.999 < found.pcc < 1


def test_a_model_that_differs_from_itself_blames_no_entry(run, setting):
    before = setting("x.data += np.float32(os.path.getsize('runs'))\n" + PLAIN, layer1={"gain": 2})
    found = check(prune=True)
    assert found.verdict == "unstable" and "differs from itself" in found.reason and not found.guilty
    assert (run.folder / "table.py").read_text() == before


def test_each_way_of_reading_back_counts_once_in_any_process(setting):
    script = """\
y = forward(x)
ttnn.to_torch(y), ttnn.to_torch(ttnn.from_device(y)), y.cpu().to_numpy(), y.to_numpy()
order = [1, 2] if os.path.getsize("runs") % 8 else [2, 1]
for factor in order:
    if not os.fork():
        forward(ttnn.Tensor(x.data * factor)).cpu()
        os._exit(0)
    os.wait()
"""
    setting(script)
    found = check()
    assert (found.verdict, found.outputs, found.changed_calls) == ("passed", 6, 6)


TRACED = """\
forward(x, 2)
trace = ttnn.begin_trace_capture(device)
y = forward(x, 2)
ttnn.end_trace_capture(device, trace)
for _ in range(9):
    ttnn.execute_trace(device, trace)
ttnn.to_torch(y)
"""


def test_a_card_times_the_device_work_and_not_the_start(setting):
    setting(TRACED)
    found = check(pairs=3)
    assert found.passed and (found.predicted_us, found.predicted_source) == (200, "measured")
    assert found.time.before_us == pytest.approx(2000, rel=0.02)
    assert 0 < found.time.saving_low_us < found.time.saving_us < found.time.saving_high_us
    assert found.time.saving_us == pytest.approx(200, rel=0.15)


def test_a_table_that_makes_the_model_slower_fails(setting):
    setting(TRACED, layers=1, layer1={"us": 300})
    found = check(pairs=2)
    assert (found.verdict, found.guilty) == ("slower", ["layer1"]) and found.time.saving_high_us < 0


def test_a_table_that_no_call_matches_fails(setting):
    setting("ttnn.to_torch(ttnn.softmax(x, dim=99))")
    found = check()
    assert (found.verdict, found.unused) == ("unused", ["layer1", "layer2"])


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("import ttnn\nraise SystemExit('no weights')", "(?s)exit status 1.*no weights"),
        ("", "No process of the command was seen to import ttnn"),
        ("import ttnn", "opened no device"),
        (START + "forward(x)", "read no tensor back"),
    ],
)
def test_a_command_that_gives_nothing_to_compare_is_explained(run, setting, script, words):
    before = setting()
    run.write("model.py", script)
    with pytest.raises(AutotuneError, match=words):
        check(prune=True)
    assert (run.folder / "table.py").read_text() == before


SPACE = f"""\
import torch
from autotune import Space

space = Space()
space.baseline("model", source="model")
space.inputs(lambda: {{"x": torch.randn(32, 32)}})
space.reference(lambda inputs, p: inputs.x)
space.hooks["calls_key"] = lambda: {entry(1).call}
FLAWS = {{10: {{"gain": 2}}, 20: {{"noise": 0.01}}, 30: {{}}}}

def emulate(inputs, config):
    return inputs.x.bfloat16().float()

def recipe(us):
    return {{"keywords": {{"program_config": {{"us": us, **FLAWS[us]}}}}}}

@space.variant(estimate=lambda: 100, emulate=emulate, recipe=lambda: {{"keywords": {{}}}})
def model(device, inputs, config): ...

@space.variant(us=list(FLAWS), estimate=lambda us: us, emulate=emulate, recipe=recipe)
def patched(device, inputs, config): ...
"""


@pytest.mark.slow
@pytest.mark.parametrize("gate", ["exact", "accurate"])
def test_export_offers_the_runner_up_and_forgives_what_a_later_run_allows(run, setting, gate):
    def offered():
        autotune.api.export(out="table.py", allow_unmeasured=True)
        return Table.read(run.folder / "table.py").entries[0].drop_in.config["us"]

    setting(layers=0)
    space = run.write("first.py", SPACE)
    autotune.tune(space, device="estimate", gate=gate)
    assert offered() == 10 and check(prune=True).pruned == ["first"]
    assert offered() == 20
    noisy = (run.folder / "table.py").read_text()
    assert check(prune=True).pruned == ["first"] and offered() == 30

    if gate == "exact":
        autotune.tune(space, device="estimate", gate="accurate")
    else:
        run.write("table.py", noisy)
        assert check(gate="accurate").passed
    assert offered() == 20


@pytest.mark.slow
def test_a_condemned_config_comes_back_only_when_it_passes_a_retry(run, setting):
    def offered():
        autotune.api.export(out="offered.py", allow_unmeasured=True)
        return Table.read(run.folder / "offered.py").entries[0].drop_in.config["us"]

    setting(layers=0)
    autotune.tune(run.write("first.py", SPACE), device="estimate")
    autotune.api.export(out="table.py", allow_unmeasured=True)
    assert check(retry=True).guilty == ["first"] and offered() == 20

    run.write("model.py", f"{START}x.data[:] = 0\n{PLAIN}")  # Its gain does no harm to zeros.
    assert check().passed and offered() == 20
    run("check", "table.py", "--retry", "--pairs=0", "--", *MODEL)
    assert offered() == 10


def soaked(layer, **config):
    found = entry(layer, **config)
    return replace(found, provenance=replace(found.provenance, finals=True))


def test_optimize_keeps_only_what_had_passed_when_its_time_ran_out(run, setting):
    setting(layers=0)
    with model_of(MODEL, None, None, None) as model:
        optimizer = Optimizer(model, run.folder / "table.py", Options(time=0.001), None, False)
        for unproven in (soaked(1, gain=2), entry(2)):
            model.deadline = math.inf
            with pytest.raises(AutotuneError, match="time ran out before a table had passed"):
                optimizer.run_checks([unproven, soaked(3)])
        model.deadline = math.inf
        assert optimizer.run_checks([soaked(3)]).matched("changed") == [soaked(3)]
        assert model.result([soaked(3)]).time is None


def optimizer_of(model, min_pcc, **studies):
    """One that is about to check its entries, and whose studies do only what is given."""
    optimizer = Optimizer(model, Path("table.py"), Options(), min_pcc, False)
    optimizer._database = Database("results.db")
    optimizer._studies = SimpleNamespace(gave=lambda entry: True, timed_spaces=[], **studies)
    return optimizer


def test_an_entry_that_was_found_slower_is_not_rescued_by_an_untimed_run(setting):
    slow = soaked(1, us=300)

    def runners_up(pruned, end):
        assert pruned == [slow] and not model.result([slow, soaked(2)]).fault(ModelGate())
        raise OutOfTime

    setting(TRACED, layers=0)
    with model_of(MODEL, None, None, None, pairs=2) as model:
        optimizer = optimizer_of(model, None, runners_up=runners_up)
        with pytest.raises(AutotuneError, match="time ran out before a table had passed"):
            optimizer.run_checks([slow])


def test_an_error_in_spending_the_budget_leaves_the_entries_that_had_passed(setting):
    def search_lower(proven, min_pcc, end):
        raise AutotuneError("Card 0 is in use by another study.")

    setting(layers=0)
    with model_of(MODEL, None, None, None, pairs=0) as model:
        optimizer = optimizer_of(model, 0.999, search_lower=search_lower)
        assert optimizer.run_checks([soaked(1)]).matched("changed") == [soaked(1)]


def test_a_soak_takes_the_first_of_several_cards_and_leaves_the_rest(run, setting):
    run.write(".host/dev/tenstorrent/1", "")
    with ExitStack() as cleanup:
        Verifier(run.folder, Options(device="card", cards=[1, 0]), 0, threading.Event(), cleanup)
        assert [slot.card for slot in take_slots("card", [0], cleanup)] == [0]


def test_a_budget_buys_the_set_that_saves_most(run, setting):
    def offer(layer, noise, saving):
        found = entry(layer, noise=noise)
        return replace(found, drop_in=replace(found.drop_in, latency_us=100 - saving))

    # Together the last two fit and save more than the first, which is the best bargain and fits only alone.
    setting()
    offers = [offer(1, 0.029, 50), offer(2, 0.0245, 30), offer(3, 0.0245, 30)]
    with model_of(MODEL, None, None, None) as model:
        model.take_reference(ModelGate(0.999))
        assert [item.name for item in spend(model, [], offers, ModelGate(0.999))] == ["layer2", "layer3"]
        model.deadline = time.monotonic()
        twin = replace(offers[0], provenance=replace(offers[0].provenance, gate="accurate"))
        assert model.result([twin]).saving_us(twin) == 50, "an equal config needs no run of its own"
        with pytest.raises(OutOfTime):
            model.result([entry(4)])


RAMP = np.linspace(1, 2, 8, dtype=np.float32)
MASKED = np.append(RAMP, [np.nan, -np.inf])


@pytest.mark.parametrize(
    ("before", "after", "exact", "accurate"),
    [
        ([MASKED], [MASKED], True, True),
        ([MASKED], [MASKED * 1.001], False, True),
        ([MASKED], [np.append(RAMP, [np.nan, np.inf])], False, False),
        ([RAMP], [np.where(RAMP > 1.9, np.nan, RAMP)], False, False),
        ([np.zeros(2)], [-np.zeros(2)], False, True),
        ([np.float32(3)], [np.float32(3.001)], False, True),
        ([np.float32(3)], [np.float32(4)], False, False),
        ([np.arange(1000)], [np.arange(1000).clip(1)], False, False),
        ([RAMP, RAMP], [RAMP], False, False),
        ([RAMP], [RAMP[None]], False, False),
        ([RAMP, -RAMP], [-RAMP, RAMP], False, False),
    ],
)
def test_what_each_gate_lets_through(tmp_path, before, after, exact, accurate):
    def reads(side, tensors):
        for index, values in enumerate(tensors):
            np.save(tmp_path / f"{side}{index}.npy", values)
            yield TensorRead("model.py:1", "one", tmp_path / f"{side}{index}.npy")

    found = compare(list(reads("before", before)), list(reads("after", after)))
    assert [not gate.breach(found) for gate in (ModelGate(), ModelGate(0.999))] == [exact, accurate]


@given(
    st.integers(1, 40).flatmap(lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=1)))
)
def test_exactly_the_entries_that_fail_together_are_found(case):
    count, together = case
    assert smallest_failing(range(count), lambda some: together <= set(some)) == sorted(together)
