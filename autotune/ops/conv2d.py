"""Convolutions.

A model passes its first call the weights on the host, and later calls those that the first prepared.
Prepared weights belong to one config, and another may take them without complaint and give garbage.
So a patch is drop-in only if it prepares the very weights that the baseline does.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, Hardware, tiles
from autotune.lazy import torch, ttnn
from autotune.lookup import describe
from autotune.ops.activations import activated
from autotune.ops.running import function_of
from autotune.recipe import Data, build, call, const
from autotune.space.call import DRAM, Call, Recipe, TensorSpec, Untunable, shards_of, word
from autotune.space.comparing import differing
from autotune.space.gates import Rejected
from autotune.space.inputs import Input
from autotune.space.op import Knobs, Op, Params, Tensors
from autotune.space.params import Value, divisors

X, WEIGHTS = "input_tensor", ("weight_tensor", "bias_tensor")
FLAGS = ("enable_act_double_buffer", "enable_weights_double_buffer")
LAYOUTS = ("HEIGHT_SHARDED", "BLOCK_SHARDED", "WIDTH_SHARDED")
# Knobs that decide how the weights are laid out, with ttnn's defaults.
PREPARING = {"shard_layout": "auto", "full_inner_dim": False, "enable_activation_reuse": False}
MAX_BLOCK = 32  # tiles of `act_block_h_override`


def knobs(recorded: Call, hw: Hardware) -> Knobs:
    """`act_block_w_div` is left out: a value that does not suit ends the process in a division by zero."""
    own, out = _settings(recorded), recorded.outputs[0]
    share = tiles(out.shards.shape[0]) if out.shards else MAX_BLOCK
    most = min(MAX_BLOCK, tiles(out.size // out.shape[-1]))
    heights = [TILE * height for height in divisors(share) if height <= most]
    # A sharded input decides the layout, unless the model lets ttnn shard it anew.
    free = not recorded.tensors[X].shards or recorded.members("conv_config").get("reshard_if_not_optimal")

    def where(layout: str, name: str) -> Callable[[str], list[bool]]:
        return lambda shard_layout: [own[name], not own[name]] if shard_layout == layout else [own[name]]

    return {
        "shard_layout": [own["shard_layout"], *(LAYOUTS if free else ())],
        "full_inner_dim": where("BLOCK_SHARDED", "full_inner_dim"),
        "enable_activation_reuse": where("HEIGHT_SHARDED", "enable_activation_reuse"),
        "act_block_h_override": [own["act_block_h_override"], 0, *heights],
        **{name: [own[name], not own[name]] for name in FLAGS},
    }


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    own = _settings(recorded)
    changed: Data = {name: params[name] for name in own if params[name] != own[name]}
    if not changed:
        return {}
    moves = changed.keys() & {"shard_layout", "act_block_h_override"}
    if "shard_layout" in changed:
        changed["shard_layout"] = const(f"TensorMemoryLayout.{changed['shard_layout']}")
    config = call("Conv2dConfig", **{**recorded.members("conv_config"), **changed})
    # The config decides the result's shards, and the next op expects those of today.
    pinned = {"memory_config": recorded.outputs[0].memory} if moves and recorded.outputs[0].shards else {}
    return {"conv_config": config, **pinned}


def changes(recorded: Call, params: Params) -> list[str]:
    own = _settings(recorded)
    return ["prepare the weights with this config"] * any(params[name] != own[name] for name in PREPARING)


def inputs(recorded: Call) -> Tensors:
    """The weights as a checkpoint holds them, also where the model's call gets prepared ones."""
    given = recorded.keywords
    channels = given["out_channels"], given["in_channels"] // given.get("groups", 1)
    if recorded.function == "conv_transpose2d":
        channels = given["in_channels"], given["out_channels"] // given.get("groups", 1)
    weight = torch.randn(*channels, *_window(recorded))
    drawn = {
        WEIGHTS[0]: weight * weight[0].numel() ** -0.5,
        WEIGHTS[1]: torch.randn(1, 1, 1, given["out_channels"]),
    }
    found = {}
    for name in recorded.tensors.keys() & drawn.keys():
        spec = recorded.tensors[name]
        values = drawn[name] if spec.memory else drawn[name].reshape(spec.shape)
        found[name] = Input(values, "float32" if spec.dtype == "float32" else "bfloat16", upload=False)
    return found


def reference(recorded: Call, tensors: Tensors) -> Any:
    given, config = recorded.keywords, recorded.members("conv_config")
    if recorded.function != "conv2d" or word(config.get("padding_mode", "Zeros")) != "Zeros":
        return None
    size = given["batch_size"], given["input_height"], given["input_width"]
    image = tensors[X].reshape(*size, -1)[..., : given["in_channels"]].permute(0, 3, 1, 2)
    padding = given.get("padding", [0, 0])
    top, bottom, left, right = (
        padding if len(padding) == 4 else (padding[0], padding[0], padding[1], padding[1])
    )
    result = torch.nn.functional.conv2d(
        torch.nn.functional.pad(image, (left, right, top, bottom)),
        tensors[WEIGHTS[0]],
        tensors[WEIGHTS[1]].flatten() if WEIGHTS[1] in tensors else None,
        **{name: given.get(name, 1) for name in ("stride", "dilation", "groups")},
    )
    return activated(result.permute(0, 2, 3, 1), config.get("activation"))


def launch(recorded: Call, arguments: dict[str, Any], patched: dict[str, Any]) -> Callable[[], Any]:
    """The call of a model's later inferences. The first run prepares the weights, as the model's does."""
    function = function_of(recorded)
    prepared: dict[str, Any] = {}
    baseline = _for_study(recorded, arguments)
    ours = _for_study(recorded, {**arguments, **patched})
    alike = all(
        getattr(ours["conv_config"], name) == getattr(baseline["conv_config"], name) for name in PREPARING
    )

    def first_call(keywords: dict[str, Any]) -> tuple[torch.Tensor, Sequence[Any]]:
        result, weights = function(**keywords)
        return ttnn.to_torch(result), weights

    def run() -> Any:
        if not prepared and not ttnn.graph.is_graph_capture_active():
            result, weights = first_call(ours)
            if patched and alike and not all(map(_same, weights, first_call(baseline)[1])):
                raise Rejected("wrong_layout", "it needs other prepared weights than the model's")
            prepared.update(zip(WEIGHTS, weights, strict=True))
            if patched and differing(result.float(), first_call({**ours, **prepared})[0].float()):
                raise Rejected("unstable", "it gives other bits once its weights are prepared")
        return function(**{**ours, **prepared})[0]

    return run


def aliases(recorded: Call) -> Sequence[Call]:
    """The same call with the weights that it returned."""
    prepared = dict(zip(WEIGHTS, recorded.outputs[1:], strict=False))
    later = replace(recorded, tensors={**recorded.tensors, **prepared})
    return [later] if later.key != recorded.key else []


def summary(recorded: Call) -> dict[str, Value]:
    names = ("input_height", "input_width", "input_length", "in_channels", "out_channels")
    sizes = {name: recorded.keywords[name] for name in names if name in recorded.keywords}
    window = "x".join(map(str, _window(recorded)))
    return {"op": recorded.name, "batch": recorded.keywords["batch_size"], **sizes, "kernel": window}


def from_profile(row: Call) -> Call:
    """The row's input is the halo's output, so the call's own input is taken to be in DRAM."""
    given, window = row.keywords, row.members("sliding_window_config")
    numbers = {
        name: [int(item) for item in re.findall(r"\d{1,9}", str(value))] for name, value in window.items()
    }
    if not {"window_hw", "stride_hw", "padding", "dilation_hw"} <= numbers.keys():
        raise Untunable("the profile lacks its sliding window")
    batch, height, width, channels = given["input_tensor_shape"]
    x, weight, out = row.tensor("0"), row.tensor("1"), row.outputs[0]
    block = row.members("block_config")
    config = {name: bool(given.get(name)) for name in FLAGS} | {
        "weights_dtype": const(f"DataType.{weight.dtype.upper()}"),
        "shard_layout": x.memory["args"][0],
        "act_block_h_override": TILE * block["act_block_h_ntiles"],
        "output_layout": const(f"Layout.{out.layout.upper()}"),
        "full_inner_dim": bool(given.get("full_inner_dim")),
    }
    if activation := given.get("activation"):
        named = isinstance(activation, str)
        config["activation"] = (
            call("UnaryWithParam", const(f"UnaryOpType.{activation.upper()}")) if named else activation
        )
    groups = given.get("groups", 1)
    keywords = {
        "device": None,
        "batch_size": batch,
        "input_height": height,
        "input_width": width,
        "in_channels": channels,
        "out_channels": given["output_channels"],
        "kernel_size": numbers["window_hw"],
        "stride": numbers["stride_hw"],
        "padding": numbers["padding"],
        "dilation": numbers["dilation_hw"],
        "groups": groups,
        "dtype": const(f"DataType.{out.dtype.upper()}"),
        "conv_config": call("Conv2dConfig", **config),
        "compute_config": given["compute_kernel_config"],
        "slice_config": const("Conv2dL1FullSliceConfig"),
    }
    tensors = {X: TensorSpec((1, 1, batch * height * width, channels), x.dtype, x.layout, DRAM)}
    tensors |= {
        name: replace(row.tensors[index], layout="tile")
        for index, name in zip("12", WEIGHTS, strict=True)
        if index in row.tensors
    }
    written = given["memory_config"] if shards_of(given.get("memory_config")) else out.memory
    return Call("conv2d", tensors, keywords, (replace(out, memory=written),))


def _window(recorded: Call) -> list[int]:
    size = recorded.keywords["kernel_size"]
    return size if isinstance(size, list) else [size]


def _settings(recorded: Call) -> dict[str, Any]:
    """The model's value of each knob."""
    unset = {**PREPARING, "act_block_h_override": 0, **dict.fromkeys(FLAGS, False)}
    return {name: word(recorded.members("conv_config").get(name, value)) for name, value in unset.items()}


def _for_study(recorded: Call, arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments that keep the input, and return the weights prepared in the model's dtype."""
    given = arguments.get("conv_config")
    config = build(describe(given)) if given else ttnn.Conv2dConfig()
    config.deallocate_activation = False
    if config.weights_dtype is None and (weight := recorded.tensors[WEIGHTS[0]]).memory:
        config.weights_dtype = getattr(ttnn, weight.dtype)
    return {**arguments, "conv_config": config, "return_weights_and_bias": True, "return_output_dim": False}


def _same(a: Any, b: Any) -> bool:
    if a is None or b is None:
        return a is b
    return describe(a) == describe(b) and torch.equal(ttnn.to_torch(a), ttnn.to_torch(b))


OP = Op(
    ("conv2d", "conv1d", "conv_transpose2d"),
    knobs,
    patch,
    reference,
    numerics=lambda recorded, params: tuple(params[name] for name in PREPARING),
    changes=changes,
    inputs=inputs,
    activations=(X,),
    launch=launch,
    aliases=aliases,
    summary=summary,
    op_codes=("OptimizedConvNew", "Conv2d", "Conv2dDeviceOperation"),
    from_profile=from_profile,
)
