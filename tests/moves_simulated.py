"""A model whose norm and matmul gain from moves and another function. `--install` reports on its table."""

import json
import sys

import torch
import ttnn

COMPUTE = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True)
torch.manual_seed(0)
device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)


def on_device(values):
    return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


x, w, bias = map(on_device, (torch.randn(32, 2048), torch.randn(128, 128) / 11, torch.randn(1, 1, 1, 128)))
SHARDS = ttnn.create_sharded_memory_config((64, 128), ttnn.CoreGrid(x=2, y=1), ttnn.ShardStrategy.HEIGHT)
rows = ttnn.to_memory_config(on_device(torch.randn(64, 128)), SHARDS)


def forward():
    """The bias gives the product a higher rank than `minimal_matmul` would."""
    normed = ttnn.layer_norm(x, epsilon=1e-5, compute_kernel_config=COMPUTE)
    return normed, ttnn.linear(rows, w, bias=bias, compute_kernel_config=COMPUTE)


def held():
    kinds = (ttnn.BufferType.L1, ttnn.BufferType.DRAM)
    return [ttnn.get_memory_view(device, kind).total_bytes_allocated_per_bank for kind in kinds]


def observed():
    forward()  # The programs take DRAM too.
    before = held()
    ttnn._ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NORMAL)
    results = forward()
    nodes = ttnn._ttnn.graph.end_graph_capture()
    names = [node["params"]["name"] for node in nodes if node["node_type"] == "function_start"]
    values = [ttnn.to_torch(result).float() for result in results]
    facts = {
        "ops": [name for name in names if name.endswith("DeviceOperation")],
        "specs": [f"{r.shape} {r.padded_shape} {r.dtype} {r.layout} {r.memory_config()}" for r in results],
        "holds": [now - then for now, then in zip(held(), before, strict=True)],
    }
    for result in results:
        ttnn.deallocate(result)
    return values, {**facts, "leaks": held() != before}


def traced():
    """The results of a trace that was captured on another input."""
    own = x.cpu()
    ttnn.copy_host_to_device_tensor(on_device(torch.randn(32, 2048)).cpu(), x)
    trace = ttnn.begin_trace_capture(device, cq_id=0)
    results = forward()
    ttnn.end_trace_capture(device, trace, cq_id=0)
    ttnn.copy_host_to_device_tensor(own, x)
    ttnn.execute_trace(device, trace, cq_id=0, blocking=True)
    return [ttnn.to_torch(result).float() for result in results]


if "--install" in sys.argv:
    own_values, own = observed()
    sys.modules["autotune"] = None
    import tuned_configs

    tuned_configs.install()
    values, served = observed()
    facts = {
        "own": own,
        "served": served,
        "errors": [float((a - b).norm() / b.norm()) for a, b in zip(values, own_values, strict=True)],
        "same_in_a_trace": all(map(torch.equal, traced(), values)),
        "inputs_allocated": all(tensor.is_allocated() for tensor in (x, rows, w, bias)),
        "by_name": [
            repr(config)
            for table in (tuned_configs.tuned_layernorm_configs, tuned_configs.tuned_matmul_configs)
            for config in table("4x2").values()
        ],
        "kernels": [kernel["changes"] for kernel in tuned_configs.tuned_kernel_configs("4x2").values()],
    }
    print("\nSEEN", json.dumps(facts))
else:
    for result in forward():
        ttnn.to_torch(result)
ttnn.close_device(device)
