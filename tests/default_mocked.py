"""Writes the depth along K that ttnn chooses for matmuls without a program config, beside our forecast."""

import json
import math
import random
from pathlib import Path

import ttnn

from autotune.hardware import hardware
from autotune.ops.linear.plan import Plan, likely_default
from autotune.ops.linear.problem import linear_of

MEMORY = {"dram": ttnn.DRAM_MEMORY_CONFIG, "l1": ttnn.L1_MEMORY_CONFIG}


def chosen_depth(device, op):
    def tensor(shape, memory):
        return ttnn.allocate_tensor_on_device(
            ttnn.Shape(shape), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, MEMORY[memory]
        )

    x = tensor([op.batch, op.m, op.k], op.in_memory)
    w = tensor([op.weight_batch, op.k, op.n], "dram")
    compute = ttnn.WormholeComputeKernelConfig(fp32_dest_acc_en=op.fp32_acc, packer_l1_acc=True)
    grid = None if op.core_grid == "none" else ttnn.CoreGrid(x=8, y=8)
    ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NO_DISPATCH)
    ttnn.matmul(x, w, memory_config=MEMORY[op.out_memory], compute_kernel_config=compute, core_grid=grid)
    nodes = ttnn.graph.end_graph_capture()
    sizes = [int(node["params"]["size"]) for node in nodes if node["node_type"].endswith("_buffer_allocate")]
    # The buffers hold a block of the result and two of each operand, unless all of K is one step.
    in0, in1, out = (size / 2048 for size in (*sizes[:2], min(sizes[2:])))
    held = math.sqrt(in0 * in1 / out)
    plain_kernel = (in0, in1, out) == (2, 2, 2)
    return op.kt if plain_kernel or held == op.kt else held / 2


device = ttnn.open_device(device_id=0)
size = device.compute_with_storage_grid_size()
chance, results = random.Random(1), []
for _ in range(150):
    batch = chance.choice([1, 1, 4])
    fields = {
        "m": chance.choice([32, 64, 224, 384, 1024, 2048]),
        "k": chance.choice([96, 160, 512, 768, 1280, 1536, 3072]),
        "n": chance.choice([64, 256, 512, 768, 3072]),
        "batch": batch,
        "weight_batch": chance.choice([1, 1, batch]),
        "in_memory": chance.choice(["dram", "dram", "l1"]),
        "out_memory": chance.choice(["dram", "dram", "l1"]),
        "core_grid": chance.choice(["none", "none", "8x8"]),
        "fp32_acc": chance.random() < 0.5,
    }
    op = linear_of({**fields, "op": "matmul", "hw": hardware(grid=f"{size.x}x{size.y}")})
    ours = likely_default(Plan("default", op, {"reshard": False, "fp32_dest_acc_en": op.fp32_acc}))
    results.append({**fields, "ttnn": chosen_depth(device, op), "ours": ours.in0_block_w})
Path("seen.json").write_text(json.dumps(results))
ttnn.close_device(device)
