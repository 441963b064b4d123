"""Calls that mean the same match the same, and no others do."""

import itertools
import json
import math
import os
import random
import subprocess
import sys

import pytest
import torch
from support import FAKE_CARD, TESTS, ttnn_environment

import autotune.api
from autotune import Call, TensorSpec
from autotune.hardware import hardware
from autotune.lookup import meaning, misfits
from autotune.ops import linear_space
from autotune.recipe import const
from autotune.space.loader import load_space
from autotune.space.rewrite import pattern_of
from autotune.space.task import Task

DRAM, L1 = const("DRAM_MEMORY_CONFIG"), const("L1_MEMORY_CONFIG")
VALUES = torch.randn(2, 2, 64, 64, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def draw(rng, function):
    """Each choice is mostly the first, so that many calls differ in one thing only."""

    def pick(usual, *others):
        return usual if rng.random() < 0.75 else rng.choice(others)

    width, rows = pick(32, 20, 64), rng.choice((1, 5, 16, 20, 32, 33))
    shape = (*rng.choice(((), (1,), (1, 1), (2,), (1, 2), (2, 1))), rows, width)
    x = TensorSpec(shape, pick("bfloat16", "float32"), pick("tile", "row_major"), pick(DRAM, L1))
    keywords = {"memory_config": pick(None, DRAM, L1)}
    if function == "linear":
        keywords |= {name: pick(None, False, True) for name in ("transpose_a", "transpose_b")}
        keywords["dtype"] = pick(None, const("bfloat16"), const("float32"))
        inner = rows if keywords["transpose_a"] else width
        weights = (*pick((), (1, 1), (2,)), *((32, inner) if keywords["transpose_b"] else (inner, 32)))
        tensors = {"input_tensor_a": x, "input_tensor_b": TensorSpec(weights)}
        if bias := pick(None, (1, 32), (1, 1, 1, 32), (width if keywords["transpose_a"] else rows, 32)):
            tensors["bias"] = TensorSpec(bias)
    elif function == "layer_norm":
        tensors, keywords["epsilon"] = {"input_tensor": x}, pick(None, 1e-12, 1e-5)
    else:
        tensors, keywords["dim"] = {"input_tensor": x}, pick(None, -1, -2, 0, 1)
    return Call(function, tensors, {name: value for name, value in keywords.items() if value is not None})


def result_of(call):
    """Where it lies, and its values by batch. Tensors hold the same wherever they overlap."""
    given, first = call.keywords, next(iter(call.tensors.values()))
    x, *others = (
        VALUES[tuple(map(slice, (1, 1, *tensor.shape)[-4:]))].reshape(tensor.shape)
        for tensor in call.tensors.values()
    )
    if call.function == "linear":
        w, bias = (*others, 0)[:2]
        values = (x.mT if given.get("transpose_a") else x) @ (w.mT if given.get("transpose_b") else w) + bias
    elif call.function == "layer_norm":
        values = torch.nn.functional.layer_norm(x, x.shape[-1:], eps=given.get("epsilon", 1e-12))
    else:
        values = x.softmax(given.get("dim", -1))
    memory = given.get("memory_config", DRAM if call.function == "linear" else first.memory)
    tiles = math.ceil(values.shape[-2] / 32) if first.layout == "tile" else values.shape[-2]
    held = given.get("dtype", const(first.dtype)), first.layout, memory, tiles, values.shape[-1]
    return held, values.reshape(-1, *values.shape[-2:])


def assert_alike(one, other):
    (held, ours), (also_held, theirs) = result_of(one), result_of(other)
    rows = min(ours.shape[1], theirs.shape[1])
    assert (held, len(ours)) == (also_held, len(theirs)), (one, other)
    assert torch.allclose(ours[:, :rows], theirs[:, :rows], rtol=1e-10, atol=1e-10), (one, other)


@pytest.mark.parametrize("function", ["linear", "layer_norm", "softmax"])
def test_no_two_calls_with_different_results_share_a_pattern(function):
    rng = random.Random(0)
    calls = list({str(call): call for call in (draw(rng, function) for _ in range(300))}.values())
    facts = [(call, pattern_of(call), meaning(call.key), call.digest) for call in calls]
    shared = 0
    for (one, pattern, _, digest), (other, _, arguments, other_digest) in itertools.combinations(facts, 2):
        assert (not misfits(pattern, arguments)) == (digest == other_digest)
        if digest == other_digest:
            assert_alike(one, other)
            shared += 1
    assert shared >= 5


@pytest.mark.parametrize(
    ("shape", "fits"),
    [((64, 64), True), ((1, 1, 33, 64), True), ((32, 64), False), ((2, 32, 64), False), ((2, 5, 64), False)],
)
def test_a_space_of_fields_serves_the_rows_that_fill_its_tiles(shape, fits):
    precision = {"fidelity": "HiFi2", "fp32_acc": False, "approx": False}
    task = Task(linear_space(m=64, k=64, n=64, weight_dtype="bfloat16", **precision), hardware())
    pattern = task.patterns(task.complete(task.ask("baseline")), guessed=False)[0]
    tensors = {"input_tensor_a": TensorSpec(shape), "input_tensor_b": TensorSpec((64, 64))}
    assert (not misfits(pattern, meaning(Call("linear", tensors, {"transpose_b": False}).key))) == fits


def test_prompts_that_fill_one_tile_are_one_space_of_the_longest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(FAKE_CARD))
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(tmp_path))
    script = """from ttnn import linear, tiled
for rows in (1, 5, 20, 9, 33):
    linear(tiled(rows, 128), tiled(128, 256), **({"transpose_b": False} if rows == 5 else {}))"""
    found = autotune.api.discover([sys.executable, "-c", script], out="found", samples=True)
    assert {op.space: op.calls for op in found.ops} == {"linear_20x128x256": 4, "linear_33x128x256": 1}
    assert Task(load_space(found.spaces[0]), hardware()).fields["m"] == 20
    assert os.path.getsize("found/linear_20x128x256.safetensors") // (128 * 4) == 20


@pytest.mark.sim
def test_ttnn_runs_such_calls_alike_whatever_their_padding_holds(run):
    env = {**ttnn_environment("sim", "12x10"), "PYTHONPATH": run.env["PYTHONPATH"]}
    words = [sys.executable, TESTS / "alike_simulated.py"]
    done = subprocess.run(words, cwd=run.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    seen = json.loads(done.stdout.partition("\nSEEN ")[2].splitlines()[0])
    assert list(seen["alike"].values()) == [True] * 4 and not seen["wrong_defaults"], seen
