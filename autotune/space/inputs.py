"""A space's tensors: how it describes them, the sets that the gates run on, and real ones from files."""

from __future__ import annotations

import inspect
import math
import pickle
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from autotune.errors import UsageError, unknown
from autotune.hardware import has_padding
from autotune.lazy import torch
from autotune.recipe import Data
from autotune.space.declare import GATES, Space
from autotune.space.params import Config
from autotune.space.rounding import MANTISSA_BITS
from autotune.space.rules import ask

DTYPES = ("bfloat16", "float32", "bfloat8_b", "bfloat4_b", "int32", "uint32", "uint16", "uint8")
SUFFIXES = (".pt", ".pth", ".npy", ".safetensors")
IDENTITY_SET = "cancelling"
PADDING_SETS = ("dirty_padding", "infinite_padding")
WEIGHT_NAME = re.compile(r"(.*_)?(w[qkvo]?|weights?|bias|gamma|beta|scale|table)\d*(_.*)?", re.IGNORECASE)
ACTIVATION_NAME = re.compile(r"([xyqkv]|residual|input)\d*", re.IGNORECASE)
InputSet = dict[str, "Input"]


@dataclass(frozen=True)
class Input:
    """A torch tensor, and how the model holds it on the device.

    memory: a memory string, or the recipe of a `ttnn.MemoryConfig`.
    outliers: scale its channels in the outlier set. If no input says so, the first one is scaled.
    scaled: False keeps it from being scaled, even as the first input.
    unquantised: give the reference these values, not those that come back from the device.
    upload: False keeps it on the host, for a variant's set-up to place.
    padding: what its tile padding holds on the device, in every input set.
    activation: whether it changes from call to call in the model, so that a set-up must not read it.
        By default, `activations_among` decides.
    in_place: a call may overwrite it. `Space(in_place=...)` sets this by name.
    """

    tensor: torch.Tensor
    dtype: str = "bfloat16"
    memory: str | Data = "dram"
    row_major: bool = False
    outliers: bool = False
    unquantised: bool = False
    upload: bool = True
    padding: float = 0.0
    activation: bool | None = None
    in_place: bool = False
    scaled: bool = True

    @property
    def is_padded(self) -> bool:
        return not self.row_major and has_padding(self.tensor.shape)

    @property
    def is_integer(self) -> bool:
        """Whether it holds indices or counts, which no input set scales."""
        return "int" in self.dtype or not self.tensor.is_floating_point()


@dataclass(frozen=True)
class Output:
    """A reference result, and what the next op expects of it; by default, what the baseline gives.

    part: picks the meaningful part of the reference and of each result.
    gate: "exact" or "accurate" for this output, whatever the run's gate is.
    known: False if the right values are not known. Only the tensor's shape counts, and no errors are given.
    """

    tensor: torch.Tensor
    dtype: str | None = None
    memory: str | Data | None = None
    part: Callable[[torch.Tensor], torch.Tensor] | None = None
    gate: str | None = None
    known: bool = True

    def __post_init__(self) -> None:
        if self.gate not in (None, *GATES):
            raise unknown("gate", self.gate, GATES)

    def part_of(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.part(tensor) if self.part else tensor


def as_list(result: Any) -> list[Any]:
    """What a call returned, as a list of outputs."""
    if isinstance(result, dict):
        return list(result.values())
    return list(result) if isinstance(result, list | tuple) else [result]


def split_key(reference: str) -> tuple[Path, str | None]:
    """`FILE` or `FILE:KEY` as its parts."""
    file, _, key = reference.rpartition(":")
    if file and not Path(reference).exists() and file.lower().endswith(SUFFIXES):
        return Path(file), key
    return Path(reference), None


def load_tensor(reference: str, name: str, shape: Sequence[int]) -> torch.Tensor:
    """The tensor for the input `name`. Of several in a file, `KEY` or else `name` picks one."""
    path, key = split_key(reference)
    found = _read(path)
    if isinstance(found, dict):
        key = key or (next(iter(found)) if len(found) == 1 else name)
        if key not in found:
            raise unknown(f"tensor in {path}:", key, found)
        found = found[key]
    if not isinstance(found, torch.Tensor):
        raise UsageError(f"{path} holds a {type(found).__name__}, not a tensor.")
    # Leading dimensions may be folded differently, but a transposed tensor is another tensor.
    if found.numel() != math.prod(shape) or tuple(found.shape[-1:]) != tuple(shape[-1:]):
        raise UsageError(f"{path} has shape {list(found.shape)}, but the input {name!r} is {list(shape)}.")
    if found.isnan().any():
        raise UsageError(f"{path} holds NaN values.")
    return found.detach().reshape(tuple(shape))


def _read(path: Path) -> object:
    from safetensors.torch import load_file

    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(f"Cannot read {path}: inputs come from {', '.join(SUFFIXES)} files.")
    try:
        if suffix == ".npy":
            array = np.load(path, allow_pickle=False)
            return torch.from_numpy(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
        if suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise UsageError(f"{path}: pickled code is never run. Save only plain tensors.") from None
    except Exception as error:
        reason = str(error).partition("\n")[0] or "it is cut short"
        raise UsageError(f"Cannot read {path}: {reason}") from error


def input_sets(space: Space, problem: Config, real: Mapping[str, str]) -> dict[str, InputSet]:
    """The named input sets. They depend on the space and the problem alone, never on `--seed`."""
    sets = {"normal": _draw(space, problem, seed=0), "outlier": _draw(space, problem, seed=1, outliers=True)}
    if real:
        drawn = _draw(space, problem, seed=2)
        for name in real.keys() - drawn.keys():
            raise unknown("input", name, drawn)
        loaded = {name: load_tensor(file, name, drawn[name].tensor.shape) for name, file in real.items()}
        sets["real"] = _with_tensors(drawn, loaded)
    if "identity_inputs" in space.hooks:
        drawn = _draw(space, problem, seed=3, outliers=True)
        changed = space.hooks["identity_inputs"](tensors_of(drawn), problem)
        sets[IDENTITY_SET] = _with_tensors(drawn, changed)
    return sets


def activations_among(inputs: InputSet, in_l1: Collection[str]) -> list[str]:
    """The inputs that change from call to call in the model.

    Where an input does not say, it is none if it is named like a weight. Otherwise it is one if it has
    outliers, lives in L1, is named like one, or comes first.
    """
    doubtful = [name for name in inputs if not WEIGHT_NAME.fullmatch(name)]
    suggested = {*doubtful[:1], *in_l1, *filter(ACTIVATION_NAME.fullmatch, inputs)}
    unsaid = [name for name in doubtful if inputs[name].activation is None]
    guessed = [name for name in unsaid if name in suggested or inputs[name].outliers]
    return [name for name, item in inputs.items() if item.activation or name in guessed]


def dirty_padding(name: str, inputs: InputSet, activations: Collection[str]) -> dict[str, float]:
    """What the padding set `name` puts in each input's padding, the activations first.

    A finite value above all others spoils a sum or a maximum. An infinite one spoils a kernel that
    multiplies its padding by zero.
    """
    padding = {}
    for key in sorted(inputs, key=lambda key: key not in activations):
        item = inputs[key]
        if not item.upload or not item.is_padded or item.is_integer:
            continue
        if key not in activations and item.tensor.shape[-1:] == (item.tensor.numel(),):
            continue  # a bias or a gain, which no op has written
        # In a block float, infinity would wipe out the values that share its exponent.
        if name == "infinite_padding" and item.dtype not in MANTISSA_BITS:
            padding[key] = -math.inf
        elif name == "dirty_padding":
            padding[key] = 2 * float(item.tensor.nan_to_num(0, 0, 0).abs().max()) or 1.0
    return padding


def tensors_of(inputs: InputSet) -> Config:
    return Config(**{name: item.tensor for name, item in inputs.items()})


def references(space: Space, problem: Config, values: Config, device: Any = None) -> dict[str, Output]:
    """The space's reference for these input values, by output name. It gets `device` if it asks for it."""
    hook = space.hooks["reference"]
    asks = "device" in list(inspect.signature(hook).parameters)[2:]
    result = hook(values, problem, device=device) if asks else hook(values, problem)
    if not isinstance(result, dict):
        items = as_list(result)
        result = {"out" if len(items) == 1 else f"out{index}": item for index, item in enumerate(items)}
    outputs = {name: item if isinstance(item, Output) else Output(item) for name, item in result.items()}
    if not outputs or not all(isinstance(item.tensor, torch.Tensor) for item in outputs.values()):
        raise UsageError(f"The reference of {space.name} must return a torch tensor, or several.")
    return outputs


def _draw(space: Space, problem: Config, seed: int, outliers: bool = False) -> InputSet:
    torch.manual_seed(seed)
    made = ask(space.hooks["inputs"], problem)
    if not isinstance(made, dict) or not made:
        raise UsageError(f"The inputs of {space.name} must be a dict of tensors, by name.")
    inputs = {name: _as_input(name, item) for name, item in made.items()}
    for name in space.in_place:
        if name not in inputs:
            raise unknown("input in in_place:", name, inputs)
        inputs[name] = replace(inputs[name], in_place=True)
    if not outliers:
        return _with_tensors(inputs, {})
    floats = [name for name, item in inputs.items() if item.scaled and not item.is_integer]
    scaled = {}
    for name in [name for name in floats if inputs[name].outliers] or floats[:1]:
        tensor = inputs[name].tensor
        scaled[name] = tensor.float() * torch.exp(2 * torch.randn(tensor.shape[-1:]))
    return _with_tensors(inputs, scaled)


def _as_input(name: str, item: object) -> Input:
    if isinstance(item, torch.Tensor):
        return Input(item, "bfloat16" if item.is_floating_point() else "int32")
    if not isinstance(item, Input) or not isinstance(item.tensor, torch.Tensor):
        raise UsageError(f"The input {name!r} is a {type(item).__name__}, not a torch tensor or an Input.")
    if item.dtype not in DTYPES:
        raise unknown("dtype", item.dtype, DTYPES)
    return item


def _with_tensors(inputs: InputSet, changed: Mapping[str, torch.Tensor]) -> InputSet:
    """The set with some tensors changed, and all in the dtype that a checkpoint would hold."""
    held = dict.fromkeys(("int32", "uint32", "uint16"), torch.int32)
    held |= {"float32": torch.float32, "uint8": torch.uint8}
    return {
        name: replace(item, tensor=changed.get(name, item.tensor).to(held.get(item.dtype, torch.bfloat16)))
        for name, item in inputs.items()
    }
