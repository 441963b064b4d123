"""The general estimate: what it ranks, and where `discover` and a folder's study use it."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import FAKE_CARD
from test_discover_profile import matmul, op, text_of

from autotune import Call, TensorSpec
from autotune.hardware import hardware
from autotune.model.findings import ranked, render
from autotune.model.profile import read_profile
from autotune.ops import call_space
from autotune.ops.cost import device_us
from autotune.space.memory import interleaved, resolve
from autotune.space.task import Task
from autotune.tuning.run import costliest_first

HW = hardware()
SIDE = 2048


def tensor(*shape, place="dram", **more):
    memory = resolve(place, SIDE // 32, SIDE // 32, HW).recipe(HW.grid_x)
    return TensorSpec(shape or (SIDE, SIDE), memory=memory, **more)


def cost(function, *inputs, result=None, **keywords):
    tensors = {str(index): item for index, item in enumerate(inputs)}
    return device_us(Call(function, tensors, outputs=(result or inputs[0],)), HW, **keywords)


@pytest.mark.parametrize("function", ["add", "gelu", "layer_norm", "matmul", "clone", "permute", "my_own_op"])
def test_an_op_is_cheaper_in_l1_and_never_faster_than_dram(function):
    dram, l1 = tensor(), tensor(place="l1")
    assert cost(function, l1, l1) < cost(function, dram, dram, result=l1) < cost(function, dram, dram)
    assert cost(function, dram, dram) > 2 * SIDE**2 * 2 / HW.dram_bytes_per_us


def test_a_result_in_l1_gains_most_where_writing_it_holds_the_op_up():
    def gain(function, *inputs, result):
        to_dram, to_l1 = (cost(function, *inputs, result=tensor(*result, place=p)) for p in ("dram", "l1"))
        return to_dram / to_l1

    def matmul_gain(k, n):
        return gain("matmul", tensor(8192, k, place="l1"), tensor(k, n, place="l1"), result=(8192, n))

    assert matmul_gain(256, 1024) > 1.3 > matmul_gain(4096, 1024) > 1 > matmul_gain(256, 32) > 0.95
    x = tensor(64, 128, 256)
    assert gain("permute", x, result=(128, 64, 256)) > 2 > gain("reshape", x, result=(128, 64, 256)) > 1


def test_shards_narrow_dtypes_and_more_cores_are_cheaper():
    shards, l1 = tensor(place="block"), tensor(place="l1")
    assert cost("add", shards, shards) < cost("add", l1, l1) / 2
    assert cost("relu", tensor(dtype="bfloat8_b")) < cost("relu", tensor()) < cost("relu", tensor(), cores=8)
    assert cost("relu", shards) < cost("gelu", shards) / 2


def test_a_copy_costs_only_the_part_that_it_moves():
    whole, part, indices = tensor(), tensor(32, SIDE), tensor(1, 32, dtype="uint32")
    assert cost("slice", whole, result=part) == pytest.approx(cost("clone", part))
    assert cost("update_cache", whole, part) == pytest.approx(cost("clone", part))
    assert cost("embedding", indices, whole, result=part) == pytest.approx(cost("clone", part))
    assert cost("concat", part, part, result=whole) == pytest.approx(cost("clone", whole))


def test_a_convolution_pays_for_its_arithmetic_in_either_form_of_its_weights():
    image = TensorSpec((1, 64, 64, 256), layout="row_major", memory=interleaved("l1"))
    on_host, prepared = TensorSpec((256, 256, 3, 3), layout="row_major", memory=None), tensor(2304, 256)
    least = 128 * 72 * 8 * 64 / HW.cores / HW.clock_mhz
    for weights in (on_host, prepared):
        assert cost("conv2d", image, weights, fidelity="LoFi") < cost(
            "conv2d", image, weights, fidelity="HiFi4"
        )
        assert least < cost("conv2d", image, weights, fidelity="HiFi4") < 4 * least


def test_a_collective_and_a_call_without_tensors_have_no_estimate():
    assert cost("all_gather", tensor()) is cost("ReduceScatterMinimalAsyncDeviceOperation", tensor()) is None
    assert cost("relu", tensor(0, 32)) is device_us(Call("relu", {}), HW) is None
    assert cost("relu", TensorSpec(())) > 0


def test_a_profile_has_estimates_beside_its_times(tmp_path):
    def unary(code, rows, function="RELU", **more):
        return op(code, 9000, [(rows, 512)], (rows, 512), op_chain=f"UnaryOpType::{function}", **more)

    rows = [matmul(5000), unary("Small", 64), unary("Large", 4096), unary("Both", 64), unary("Both", 4096)]
    rows += [unary("Chips", 64, device=chip) for chip in range(4)]
    rows += [unary("Costly", 4096, "GELU"), unary("AllGatherAsyncDeviceOperation", 64)]
    (path := tmp_path / "profile.csv").write_text(text_of(rows))
    ops = ranked(read_profile(path, None, None).items.values())
    found = {row["op"]: row for row in (item.as_json() for item in ops)}
    us = {name: row["estimated_time_us"] for name, row in found.items()}
    assert us["Both"] == pytest.approx(us["Small"] + us["Large"]) and us["Chips"] == us["Small"]
    assert us["Costly"] > us["Large"] > us["Small"] and us["matmul"] > 0
    assert us["AllGatherAsyncDeviceOperation"] is None
    assert {row["time_source"] for row in found.values()} == {"measured"}
    assert (found["Large"]["device_time_us"], found["Large"]["share"]) == (9, pytest.approx(9 / 68))
    (line,) = (line for line in render(ops) if "Large" in line)
    assert line.split()[:5] == ["Large", "1", "9.0", "13.2%", f"{us['Large']:.1f}"]


def test_a_command_has_estimates_for_ops_that_take_no_config(run):
    run.env["PYTHONPATH"] += os.pathsep + str(FAKE_CARD)
    script = (
        "from ttnn import add, linear, tiled\n"
        "for rows in (32, 1024, 1024): add(x := tiled(rows, 1024), x)\n"
        "linear(tiled(32, 32), tiled(32, 32))\n"
    )
    run.write("model.py", script)
    first, second = json.loads(run("discover", "--json", "--", sys.executable, "model.py").stdout)
    each = [cost("add", *[tensor(rows, 1024)] * 2) + HW.op_gap_us for rows in (32, 1024, 1024)]
    assert (first["op"], first["tunable"], first["estimated_time_us"]) == (
        "add",
        False,
        pytest.approx(sum(each)),
    )
    assert (first["device_time_us"], first["time_source"], second["op"]) == (None, "estimated", "linear")


def test_a_folder_starts_with_its_costliest_call_although_it_has_no_estimate_of_its_own():
    def softmax(rows, calls):
        x = tensor(rows, 1024)
        call = Call("softmax", {"input_tensor": x}, {"dim": -1}, (x,), chosen={"compute_kernel_config": None})
        task = Task(call_space(call, calls=calls), HW)
        return SimpleNamespace(task=task, baseline=task.complete(task.declared_baseline(task.space.variants)))

    spaces = {Path("frequent"): softmax(32, calls=2), Path("large"): softmax(65536, calls=1)}
    assert costliest_first(spaces) == [Path("large"), Path("frequent")]
