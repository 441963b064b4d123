"""Makes calls that mean the same on real ttnn, and prints whether their ops, results and digests agree."""

import json
import re

import torch
import ttnn

from autotune.lookup import DEFAULTS, describe
from autotune.model.intercept import Observer
from autotune.serving import function_at

device, observer = ttnn.open_device(device_id=0), Observer(ttnn)
torch.manual_seed(0)
X, W = torch.randn(32, 64) * torch.exp(2 * torch.randn(64)), torch.randn(64, 64)
L1, DRAM = ttnn.L1_MEMORY_CONFIG, ttnn.DRAM_MEMORY_CONFIG


def upload(values, rank=2, padding=0.0):
    shaped = values.reshape(*[1] * (rank - 2), *values.shape).bfloat16()
    return ttnn.from_torch(
        shaped, layout=ttnn.TILE_LAYOUT, device=device, memory_config=L1, pad_value=padding
    )


def run(name, rows, rank, padding, spelled):
    x, vector = upload(X[:rows], rank, padding), upload(W[:1], rank)
    if name.endswith("norm"):
        args, keywords, defaults = [x], {"weight": vector}, {"epsilon": 1e-12, "memory_config": L1}
    elif name == "linear":
        args, keywords = [x, upload(W, rank)], {"bias": vector}
        defaults = {"transpose_b": False, "dtype": ttnn.bfloat16, "memory_config": DRAM}
    else:
        args, keywords, defaults = [x, upload(W, rank)], {}, {"dtype": ttnn.bfloat16, "memory_config": L1}
    keywords |= defaults if spelled else {}
    ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NORMAL)
    result = function_at(ttnn, name)(*args, **keywords)
    nodes = ttnn.graph.end_graph_capture()
    ops = re.findall(r"'name': '(\w+DeviceOperation)'", str(nodes))
    program = ops and [ops, set(re.findall(r"\w+Config\(compute_with_storage_grid_size[^)]*", str(nodes)))]
    digest = observer.call(name, observer.named(name, args, keywords)).digest
    held = str([result.dtype, describe(result.memory_config())])
    return digest, program, held, ttnn.to_torch(result).reshape(rows, 64)


seen = {}
for name in ("linear", "experimental.minimal_matmul", "layer_norm", "rms_norm"):
    *whole, expected = run(name, 32, 2, 0.0, False)
    others = [
        run(name, *how) for how in ((1, 4, torch.nan, True), (5, 3, -torch.inf, False), (20, 2, 1e30, True))
    ]
    seen[name] = all(whole) and all(
        facts == whole and torch.equal(values, expected[: len(values)]) for *facts, values in others
    )
wrong = []
for name, defaults in DEFAULTS.items():
    text, _, values = type(function_at(ttnn, name).function).__call__.__nb_signature__[0]
    own = {key: values[int(index)] for key, index in re.findall(r"(\w+): [^=:]*= \\=?(\d+)", text)}
    plain = defaults.keys() - {"dtype", "memory_config"}
    wrong += [f"{name} {key}" for key in plain if describe(own.get(key)) != defaults[key]]
print("\nSEEN", json.dumps({"alike": seen, "wrong_defaults": wrong}))
ttnn.close_device(device)
