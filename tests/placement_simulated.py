"""A layer that leaves its configs to ttnn, and ends in a kernel of its own that reads only from DRAM.

With `--install` it runs without and with its table, and prints what it saw.
"""

import hashlib
import json
import sys
from pathlib import Path

import torch
import ttnn

sys.path.append(str(Path(__file__).parents[1] / "examples" / "add_relu"))
from _launch import add_relu

torch.manual_seed(0)
device = ttnn.open_device(device_id=0)
x, w1, w2, bias, short_bias = (
    ttnn.from_torch(torch.randn(shape).bfloat16(), layout=ttnn.TILE_LAYOUT, device=device)
    for shape in ((64, 128), (128, 256), (256, 128), (1, 256), (1, 128))
)


def layer():
    wide = ttnn.linear(x, w1, bias=bias)
    active = ttnn.relu(wide)
    narrow = ttnn.linear(active, w2)
    own = add_relu(narrow, x, batch=1, strided=True, depth=2)
    return [wide, active, narrow, own, ttnn.relu(own)]


def observed():
    ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NORMAL)
    results = layer()
    names = [str((node["params"] or {}).get("name")) for node in ttnn.graph.end_graph_capture()]
    return {
        "ops": [name for name in names if name.endswith("Operation")],
        "places": [item.memory_config().buffer_type.name for item in results],
        "bits": [hashlib.sha256(ttnn.to_torch(item).float().numpy()).hexdigest() for item in results],
    }


def unseen():
    """A matmul that tuning never saw, on a result that is placed."""
    result = ttnn.linear(ttnn.relu(ttnn.linear(x, w1, bias=bias)), w2, bias=short_bias)
    return hashlib.sha256(ttnn.to_torch(result).float().numpy()).hexdigest()


if "--install" in sys.argv:
    import tuned_configs

    seen = {"own": observed(), "unseen": {"own": unseen()}}
    with tuned_configs.install():
        seen["served"], seen["unseen"]["served"] = observed(), unseen()
        try:
            free = ttnn.get_memory_view(device, ttnn.BufferType.L1)
            rows = 32 * free.num_banks * (free.total_bytes_per_bank // 2048 - 1)
            shape, place = ttnn.Shape([rows, 32]), ttnn.L1_MEMORY_CONFIG
            hog = ttnn.allocate_tensor_on_device(shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device, place)
            layer()
        except RuntimeError as error:
            seen["full"] = str(error)
    print("SEEN", json.dumps(seen))
else:
    ttnn.to_torch(layer()[-1])
ttnn.close_device(device)
