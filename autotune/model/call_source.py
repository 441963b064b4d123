"""A recorded call as Python source."""

from __future__ import annotations

import dataclasses
import json
import keyword
import textwrap

from autotune.python_text import INDENT, NAME_ROOM, enclosed, literal
from autotune.space.call import DRAM, Call, TensorSpec

_USUAL = {"layout": "tile", "memory": DRAM, "padding": 0.0, "values": None}


def call_source(value: object, width: int) -> str:
    """A `Call`, or any part of one.

    >>> scores = TensorSpec((32, 8), padding=float("-inf"))
    >>> print(call_source(Call("softmax", {"x": scores}, {"dim": -1}), 50))
    Call(
        "softmax",
        {
            "x": TensorSpec(
                (32, 8),
                "bfloat16",
                padding=float("-inf"),
            ),
        },
        {"dim": -1},
    )
    """
    if isinstance(value, Call):
        rest = {item.name: getattr(value, item.name) for item in dataclasses.fields(value)[3:]}
        given = {name: item for name, item in rest.items() if item}
        return _applied("Call", [value.function, value.tensors, value.keywords], given, width)
    if isinstance(value, TensorSpec):
        given = {
            name: getattr(value, name) for name, usual in _USUAL.items() if getattr(value, name) != usual
        }
        return _applied("TensorSpec", [value.shape, value.dtype], given, width)
    if isinstance(value, dict) and "ttnn" in value and all(map(_is_name, value.get("kwargs", ()))):
        function = "call" if "args" in value else "const"
        return _applied(function, [value["ttnn"], *value.get("args", ())], value.get("kwargs", {}), width)
    if isinstance(value, list) and value and all(type(item) is int for item in value):
        filled = textwrap.fill(", ".join(map(str, value)), max(width - INDENT, 40))  # as a tensor's values
        return enclosed("[", [filled], "]", width - NAME_ROOM)
    if isinstance(value, str) and value.isascii():
        return json.dumps(value)
    return literal(value, width, call_source)


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def _applied(function: str, args: list[object], kwargs: dict[str, object], width: int) -> str:
    items = [call_source(item, width - INDENT) for item in args]
    items += [f"{name}={call_source(item, width - INDENT)}" for name, item in kwargs.items()]
    return enclosed(f"{function}(", items, ")", width - NAME_ROOM)
