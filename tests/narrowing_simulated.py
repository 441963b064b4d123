"""Uploads one weight in every way, under a table that narrows it, and reports what the device then holds."""

import contextlib
import json
import sys
from pathlib import Path

import torch
import ttnn

COMPUTE = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True)
TILED = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT}
torch.manual_seed(0)
device = ttnn.open_device(device_id=0)
inputs, values = torch.randn(32, 256), torch.randn(256, 256) / 16
early = ttnn.from_torch(values, device=device, **TILED)
sys.modules["autotune"] = None
import tuned_configs  # noqa: E402

tuned_configs.install()


def held():
    return ttnn.get_memory_view(device, ttnn.BufferType.DRAM).total_bytes_allocated_per_bank


def cached(source):
    place = {"device": device, "memory_config": ttnn.DRAM_MEMORY_CONFIG}
    return ttnn.as_tensor(source, cache_file_name="cache/w", **place, **TILED)


def error(result):
    return float((ttnn.to_torch(result).float() - inputs @ values).norm() / (inputs @ values).norm())


def is_saved(tensor):
    with contextlib.suppress(RuntimeError):
        ttnn.dump_tensor(file := Path(f"{tensor.tensor_id}.tensorbin"), tensor)
    return file.exists()


wide, host = held(), ttnn.from_torch(values, **TILED)
weights = [ttnn.from_torch(values, device=device, **TILED), ttnn.to_device(host, device), host.to(device)]
weights += [cached(values), cached(torch.zeros(1))]
(file,) = Path("cache").iterdir()
weights.append(ttnn.load_tensor(file, device=device))
share = (held() - wide) / wide / len(weights)
x, other_rank = (ttnn.from_torch(item, device=device, **TILED) for item in (inputs, values[None]))
results = [ttnn.linear(x, weight, compute_kernel_config=COMPUTE) for weight in (early, *weights)]
left = [early, host, ttnn.load_tensor(file), ttnn.to_device(early, device), other_rank, *results]
facts = {
    "weights": [weight.dtype.name for weight in weights],
    "left": [tensor.dtype.name for tensor in left],
    "saved": [is_saved(tensor) for tensor in (early, weights[0], weights[0].cpu())],
    "share": share,
    "errors": list(map(error, results)),
}
print("\nSEEN", json.dumps(facts))
ttnn.close_device(device)
