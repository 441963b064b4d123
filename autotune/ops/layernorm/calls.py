"""Any call of a layer or RMS norm: its sizes, its result in torch, and its row in a profile."""

from __future__ import annotations

import math
from dataclasses import replace

from autotune.hardware import TILE
from autotune.lazy import torch
from autotune.ops.profile_rows import as_call, taking
from autotune.recipe import word
from autotune.space.call import DRAM, Call
from autotune.space.op import Tensors
from autotune.space.params import Value

X, RESIDUAL = "input_tensor", "residual_input_tensor"
DEFAULT_EPSILON = 1e-12


def summary(recorded: Call) -> dict[str, Value]:
    if X not in recorded.tensors:
        return {"op": recorded.function}
    *batch, rows, width = (1, 1, *recorded.tensors[X].shape)
    return {"op": recorded.function, "batch": math.prod(batch), "rows": rows, "width": width}


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor:
    x = tensors[X] + tensors.get(RESIDUAL, 0)
    if recorded.function == "layer_norm":
        x = x - x.mean(-1, keepdim=True)
    x = x * (x.square().mean(-1, keepdim=True) + recorded.keywords.get("epsilon", DEFAULT_EPSILON)).rsqrt()
    if "weight" in tensors:
        x = x * tensors["weight"].flatten()[: x.shape[-1]]
    if "bias" in tensors:
        x = x + tensors["bias"].flatten()[: x.shape[-1]]
    return x


def drawn_affine(width: int) -> Tensors:
    """A weight near one and a bias near zero, as a trained norm has."""
    return {"weight": 1 + 0.3 * torch.randn(width), "bias": 0.2 * torch.randn(width)}


def from_profile(row: Call) -> Call:
    # The profiler closes the gaps that absent tensors leave. A weight can be one tile high.
    x, *others = row.tensors.values()
    tall = math.prod(x.shape[:-1]) > TILE
    sharded_alike = bool(others) and others[0].memory == x.memory != DRAM and "args" in x.memory
    residual = bool(others) and others[0].shape == x.shape and (tall or len(others) > 2 or sharded_alike)
    packed = replace(row, tensors={str(index): item for index, item in enumerate((x, *others))})
    function = "rms_norm" if word(row.keywords.get("norm_type")) == "RMSNORM" else "layer_norm"
    operands = [X, RESIDUAL] if residual else [X]
    found = as_call(packed, function, [*operands, "weight", "bias"], {"eps": "epsilon"})
    keywords = {name: value for name, value in found.keywords.items() if name != "norm_type"}
    if word(keywords.get("distributed_norm_stage")) == "NOT_DISTRIBUTED":
        del keywords["distributed_norm_stage"]
    return taking(replace(found, keywords=keywords), "epsilon", "program_config")
