"""Recorded calls with real ttnn: from `discover` through `study` and `export` to `apply` and `tuned`."""

import json
import re
import subprocess
import sys

import pytest
from support import ROOT, TESTS, Commands, ttnn_environment

from autotune.ops.call_spaces import NO_CONFIG

EXAMPLES = ROOT / "examples"


@pytest.mark.mock
def test_every_op_with_a_config_is_tunable_and_ttnn_takes_its_patches(run):
    env = {**ttnn_environment("mock", None), "PYTHONPATH": str(ROOT)}
    mocked = (sys.executable, TESTS / "calls_mocked.py")
    rows = []
    for model in (TESTS / "other_calls.py", EXAMPLES / "decoder_layer.py", EXAMPLES / "resnet_bottleneck.py"):
        rows += json.loads(run("discover", "--json", "--out", "found", "--", *mocked, model, env=env).stdout)
    assert {row["reason"] for row in rows} == {None, NO_CONFIG}
    untunable = {row["function"] for row in rows if row["reason"]}
    assert {"add", "experimental.nlp_concat_heads", "Tensor.reshape"} < untunable
    (decode,) = (row for row in rows if row["op"] == "sdpa_decode")
    assert decode["calls"] == 2 and "found/scaled_dot_product_attention_decode_" in decode["space"]

    done = subprocess.run([*mocked, "found"], cwd=run.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    results = json.loads(done.stdout.partition("RESULTS ")[2].partition("\n")[0])
    assert len(results) == len(list(run.folder.glob("found/*.py"))) > 27
    for name, (baseline, *patched) in results.items():
        assert baseline and baseline in patched, name
        assert all(result in (baseline, None) for result in patched), name


@pytest.mark.mock
def test_the_layers_of_the_vit_block_share_their_spaces(run):
    env = {**ttnn_environment("mock", None), "PYTHONPATH": str(ROOT)}
    model = (sys.executable, TESTS / "calls_mocked.py", EXAMPLES / "vit_block.py")
    rows = json.loads(run("discover", "--json", "--", *model, env=env).stdout)
    assert sorted(row["calls"] for row in rows if row["tunable"]) == [2, 2, 2, 2, 2, 4]


# The simulator has no clock, so these shipped ops are given an estimate by which any patch wins.
HOPEFUL = """\
from dataclasses import replace
from autotune.ops import conv2d
from autotune.ops.attention import calls, op

def estimate(call, params):
    return 2.0 if params["variant"] == "model" else 1.0

convolution = replace(conv2d.OP, estimate=estimate)
decode = replace(op.OP, functions=(calls.PAGED,), estimate=estimate)
"""


@pytest.fixture
def sim(tmp_path):
    commands = Commands(tmp_path)
    commands.env.update(ttnn_environment("sim", "4x2"), PYTHONPATH=f"{ROOT}:{tmp_path}")
    commands.write("hopeful.py", HOPEFUL)
    return commands


def digests(text):
    found = re.findall(r"output \w+: std [01]\.\d+, sha256 (\w+)", text)
    assert len(set(found)) == len(found) > 1
    return found


def assert_baselines_give_the_models_bits(sim, model):
    command = [sys.executable, TESTS / "baselines_simulated.py", "found", model]
    done = subprocess.run(command, cwd=sim.folder, env=sim.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    compared = set(re.findall(r"BITS (\w+) (\w+)", done.stdout))
    assert compared == {(file.stem, "True") for file in sim.folder.glob("found/*.py")}


def keeps_its_bits(sim, model, space, *settings):
    """Tune one space with one config, and return how many calls `apply` and `install` gave it to."""
    command = (sys.executable, EXAMPLES / model)
    options = ("--ops", "hopeful.py", "--out", "found", "--samples", "--l1", "--json")
    found = sim("discover", *options, "--", *command)
    assert {row["reason"] for row in json.loads(found.stdout)} == {None, NO_CONFIG}
    assert_baselines_give_the_models_bits(sim, EXAMPLES / model)
    (file,) = sim.folder.glob(f"found/{space}*.py")
    sim("study", file, "--device", "sim", "--trials", 2, *(f"--set={item}" for item in settings))
    sim("export", "--out", "table.py", "--allow-unmeasured")
    applied = sim("apply", "table.py", "--json", "--", *command)

    # This counts the calls that the table patches.
    sim.write(
        "counting.py",
        "import sys\nsys.modules['autotune'] = None\nimport table\n"
        "install, call_with = table.install, table.call_with\n"
        "table.call_with = lambda *given: print('PATCHED' * bool(given[-1])) or call_with(*given)\n",
    )
    looked_up = subprocess.run(
        [*command, "counting"], cwd=sim.folder, env=sim.env, capture_output=True, text=True
    )
    assert digests(found.stderr) == digests(applied.stderr) == digests(looked_up.stdout)
    return json.loads(applied.stdout)["changed_calls"], looked_up.stdout.count("PATCHED")


@pytest.mark.sim
def test_a_bottleneck_keeps_its_bits_with_host_and_with_prepared_weights(sim):
    same = ("math_fidelity=HiFi2", "fp32_dest_acc_en=false", "enable_activation_reuse=false")
    buffers = ("act_block_h_override=0", "enable_act_double_buffer=true", "enable_weights_double_buffer=true")
    assert keeps_its_bits(sim, "resnet_bottleneck.py", "conv2d_16x16x32x32x3x3", *same, *buffers) == (2, 2)


@pytest.mark.sim
def test_a_decoder_layer_keeps_its_bits_from_token_to_token(sim):
    same = ("math_fidelity=HiFi2", "fp32_dest_acc_en=false", "k_chunk_size=64", "grid=4x1")
    assert keeps_its_bits(sim, "decoder_layer.py", "paged_scaled", *same, "max_cores_per_head_batch=8") == (
        2,
        2,
    )


EARLY_DECODE = """\
from autotune import Call, TensorSpec
from autotune.ops import call_space
from autotune.recipe import call, compute_config

tensors = {f"input_tensor_{name}": TensorSpec((1, 1, 4 if name == "q" else 64, 32)) for name in "qkv"}
grid = call("CoreCoord", 2, 1)
keywords = {
    "cur_pos": [5],
    "program_config": call(
        "SDPAProgramConfig", compute_with_storage_grid_size=grid, q_chunk_size=0, k_chunk_size=64
    ),
    "compute_kernel_config": compute_config("HiFi2", fp32_acc=True, packer_acc=False, approx=False),
}
function, outputs = "transformer.scaled_dot_product_attention_decode", (tensors["input_tensor_q"],)
space = call_space(Call(function, tensors, keywords, outputs, tuple(tensors)))
"""


@pytest.mark.sim
def test_a_decode_config_that_is_right_only_at_the_recorded_position_is_rejected(sim):
    """With float32 sums, chunks of 32 keys are garbage once a second core has one."""
    sim.write("early.py", EARLY_DECODE)
    config = ("grid=2x1", "k_chunk_size=32", "max_cores_per_head_batch=16")
    settings = (f"--set={item}" for item in (*config, "math_fidelity=HiFi2", "fp32_dest_acc_en=true"))
    sim("study", "early.py", "--device", "sim", "--gate", "accurate", "--trials", 2, *settings)
    baseline, patched = sim.results()
    assert (baseline["status"], patched["status"]) == ("ok", "inaccurate")
    assert patched["reason"] == "it gives wrong values at position 40"


@pytest.mark.sim
def test_an_op_from_outside_the_package_is_discovered_tuned_and_applied(sim):
    sim.write(
        "model.py",
        "import torch, ttnn\ndevice = ttnn.open_device(device_id=0)\nx = torch.randn(64, 64).bfloat16()\n"
        "y = ttnn.relu(ttnn.from_torch(x, layout=ttnn.TILE_LAYOUT, device=device))\n"
        "assert torch.equal(ttnn.to_torch(y), x.relu())\nttnn.close_device(device)\n",
    )
    sim.write("pyproject.toml", f'[tool.autotune]\nops = "{EXAMPLES / "own_op.py"}"\n')
    sim("discover", "--out", "found", "--", sys.executable, "model.py")
    best = sim.study("found/relu_64x64.py", "--device", "sim", "--trials", 2, "--set", "cores=1")["best"]
    assert best["config"] == {"cores": 1}
    sim("export", "--out", "table.py", "--allow-unmeasured")
    applied = sim("apply", "table.py", "--json", "--", sys.executable, "model.py")
    assert json.loads(applied.stdout)["changed_calls"] == 1
