"""Convolutions.

A model passes its first call the weights on the host, and later calls those that the first prepared.
Prepared weights belong to one config, and another may take them without complaint and give garbage.
So a patch is drop-in only if it runs on the very weights that the baseline does. Where the model has
prepared them in another call, that call prepares them here too.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from autotune.hardware import TILE, Hardware, tiles
from autotune.lazy import torch, ttnn
from autotune.lookup import describe
from autotune.ops.activations import activated, as_unary
from autotune.ops.running import Arguments, Timed, arguments_from, function_of, placed
from autotune.recipe import Data, Recipe, build, call, const, word
from autotune.space.call import DRAM, Call, TensorSpec, Untunable, tensors_in
from autotune.space.comparing import differing
from autotune.space.gates import Rejected
from autotune.space.inputs import Input
from autotune.space.memory import Memory
from autotune.space.op import Knobs, Op, Params, Tensors
from autotune.space.params import Exhaustive, Value, divisors

X, WEIGHT, BIAS = "input_tensor", "weight_tensor", "bias_tensor"
TRANSPOSED = "conv_transpose2d"
FUNCTIONS = ("conv2d", "conv1d", TRANSPOSED)
PREPARERS = tuple(f"prepare_{kind}_{part}" for kind in ("conv", TRANSPOSED) for part in ("weights", "bias"))
FLAGS = ("enable_act_double_buffer", "enable_weights_double_buffer")
LAYOUTS = ("HEIGHT_SHARDED", "BLOCK_SHARDED", "WIDTH_SHARDED")
# Knobs that decide how the weights are laid out, with ttnn's defaults.
PREPARING = {"shard_layout": "auto", "full_inner_dim": False, "enable_activation_reuse": False}
# The member of a profile's sliding window that gives each keyword.
WINDOW = {"kernel_size": "window_hw", "stride": "stride_hw", "padding": "padding", "dilation": "dilation_hw"}
MAX_BLOCK = 32  # tiles of `act_block_h_override`


def knobs(recorded: Call, hw: Hardware) -> Knobs:
    """`act_block_w_div` is left out: a value that does not suit ends the process in a division by zero."""
    own, out = _settings(recorded), recorded.outputs[0]
    share = out.place().shard_tiles()[0] if out.place().sharded else MAX_BLOCK
    most = min(MAX_BLOCK, tiles(out.size // out.shape[-1]))
    heights = [TILE * height for height in divisors(share) if height <= most]
    # A sharded input decides the layout, unless the model lets ttnn shard it anew.
    reshards = recorded.members("conv_config").get("reshard_if_not_optimal")
    free = reshards or not recorded.tensors[X].place().sharded

    def only_under(layout: str, name: str) -> Callable[[str], Exhaustive[Value]]:
        both = Exhaustive([own[name], not own[name]])
        return lambda shard_layout: both if shard_layout == layout else both[:1]

    return {
        "shard_layout": [own["shard_layout"], *(LAYOUTS if free else ())],
        "full_inner_dim": only_under("BLOCK_SHARDED", "full_inner_dim"),
        "enable_activation_reuse": only_under("HEIGHT_SHARDED", "enable_activation_reuse"),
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
    if moves and recorded.outputs[0].place().sharded:
        return {"conv_config": config, "memory_config": recorded.outputs[0].memory}
    return {"conv_config": config}


def changes(recorded: Call, params: Params) -> list[str]:
    same_weights = numerics(recorded, params) == numerics(recorded, {})
    return [] if same_weights else ["prepare the weights with this config"]


def numerics(recorded: Call, params: Params) -> tuple[Value, ...]:
    settings = {**_settings(recorded), **params}
    return tuple(settings[name] for name in PREPARING)


def inputs(recorded: Call) -> Tensors:
    """The weights as a checkpoint holds them, also where the model's call gets prepared ones."""
    given, x = recorded.keywords, recorded.tensors[X]
    weight = torch.randn(_weight_shape(recorded))
    drawn = {WEIGHT: weight * weight[0].numel() ** -0.5, BIAS: torch.randn(1, 1, 1, given["out_channels"])}
    found = {}
    for name in recorded.tensors.keys() & drawn.keys():
        spec = recorded.tensors[name]
        values = drawn[name] if spec.memory else drawn[name].reshape(spec.shape)
        found[name] = Input(values, "float32" if spec.dtype == "float32" else "bfloat16", upload=False)
    # A trace cannot upload an input from the host, and one that the call frees needs a copy to come from.
    if x.memory is None or _frees_input(recorded):
        found[X] = placed(torch.randn(x.shape), replace(x, memory=DRAM), outliers=True, activation=True)
    return found


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor | None:
    given, config, functional = recorded.keywords, recorded.members("conv_config"), torch.nn.functional
    mode = word(config.get("padding_mode", "Zeros")).lower().replace("zeros", "constant")
    sides = given.get("input_height", 1), given.get("input_width") or given["input_length"]
    image = tensors[X].reshape(given["batch_size"], *sides, -1).permute(0, 3, 1, 2)[:, : given["in_channels"]]
    weight = tensors[WEIGHT].reshape(_weight_shape(recorded))
    top, bottom, left, right = _padding(recorded)
    options: Data = {name: _pair(given.get(name, 1)) for name in ("stride", "dilation")}
    options["groups"] = given.get("groups", 1)
    if recorded.function == TRANSPOSED:
        weight = weight if given.get("mirror_kernel", True) else weight.flip(2, 3)
        more_rows, more_columns = given.get("output_padding", (0, 0))
        whole = functional.conv_transpose2d(image, weight, **options)
        result = functional.pad(whole, (-left, more_columns - right, -top, more_rows - bottom))
    else:
        result = functional.conv2d(functional.pad(image, (left, right, top, bottom), mode), weight, **options)
    bias = tensors[BIAS].flatten() if BIAS in tensors else 0
    return activated(result.permute(0, 2, 3, 1) + bias, config.get("activation"))


def launch(recorded: Call, arguments: Arguments, patched: Arguments) -> Timed:
    """The call of a model's later inferences. The first run prepares the weights, as the model's does."""
    function, next_input = function_of(recorded), _input_source(recorded, arguments[X])
    baseline, ours = _preparing(recorded, arguments), _preparing(recorded, {**arguments, **patched})
    one, other = ours["conv_config"], baseline["conv_config"]
    claims_same_weights = all(getattr(one, name) == getattr(other, name) for name in PREPARING)
    if claims_same_weights:
        held = {name: _prepared_by(maker, name, arguments) for name, maker in recorded.prepared.items()}
        baseline, ours = baseline | held, ours | held
    prepared: Arguments = {}

    def convolve(keywords: Arguments) -> tuple[ttnn.Tensor, Sequence[ttnn.Tensor | None]]:
        return function(**{**keywords, X: next_input()})

    def prepare() -> None:
        result, weights = convolve(ours)
        result = ttnn.to_torch(result).float()
        prepared.update(zip((WEIGHT, BIAS), weights, strict=True))
        if patched and differing(result, ttnn.to_torch(convolve({**ours, **prepared})[0]).float()):
            raise Rejected("unstable", "it gives other bits once its weights are prepared")

    def run() -> ttnn.Tensor:
        if not prepared and not ttnn.graph.is_graph_capture_active():
            prepare()
        return convolve({**ours, **prepared})[0]

    def check() -> None:
        if not all(map(_same, prepared.values(), convolve(baseline)[1])):
            raise Rejected("wrong_layout", "it needs other prepared weights than the model's")

    if patched and claims_same_weights:
        run.check = check  # type: ignore[attr-defined]
    return run


def weights_made(maker: Call, result: object) -> dict[str, ttnn.Tensor]:
    """Of what a convolution or one of the `PREPARERS` returned, the prepared tensors, by argument."""
    given = [name for name in (WEIGHT, BIAS) if name in maker.tensors]
    return dict(zip(given, tensors_in(result)[X in maker.tensors :], strict=False))


def same_but_for_weights(one: Call, other: Call) -> bool:
    return one.tensors.get(X) == other.tensors[X] and replace(one, tensors=other.tensors).key == other.key


def _prepared_by(maker: Call, name: str, arguments: Arguments) -> ttnn.Tensor:
    """The weights or the bias among these arguments, as the model's call `maker` prepares them."""
    tensors = {key: torch.zeros(spec.shape) for key, spec in maker.tensors.items()}
    tensors[name] = ttnn.to_torch(arguments[name]).reshape(maker.tensors[name].shape)
    result = function_of(maker)(**arguments_from(maker, arguments["device"], tensors))
    return weights_made(maker, result)[name]


def aliases(recorded: Call) -> Sequence[Call]:
    """The same call with the weights that it returned."""
    prepared = dict(zip((WEIGHT, BIAS), recorded.outputs[1:], strict=False))
    later = replace(recorded, tensors={**recorded.tensors, **prepared})
    return [later] if later.key != recorded.key else []


def summary(recorded: Call) -> dict[str, Value]:
    names = ("input_height", "input_width", "input_length", "in_channels", "out_channels")
    sizes = {name: recorded.keywords[name] for name in names if name in recorded.keywords}
    kernel = recorded.keywords["kernel_size"]
    window = "x".join(map(str, kernel)) if isinstance(kernel, list) else str(kernel)
    return {"op": recorded.name, "batch": recorded.keywords["batch_size"], **sizes, "kernel": window}


def from_profile(row: Call) -> Call:
    """The row's input is the halo's output, so the call's own input is taken to be in DRAM."""
    given, window = row.keywords, row.members("sliding_window_config")
    numbers = {name: list(map(int, re.findall(r"\d{1,9}", str(item)))) for name, item in window.items()}
    numbers = {"padding": numbers.get("pad_hw", []), "dilation_hw": [1, 1], **numbers}
    if not window:
        raise Untunable("the profile lacks its sliding window")
    if lacking := [name for name in ("window_hw", "stride_hw", "padding") if not numbers.get(name)]:
        raise Untunable(f"its sliding window in the profile has no {lacking[0]}")
    if window.get("is_transpose"):
        raise Untunable("it is transposed, and the profile shows only the convolution that stands for it")
    batch, height, width, channels = given["input_tensor_shape"]
    sizes = {"batch_size": batch, "input_height": height, "input_width": width, "in_channels": channels}
    x, weight, out = row.tensor("0"), row.tensor("1"), row.outputs[0]
    config = {name: bool(given.get(name)) for name in FLAGS} | {
        "weights_dtype": const(f"DataType.{weight.dtype.upper()}"),
        "shard_layout": x.memory["args"][0],
        "act_block_h_override": TILE * row.members("block_config")["act_block_h_ntiles"],
        "output_layout": const(f"Layout.{out.layout.upper()}"),
        "full_inner_dim": bool(given.get("full_inner_dim")),
    }
    if activation := given.get("activation"):
        config["activation"] = as_unary(activation)
    keywords = {
        "device": None,
        **sizes,
        "out_channels": given["output_channels"],
        **{name: numbers[member] for name, member in WINDOW.items()},
        "groups": given.get("groups", 1),
        "dtype": const(f"DataType.{out.dtype.upper()}"),
        "conv_config": call("Conv2dConfig", **config),
        "compute_config": given["compute_kernel_config"],
        "slice_config": const("Conv2dL1FullSliceConfig"),
    }
    tensors = {X: TensorSpec((1, 1, batch * height * width, channels), x.dtype, x.layout, DRAM)}
    for index, name in zip("12", (WEIGHT, BIAS), strict=True):
        if index in row.tensors:
            tensors[name] = replace(row.tensors[index], layout="tile")
    asked = given.get("memory_config", DRAM)
    written = asked if Memory.of(asked).sharded else out.memory
    found = Call("conv2d", tensors, keywords, (replace(out, memory=written),))
    rows, listed = batch * _result_area(found), out.size // out.shape[-1]
    if not 0 < rows <= listed:
        raise Untunable(f"its sliding window gives {rows:,} rows, and the profile's result has {listed:,}")
    return found


def _result_area(recorded: Call) -> int:
    given, (top, bottom, left, right) = recorded.keywords, _padding(recorded)
    sides = given["input_height"] + top + bottom, given["input_width"] + left + right
    windows = zip(sides, given["kernel_size"], given["stride"], given["dilation"], strict=True)
    return math.prod((side - gap * (window - 1) - 1) // step + 1 for side, window, step, gap in windows)


def _pair(size: int | list[int]) -> list[int]:
    """A height and a width. A 1D convolution gives only the width."""
    return size if isinstance(size, list) else [1, size]


def _weight_shape(recorded: Call) -> list[int]:
    given = recorded.keywords
    first, second = given["out_channels"], given["in_channels"]
    if recorded.function == TRANSPOSED:
        first, second = second, first
    return [first, second // given.get("groups", 1), *_pair(given["kernel_size"])]


def _padding(recorded: Call) -> list[int]:
    """At the top, the bottom, the left and the right."""
    padding = recorded.keywords.get("padding", 0)
    if isinstance(padding, int):
        return [0, 0, padding, padding]
    if recorded.function == "conv1d":
        return [0, 0, *padding]
    return padding if len(padding) == 4 else [padding[0], padding[0], padding[1], padding[1]]


def _settings(recorded: Call) -> dict[str, Value]:
    """The model's value of each knob."""
    unset = {**PREPARING, "act_block_h_override": 0, **dict.fromkeys(FLAGS, False)}
    return {name: word(recorded.members("conv_config").get(name, value)) for name, value in unset.items()}


def _frees_input(recorded: Call) -> bool:
    """ttnn frees only an input in L1."""
    place = recorded.tensors[X].place()
    in_l1 = place.buffer == "l1" if place.sharded else place.kind not in ("host", "dram")
    return in_l1 and bool(recorded.members("conv_config").get("deallocate_activation"))


def _input_source(recorded: Call, x: ttnn.Tensor) -> Callable[[], ttnn.Tensor]:
    """A call that frees its input gets a new copy each time, so that it has as much L1 as in the model."""
    if not _frees_input(recorded):
        return lambda: x
    kept, place = ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG), build(recorded.tensors[X].memory)
    return lambda: ttnn.to_memory_config(kept, place)


def _preparing(recorded: Call, arguments: Arguments) -> Arguments:
    """Arguments that also return the weights, prepared in the model's dtype."""
    given = arguments.get("conv_config")
    config = build(describe(given)) if given else ttnn.Conv2dConfig()
    if config.weights_dtype is None and recorded.tensors[WEIGHT].memory:
        config.weights_dtype = getattr(ttnn, recorded.tensors[WEIGHT].dtype)
    return {**arguments, "conv_config": config, "return_weights_and_bias": True, "return_output_dim": False}


def _same(a: ttnn.Tensor | None, b: ttnn.Tensor | None) -> bool:
    if a is None or b is None:
        return a is b
    return describe(a) == describe(b) and torch.equal(ttnn.to_torch(a), ttnn.to_torch(b))


OP = Op(
    FUNCTIONS,
    knobs,
    patch,
    reference,
    numerics=numerics,
    changes=changes,
    inputs=inputs,
    activations=(X,),
    launch=launch,
    prepares=(WEIGHT, BIAS),
    aliases=aliases,
    summary=summary,
    op_codes=("OptimizedConvNew", "Conv2d", "Conv2dDeviceOperation"),
    from_profile=from_profile,
    opened_with={"l1_small_size": 32768},
)
