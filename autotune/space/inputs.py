"""`Input` and `Output`: how a space describes the tensors that a call takes and gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autotune.errors import unknown
from autotune.hardware import has_padding
from autotune.lazy import torch
from autotune.recipe import Data
from autotune.space.declare import GATES

DTYPES = ("bfloat16", "float32", "bfloat8_b", "bfloat4_b", "int32", "uint32", "uint16", "uint8")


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
    """

    tensor: torch.Tensor
    dtype: str | None = None
    memory: str | Data | None = None
    part: Callable[[torch.Tensor], torch.Tensor] | None = None
    gate: str | None = None

    def __post_init__(self) -> None:
        if self.gate is not None and self.gate not in GATES:
            raise unknown("gate", self.gate, GATES)

    def part_of(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.part(tensor) if self.part else tensor


def as_list(result: Any) -> list[Any]:
    """What a call returned, as a list of outputs."""
    if isinstance(result, dict):
        return list(result.values())
    return list(result) if isinstance(result, list | tuple) else [result]
