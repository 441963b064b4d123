"""Group norm. Its weight, bias and masks are laid out for the number of cores that share the channels."""

from __future__ import annotations

from autotune.hardware import TILE, Hardware, tiles
from autotune.lazy import torch, ttnn
from autotune.ops.layernorm.problem import drawn_affine
from autotune.ops.profile_rows import as_call, keeping, sharded_as_result
from autotune.recipe import Recipe, call
from autotune.space.call import GRID, Call, Untunable
from autotune.space.op import Knobs, Op, Params, Tensors
from autotune.space.params import divisors

X = "input_tensor"
BLOCKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


def knobs(recorded: Call, hw: Hardware) -> Knobs:
    """Shards leave nothing to choose. Otherwise the grid may change as far as the weights' layout stays."""
    x, own = recorded.tensors[X], recorded.members("core_grid")
    if x.place().sharded:
        return {}
    fitting = [count for count in BLOCKS if count <= tiles(x.shape[-2])]
    blocks = [recorded.keywords.get("num_out_blocks", 0), *fitting]
    if not own or "reciprocals" in recorded.tensors:
        return {"num_out_blocks": blocks}
    heights = [y for y in (own["y"], *range(hw.grid_y, 0, -1)) if hw.has_grid(own["x"], y)]
    return {"num_out_blocks": blocks, "grid_y": heights}


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    found: dict[str, Recipe] = {}
    if params.get("num_out_blocks"):
        found["num_out_blocks"] = params["num_out_blocks"]
    if "grid_y" in params:
        found["core_grid"] = call("CoreGrid", **{**recorded.members("core_grid"), "y": params["grid_y"]})
    return found


def inputs(recorded: Call) -> Tensors:
    channels, groups, cores = recorded.tensors[X].shape[-1], recorded.keywords["num_groups"], _cores(recorded)
    drawn = {}
    for name, values in drawn_affine(channels).items():
        if name in recorded.tensors:
            packed = recorded.tensors[name].layout == "row_major"
            drawn[name] = ttnn.create_group_norm_weight_bias_rm(values, channels, cores) if packed else values
    for name, create in (
        ("input_mask", ttnn.create_group_norm_input_mask),
        ("negative_mask", ttnn.create_group_norm_input_negative_mask),
    ):
        if name in recorded.tensors:
            drawn[name] = ttnn.to_torch(create(channels, groups, cores, ttnn.bfloat16))
    if spec := recorded.tensors.get("reciprocals"):
        drawn["reciprocals"] = (1 / torch.arange(1, spec.shape[-1] + 1)).expand(spec.shape)
    return drawn


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor:
    x, cores, given = tensors[X], _cores(recorded), recorded.keywords
    channels = x.shape[-1]
    weight, bias = (
        tensors[name].reshape(cores, -1)[:, : channels // cores].flatten() if name in tensors else None
        for name in ("weight", "bias")
    )
    by_channel, epsilon = x.reshape(len(x), -1, channels).mT, given.get("epsilon", 1e-12)
    return torch.nn.functional.group_norm(by_channel, given["num_groups"], weight, bias, epsilon).mT


def from_profile(row: Call) -> Call:
    config = row.members("program_config")
    if len(row.tensors) != 4 or GRID not in config:
        raise Untunable("the profile does not say which of its tensors is which")
    found = as_call(row, "group_norm", (X, "weight", "bias", "input_mask"), {"eps": "epsilon"})
    found = keeping(sharded_as_result(found), "num_groups", "epsilon", "memory_config", "use_welford")
    x, y = config[GRID]["args"]
    keywords = {name: config.get(name) for name in ("inplace", "output_layout", "num_out_blocks")}
    return found.patched({**keywords, "core_grid": call("CoreGrid", x=x, y=y)})


def _cores(recorded: Call) -> int:
    """How many cores share the channels."""
    x, groups = recorded.tensors[X], recorded.keywords["num_groups"]
    if shard := x.place().shard:
        return max(1, x.shape[-1] // shard[1])
    most = min(recorded.members("core_grid").get("x") or groups, groups)
    even = [count for count in divisors(groups) if count <= most and x.shape[-1] % (count * TILE) == 0]
    return max(even, default=1)


OP = Op(
    ("group_norm",),
    knobs,
    patch,
    reference,
    inputs=inputs,
    activations=(X,),
    op_codes=("GroupNorm", "GroupNormDeviceOperation"),
    from_profile=from_profile,
)
