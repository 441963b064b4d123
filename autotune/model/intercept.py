"""Stands between a model and ttnn's functions, and describes the calls. Nothing here uses the device."""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from types import FrameType
from typing import Any

import autotune
from autotune.lookup import describe, is_tensor
from autotune.space.call import Call, TensorSpec

TtnnFunction = Callable[..., Any]
# Takes the function's name, the function, and its positional and keyword arguments.
Handler = Callable[[str, TtnnFunction, tuple[Any, ...], dict[str, Any]], Any]


class Observer:
    """Looks at the calls of one imported ttnn."""

    def __init__(self, ttnn: Any) -> None:
        self.ttnn = ttnn
        self._inside = tuple(os.path.dirname(path) + os.sep for path in (ttnn.__file__, autotune.__file__))
        self._parameters: dict[str, list[list[str]]] = {}

    def operations(self) -> list[str]:
        """ttnn's native ops. Those that are written in Python do their work through these."""
        registered = getattr(getattr(self.ttnn, "decorators", None), "REGISTERED_OPERATIONS", ())
        native = (item for item in registered if item.is_cpp_operation)
        return [item.python_fully_qualified_name.removeprefix("ttnn.") for item in native]

    def intercept(self, handler: Handler, names: Iterable[str]) -> ExitStack:
        """Send the calls to `handler` until the result is closed."""
        undo = ExitStack()
        for name in dict.fromkeys(names):
            owner, last = self._place(name)
            if hasattr(owner, last):
                self._parameters.setdefault(name, _parameters(getattr(owner, last)))
                _patch(owner, last, functools.partial(handler, name), undo)
        return undo

    def positional(self, function: str) -> list[str]:
        """The names of the arguments that the function takes by position."""
        leading = (names[: [*names, "*"].index("*")] for names in self._parameters[function])
        return max(leading, key=len, default=[])

    def takes(self, function: str, keyword: str) -> bool:
        return any(keyword in names for names in self._parameters[function])

    def named(self, function: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """All the arguments by name. Those that ttnn does not name are numbered."""
        names = [*self.positional(function), *(f"argument {n + 1}" for n in range(len(args)))]
        return {**dict(zip(names, args, strict=False)), **kwargs}

    def call(self, function: str, arguments: Mapping[str, Any]) -> Call:
        given = {name: value for name, value in arguments.items() if value is not None}
        tensors = {name: spec_of(value) for name, value in given.items() if is_tensor(value)}
        keywords = {
            name: None if name == "device" else describe(value)
            for name, value in given.items()
            if name not in (*tensors, "queue_id", "cq_id")
        }
        return Call(function, tensors, keywords, positional=tuple(self.positional(function)))

    def site(self) -> tuple[str, int]:
        """The model's line that is making the call."""
        frame = sys._getframe(1)
        while frame.f_back and (frame.f_code.co_filename.startswith(self._inside) or _is_in_a_table(frame)):
            frame = frame.f_back
        return frame.f_code.co_filename, frame.f_lineno

    def _place(self, name: str) -> tuple[Any, str]:
        *path, last = name.split(".")
        return functools.reduce(lambda module, part: getattr(module, part, None), path, self.ttnn), last


def spec_of(tensor: Any) -> TensorSpec:
    return TensorSpec(**describe(tensor))


def _is_in_a_table(frame: FrameType) -> bool:
    """Whether the frame is that of an exported table's `tuned`."""
    return frame.f_code.co_name == "call" and "Lookup" in frame.f_globals


def _parameters(target: Any) -> list[list[str]]:
    """Each overload's parameters, with `*` before those that are keywords only."""
    native = getattr(type(getattr(target, "function", None)).__call__, "__nb_signature__", None)
    if native:
        return [re.findall(r"(?<=, )(?:\w+(?=: )|\*)", text) for text, *_ in native]
    try:
        parameters = inspect.signature(target).parameters.values()
    except (TypeError, ValueError):
        return []
    return [[item.name if item.kind is item.POSITIONAL_OR_KEYWORD else "*" for item in parameters]]


def _patch(owner: Any, name: str, handler: TtnnFunction, undo: ExitStack) -> None:
    target = getattr(owner, name)
    kind = type(target)
    if hasattr(target, "python_fully_qualified_name"):
        # An operation changes in place, which reaches the references to it that exist already.
        def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            return handler(functools.partial(kind.__call__, self), args, kwargs)

        members = {"__call__": call, "__module__": kind.__module__, "intercepted": True}
        target.__class__ = type(kind.__name__, (kind,), members)
        undo.callback(setattr, target, "__class__", kind)
    else:
        setattr(owner, name, functools.wraps(target)(lambda *args, **kwargs: handler(target, args, kwargs)))
        undo.callback(setattr, owner, name, target)
