"""`check`: which entries it blames, prunes and stores as failures."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from flawed_tables import HUNG, PLAIN, START, TRACED, TTNN, check, command, entry, names
from flawed_tables import processes as processes
from flawed_tables import setting as setting
from hypothesis import given
from hypothesis import strategies as st

import autotune.api
import autotune.check
from autotune.errors import AutotuneError
from autotune.model.checking.blame import smallest_failing
from autotune.model.checking.tables import merge
from autotune.store.database import Database
from autotune.store.whole_model import Check, model_runs
from autotune.tables.file import Table


def test_one_culprit_among_32_is_pruned_in_ten_runs(run, setting):
    setting("ttnn.to_torch(forward(x, 32))", 32, layer22={"gain": 1.001})
    Database("results.db").close()
    found = json.loads(command("--prune", "--json").stdout)
    assert (found["guilty"], found["pruned"], found["passed"]) == (["layer22"], ["layer22"], True)
    assert len((run.folder / "runs").read_text().split()) == found["runs"] <= 10
    assert names(run) == {f"layer{layer}" for layer in range(1, 33)} - {"layer22"}
    checked = Table.read(run.folder / "table.py").checked
    assert (checked["gate"], checked["outputs"], checked["changed_calls"]) == ("exact", 1, 31)
    assert "model.py" in checked["command"]
    with closing(Database("results.db")) as database:
        assert database.read(model_runs)[0].result == {"check": found}


def test_only_the_entries_of_calls_that_the_model_no_longer_makes_are_pruned_as_unused(run, setting):
    setting("ttnn.to_torch(forward(x, 1))", 5)
    table = Table.read(run.folder / "table.py")
    recorded = [replace(item, provenance=replace(item.provenance, call=item.name)) for item in table.entries]
    others = [replace(recorded[2], grid="8x8"), replace(recorded[3], releases=["0.0"]), table.entries[4]]
    table.holding([*recorded[:2], *others]).write()
    assert check().pruned == [] and len(names(run)) == 5
    assert "Pruned from table.py: layer2." in command("--prune-unused").stdout
    assert names(run) == {"layer1", "layer3", "layer4", "layer5"}
    assert Table.read(table.path).checked["unused"] == ["layer3", "layer4", "layer5"]

    run.write("model.py", START + "ttnn.to_torch(ttnn.softmax(x, dim=9))")  # Perhaps the wrong command.
    assert check(prune_unused=True).verdict == "unused" and len(names(run)) == 4


def test_a_clash_and_a_pair_are_named_and_the_table_is_left_alone(run, setting):
    script = "ttnn.state.resident = True\n" + PLAIN
    before = setting(script, 4, layer1={"marks": [1]}, layer2={"mishap": "large"}, layer4={"marks": [1]})
    done = command()
    shown = done.stdout
    assert done.exit_code == 1
    assert "layer2 does not fit in L1" in shown and "layer1 with layer4, only together," in shown
    assert "layer3" not in shown and "There is no database" in shown
    assert (run.folder / "table.py").read_text() == before


def test_an_entry_that_is_in_two_pairs_goes_alone(run, setting):
    setting(layers=3, layer1={"marks": [1]}, layer2={"marks": [2]}, layer3={"marks": [1, 2]})
    assert check(prune=True).passed and names(run) == {"layer1", "layer2"}


def test_a_hang_and_a_crash_are_traced_to_their_entries(run, setting):
    setting(layers=3, layer1={"mishap": "crash"}, layer3={"mishap": "hang"})
    found = check(prune=True)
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


def test_a_card_times_the_replays_and_not_the_start_or_the_warm_up(setting):
    setting(TRACED)
    found = check(pairs=3)
    assert found.passed and (found.predicted_us, found.predicted_source) == (180, "measured")
    assert found.time.before_us == pytest.approx(1800, rel=0.02)
    assert found.changed_calls == 18
    assert 0 < found.time.saving_low_us < found.time.saving_us < found.time.saving_high_us
    assert found.time.saving_us == pytest.approx(180, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("use", "bypassed"),
    [
        ("table.install()", []),
        ("ttnn.softmax = table.tuned(ttnn.softmax)", []),
        ("table.tuned(ttnn.softmax)(x, dim=1)", ["layer1", "layer2"]),
        ("ttnn.softmax(x, dim=2), table.install()", ["layer2"]),
    ],
)
def test_a_model_that_uses_the_table_must_not_bypass_it(setting, use, bypassed):
    setting(f"sys.path.insert(0, '.')\nimport table\n{use}\nttnn.to_torch(forward(x, 3))")
    done = command()
    found = json.loads(command("--json").stdout)
    assert (done.exit_code, found["verdict"]) == ((1, "bypassed") if bypassed else (0, "passed"))
    assert [row["entry"] for row in found["bypassed"]] == bypassed
    assert ("run untuned" in done.stdout) == bool(bypassed)
    (missed,) = found["missed"]
    assert missed["reason"] == "layer1 is for dim=1, not 3" and missed["reason"] in done.stdout
    assert missed["sites"][0].startswith("model.py:")


def test_a_table_that_makes_the_model_slower_fails(setting):
    setting(TRACED, layers=1, layer1={"us": 300})
    found = check(pairs=2)
    assert (found.verdict, found.guilty) == ("slower", ["layer1"]) and found.time.saving_high_us < 0


def test_each_eager_op_is_timed_once(setting):
    setting("ttnn.to_torch(ttnn.divide(ttnn.concat([forward(x, 1), x])))", layers=1)
    assert check(pairs=2).time.before_us == pytest.approx(100 + 7 + 30, rel=0.01)


DECODE = "for n in range(0, 100, 10): ttnn.to_torch(ttnn.softmax(ttnn.softmax(x, dim=2), dim=1, cur_pos=n))"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "flaw"),
    [
        (PLAIN, {"us": 150}),
        (TRACED, {"traced": 60}),
        ("ttnn.to_torch(ttnn.softmax(ttnn.div(forward(x, 1)), dim=2))", {"tax": 60}),
        (DECODE, {"slope": 1}),
    ],
    ids=["eager", "only in a trace", "in the next call", "at later positions"],
)
def test_a_slower_entry_goes_although_the_total_gains(run, setting, script, flaw):
    setting(script, layer1=flaw, layer2={"us": 10})
    found = check(pairs=3, prune=True)
    assert [(item.entries, item.fault) for item in found.culprits] == [(["layer1"], "slower")]
    assert found.passed and names(run) == {"layer2"}


@pytest.mark.slow
@pytest.mark.parametrize("layers", [1, 4])
@pytest.mark.parametrize("flaw", [{"gain": 2}, {"mishap": "crash"}])
@pytest.mark.parametrize("when", ["run > 3", "run % 3 == 2"])
def test_an_entry_that_fails_in_only_some_runs_is_found(run, setting, layers, flaw, when):
    setting(layers=layers, **{f"layer{min(layers, 2)}": {**flaw, "when": when}})
    found = check(pairs=5, prune=True)
    assert found.passed and found.pruned == [f"layer{min(layers, 2)}"]


@pytest.mark.slow
def test_wrong_outputs_that_never_recur_still_pass_no_table(run, setting):
    before = setting(layer1={"gain": 2, "when": "run == 5"})
    found = check(pairs=2, prune=True)
    assert (found.verdict, found.guilty) == ("unstable", []) and Path("table.py").read_text() == before


NO_ROOM = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))"


@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 2, 3, 4, 5])
@pytest.mark.parametrize(
    "mishap", ["os._exit(1)", f"os._exit({HUNG})", NO_ROOM], ids=["dies", "hangs", "full"]
)
def test_one_mishap_of_the_models_own_bans_nothing_and_ends_nothing(run, setting, number, mishap):
    setting(f"y = forward(x)\nif RUN == {number}: {mishap}\nttnn.to_torch(y)")
    found = check(pairs=2, prune=True)
    assert found.passed and found.time and names(run) == {"layer1", "layer2"}


@pytest.mark.parametrize("fault", ["os._exit(1)", "y.data += 1"])
def test_a_model_that_goes_wrong_for_good_blames_no_entry(setting, fault):
    setting(f"y = forward(x)\nif RUN > 2: {fault}\nttnn.to_torch(y)")
    found = check(prune=True)
    assert (found.verdict, found.guilty) == ("unstable", [])


def test_an_entry_that_wedges_the_card_is_known_by_the_call_that_never_returned(run, setting):
    setting(layers=3, layer2={"mishap": "wedge"})
    found = check(prune=True)
    assert (found.verdict, found.pruned, names(run)) == ("unstable", ["layer2"], {"layer1", "layer3"})


def test_a_read_is_repeated_on_the_models_queue(run, setting):
    lagging = """
def from_device(tensor, blocking=True, queue_id=None):
    return Tensor(tensor.data * (queue_id == 1), memory=None)
"""
    run.write("site/ttnn.py", TTNN + lagging)
    for read in ("cpu(False, 1)", "cpu(blocking=False, cq_id=1)"):
        setting(f"forward(x).{read}", layer1={"gain": 2})
        assert check().guilty == ["layer1"]


def test_a_plain_check_holds_only_what_was_bought_to_its_budget(run, setting):
    bought = {"budget": 0.999, "noise": 0.01}
    setting(layers=3, layer1=bought, layer2={"noise": 0.001}, layer3={"budget": 0.999, "gain": 2})
    found = check(prune=True)
    assert found.passed and found.min_pcc == 0.999 and names(run) == {"layer1"}
    found = check(prune=True, gate="exact")
    assert found.passed and "gives up" in found.notes[0] and "layer1" in found.notes[0] and not names(run)


def test_only_what_a_run_proved_changes_in_a_table_that_others_have_changed(setting):
    setting(layers=4)
    before = Table.read(Path("table.py"))
    theirs = [entry(2), entry(3, us=5), entry(4), entry(6)]
    before.holding(theirs).write()
    ours = [entry(1).within_budget(0.99), entry(2, us=7), entry(3), entry(5)]
    merge(before, ours, Check(table="", command="", device="", gate="exact", verdict="passed"))
    after = Table.read(Path("table.py"))
    wanted = [entry(2, us=7), entry(3, us=5), entry(5), entry(6)]
    assert [item.setting for item in after.entries] == [item.setting for item in wanted] and not after.checked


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
def test_a_command_that_gives_nothing_to_compare_is_explained(run, processes, script, words):
    before = processes()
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
space.hooks["patterns"] = lambda p, baseline: {entry(1).patterns}
FLAWS = {{10: {{"gain": 2}}, 20: {{"noise": 0.01}}, 30: {{}}}}

def emulate(inputs, config):
    return inputs.x.bfloat16().float()

def keywords(us):
    return {{"program_config": {{"us": us, **FLAWS[us]}}}}

def recipe(us):
    return {{"keywords": keywords(us)}}

@space.variant(
    estimate=lambda: 100, emulate=emulate, keywords=lambda: {{}}, recipe=lambda: {{"keywords": {{}}}}
)
def model(device, inputs, config): ...

@space.variant(us=list(FLAWS), estimate=lambda us: us, emulate=emulate, keywords=keywords, recipe=recipe)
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
    assert command("--retry").exit_code == 0 and offered() == 10


def test_a_culprit_is_stored_although_the_check_cannot_be_finished(run, setting):
    setting(layers=0)
    autotune.tune(run.write("first.py", SPACE), device="estimate")
    autotune.api.export(out="table.py", allow_unmeasured=True)
    table = Table.read(Path("table.py"))
    table.holding([*table.entries, entry(2)]).write()
    run.write("model.py", f"{START}if RUN > 5: os._exit(1)\n{PLAIN}")
    assert check().verdict == "unstable"
    assert [row["config"]["us"] for row in run.results() if row["status"] == "pruned"] == [10]


@given(
    st.integers(1, 40).flatmap(lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=1)))
)
def test_exactly_the_entries_that_fail_together_are_found(case):
    count, together = case
    assert smallest_failing(range(count), lambda some: together <= set(some)) == sorted(together)
