"""Uses an exported table as the model does, where the tuner cannot be imported, and writes what it saw."""

import json
import runpy
import sys

sys.modules["autotune"] = None

import torch  # noqa: E402
import ttnn  # noqa: E402
from hamer import vit  # noqa: E402

table = runpy.run_path(sys.argv[1])
device = ttnn.open_device(device_id=0)
grid = device.compute_with_storage_grid_size()


def upload(tensor, dtype=ttnn.bfloat16, **where):
    return ttnn.from_torch(tensor.bfloat16(), dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device, **where)


torch.manual_seed(0)
half_x, half_w = torch.randn(1, 1, 64, 256) * torch.exp(2 * torch.randn(256)), torch.randn(256, 256)
x = upload(torch.cat([half_x, half_x], -1), memory_config=ttnn.L1_MEMORY_CONFIG)
w, bias = upload(torch.cat([half_w, -half_w]), ttnn.bfloat8_b), upload(torch.zeros(1, 1, 1, 256))
sharded = ttnn.create_sharded_memory_config((64, 256), ttnn.CoreGrid(y=2, x=2), ttnn.ShardStrategy.BLOCK)
compute = ttnn.init_device_compute_kernel_config(
    device.arch(), math_fidelity=ttnn.MathFidelity.HiFi2, fp32_dest_acc_en=True, packer_l1_acc=True
)
configs = [
    source(grid, fp32_acc=True)["fc2"] for source in (vit.tuned_matmul_configs, table["tuned_matmul_configs"])
]
computes = [compute, table["tuned_compute_configs"](grid, fp32_acc=True)["fc2"]]
today, tuned = (
    ttnn.linear(
        x, w, bias=bias, program_config=config, memory_config=sharded, compute_kernel_config=precision
    )
    for config, precision in zip(configs, computes, strict=True)
)


def linear(*args, **keywords):
    passed.append(keywords["program_config"].out_subblock_w)
    return ttnn.linear(*args, **keywords)


passed, linear.python_fully_qualified_name = [], "ttnn.linear"
(entry,) = table["ENTRIES"]  # The baseline won, so the entry is given another sub-block.
program = entry["drop_in"]["recipe"]["matmul"]
program["kwargs"]["out_subblock_w"] = 2
entry["drop_in"]["rewrite"] = {"keywords": {"program_config": program}}
own = {"bias": bias, "program_config": configs[0], "compute_kernel_config": compute}
looked_up = table["tuned"](linear)(x, w, memory_config=ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG, **own)
table["tuned"](linear)(x, w, memory_config=sharded, **{**own, "bias": None})
seen = {
    "passed": passed,
    "looked_up": torch.equal(ttnn.to_torch(today), ttnn.to_torch(looked_up))
    and looked_up.memory_config() == sharded,
    "nonzero": int(ttnn.to_torch(today).count_nonzero()),
    "same_bits": torch.equal(ttnn.to_torch(today), ttnn.to_torch(tuned)),
    "same_layout": tuned.memory_config() == today.memory_config() == sharded,
    "subblocks": [config.out_subblock_w for config in configs],
}
ttnn.close_device(device)
with open(sys.argv[2], "w") as file:
    json.dump(seen, file)
