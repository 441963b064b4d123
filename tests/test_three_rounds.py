"""Tune fc2, export, let the model use the table, and tune again, on the simulator."""

import json
import shutil
import subprocess
import sys

import pytest
from support import STAND_IN

from autotune.hardware import hardware
from autotune.model.launch import environment_for

VIT = """
import os
import ttnn

def hand_tuned(grid, fp32_acc):
    return {"fc2": ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(2, 1), in0_block_w=4, out_subblock_h=1, out_subblock_w=1,
        out_block_h=1, out_block_w=1, per_core_M=1, per_core_N=4, transpose_mcast=False,
        fused_activation=None,
    )}

def tuned_matmul_configs(grid, fp32_acc=False):
    if not os.path.exists("tuned_configs.py"):
        return hand_tuned(grid, fp32_acc)
    import tuned_configs
    return tuned_configs.tuned_matmul_configs(grid, fp32_acc=fp32_acc, base=hand_tuned)
"""
MODEL = """
import hashlib, torch, ttnn
from hamer import tt_kernels, vit

torch.manual_seed(0)
device = ttnn.open_device(device_id=0)
def up(tensor, dtype=ttnn.bfloat16, **place):
    return ttnn.from_torch(tensor, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device, **place)
x = up(torch.randn(1, 1, 32, 256) * torch.exp(torch.randn(256)), memory_config=ttnn.L1_MEMORY_CONFIG)
config = vit.tuned_matmul_configs(device.compute_with_storage_grid_size(), fp32_acc=True)["fc2"]
shards = ttnn.create_sharded_memory_config((32, 256), ttnn.CoreGrid(x=2, y=1), ttnn.ShardStrategy.BLOCK)
out = ttnn.linear(
    tt_kernels.gelu(x, memory_config=ttnn.L1_MEMORY_CONFIG), up(torch.randn(256, 256) / 16, ttnn.bfloat8_b),
    bias=up(torch.randn(1, 256)), program_config=config,
    memory_config=shards,
    compute_kernel_config=ttnn.WormholeComputeKernelConfig(
        math_fidelity=ttnn.MathFidelity.HiFi2, fp32_dest_acc_en=True, packer_l1_acc=True
    ),
)
bits = hashlib.sha256(ttnn.to_torch(out).float().numpy().tobytes()).hexdigest()
print("MODEL", config.out_subblock_w, bits)
ttnn.close_device(device)
"""
FIXED = {"m": 32, "k": 256, "n": 256, "out_memory": "block:2x1", "per_core_N": 4, "math_fidelity": "HiFi2"}
FIXED |= {"fp32_dest_acc_en": True, "transpose_mcast": False, "shard_in": False, "in0_block_w": 4}


@pytest.mark.sim
def test_the_models_bits_never_change_and_no_entry_gets_worse(run):
    shutil.copytree(STAND_IN, run.folder, dirs_exist_ok=True)
    run.write("hamer/vit.py", VIT)
    run.write("model.py", MODEL)

    def model():
        with environment_for(hardware("blackhole", "12x10")) as env:
            done = subprocess.run(
                [sys.executable, "model.py"], cwd=run.folder, env=env, capture_output=True, text=True
            )
        assert done.returncode == 0, done.stderr
        return next(line.split()[1:] for line in done.stdout.splitlines() if line.startswith("MODEL"))

    fixed = [word for name, value in FIXED.items() for word in ("--set", f"{name}={value}")]
    (_, bits), times, baselines = model(), [], []
    for widths, expected in (("1,2", "2"), ("1,4", "4"), ("1", "4")):
        narrowed = ["--variant", "mcast2d", "--set", f"out_subblock_w={widths}", "--trials", 2]
        table = ["--export", "tuned_configs.py", "--allow-unmeasured"]
        summary = run.study("fc2", "--device", "sim", "--model-repo", ".", *fixed, *narrowed, *table)
        (entry,) = json.loads((run.folder / "tuned_configs.json").read_text())["entries"]
        times.append(entry["drop_in"]["latency_us"])
        baselines.append((summary["baseline_source"], summary["baseline"]["config"]["out_subblock_w"]))
        assert model() == [expected, bits]
        found_for = [item["arguments"]["program_config"][0]["out_subblock_w"] for item in entry["patterns"]]
        assert entry["baseline"]["config"]["out_subblock_w"] in found_for
    assert times == sorted(times, reverse=True)
    assert baselines == [("model", 1), ("model", 2), ("model", 4)]
