"""relu(a + b): two of ttnn's ops against one kernel of our own."""

from collections.abc import Callable
from typing import Any

import torch
import ttnn

from autotune import Space

space = Space(rows=256, columns=1024)


@space.inputs
def inputs(rows: int, columns: int) -> dict[str, torch.Tensor]:
    return {"a": torch.randn(rows, columns), "b": torch.randn(rows, columns)}


@space.reference
def reference(inputs: Any, p: Any) -> torch.Tensor:
    return torch.relu(inputs.a + inputs.b)


@space.variant()
def library(device: Any, inputs: Any, config: Any) -> Callable[[], Any]:
    return lambda: ttnn.relu(ttnn.add(inputs.a, inputs.b))


@space.variant(
    batch=(1, 2, 4),
    strided=(False, True),
    depth=(2, 1, 3),
    where=lambda columns, batch: columns % (32 * batch) == 0,
)
def fused(device: Any, inputs: Any, config: Any) -> Callable[[], Any]:
    from _launch import add_relu  # here, so that only the worker imports the real ttnn

    return lambda: add_relu(inputs.a, inputs.b, config.batch, config.strided, config.depth)


space.baseline("library")
