"""A right call is found right and a broken one broken, and what could not be checked is said."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from support import ROOT, TESTS, ttnn_environment
from test_calls import HIFI, SOFTMAX, configs, matmul
from test_discover_profile import op as row_of
from test_discover_profile import text_of

from autotune import Call, Config, TensorSpec
from autotune.device.failures import WorkerLost
from autotune.hardware import hardware
from autotune.lookup import misfits, plain
from autotune.model.findings import Findings
from autotune.model.profile import read_profile
from autotune.ops import call_space, running
from autotune.ops.call_spaces import op_of
from autotune.recipe import call, const
from autotune.space.memory import memory
from autotune.space.rewrite import pattern_of
from autotune.space.task import Task

# Its program cache leaves the config out of its key, and it has no reference.
FORGETFUL = """\
import ttnn
from autotune import Call, Op, TensorSpec
from autotune.ops import call_space
from autotune.recipe import compute_config

def launch(recorded, arguments, patch):
    device = arguments["x"].device()
    programs = vars(device).setdefault("programs", {})
    device.clear_program_cache = programs.clear

    def run(patch=patch):
        return ttnn.scale(**{**arguments, **programs.setdefault("scale", patch)})

    def check():
        assert not programs
        run({})

    run.check = check
    return run

op = Op(("scale",), lambda *_: {"cores": [2]}, lambda _, params: {"cores": params["cores"]}, launch=launch)
compute = compute_config("HiFi4", fp32_acc=False, packer_acc=False, approx=False)
x = TensorSpec((32, 32))
space = call_space(Call("scale", {"x": x}, {"factor": 2, "compute_kernel_config": compute}, (x,)), op=op)
"""


def test_a_call_without_a_reference_keeps_its_bits_and_runs_only_its_own_programs(card):
    card.write("forgetful.py", FORGETFUL)
    settings = ("--set", "math_fidelity=HiFi4,HiFi2", "--set", "fp32_dest_acc_en=false")
    said = card("study", "forgetful.py", "--gate", "accurate", "--soak", 4, *settings).stdout
    assert "Only agreement with the baseline was checked" in said
    assert "PCC" not in said and "torch" not in said
    rows = {row["config"].get("math_fidelity"): row for row in card.results()}
    assert {name: (row["status"], row["latency_us"]) for name, row in rows.items()} == {
        None: ("ok", pytest.approx(160)),
        "HiFi4": ("ok", pytest.approx(80)),
        "HiFi2": ("not_identical", pytest.approx(40)),
    }
    shown = "SELECT checked_against, pcc FROM results UNION SELECT checked_against, pcc FROM best"
    assert card.sql(shown) == [{"checked_against": "baseline", "pcc": None}]
    assert "only agreement with the baseline" in card("export", "--out", "table.py").stdout
    (entry,) = json.loads((card.folder / "table.json").read_text())["entries"]
    assert entry["provenance"]["checked_against"] == "baseline"


@pytest.mark.parametrize(("first", "known"), [(1.01, True), (9.0, False)])
def test_the_first_inputs_decide_whether_a_golden_function_is_the_reference(monkeypatch, first, known):
    monkeypatch.setattr(running, "_borne_out", {})
    monkeypatch.setattr(running, "_golden", lambda *given: [torch.ones(4)])
    monkeypatch.setattr(
        running, "_on_device", lambda call, op, inputs, *rest: [torch.full((4,), inputs.gives)]
    )
    recorded = replace(SOFTMAX, function="sum")
    for gives in (first, 0.0, 1.0):
        (wanted,) = running.reference(recorded, op_of(recorded), Config(gives=gives), None)
        assert wanted.known == known and (not known or wanted.tensor.tolist() == [1] * 4)


@pytest.mark.parametrize(("dtype", "known"), [("bfloat8_b", True), ("bfloat4_b", False)])
def test_a_cache_whose_rounding_would_look_like_a_fault_has_no_reference(dtype, known):
    specs = {"cache": TensorSpec((1, 1, 32, 32), dtype), "input": TensorSpec((1, 1, 32, 32))}
    recorded = Call("update_cache", specs, {"update_idx": 3}, (specs["cache"],))
    values = {name: torch.randn(item.shape) for name, item in specs.items()}
    assert (op_of(recorded).reference(recorded, values) is not None) == known


@pytest.mark.parametrize(("row", "status"), [(1024, "inaccurate"), (512, "inaccurate"), (4, "unsupported")])
def test_only_a_row_beyond_the_registers_is_blamed_on_the_config(row, status):
    log = f"[9] ERROR: UnsupportedFunctionality: tensix_elw_op: dst_row={row}"
    assert WorkerLost("crash", "it died").as_outcome(log).failure == status


def test_equal_convolutions_whose_weights_were_prepared_differently_get_a_space_each():
    x, weights = (
        TensorSpec((1, 1, 64, 32)),
        TensorSpec((1, 1, 27, 32), layout="tile, padded to [1, 1, 96, 32]"),
    )
    sizes = {"in_channels": 3, "out_channels": 32, "batch_size": 1, "kernel_size": [3, 3]}
    recorded, found = Call("conv2d", {"input_tensor": x, "weight_tensor": weights}, sizes, (x,)), Findings()
    for height in (8, 16, 8, 16):
        maker = Call("prepare_conv_weights", {}, {"input_height": height})
        finding = found.of(replace(recorded, prepared={"weight_tensor": maker}), {"op": "conv2d"}, hardware())
        assert finding.tunable and finding.recorded[0].prepared == {"weight_tensor": maker}
    assert len(found.items) == 2


def read(tmp_path, *rows):
    (tmp_path / "p.csv").write_text(text_of(rows))
    return read_profile(tmp_path / "p.csv", None, None)


RELU = "BasicUnaryWithParam<float>(op_type=UnaryOpType::RELU;param={})"


@pytest.mark.parametrize(
    ("activation", "window", "reason"),
    [
        (RELU, "padding=((1; 1); (1; 1))", None),
        (f"EltwiseUnaryWithParam(base={RELU})", "pad_hw=(1;1)", None),
        ("NewUnary(kind=UnaryOpType::RELU)", "pad_hw=(1;1)", "its conv_config could not be read"),
        ("UnaryWithParam(op_type=7)", "pad_hw=(1;1)", "its conv_config could not be read"),
        (RELU, "margin=(1;1)", "its sliding window in the profile has no padding"),
        (RELU, "pad_hw=(2;2)", "its sliding window gives 100 rows"),
        (RELU, "pad_hw=(1;1); is_transpose=true", "it is transposed"),
    ],
)
def test_a_profiled_convolution_is_tunable_or_has_the_true_reason(tmp_path, activation, window, reason):
    row = row_of(
        "Conv2dDeviceOperation", 9000, [(100, 32), (288, 32)], (64, 32), activation=activation,
        memories={"INPUT_0": "DEV_0_L1_HEIGHT_SHARDED"}, input_tensor_shape="{1; 8; 8; 32}",
        sliding_window_config=f"SlidingWindowConfig(window_hw=(3;3); stride_hw=(1;1); {window})",
        block_config="Conv2dBlockConfig(act_block_h_ntiles=1)", output_channels=32,
    )  # fmt: skip
    (finding,) = read(tmp_path, row).items.values()
    if reason:
        assert finding.reason.startswith(reason)
        return
    (recorded,) = finding.recorded
    values = {name: item.tensor for name, item in running.draw(recorded, op_of(recorded)).items()}
    (wanted,) = running.reference(recorded, op_of(recorded), Config(**values), None)
    assert wanted.tensor.shape == (1, 1, 64, 32) and wanted.tensor.min() == 0


def test_equal_rows_of_very_different_times_are_suspect(tmp_path):
    def add(ns, height=32, **more):
        return row_of("BinaryNg", ns, [(height, 32)], (height, 32), **more)

    sound = [add(1200), add(2300), add(9000, height=64), add(9000, device=1), add(9000, kind="pow")]
    assert not read(tmp_path, *sound).notes
    (note,) = read(tmp_path, *sound, add(936_000)).notes
    assert note.endswith("their shapes may be wrong: BinaryNg (1.2 to 936.0 us, from line 2).")


def over_banks(**members):
    blocks = {"in0_block_w": 1, "per_core_M": 1, "per_core_N": 2, **members}
    config = call("MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig", **blocks)
    banks = call("MemoryConfig", const("TensorMemoryLayout.WIDTH_SHARDED"), const("BufferType.DRAM"), None)
    x, out = (
        TensorSpec((32, side), memory=memory(f"width:4:32x{side // 4}").recipe(12)) for side in (128, 256)
    )
    tensors = {"input_tensor_a": x, "input_tensor_b": TensorSpec((128, 256), memory=banks)}
    return replace(matmul(program_config=config), tensors=tensors, outputs=(out,))


@pytest.mark.parametrize(("own", "searched"), [(None, {None}), (1, {1, 2, 3}), (2, {1, 2, 3})])
def test_the_readers_of_a_bank_are_searched_where_ttnn_has_them(own, searched):
    readers = "num_workers_per_dram_bank"
    recorded = over_banks(**({readers: own} if own else {}))
    task, pool = configs(recorded)
    baseline = task.complete(task.ask("baseline"))
    assert (baseline.variant, baseline.params.get(readers)) == ("dram_sharded", own)
    patches = [task.rewrite(item, baseline).keywords for item in pool if item.variant == "dram_sharded"]
    assert {patch["program_config"]["kwargs"].get(readers) for patch in patches if patch} == searched
    older = pattern_of(over_banks())
    assert misfits(older, plain(recorded.key["arguments"])) == ["program_config"] * (own == 2)


def test_attention_that_joins_its_heads_has_that_reference():
    values = {f"input_tensor_{name}": torch.randn(2, 2, 32, 32).double() for name in "qkv"}
    specs = {name: TensorSpec(item.shape) for name, item in values.items()}
    keywords = {"output_concat_heads": True, "compute_kernel_config": HIFI}
    recorded = Call(
        "transformer.scaled_dot_product_attention", specs, keywords, (TensorSpec((2, 1, 32, 64)),)
    )
    task = Task(call_space(recorded), hardware())
    (wanted,) = task.space.hooks["reference"](
        Config(**dict(zip("qkv", values.values(), strict=True))), task.problem
    )
    heads = torch.nn.functional.scaled_dot_product_attention(*values.values(), is_causal=True)
    assert torch.allclose(wanted.tensor[:, 0], torch.cat(heads.unbind(1), -1))


@pytest.fixture
def sim(run):
    run.env.update(ttnn_environment("sim", "4x2"), PYTHONPATH=str(ROOT))
    return run


@pytest.mark.sim
def test_ttnn_bears_out_the_references(sim):
    command = [sys.executable, TESTS / "references_simulated.py"]
    done = subprocess.run(command, cwd=sim.folder, env=sim.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    found = [json.loads(line) for line in re.findall(r"^ERROR (.*)", done.stdout, re.MULTILINE)]
    assert len(found) == 25
    for name, error, compared in found:
        assert error <= (0 if "cache" in name else 0.04) and compared > 0.6, name


@pytest.mark.sim
def test_broken_calls_are_found_broken_and_offered_a_repair(sim):
    model = (sys.executable, TESTS / "doubtful_calls.py")
    sim("discover", "--samples", "--out", "found", "--", *model, status=1)
    right = sim.folder / "found/conv2d_8x8x64x64x3x3.py"
    assert "prepared=" not in right.read_text()
    right.unlink()
    *others, overrunning = sorted(sim.folder.glob("found/*.py"))
    done = sim("study", *others, "--device", "sim", "--trials", 1, "--details", status=1)
    assert "It found no repair" in done.stdout and "is a repair" not in done.stdout
    assert {row["space"]: row["status"] for row in sim.results()} == {
        "conv2d_8x8x3x32x3x3": "ok",
        "conv2d_8x8x64x64x3x3_2": "inaccurate",
        "scale_mask_softmax_in_place_1x1x32x64": "inaccurate",
    }
    settings = ("subblock_w=2", "math_fidelity=HiFi4", "fp32_dest_acc_en=false")
    wide = sim.study(overrunning, "--device", "sim", *(f"--set={item}" for item in settings))
    assert "overruns a core's registers" in wide["baseline"]["reason"]
    assert (wide["best"]["config"]["subblock_w"], wide["best"]["bit_identical"]) == (2, False)
