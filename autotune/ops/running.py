"""Makes a recorded call again: its inputs, its ttnn arguments, and a result to hold configs to."""

from __future__ import annotations

import contextlib
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from autotune.hardware import ceil_div, tiles
from autotune.lazy import torch, ttnn
from autotune.lookup import POSITIONS, call_with
from autotune.ops import compute
from autotune.recipe import Recipe, build
from autotune.rewriter import rewriter
from autotune.space.call import Call, TensorSpec, tensors_in
from autotune.space.comparing import relative_error
from autotune.space.gates import Rejected
from autotune.space.inputs import Input, Output, as_list
from autotune.space.op import Op, Tensors
from autotune.space.params import Config
from autotune.space.rewrite import Rewrite

AGREEMENT = 0.1  # a relative error
PRECISE = {"math_fidelity": "HiFi4", "math_approx_mode": False}
Arguments = dict[str, Any]  # ttnn's objects, by the names of the function's arguments
Timed = Callable[[], Any]  # makes the call once, and returns its ttnn tensors
_borne_out: dict[Call, bool] = {}  # whether the device has agreed with the golden function


def draw(call: Call, op: Op) -> dict[str, Input]:
    """The inputs, held as the model holds them."""
    special = dict(op.inputs(call)) if op.inputs else {}
    activations = call.activations(op.activations)
    inputs = {}
    for name, spec in call.tensors.items():
        values = special.pop(name) if name in special else _values(name, spec)
        role = {"outliers": name in activations[:1], "activation": name in activations or None}
        inputs[name] = values if isinstance(values, Input) else placed(values, spec, **role)
    return {**inputs, **special}


def placed(values: torch.Tensor, spec: TensorSpec, **options: Any) -> Input:
    """These values, held as `spec` says. `options` are the other keywords of `Input`."""
    options.update(row_major=spec.layout == "row_major", upload=spec.memory is not None, padding=spec.padding)
    return Input(values.reshape(spec.shape), spec.dtype, spec.memory or "dram", **options)


def held_as(drawn: Input, spec: TensorSpec) -> Input:
    """An input in a recorded tensor's shape and place. Its values repeat if there are too few."""
    values = drawn.tensor.flatten().repeat(ceil_div(spec.size, drawn.tensor.numel()))[: spec.size]
    held = placed(values, spec, outliers=drawn.outliers, activation=drawn.activation)
    return replace(held, unquantised=drawn.unquantised, in_place=drawn.in_place)


def arguments_of(call: Call, device: ttnn.Device, inputs: Config) -> Arguments:
    """The call's arguments as ttnn objects. A study keeps its inputs, so the call frees none."""
    arguments = {name: device if name == "device" else build(item) for name, item in call.keywords.items()}
    for name, spec in call.tensors.items():
        if name in vars(inputs):
            arguments[name] = getattr(inputs, name)
        else:
            held = {} if spec.memory else _format(spec)
            arguments[name] = ttnn.from_torch(getattr(inputs.host, name), **held)
    for name in vars(inputs.host).keys() & POSITIONS:
        arguments[name] = getattr(inputs.host, name).tolist()
    if "deallocate_input" in arguments:
        arguments["deallocate_input"] = False
    return arguments


def arguments_from(call: Call, device: ttnn.Device, tensors: Tensors) -> Arguments:
    """The same, from torch's tensors."""
    host = {name: item.float() if item.is_floating_point() else item for name, item in tensors.items()}
    uploaded = {
        name: upload(host[name], spec, device)
        for name, spec in call.tensors.items()
        if spec.memory and tuple(host[name].shape) == spec.shape
    }
    return arguments_of(call, device, Config(**uploaded, host=Config(**host)))


@contextlib.contextmanager
def own_programs(device: ttnn.Device) -> Iterator[None]:
    """The block shares no cached program with what runs before or after it.

    ttnn's program cache leaves some of a config out of its keys, and so may run another config's program.
    """
    ttnn.synchronize_device(device)
    device.clear_program_cache()
    try:
        yield
        ttnn.synchronize_device(device)
    finally:
        device.clear_program_cache()


def upload(values: torch.Tensor, spec: TensorSpec, device: ttnn.Device) -> ttnn.Tensor:
    return ttnn.from_torch(values, device=device, memory_config=build(spec.memory), **_format(spec))


def function_of(call: Call) -> Any:
    return operator.attrgetter(call.function)(ttnn)


def rewritten(call: Call, rewrite: Rewrite) -> Callable[[Arguments], Any]:
    """The call as a table makes it, as a function of its tensors."""
    function, own = function_of(call), build(dict(call.keywords))
    run = rewriter(ttnn, rewrite.as_data(), call.positional)
    return lambda tensors: run(function, *_split(call, {**own, **tensors}))


def launch(call: Call, arguments: Arguments, patch: Arguments) -> Timed:
    function, (args, kwargs) = function_of(call), _split(call, arguments)
    return lambda: tensors_in(call_with(function, call.positional, args, kwargs, patch))


def reference(call: Call, op: Op, inputs: Config, device: ttnn.Device) -> list[Output]:
    result = op.reference(call, vars(inputs)) if op.reference else None
    if result is None:
        return _from_ttnn(call, op, inputs, device)
    outputs = [item if isinstance(item, Output) else Output(item) for item in as_list(result)]
    for index, (output, spec) in enumerate(zip(outputs, call.outputs, strict=False)):
        if output.tensor.numel() == spec.size:
            outputs[index] = replace(output, tensor=output.tensor.reshape(spec.shape))
        elif output.tensor.numel() < spec.size and _in_same_tiles(output.tensor.shape, spec.shape):
            # Some ops return their tiles' padding too, and no value there is wrong.
            padded = torch.full(spec.shape, math.nan, dtype=output.tensor.dtype)
            padded[tuple(map(slice, output.tensor.shape))] = output.tensor
            outputs[index] = replace(output, tensor=padded)
    return outputs


def _in_same_tiles(one: Sequence[int], other: Sequence[int]) -> bool:
    return [*one[:-2], *map(tiles, one[-2:])] == [*other[:-2], *map(tiles, other[-2:])]


def _from_ttnn(call: Call, op: Op, inputs: Config, device: ttnn.Device) -> list[Output]:
    """Golden functions have faults, so the device must bear one out on the first inputs.

    On later inputs it stands, whatever the device gives.
    """
    golden, own = _golden(call, vars(inputs)), _on_device(call, op, inputs, device, {})
    if call not in _borne_out:
        witnesses = itertools.chain([own], _precise_results(call, op, inputs, device))
        agreeing = (len(got) == len(golden) and all(map(agrees, golden, got)) for got in witnesses)
        _borne_out[call] = bool(golden) and any(agreeing)
    if not (golden and _borne_out[call]):
        return [Output(got, known=False) for got in own]
    return [Output(wanted.reshape(got.shape)) for wanted, got in zip(golden, own, strict=True)]


def _precise_results(call: Call, op: Op, inputs: Config, device: ttnn.Device) -> Iterator[list[torch.Tensor]]:
    for params in ({**PRECISE, "fp32_dest_acc_en": True}, PRECISE):
        with contextlib.suppress(RuntimeError, Rejected):  # Not every op accumulates in float32.
            yield _on_device(call, op, inputs, device, compute.patch(call, params))


def _golden(call: Call, tensors: Tensors) -> list[torch.Tensor]:
    keywords = {name: build(recipe) for name, recipe in call.keywords.items() if name != "device"}
    args, kwargs = _split(call, {**keywords, **{name: tensors[name].clone() for name in call.tensors}})
    try:
        return [item.double() for item in as_list(function_of(call).golden_function(*args, **kwargs))]
    except Exception:  # There is none, or it does not take what the op takes.
        return []


def agrees(wanted: torch.Tensor, got: torch.Tensor) -> bool:
    """Whether two results are near enough to come from the same op."""
    same_size = wanted.numel() == got.numel()
    return same_size and relative_error(wanted.flatten().double(), got.flatten().double()) <= AGREEMENT


def _on_device(call: Call, op: Op, inputs: Config, device: ttnn.Device, patch: Recipe) -> list[torch.Tensor]:
    """On copies of the inputs, since the call may write to them."""
    with own_programs(device):
        timed = (op.launch or launch)(call, arguments_from(call, device, vars(inputs)), build(patch))
        return [ttnn.to_torch(output).double() for output in as_list(timed())]


def _split(call: Call, arguments: Arguments) -> tuple[list[object], Arguments]:
    """By position as far as that goes, since some functions name their first arguments to no caller."""
    leading = list(itertools.takewhile(lambda name: name in arguments, call.positional))
    kwargs = dict(arguments)
    return [kwargs.pop(name) for name in leading], kwargs


def _format(spec: TensorSpec) -> Arguments:
    return {"dtype": getattr(ttnn, spec.dtype), "layout": getattr(ttnn, f"{spec.layout.upper()}_LAYOUT")}


def _values(name: str, spec: TensorSpec) -> torch.Tensor:
    if spec.values is not None:
        return torch.tensor(spec.values, dtype=torch.int64)
    noise = torch.randn(spec.shape)
    is_variance = name.endswith("_var") or name == "stats"
    return noise.abs() + 0.5 if is_variance else noise
