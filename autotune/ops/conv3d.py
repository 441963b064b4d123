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


OP = Op(("experimental.conv3d",), knobs, patch, inputs=inputs, activations=("input_tensor",))
