"""`Call`: one ttnn call of a model, as plain data: a space's identity, baseline and key in the table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from autotune.errors import UsageError
from autotune.files import identity
from autotune.hardware import has_padding
from autotune.lookup import is_tensor, keyed, meaning
from autotune.recipe import Data, Recipe, const
from autotune.space.memory import Memory

DRAM = const("DRAM_MEMORY_CONFIG")
GRID = "compute_with_storage_grid_size"  # a program config's member
COMPUTE = "compute_kernel_config"
COMPUTE_KEYWORDS = (COMPUTE, "compute_config")
MAX_ELEMENTS = 2**30


class Untunable(UsageError):
    """No space makes exactly this call. The message says why."""


@dataclass(frozen=True)
class TensorSpec:
    """A tensor, without its values unless they are integers.

    memory: the recipe of ttnn's own memory config, or None for a tensor on the host.
    padding: the largest value that was seen in the padding of its tiles.
    values: the integers, row by row.
    """

    shape: tuple[int, ...]
    dtype: str = "bfloat16"
    layout: str = "tile"
    memory: Recipe = field(default_factory=lambda: DRAM)
    padding: float = 0.0
    values: Sequence[int] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_integer(self) -> bool:
        return "int" in self.dtype

    @property
    def is_padded(self) -> bool:
        return self.layout == "tile" and has_padding(self.shape)

    def place(self, grid_x: int = 0) -> Memory:
        """Where it lies, on a grid so wide."""
        return Memory.of(self.memory, grid_x) if self.memory else Memory("host")

    @property
    def key(self) -> Data:
        return {"shape": list(self.shape), "dtype": self.dtype, "layout": self.layout, "memory": self.memory}


@dataclass(frozen=True)
class Call:
    """`function` is ttnn's name without `ttnn.`, as in `transformer.scaled_dot_product_attention`.

    tensors, keywords: the arguments by name, also the positional ones. Those that are None are left out.
    positional: the names of the arguments that the function takes by position.
    chosen: for a compute config that the model leaves out, ttnn's choice, or None if that was not seen.
    in_place: the tensors that the call writes to.
    prepared: for weights that the model had ttnn prepare in another call, that call.
    """

    function: str
    tensors: Mapping[str, TensorSpec]
    keywords: Mapping[str, Recipe] = field(default_factory=dict)
    outputs: tuple[TensorSpec, ...] = ()
    positional: tuple[str, ...] = ()
    chosen: Mapping[str, Recipe] = field(default_factory=dict)
    in_place: tuple[str, ...] = ()
    prepared: Mapping[str, Call] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "function", self.function.removeprefix("ttnn."))

    def __hash__(self) -> int:
        return hash(self.function)

    @classmethod
    def from_data(cls, data: Data) -> Call:
        """The reverse of `dataclasses.asdict`."""
        parts = {**data, "positional": tuple(data["positional"]), "in_place": tuple(data["in_place"])}
        parts["tensors"] = {name: TensorSpec(**item) for name, item in data["tensors"].items()}
        parts["outputs"] = tuple(TensorSpec(**item) for item in data["outputs"])
        parts["prepared"] = {name: cls.from_data(item) for name, item in data["prepared"].items()}
        return cls(**parts)

    @classmethod
    def from_key(cls, key: Data) -> Call:
        """As much of a call as its key holds."""
        given = key["arguments"]
        tensors = {name: item for name, item in given.items() if isinstance(item, dict) and "shape" in item}
        keywords = {name: item for name, item in given.items() if name not in tensors}
        return cls(key["function"], {name: TensorSpec(**item) for name, item in tensors.items()}, keywords)

    @property
    def name(self) -> str:
        """The function's name without its module."""
        return self.function.rpartition(".")[2]

    @property
    def key(self) -> Data:
        """What `autotune.lookup.key_of` gives for this call's arguments."""
        tensors = {name: tensor.key for name, tensor in self.tensors.items()}
        return keyed(self.function, {**tensors, **self.keywords})

    @property
    def digest(self) -> str:
        """Equal for calls that mean the same, whatever their padding, integers and positions."""
        return identity(self.function, meaning(self.key))

    @property
    def compute_keyword(self) -> str | None:
        """Under which name the function takes a compute config, if it takes one."""
        return next((name for name in COMPUTE_KEYWORDS if name in self.keywords or name in self.chosen), None)

    @property
    def compute(self) -> Data | None:
        """The compute config that the call runs with, if that is known."""
        name = self.compute_keyword or ""
        return self.keywords.get(name) or self.chosen.get(name)

    def tensor(self, name: str) -> TensorSpec:
        if name not in self.tensors:
            raise Untunable(f"its tensor {name} was not recorded")
        return self.tensors[name]

    def activations(self, named: Sequence[str]) -> list[str]:
        """The tensors that change from call to call: those named, and else the first of floats."""
        floats = [name for name, tensor in self.tensors.items() if not tensor.is_integer]
        return [name for name in named if name in floats] or floats[:1]

    def sets_only(self, *keywords: str) -> bool:
        """Whether any other keyword that it passes is a flag that is off."""
        return all(name in keywords or value is False for name, value in self.keywords.items())

    def patched(self, keywords: Mapping[str, Recipe]) -> Call:
        """The call with these keywords replaced. None takes one out."""
        merged = {**self.keywords, **keywords}
        return replace(self, keywords={name: value for name, value in merged.items() if value is not None})

    def with_padding_of(self, other: Call) -> Call:
        """Each tensor with the worse padding of the two calls."""
        tensors = {
            name: replace(tensor, padding=worst_padding(tensor.padding, other.tensors[name].padding))
            for name, tensor in self.tensors.items()
        }
        return replace(self, tensors=tensors)

    def members(self, keyword: str) -> Data:
        """The members of the config that is passed as `keyword`; empty if none is."""
        return dict((self.keywords.get(keyword) or {}).get("kwargs", {}))


def too_large(*shapes: Sequence[int]) -> str | None:
    """The fault, if a tensor is more than the gates can hold on the host in float64."""
    if (largest := max(map(math.prod, shapes))) > MAX_ELEMENTS:
        return f"a tensor has {largest:,} elements, and the limit is {MAX_ELEMENTS:,}."
    return None


def worst_padding(*values: float) -> float:
    """The value that does most harm where it is summed: NaN, and else the largest.

    >>> worst_padding(0.0, -2.0, 0.5)
    -2.0
    """
    return max(values, key=lambda value: (math.isnan(value), abs(value)))


def tensors_in(result: Any) -> list[Any]:
    """The ttnn tensors that a call returned, in order."""
    if isinstance(result, list | tuple):
        return [tensor for item in result for tensor in tensors_in(item)]
    return [result] if is_tensor(result) else []
