"""Any call of a matmul: its arguments and sizes, its result in torch, and its row in a profile."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

from autotune.lazy import torch
from autotune.ops.activations import ACTIVATIONS, activated, activation_name
from autotune.ops.profile_rows import as_call, taking
from autotune.recipe import Recipe, call
from autotune.space.call import GRID, Call
from autotune.space.memory import cores_of
from autotune.space.op import Tensors
from autotune.space.params import Value

MINIMAL = "experimental.minimal_matmul"
_LINEAR = {"x": "input_tensor_a", "w": "input_tensor_b", "bias": "bias"}
_LINEAR |= {"config": "program_config", "activation": "activation"}
_MINIMAL = {"x": "input_tensor", "w": "weight_tensor", "bias": "bias_tensor"}
_MINIMAL |= {"config": "config", "activation": "fused_activation"}
NAMES = {"linear": _LINEAR, "matmul": _LINEAR, MINIMAL: _MINIMAL}
CLASSES = {
    "mcast2d": "MatmulMultiCoreReuseMultiCastProgramConfig",
    "mcast1d_in0": "MatmulMultiCoreReuseMultiCast1DProgramConfig",
    "mcast1d_in1": "MatmulMultiCoreReuseMultiCast1DProgramConfig",
    "dram_sharded": "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig",
    "reuse": "MatmulMultiCoreReuseProgramConfig",
    "minimal": "MinimalMatmulConfig",
}
READERS = "num_workers_per_dram_bank"  # a member of `dram_sharded` that older releases of ttnn lack
VARIANT_OF = {name: variant for variant, name in reversed(CLASSES.items())}  # the first, where two share one
_DERIVED = ("bcast_batch", "user_run_batched", "dim")  # attributes in a profile that follow from the call
# The only sharding that each multicast reads and writes.
MULTICASTS = {"mcast2d": "block", "mcast1d_in0": "width", "mcast1d_in1": "height"}
MULTICAST_FOR = {sharding: variant for variant, sharding in MULTICASTS.items()}


class Sizes(NamedTuple):
    """In elements, after any transposes."""

    batch: int
    weight_batch: int
    m: int
    k: int
    n: int


def sizes_of(recorded: Call) -> Sizes:
    names = NAMES[recorded.function]
    x, w = recorded.tensor(names["x"]).shape, recorded.tensor(names["w"]).shape
    *batch, m, k = (1, 1, *x)
    *weight_batch, rows, n = w if len(w) > 1 else (*w, 1)  # A vector is one column.
    if recorded.keywords.get("transpose_a"):
        m, k = k, m
    if recorded.keywords.get("transpose_b"):
        n = rows
    return Sizes(math.prod(batch), math.prod(weight_batch), m, k, n)


def summary(recorded: Call) -> dict[str, Value]:
    if not {NAMES[recorded.function][role] for role in "xw"} <= recorded.tensors.keys():
        return {"op": recorded.name}
    batch, weight_batch, m, k, n = sizes_of(recorded)
    return {"op": recorded.name, "batch": max(batch, weight_batch), "m": m, "k": k, "n": n}


def inputs(recorded: Call) -> Tensors:
    weight = NAMES[recorded.function]["w"]
    return {weight: torch.randn(recorded.tensors[weight].shape) * sizes_of(recorded).k ** -0.5}


def cancelling(recorded: Call, tensors: Tensors) -> Tensors:
    """`[x, x] @ [w; -w]` is zero but for rounding, so any change in the order of the sum shows."""
    names, half = NAMES[recorded.function], sizes_of(recorded).k // 2
    changed = {name: tensors[name].clone() for name in (names["x"], names["w"])}
    x, w = _operands(recorded, changed)
    w = w if w.dim() > 1 else w[:, None]
    x[..., half : 2 * half] = x[..., :half]
    w[..., half : 2 * half, :] = -w[..., :half, :]
    w[..., 2 * half :, :] = 0
    bias = {names["bias"]: torch.zeros_like(tensors[names["bias"]])} if names["bias"] in tensors else {}
    return {**changed, **bias}


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor | None:
    names = NAMES[recorded.function]
    if recorded.keywords.get("fuse_swiglu"):
        return None
    x, w = _operands(recorded, tensors)
    fused = recorded.members(names["config"]).get("fused_activation")
    result = x @ w + tensors.get(names["bias"], 0)
    return activated(activated(result, fused), recorded.keywords.get(names["activation"]))


def from_profile(row: Call) -> Call:
    if row.function.casefold().startswith("minimal"):
        function, more = MINIMAL, ["fuse_swiglu"]
    else:
        function = "linear" if "2" in row.tensors else "matmul"
        more = ["transpose_a", "transpose_b", "core_grid", "output_tile"]
    names = NAMES[function]
    renamed = {"user_core_coord": "core_grid", "user_fused_activation": "activation"}
    found = as_call(row, function, [names["x"], names["w"], names["bias"]], renamed)
    keywords = {
        name: value for name, value in found.keywords.items() if value is not False and name not in _DERIVED
    }
    if keywords.get("chunks") == 1:
        del keywords["chunks"]
    if isinstance(grid := keywords.get("core_grid"), dict):
        keywords["core_grid"] = call("CoreGrid", **dict(zip("xy", grid.get("args", ()), strict=False)))
    if config := keywords.get("program_config"):
        keywords["program_config"] = _without_whole_grid(config)
    if "activation" in keywords and "core_grid" not in keywords:
        fuses_one = "fused_activation" in found.members("program_config")
        if fuses_one or activation_name(keywords["activation"]) not in ACTIVATIONS:
            del keywords["activation"]  # It ran as an op of its own, which has its own row.
    return taking(replace(found, keywords=keywords), names["config"], names["activation"], "dtype", *more)


def _without_whole_grid(config: Recipe) -> Recipe:
    """Where a model does not restrict a config's cores, ttnn fills in its whole grid."""
    members = dict(config["kwargs"]) if isinstance(config, dict) else {}
    if not {GRID, "allowed_worker_cores"} <= members.keys():
        return config
    allowed, (x, y) = members.pop("allowed_worker_cores"), members[GRID]["args"]
    is_whole = set(cores_of(allowed)) == set(itertools.product(range(x), range(y)))
    return call(config["ttnn"], **members) if is_whole else config


def _operands(recorded: Call, tensors: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
    x, w = (tensors[NAMES[recorded.function][role]] for role in "xw")
    return (
        x.mT if recorded.keywords.get("transpose_a") else x,
        w.mT if recorded.keywords.get("transpose_b") else w,
    )
