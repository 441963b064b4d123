"""3D convolutions. The weights are laid out for `C_in_block`, so that one stays the model's."""

from __future__ import annotations

import math

from autotune.hardware import TILE, Hardware, parse_grid
from autotune.lazy import torch
from autotune.recipe import Recipe, call
from autotune.space.call import GRID, Call
from autotune.space.op import Knobs, Op, Params, Tensors
from autotune.space.params import divisors

SIDES = ("T_out_block", "H_out_block", "W_out_block")
MAX_SIDE = 32


def knobs(recorded: Call, hw: Hardware) -> Knobs:
    """Without a config, ttnn chooses blocks that the recorded weights do not reveal."""
    own = recorded.members("config")
    if not own:
        return {}
    _, *sizes, channels = recorded.outputs[0].shape
    found = {
        name: [own[name], *(side for side in divisors(size) if side <= MAX_SIDE)]
        for name, size in zip(SIDES, sizes, strict=True)
    }
    widths = [width for width in divisors(channels) if width % TILE == 0]
    grids = [f"{x}x{y}" for x, y in (own[GRID]["args"], (hw.grid_x, hw.grid_y)) if hw.has_grid(x, y)]
    return {**found, "C_out_block": [own["C_out_block"], *widths], "grid": grids}


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    if "grid" not in params:
        return {}
    members = {name: params[name] for name in (*SIDES, "C_out_block")}
    members[GRID] = call("CoreCoord", *parse_grid(params["grid"]))
    return {"config": call("Conv3dConfig", **{**recorded.members("config"), **members})}


def inputs(recorded: Call) -> Tensors:
    depth = recorded.tensors["input_tensor"].shape[-1] * math.prod(recorded.keywords["kernel_size"])
    return {"weight_tensor": torch.randn(recorded.tensors["weight_tensor"].shape) * depth**-0.5}


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor | None:
    """Prepared weights have a row for each block of channels, place in the window and channel in turn."""
    given, x, weight = recorded.keywords, tensors["input_tensor"], tensors["weight_tensor"]
    window, channels, outputs = given["kernel_size"], x.shape[-1], given["output_channels"]
    if weight.dim() != x.dim():
        block = recorded.members("config").get("C_in_block") or (channels if channels <= TILE else 0)
        if not block or channels % block or weight.numel() != channels * math.prod(window) * outputs:
            return None
        weight = weight.reshape(-1, *window, block, outputs).permute(5, 0, 4, 1, 2, 3).flatten(1, 2)
    if weight.shape[1] != channels:
        return None
    padding = [side for side in given.get("padding", [0, 0, 0])[::-1] for _ in range(2)]
    mode = given.get("padding_mode", "zeros").replace("zeros", "constant")
    video = torch.nn.functional.pad(x.movedim(-1, 1), padding, mode)
    bias = tensors["bias_tensor"].flatten()[:outputs] if "bias_tensor" in tensors else None
    result = torch.conv3d(video, weight, bias, given.get("stride", 1), 0, given.get("dilation", 1))
    return result.movedim(1, -1)


OP = Op(("experimental.conv3d",), knobs, patch, reference, inputs=inputs, activations=("input_tensor",))
