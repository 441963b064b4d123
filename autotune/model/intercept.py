"""Stands between a model and ttnn's functions, and describes the calls. Nothing here uses the device."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from autotune.hardware import TILE, tiles
from autotune.model.calls import COMPUTE, Call, Tensor, families
from autotune.model.structs import memory_string, parse

Function = Callable[..., Any]
# Takes the function's name, the function, and its positional and keyword arguments.
Handler = Callable[[str, Function, tuple[Any, ...], dict[str, Any]], Any]

_COMPUTE_MEMBERS = (
    *("math_fidelity", "math_approx_mode", "fp32_dest_acc_en", "packer_l1_acc"),
    *("dst_full_sync_en", "throttle_level"),
)


class Sighting(NamedTuple):
    """A call as text and numbers: quick to make, and equal for equal calls."""

    function: str
    arch: str
    grid: str
    tensors: Sequence[tuple[str, Sequence[Any]]]
    options: Sequence[tuple[str, str]]

    def call(self, result: Sequence[Any] | None = None, picked: str | None = None) -> Call:
        grid_x = int(self.grid.partition("x")[0] or 1)
        return Call(
            self.function,
            {name: _tensor(item, grid_x) for name, item in self.tensors},
            {name: parse(text, grid_x) for name, text in self.options},
            _tensor(result, grid_x) if result else None,
            parse(picked, grid_x) if picked else None,
        )


class Observer:
    """Looks at the arguments of the families' functions in one imported ttnn."""

    def __init__(self, ttnn: Any) -> None:
        self.ttnn = ttnn
        self._positional = {name: args for family in families() for name, args in family.FUNCTIONS.items()}
        self._inside = tuple(os.path.dirname(path) + os.sep for path in (ttnn.__file__, __file__))

    def intercept(self, handler: Handler, names: Sequence[str] = ()) -> ExitStack:
        """Send the calls to `handler` until the result is closed."""
        undo = ExitStack()
        for name in names or self._positional:
            *path, last = name.split(".")
            owner = functools.reduce(lambda module, part: getattr(module, part, None), path, self.ttnn)
            if hasattr(owner, last):
                _patch(owner, last, functools.partial(handler, name), undo)
        return undo

    def named(self, function: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        names = [*self._positional[function], *(f"argument {n + 1}" for n in range(len(args)))]
        return {**dict(zip(names, args, strict=False)), **kwargs}

    def device(self, arguments: Mapping[str, Any]) -> Any:
        return next(item for item in arguments.values() if isinstance(item, self.ttnn.Tensor)).device()

    def sight(self, function: str, arguments: Mapping[str, Any]) -> Sighting:
        """A call that cannot be described gets an option that no family knows."""
        try:
            tensors, options = [], []
            for name, value in arguments.items():
                if isinstance(value, self.ttnn.Tensor):
                    tensors.append((name, self.tensor(value)))
                elif value is not None:
                    options.append((name, _compute_text(value) if name == COMPUTE else _text(value)))
            device = self.device(arguments)
            grid = device.compute_with_storage_grid_size()
            arch = str(device.arch()).rpartition(".")[2].lower()
            return Sighting(function, arch, f"{grid.x}x{grid.y}", tuple(tensors), tuple(options))
        except Exception as error:
            return Sighting(
                function, "", "", (), ((f"what could not be read ({type(error).__name__})", "1"),)
            )

    def tensor(self, tensor: Any) -> tuple[Any, ...]:
        tile = tensor.tile
        usual = tuple(tile.tile_shape) == (TILE, TILE) and not tile.transpose_of_faces
        layout = str(tensor.layout) if usual else "of unusual tiles"
        shapes = tuple(tensor.shape), tuple(tensor.padded_shape)
        return *shapes, str(tensor.dtype), layout, repr(tensor.memory_config())

    def site(self) -> tuple[str, int]:
        """The model's line that is making the call."""
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith(self._inside):
            frame = frame.f_back
        return frame.f_code.co_filename, frame.f_lineno


def tensor_of(shape: Sequence[int], padded: Sequence[int], dtype: str, layout: str, memory: str) -> Tensor:
    """From ttnn's names for the dtype and the layout."""
    dtype, layout = (name.rpartition(".")[2].strip().lower() for name in (dtype, layout))
    if layout == "tile" and any(
        tiles(a) != tiles(b) for a, b in zip(shape[::-1], padded[::-1], strict=False)
    ):
        layout = "tile, padded by more than a tile"
    return Tensor(tuple(shape), dtype, layout, memory)


def _tensor(item: Sequence[Any], grid_x: int) -> Tensor:
    shape, padded, dtype, layout, memory = item
    return tensor_of(shape, padded, dtype, layout, memory_string(memory, grid_x))


def _text(value: Any) -> str:
    """An address would make every call differ."""
    text = repr(float(value) if isinstance(value, float) else value)
    return type(value).__name__ if " at 0x" in text else text


def _compute_text(config: Any) -> str:
    members = (f"{name}={getattr(config, name)}" for name in _COMPUTE_MEMBERS if hasattr(config, name))
    return f"ComputeKernelConfig({','.join(members)})"


def _patch(owner: Any, name: str, handler: Function, undo: ExitStack) -> None:
    target = getattr(owner, name)
    kind = type(target)
    if hasattr(target, "python_fully_qualified_name"):
        # An operation changes in place, which reaches the references to it that exist already.
        def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            return handler(functools.partial(kind.__call__, self), args, kwargs)

        target.__class__ = type(kind.__name__, (kind,), {"__call__": call, "__module__": kind.__module__})
        undo.callback(setattr, target, "__class__", kind)
    else:
        setattr(owner, name, functools.wraps(target)(lambda *args, **kwargs: handler(target, args, kwargs)))
        undo.callback(setattr, owner, name, target)
