"""Winners that move tensors around themselves, or call another function, reach the unedited model."""

import json
import subprocess
import sys
from dataclasses import fields

import pytest
from support import TESTS, ttnn_environment

from autotune import Call, TensorSpec
from autotune.hardware import hardware
from autotune.judge.entries import Choice, Entry, Provenance
from autotune.judge.records import StoredConfig
from autotune.ops import call_space, layernorm_space
from autotune.recipe import compute_config
from autotune.space.declare import Baseline
from autotune.space.memory import memory
from autotune.space.task import Task
from autotune.tables.file import Table

MODEL = [sys.executable, TESTS / "moves_simulated.py"]
HW = hardware(grid="4x2")
COMPUTE = {"compute_kernel_config": compute_config("HiFi4", fp32_acc=True, packer_acc=False, approx=True)}
NORM = Call(
    "layer_norm",
    {"input_tensor": TensorSpec((32, 2048))},
    {"epsilon": 1e-5, **COMPUTE},
    (),
    ("input_tensor",),
)
OPERANDS = {
    "input_tensor_a": TensorSpec((64, 128), memory=memory("height:2x1:32x128").recipe(4)),
    "input_tensor_b": TensorSpec((128, 128)),
}
BIASED = {**OPERANDS, "bias": TensorSpec((1, 1, 1, 128))}
LINEAR = Call("linear", BIASED, COMPUTE, (), tuple(OPERANDS))
SHARDED = Baseline("sharded", {"sharding": "width", "grid_x": 4, "grid_y": 2})


def chosen(space, wanted):
    task = Task(space, HW)
    return task, task.complete(wanted), task.complete(task.ask("baseline"))


def entry(recorded, wanted):
    task, *configs = chosen(call_space(recorded, grid=HW.grid), wanted)
    ours, own = ({"variant": c.variant, "config": c.params, "recipe": task.recipe(c)} for c in configs)
    facts = dict.fromkeys(field.name for field in fields(Provenance))
    return Entry(
        name=recorded.function,
        grid=HW.grid,
        fp32_acc=True,
        patterns=task.patterns(configs[1], guessed=False),
        drop_in=Choice(**ours, rewrite=task.rewrite(*configs)),
        kernel=None,
        baseline=StoredConfig(**own),
        provenance=Provenance(**facts | {"arch": HW.arch, "latency_source": "estimated", "setup": {}}),
    )


def test_moves_are_a_drop_in_for_a_recorded_call_and_an_edit_for_fields_alone():
    by_hand = layernorm_space(rows=32, width=2048)
    for space, served in ((call_space(NORM, grid=HW.grid), True), (by_hand, False)):
        task, candidate, baseline = chosen(space, SHARDED)
        rewrite, (pool, _) = task.rewrite(candidate, baseline), task.valid_configs(["sharded"])
        assert rewrite.drop_in == bool(rewrite.moves) == task.drop_in(pool)[pool.find(candidate)] == served
        assert rewrite.sentences == [
            "move the input_tensor to width:4x2:32x256 first",
            "move the result to dram afterwards",
        ]


def test_an_activation_that_the_other_function_would_lose_is_no_drop_in():
    space = call_space(LINEAR.patched({"activation": "gelu"}), grid=HW.grid)
    task, candidate, baseline = chosen(space, Baseline("minimal", {"fuse_activation": False}))
    assert task.rewrite(candidate, baseline).notes == ["apply gelu afterwards"]


@pytest.mark.sim
def test_a_resharded_norm_and_minimal_matmul_give_the_model_the_same_tensors(run):
    entries = [entry(NORM, SHARDED), entry(LINEAR, Baseline("minimal"))]
    Table(run.folder / "tuned_configs.py").holding(entries).write()
    env = {**ttnn_environment("sim", "4x2"), "PYTHONPATH": str(run.folder)}
    shown = subprocess.run([*MODEL, "--install"], cwd=run.folder, env=env, capture_output=True, text=True)
    assert shown.returncode == 0 and "refused" not in shown.stderr, shown.stderr[-3000:]
    (seen,) = [json.loads(line[5:]) for line in shown.stdout.splitlines() if line.startswith("SEEN ")]
    own, served = seen["own"], seen["served"]
    ops = [name.removesuffix("DeviceOperation") for name in served.pop("ops")]
    assert ops == ["InterleavedToSharded", "LayerNorm", "ShardedToInterleaved", "MinimalMatmul"]
    assert served == {"specs": own["specs"], "holds": own["holds"], "leaks": False}
    assert seen["same_in_a_trace"] and seen["inputs_allocated"] and max(seen["errors"]) < 0.01
    assert seen["by_name"] == ["None", "None"]  # the model's own
    assert "call minimal_matmul instead" in seen["kernels"][1]
