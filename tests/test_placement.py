"""Keeping results in L1. The models on the fake card tell their cases apart by width."""

import contextlib
import json
import os
import subprocess
import sys

import pytest
from support import FAKE_CARD, ROOT, TESTS, ttnn_environment
from test_moves import entry as entry_for

from autotune import Baseline, Call, TensorSpec
from autotune.model.checking.blame import find_guilty
from autotune.model.checking.model import model_of
from autotune.model.checking.outputs import ModelGate
from autotune.model.optimizing.placing import Placing, Planner
from autotune.tables.file import Table
from autotune.web.server import read

TTNN = """\
from pathlib import Path
__file__ = {fake!r}
for file in (__file__, {ops!r}):
    exec(compile(Path(file).read_text(), __file__, "exec"))
"""
MODEL = """\
import json, sys
import ttnn
from ttnn import first, then, state, tiled

if "install" in sys.argv:
    import table
    table.install(placement="off" not in sys.argv)
device = ttnn.open_device(0)
{body}
print(json.dumps(sorted(width for width, place in state.read_from.items() if place == "L1")))
"""
FORBIDDEN = """\
kept = []

def after(look, x):
    look(x)
    return ttnn.to_torch(then(x))

def infer():
    after(id, first(tiled(32, 32)))

    kept.append(first(tiled(32, 64)))  # It outlives the inference.
    ttnn.to_torch(then(kept[-1]))

    after(lambda x: x.memory_config(), first(tiled(32, 96)))
    after(lambda x: ttnn.view(x).buffer_address(), first(tiled(32, 128)))

    ttnn.to_torch(ttnn.generic_op([first(tiled(32, 160))], None))

    ttnn.to_torch(then(first(tiled(32, 192))))  # No pattern can tell it from the next.
    ttnn.to_torch(first(tiled(32, 192)))

    ttnn.to_torch(ttnn.spreading(first(tiled(32, 224))))

    state.other_program = {256}
    ttnn.to_torch(then(first(tiled(32, 256))))

    viewed = then(ttnn.view(first(tiled(32, 288))))
    ttnn.to_torch(viewed)

    state.l1_bytes = ttnn.L1_BYTES - 20 * 2048  # More of them are alive than L1 holds.
    many = [first(tiled(32, 320)) for _ in range(30)]
    results = [then(item) for item in many]
    del many
    ttnn.to_torch(results.pop())
    state.l1_bytes = 0

    state.crowding = {352: ttnn.L1_BYTES - 1024}  # a clash that no capture foretells
    ttnn.to_torch(then(first(tiled(32, 352))))

infer()
infer()
if "reader" in sys.argv:
    ttnn.spreading(ttnn.view(first(tiled(32, 288))))
if "kernel" in sys.argv:
    ttnn.generic_op([first(tiled(32, 32))], None)
if "rows" in sys.argv:
    then(first(tiled(31, 32)))
if "unseen" in sys.argv:
    results = [first(tiled(32, 32)) for _ in range(800)]
"""
TRACED = """\
def infer():
    return [then(first(tiled(32, width))) for width in (32, 4096)]

infer()
trace = ttnn.begin_trace_capture(device)
results = infer()
ttnn.end_trace_capture(device, trace)
for _ in range(3):
    ttnn.execute_trace(device, trace)
[ttnn.to_torch(item) for item in results]
"""


class Model:
    def __init__(self, card, body):
        self.card = card
        card.env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(card.host / "site-packages")])
        fake, ops = FAKE_CARD / "ttnn/__init__.py", TESTS / "placing_ops.py"
        card.write(".host/site-packages/ttnn/__init__.py", TTNN.format(fake=str(fake), ops=str(ops)))
        self.write(body)

    def write(self, body):
        self.card.write("model.py", MODEL.format(body=body))

    def __call__(self, *words, status=0):
        done = self.card(*words, "--pairs", 2, "--json", "--", sys.executable, "model.py", status=status)
        return json.loads(done.stdout or "null")

    def run(self, *words):
        words = [sys.executable, "model.py", "install", *words]
        return subprocess.run(words, cwd=self.card.folder, env=self.card.env, capture_output=True, text=True)

    def in_l1(self, *words):
        return json.loads(self.run(*words).stdout)


@pytest.mark.slow
def test_only_what_is_safe_moves_and_a_full_l1_names_the_table(card):
    model = Model(card, FORBIDDEN)
    done = model("optimize", "--out", "table.py")
    assert model.in_l1() == [32, 288] and model.in_l1("off") == []
    stage = done["stages"][-1]
    assert (stage["stage"], stage["measured"]) == ("placement", True)
    assert stage["saving_us"] == pytest.approx(16) == done["check"]["time"]["saving_us"]
    assert max(call["placed"] for call in done["l1"]["calls"]) >= 2048
    (section,) = read(str(card.folder / "results.db"), "/data/model")["table"]["sections"]
    assert section["total"]["drop_in_saving_us"] == pytest.approx(done["check"]["predicted_us"])
    assert ("placement", "passed") in [(row["entry"], row["in_model"]) for row in section["kernels"]]

    assert (model.in_l1("reader"), model.in_l1("rows")) == ([32], [288])
    assert "would get a tensor in L1" in model.run("kernel").stderr
    error = model.run("unseen").stderr
    assert "clash with L1 buffers" in error
    assert error.count("table.py keeps some results in L1") == error.count("install(placement=False)") == 1
    assert model.run("unseen", "off").returncode == 0


@pytest.mark.slow
def test_a_plan_that_measures_slower_or_changes_bits_gives_way_to_a_smaller_one_or_to_none(card):
    model = Model(card, "state.slow = {4096}\n" + TRACED)
    done = model("optimize", "--out", "table.py")
    (entry,) = Table.read(card.folder / "table.py").entries
    assert model.in_l1() == [32] and done["stages"][-1]["saving_us"] == pytest.approx(12)

    model.write("state.slow = {32}\nstate.other_bits = {4096}\n" + TRACED)
    check = model("check", "table.py", status=1)
    assert (check["verdict"], check["guilty"]) == ("slower", [entry.name])
    done = model("optimize", "--out", "table.py")
    assert not Table.read(card.folder / "table.py").entries
    assert done["stages"][-1]["text"] == "no plan measured faster"


@contextlib.contextmanager
def in_process(card, monkeypatch, body):
    Model(card, body)
    monkeypatch.chdir(card.folder)
    for name in ("PYTHONPATH", "AUTOTUNE_HOST_ROOT", "AUTOTUNE_CACHE"):
        monkeypatch.setenv(name, card.env[name])
    with model_of([sys.executable, "model.py"], None, None, None, pairs=2) as model:
        yield model


def test_a_trace_stays_in_dram_if_the_model_puts_a_lasting_tensor_in_l1_after_its_capture(card, monkeypatch):
    later = "own = then(tiled(32, 64), memory_config=ttnn.L1_MEMORY_CONFIG)\n"
    for body, moves in ((later + TRACED, 2), (TRACED + later, 0)):
        with in_process(card, monkeypatch, body) as model:
            graph = model.graph([])
        assert graph.whole and len(Planner(graph, graph).plan()) == moves


@pytest.mark.slow
def test_many_clashes_leave_the_rest_and_an_edit_can_forbid_it(card, monkeypatch):
    loop = "for width in range(32, 320, 32):\n    ttnn.to_torch(then(look(first(tiled(32, width)))))\n"
    crowded = "state.crowding = dict.fromkeys(range(96, 320, 32), ttnn.L1_BYTES - 1024)\n"
    with in_process(card, monkeypatch, crowded + "look = lambda x: x\n" + loop) as model:
        model.take_reference(ModelGate())
        placing = Placing(model, model.graph([]))
        (entry,) = placing.place(model.result([])).entries
        assert entry.drop_in.config["placed"] == 2 and not placing.forbids(entry)

        Model(card, "look = lambda x: x.buffer_address() and x\n" + loop)
        assert Placing(model, model.graph([])).forbids(entry)


@pytest.mark.slow
def test_a_stage_that_runs_out_of_time_keeps_the_configs_and_the_old_placement(card, monkeypatch):
    with in_process(card, monkeypatch, TRACED) as model:
        model.take_reference(ModelGate())
        graph, unplaced = model.graph([]), model.result([])
        placed = Placing(model, graph).place(unplaced)
        model.deadline, runs = 0, model.runs
        late = Placing(model, graph)
        assert late.place(unplaced).entries == () and late.outcome == "the time ran out first"
        assert late.place(unplaced, held=placed.entries).entries == placed.entries != ()
        assert late.place(placed).entries == placed.entries and model.runs == runs


@pytest.mark.slow
def test_a_config_that_clashes_only_with_an_old_placement_is_not_the_one_to_go(card, monkeypatch):
    monkeypatch.setenv("FAKE_CHIP", "BLACKHOLE 4 2")
    body = """\
state.refuse = lambda keywords: "program_config" in keywords and len(ttnn._in_l1) > 0

def infer(held):
    return ttnn.linear(tiled(32, 256), tiled(256, 256)), then(held)

[ttnn.to_torch(item) for item in infer(first(tiled(32, 64)))]
"""
    operands = {"input_tensor_a": TensorSpec((32, 256)), "input_tensor_b": TensorSpec((256, 256))}
    config = entry_for(Call("linear", operands, positional=tuple(operands)), Baseline("mcast1d_in0"))
    with in_process(card, monkeypatch, body) as model:
        model.take_reference(ModelGate())
        (placement,) = Placing(model, model.graph([])).place(model.result([])).entries
        guilt = next(find_guilty(model, [placement, config]))
    assert (guilt.taken, guilt.fault.kind) == (placement, "l1_clash")


@pytest.mark.sim
def test_a_layer_keeps_its_bits_and_its_device_ops_with_its_results_in_l1(run, monkeypatch):
    monkeypatch.chdir(run.folder)
    command = [sys.executable, str(TESTS / "placement_simulated.py")]
    with model_of(command, "sim", None, "4x2") as model:
        model.take_reference(ModelGate())
        placed = Placing(model, model.graph([])).place(model.result([]))
    Table(run.folder / "tuned_configs.py").holding(placed.entries).write()
    env = {**ttnn_environment("sim", "4x2"), "PYTHONPATH": str(run.folder)}
    shown = subprocess.run([*command, "--install"], env=env, capture_output=True, text=True)
    assert shown.returncode == 0, shown.stderr[-3000:]
    (seen,) = [json.loads(line[5:]) for line in shown.stdout.splitlines() if line.startswith("SEEN ")]
    assert seen["own"]["places"] == ["DRAM"] * 5
    assert seen["served"] == {**seen["own"], "places": ["L1", "L1", "DRAM", "DRAM", "DRAM"]}
    assert seen["unseen"]["served"] == seen["unseen"]["own"]
    assert "tuned_configs.py keeps some results in L1" in seen["full"]
