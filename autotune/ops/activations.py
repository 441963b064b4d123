"""The activations that matmuls and convolutions fuse, as ttnn's configs and as torch's references."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from autotune.lazy import torch
from autotune.lookup import plain
from autotune.recipe import Recipe, call, const, word
from autotune.space.params import Value


class Activation(NamedTuple):
    function: str  # its name in ttnn and in torch.nn.functional
    arguments: tuple[float, ...] = ()  # of ttnn.UnaryWithParam
    keywords: Mapping[str, Value] = {}  # of the ttnn function


ACTIVATIONS = {
    "gelu": Activation("gelu", (0.0,)),
    "gelu_approx": Activation("gelu", (1.0,), {"fast_and_approximate_mode": True}),
    "relu": Activation("relu"),
    "silu": Activation("silu"),
    "tanh": Activation("tanh", (0.0,)),
}
OTHER = "other"  # the field's value for one that only a recorded call knows
# The same in torch.nn.functional, whatever their parameters.
_IN_TORCH = ("gelu", "hardswish", "mish", "relu", "relu6", "sigmoid", "silu", "tanh")


def as_unary(activation: Recipe) -> Recipe:
    """An activation that may be given by name, as a program config takes it."""
    if not isinstance(activation, str):
        return activation
    function, arguments, _ = ACTIVATIONS.get(activation, (activation, (), None))
    return call("UnaryWithParam", const(f"UnaryOpType.{function.upper()}"), *arguments)


def activation_name(activation: Recipe) -> str:
    """Its name in `ACTIVATIONS`, or else `OTHER`."""
    given = plain(as_unary(activation))
    return next((name for name in ACTIVATIONS if plain(as_unary(name)) == given), OTHER)


def activated(tensor: Any, activation: Recipe) -> Any:
    """None for an activation that only ttnn knows, so that the device gives the reference."""
    if tensor is None or not activation or activation in ("none", OTHER):
        return tensor
    name = word(as_unary(activation)["args"][0]).lower()
    return getattr(torch.nn.functional, name)(tensor) if name in _IN_TORCH else None
