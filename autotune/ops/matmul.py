"""Any matmul. One that the fields of `linear_space` express gets that richer space instead."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

from autotune.hardware import TILE, Hardware, ceil_div, tiles
from autotune.lazy import torch
from autotune.ops.activations import activated, as_unary
from autotune.ops.profile_rows import as_call, taking
from autotune.ops.subblocks import subblock_sides
from autotune.recipe import Data, Recipe, call
from autotune.space.call import GRID, Call
from autotune.space.memory import Memory, cores_of
from autotune.space.op import Knobs, Op, Params, Tensors
from autotune.space.params import Value, divisors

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
MAX_DEPTH = 64  # tiles of `in0_block_w`
# How the knobs begin that are members of a program config.
_MEMBERS = ("in0_", "out_", "per_core_", "transpose_mcast", "M_", "K_", "N_", "subblock_")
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

    @property
    def rows(self) -> int:
        """The tile rows that one pass over the cores covers."""
        return tiles(self.m) * (self.batch if self.weight_batch == 1 else 1)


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


def knobs(recorded: Call, hw: Hardware) -> Knobs:
    """The sub-blocks depend on the accumulation, which a call that was written by hand may not state."""
    unstated = {} if recorded.compute_keyword else {"fp32_dest_acc_en": False}
    return {name: {**unstated, **own} for name, own in _variants(recorded, hw).items()}


def _variants(recorded: Call, hw: Hardware) -> dict[str, Knobs]:
    """`blocks` keeps the model's split of the work, and with it every layout. The others split it anew."""
    size, own = sizes_of(recorded), recorded.members(NAMES[recorded.function]["config"])
    depths = [depth for depth in divisors(tiles(size.k))[::-1] if depth <= MAX_DEPTH]
    if recorded.function == MINIMAL:
        grid = own[GRID]["args"] if own else (hw.grid_x, hw.grid_y)
        return {"minimal": _minimal_knobs(*grid)}
    found: dict[str, Knobs] = {}
    if "in0_block_w" in own:
        held = {name: own[name] for name in ("per_core_M", "per_core_N")}
        whole = "out_block_w" not in own or size.batch < size.weight_batch
        blocks = _blocks(whole) if "out_subblock_w" in own else {}
        found["blocks"] = {**held, "in0_block_w": [own["in0_block_w"], *depths], **blocks}
    sharded = [
        item.place() for item in (*recorded.tensors.values(), *recorded.outputs) if item.place().sharded
    ]
    in_l1 = [shards for shards in sharded if shards.buffer == "l1" and shards.rectangle]
    # With sharded weights ttnn accepts splits that do not follow the shards, and gives wrong values.
    # A new split would also leave the cores that the model allows.
    if not ((sharded or "allowed_worker_cores" in own) and "blocks" in found):
        for name, split in (_as_sharded(recorded, in_l1[0]) if in_l1 else _splits(size, hw)).items():
            whole = name == "reuse" or size.batch < size.weight_batch
            found[name] = {**split, "in0_block_w": depths, **_blocks(whole)}
    return found


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    variant, keyword = params["variant"], NAMES[recorded.function]["config"]
    if variant == "patched":
        return {}
    own = recorded.members(keyword)
    members = {name: value for name, value in params.items() if name.startswith(_MEMBERS)}
    if variant == "blocks":
        members = {name: members.get(name, value) for name, value in own.items()}
        return {keyword: call(recorded.keywords[keyword]["ttnn"], **members)}
    members[GRID] = call("CoreCoord", params["grid_x"], params["grid_y"])
    others: Data = {}
    fused = own.get("fused_activation")
    if "core_grid" in recorded.keywords:  # With a core grid ttnn fuses `activation`, and refuses a config.
        fused, others = as_unary(recorded.keywords.get("activation")), {"core_grid": None, "activation": None}
    if variant == "reuse":  # It has no out-blocks, and fuses nothing.
        del members["out_block_h"], members["out_block_w"]
        if fused:
            others["activation"] = fused
    elif variant != "minimal":
        members |= {"fused_activation": fused, "fuse_batch": sizes_of(recorded).weight_batch == 1}
    if variant.startswith("mcast1d"):
        members["mcast_in0"] = variant == "mcast1d_in0"
    return {keyword: call(CLASSES[variant], **members), **others}


def unsafe(recorded: Call, params: Params) -> bool:
    """Several whole matrices on a core hang if the packer adds, as it may under a config of ttnn's own."""
    size, own = sizes_of(recorded), recorded.keywords.get("program_config", {})
    kind = own["ttnn"] if params["variant"] == "blocks" else CLASSES.get(params["variant"])
    packer_may_add = params.get("packer_l1_acc") or params.get("math_fidelity", "default") == "default"
    if kind != CLASSES["reuse"] or not packer_may_add:
        return False
    return bool(params["per_core_M"] > tiles(size.m) and params["in0_block_w"] < tiles(size.k))


def numerics(recorded: Call, params: Params) -> int | None:
    """How many tiles of K are summed at a time."""
    members = {**recorded.members(NAMES[recorded.function]["config"]), **params}
    return members.get("in0_block_w") or members.get("K_block_size")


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


def _shares(total: int, cores: int) -> list[int]:
    """The four least even shares of `total` tiles."""
    return sorted({ceil_div(total, count) for count in range(1, cores + 1)})[:4]


def _splits(size: Sizes, hw: Hardware) -> dict[str, Knobs]:
    rows, columns = size.rows, tiles(size.n)
    whole_grid = {"grid_x": hw.grid_x, "grid_y": hw.grid_y}
    found: dict[str, Knobs] = {
        "mcast2d": {
            "transpose_mcast": False,
            "per_core_M": _shares(rows, hw.grid_y),
            "per_core_N": _shares(columns, hw.grid_x),
            "grid_x": lambda per_core_N: ceil_div(columns, per_core_N),
            "grid_y": lambda per_core_M: ceil_div(rows, per_core_M),
        },
        "mcast1d_in0": {**whole_grid, "per_core_M": rows, "per_core_N": _shares(columns, hw.cores)},
        "mcast1d_in1": {**whole_grid, "per_core_M": _shares(rows, hw.cores), "per_core_N": columns},
    }
    if size.batch == size.weight_batch > 1:
        # Several parts of a matrix on a core give wrong values.
        parts = [part for part in divisors(rows) if part == rows or size.batch * rows // part <= hw.cores]
        return {"reuse": {**whole_grid, "per_core_M": parts, "per_core_N": columns}, **found}
    return found if size.batch >= size.weight_batch else {"mcast1d_in1": found["mcast1d_in1"]}


def _as_sharded(recorded: Call, shards: Memory) -> dict[str, Knobs]:
    """The split that the model's shards dictate."""
    size, (grid_x, grid_y) = sizes_of(recorded), shards.rectangle or (1, 1)
    across = {"height": 1, "width": shards.cores, "block": grid_y if shards.column_major else grid_x}
    written = recorded.outputs[0].place().shard if recorded.outputs else None
    split: Data = {
        "grid_x": grid_x,
        "grid_y": grid_y,
        "per_core_M": shards.shard_tiles()[0],
        "per_core_N": written[1] // TILE if written else ceil_div(tiles(size.n), across[shards.kind]),
        **({"transpose_mcast": shards.column_major} if shards.kind == "block" else {}),
    }
    return {"reuse" if size.weight_batch > 1 else MULTICAST_FOR[shards.kind]: split}


def out_subblock_w(out_block_w: int, fp32_dest_acc_en: bool) -> list[int]:
    return subblock_sides(out_block_w, fp32_dest_acc_en)


def out_subblock_h(out_block_h: int, out_subblock_w: int, fp32_dest_acc_en: bool) -> list[int]:
    return subblock_sides(out_block_h, fp32_dest_acc_en, beside=out_subblock_w)


def subblock_w(N_block_size: int, fp32_dest_acc_en: bool) -> list[int]:
    return subblock_sides(N_block_size, fp32_dest_acc_en)


def subblock_h(M_block_size: int, subblock_w: int, fp32_dest_acc_en: bool) -> list[int]:
    return subblock_sides(M_block_size, fp32_dest_acc_en, beside=subblock_w)


def _blocks(whole: bool) -> Knobs:
    """With `whole`, a core's share is one out-block."""
    return {
        "out_block_h": lambda per_core_M: divisors(per_core_M)[::-1][: 1 if whole else 4],
        "out_block_w": lambda per_core_N: divisors(per_core_N)[::-1][: 1 if whole else 4],
        "out_subblock_w": out_subblock_w,
        "out_subblock_h": out_subblock_h,
    }


def _minimal_knobs(grid_x: int, grid_y: int) -> Knobs:
    blocks = {f"{side}_block_size": (8, 4, 2, 1) for side in "MKN"}
    return {"grid_x": grid_x, "grid_y": grid_y, **blocks, "subblock_w": subblock_w, "subblock_h": subblock_h}


OP = Op(
    tuple(NAMES),
    knobs,
    patch,
    reference,
    unsafe=unsafe,
    numerics=numerics,
    inputs=inputs,
    identity_inputs=cancelling,
    activations=(_LINEAR["x"], _MINIMAL["x"]),
    summary=summary,
    op_codes=("Matmul", "MatmulDeviceOperation", "MinimalMatmulOp", "MinimalMatmulDeviceOperation"),
    from_profile=from_profile,
)
