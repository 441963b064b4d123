"""Advice from the graph of a model on the fake card. Each kind has near misses, which must get none."""

import atexit
import json
import sys
import time
import types
from dataclasses import fields, replace
from pathlib import Path

import pytest
from faulty_model import FaultyModel
from support import FAKE_CARD

from autotune.judge.entries import Choice, Entry, Provenance
from autotune.judge.records import StoredConfig
from autotune.model.checking.hook import SEEN
from autotune.model.graph import hook
from autotune.model.graph.advice import HOST_US, Advice, advice_on
from autotune.model.graph.records import Graph
from autotune.model.intercept import Journal
from autotune.model.optimizing.optimizer import Optimized
from autotune.model.substitution import ENTRIES
from autotune.report.models import optimized_lines
from autotune.space.rewrite import Rewrite, pattern_of
from autotune.store.whole_model import Check

MORE_OPS = """
def _like(x, **changes):
    options = {"dtype": x.dtype, "layout": x.layout, "memory": x.memory_config(), **changes}
    return launch(lambda: x.data, x, **options)

def _define(name, function):
    function.__name__ = name
    globals()[name] = Operation(function)

for name in ("gelu", "relu", "exp", "transpose", "dropout", "layer_norm"):
    _define(name, lambda input_tensor, **keywords: _like(input_tensor))
_define("add", lambda input_tensor_a, input_tensor_b, **keywords: _like(input_tensor_a))
_define("add_", lambda input_tensor_a, input_tensor_b: _like(input_tensor_a) and input_tensor_a)
_define("conv2d", lambda input_tensor, weight_tensor, conv_config=None: _like(input_tensor))
_define("typecast", lambda tensor, dtype: _like(tensor, dtype=dtype))
_define("to_layout", lambda tensor, layout, **changes: _like(tensor, layout=layout, **changes))
_define("to_memory_config", lambda tensor, memory_config: _like(tensor, memory=memory_config))
Conv2dConfig = type("Conv2dConfig", (Struct,), {})
"""
PRELUDE = """
import numpy as np
from ttnn import *

rng = np.random.default_rng(0)
def up(values, device=DEVICE):
    return from_torch(values, layout=TILE_LAYOUT, device=device)
def new(*shape):
    return up(rng.normal(size=shape or (64, 64)))
def rows(x, **changes):
    return to_layout(x, ROW_MAJOR_LAYOUT, **changes)
def tiles(x, **changes):
    return to_layout(x, TILE_LAYOUT, **changes)
def l1(x):
    return to_memory_config(x, L1_MEMORY_CONFIG)
def dram(x):
    return to_memory_config(x, DRAM_MEMORY_CONFIG)
def traced(forward, x, replays):
    forward(x)
    trace = begin_trace_capture(DEVICE)
    y = forward(x)
    end_trace_capture(DEVICE, trace)
    for _ in range(replays):
        copy_host_to_device_tensor(up(rng.normal(size=(64, 64)), None), x)
        execute_trace(DEVICE, trace)
        to_torch(y)

same, w, v, row, ones = new(), new(), new(), new(1, 64), np.ones((64, 64))
RELU, TWO_D = UnaryWithParam(UnaryOpType.RELU), ttnn.MatmulMultiCoreReuseMultiCastProgramConfig
"""


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Gives the graph of a script, which runs in this process."""
    ttnn = types.ModuleType("ttnn")
    ttnn.__file__ = str(FAKE_CARD / "ttnn/__init__.py")
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(tmp_path))
    monkeypatch.setattr(time, "perf_counter", time.perf_counter)  # which the fake replaces
    monkeypatch.setattr(atexit, "register", lambda function: None)
    exec(compile(Path(ttnn.__file__).read_text() + MORE_OPS, ttnn.__file__, "exec"), vars(ttnn))
    monkeypatch.setitem(sys.modules, "ttnn", ttnn)
    (tmp_path / SEEN).mkdir()
    (tmp_path / ENTRIES).write_text("[]")

    def record(script):
        hook.start(ttnn, str(tmp_path))
        names = {"ttnn": ttnn}
        exec(compile(PRELUDE, "helpers.py", "exec"), names)
        exec(compile(script, "model.py", "exec"), names)
        return Graph.read(Journal(tmp_path / SEEN))

    return record


def three_inferences(body):
    return f"for _ in range(3):\n    x = new()\n    {body}\n    to_torch(y)"


def edits(graph, entries=()):
    return [item for item in advice_on(graph, entries) if item.kind != "untraced"]


ADVISED = {
    "fuse_activation": {
        "y = gelu(linear(x, w, bias=row))": "GELU, 0.0) and core_grid=device.core_grid",
        "y = gelu(linear(x, w, core_grid=CoreGrid()), fast_and_approximate_mode=True)": "GELU, 1.0). ",
        "y = relu(matmul(x, w, program_config=TWO_D(per_core_M=1)))": "program config fused_activation=",
        "y = relu(add(x, w))": "add at model.py:3: pass activations=[ttnn.UnaryWithParam(",
        "y = relu(conv2d(x, w))": "Conv2dConfig activation=",
    },
    "fuse_residual": {
        "y = layer_norm(add(x, linear(x, w)), weight=row)": "layer_norm at model.py:3",
        "y = add(matmul(x, w), row)": "as a linear's bias",
    },
    "layout_round_trip": {
        "y = tiles(rows(x))": "undoes this to_layout",
        "y = l1(tiles(rows(dram(exp(l1(x))))))": "undoes this to_memory_config",
        "y = exp(up(to_torch(x)))": "the to_torch at model.py:3 read",
        "y = exp(to_device(from_device(x), DEVICE))": "the from_device at model.py:3 read",
    },
    "repeated_work": {
        "y = linear(x, transpose(w))": "This transpose",
        "y = linear(same, typecast(w, bfloat8_b))": "This typecast",
        "y = add(x, linear(v, w))": "This linear",
        "y = add(x, up(ones))": "uploads the same 64x64 tensor",
    },
}
NEAR_MISSES = [
    "h = linear(x, w); y = add(gelu(h), h)",
    "h = linear(x, w); y = gelu(h); to_torch(h)",
    "h = linear(x, w); y = gelu(h); _ == 2 and to_torch(h)",
    "h = linear(x, w); h.buffer_address(); y = gelu(h)",
    "y = gelu(linear(x, w, activation='relu'))",
    "y = gelu(linear(x, w, program_config=TWO_D(fused_activation=RELU)))",
    "y = gelu(linear(x, w, program_config=ttnn.MatmulMultiCoreReuseProgramConfig(per_core_M=1)))",
    "y = gelu(linear(x, w, bias=v))",
    "y = gelu(matmul(new(2, 64, 64), new(2, 64, 64)))",
    "y = gelu(linear(x, w), variant='tanh')",
    "y = exp(linear(x, w))",
    "y = gelu(layer_norm(x))",
    "y = gelu(add(x, w, activations=[RELU]))",
    "y = gelu(conv2d(x, w, conv_config=Conv2dConfig(activation=RELU)))",
    # Residuals and biases
    "h = add(x, w); y = add(h, layer_norm(h))",
    "y = layer_norm(add(x, row))",
    "y = layer_norm(add(x, w, activations=[RELU]))",
    "y = layer_norm(add(rows(x), rows(new())))",
    "y = layer_norm(x, weight=add(new(), w))",
    "h = add(x, w); add_(x, v); y = layer_norm(h)",
    "y = add(linear(x, w, bias=row), row)",
    "y = add(linear(x, w, activation='relu'), row)",
    "y = add(matmul(x, w), v)",
    "y = add(matmul(x, w), exp(new(1, 64)))",
    "y = add(matmul(l1(x), w), row)",
    "y = layer_norm(linear(x, w))",
    # Round trips
    "h = rows(x); g = exp(h); y = add(tiles(h), g)",
    "y = add_(up(to_torch(x)), w)",
    "y = exp(up(to_torch(rows(x))))",
    "y = exp(up(to_torch(l1(x))))",
    "h = rows(x); y = add(tiles(h), exp(h))",
    "y = tiles(exp(rows(x)))",
    "y = tiles(rows(new(40, 40)))",
    "y = tiles(rows(x, dtype=bfloat8_b), dtype=bfloat16)",
    "y = add_(tiles(rows(x)), w)",
    "h = tiles(rows(x)); add_(x, w); y = exp(h)",
    "h = dram(exp(l1(x))); g = exp(x); y = add(l1(h), g)",
    "y = exp(up(to_torch(x) + 1))",
    "y = exp(up(to_torch(x).clip(-99, 99)))",
    "h = to_torch(x); h += 1; y = exp(up(h))",
    # Repetitions
    "y = linear(x, transpose(new()))",
    "y = linear(x, transpose(w)); add_(w, v)",
    "y = linear(x, transpose(w)); copy(x, w)",
    "copy_host_to_device_tensor(up(ones * _, None), w); y = linear(x, transpose(w))",
    "y = linear(x, dropout(w))",
    "y = linear(x, exp(dropout(w)))",
    "y = linear(x, exp(w, cur_pos=_))",
    "y = linear(x, exp(w, by=np.float32(_)))",
    "w.buffer_address(); y = linear(x, transpose(w))",
    "y = linear(exp(same), x)",
    "y = linear(x, l1(w))",
    "y = linear(exp(same), w)",
    "y = linear(exp(up(ones)), w)",
    "y = matmul(exp(same), transpose(same))",
    "y = add(exp(same), dropout(w))",
    "y = add_(up(ones), x)",
    "y = add(x, up(ones * (_ > 0)))",
]


@pytest.mark.parametrize(
    ("kind", "body", "words"), [(kind, *case) for kind, cases in ADVISED.items() for case in cases.items()]
)
def test_an_edit_is_advised_once_for_its_line(record, kind, body, words):
    (item,) = edits(record(three_inferences(body)))
    assert item.kind == kind and words in item.text and item.at_stake_us > 0 and not item.measured
    assert ("The bits may change" in item.text) == kind.startswith("fuse")


@pytest.mark.parametrize("body", NEAR_MISSES)
def test_a_near_miss_gets_no_advice(record, body):
    assert edits(record(three_inferences(body))) == []


def test_equal_weights_of_several_layers_are_no_repetition(record):
    script = "gains = [up(ones) for _ in range(3)]\n"
    assert edits(record(script + three_inferences("for gain in gains: y = x = linear(x, gain)"))) == []


def test_layers_add_up_and_a_traced_call_counts_by_its_replays(record):
    script = """\
def forward(x):
    for weight in (w, v):
        x = gelu(linear(x, weight))
    return add(linear(x, transpose(w)), exp(exp(v)))
traced(forward, new(), 5)
gelu(linear(new(), w))
"""
    found = advice_on(record(script), [])
    assert found == sorted(found, key=lambda item: -item.at_stake_us)
    assert sorted((item.kind, item.site) for item in found) == [
        ("fuse_activation", "model.py:3"),
        ("fuse_activation", "model.py:6"),
        ("repeated_work", "model.py:4"),
        ("repeated_work", "model.py:4"),
    ]
    stakes = {item.site: item.at_stake_us for item in found}
    assert stakes["model.py:3"] == pytest.approx(2 * 5 * stakes["model.py:6"])


def test_a_trace_whose_input_is_never_written_shows_no_repetition(record):
    script = "traced(lambda unused: matmul(dropout(same), linear(same, w)), new(), 5)"
    assert advice_on(record(script), []) == []


def test_a_model_that_replays_no_trace_is_told_so_unless_its_graph_is_not_whole(record):
    graph = record(three_inferences("y = exp(x)"))
    (item,) = advice_on(graph, [])
    assert (item.kind, item.site) == ("untraced", "model.py:3") and 0 < item.at_stake_us < 3 * HOST_US
    assert advice_on(replace(graph, whole=False), []) == []


def test_a_faster_winner_that_needs_an_edit_is_priced_against_the_drop_in(record):
    graph = record(three_inferences("y = linear(x, w); linear(new(32, 64), w)"))
    call = next(step.kind.call for step in graph.steps if step.kind.call.function == "linear")
    config = {"variant": "dram_sharded", "config": {}, "recipe": {}}
    facts = dict.fromkeys(field.name for field in fields(Provenance))
    entry = Entry(
        name="fc",
        grid="12x10",
        fp32_acc=None,
        patterns=[pattern_of(call)],
        drop_in=Choice(**config, latency_us=30, baseline_us=50),
        kernel=Choice(**config, latency_us=20, baseline_us=50, rewrite=Rewrite(notes=["shard the weights"])),
        baseline=StoredConfig(**config),
        provenance=Provenance(**facts | {"arch": "blackhole", "latency_source": "measured"}),
    )
    (item,) = edits(graph, [entry])
    assert (item.kind, item.site, item.at_stake_us, item.measured) == ("needs_edit", "model.py:3", 30, True)
    assert item.text.endswith("must shard the weights. The bits may change.")
    assert edits(graph, [replace(entry, drop_in=None)])[0].at_stake_us == 90
    slower = replace(entry.kernel, latency_us=40)
    for change in ({"kernel": None}, {"kernel": slower}, {"grid": "8x8"}, {"releases": ["0.1"]}):
        assert edits(graph, [replace(entry, **change)]) == []


@pytest.mark.slow
def test_optimize_gives_all_advice_as_json_and_the_costliest_five_in_its_summary(card):
    uploads = "y = ttnn.add(y, ttnn.from_torch(torch.ones(32, 32), device=device))\n    " * 5
    script = f"for _ in range(2):\n    y = stretch(ttnn.Tensor(torch.randn(32, 32)))\n    {uploads}"
    model = FaultyModel(card, script + "ttnn.to_torch(y)")
    advice = json.loads(model.optimize("--json", "--trials", 1).stdout)["advice"]
    assert [item["kind"] for item in advice] == ["untraced"] + ["repeated_work"] * 5
    assert [item["site"] for item in advice[1:]] == [f"model.py:{line}" for line in range(16, 21)]
    assert all(item["text"] and item["at_stake_us"] > 0 for item in advice)

    check = Check(table="table.py", command="python model.py", device="card", gate="exact", verdict="passed")
    items = [Advice(**item | {"measured": item is advice[1]}) for item in advice]
    summary = "\n".join(optimized_lines(Optimized(model.table, check, [], [], [], advice=items)))
    assert (summary.count(" us estimated: model.py"), summary.count(" us measured: model.py:16")) == (4, 1)
    assert "model.py:19" in summary and "model.py:20" not in summary
