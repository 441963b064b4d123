"""A recorded call as Python source. Every string in it is quoted, so none of the model's text runs."""

from __future__ import annotations

import dataclasses
import json
import keyword
import math
import textwrap

from autotune.space.call import DRAM, Call, TensorSpec
from autotune.words import enclosed

NAME_ROOM = 16  # for the name that a value may follow on its line
_USUAL = {"layout": "tile", "memory": DRAM, "padding": 0.0, "values": None}


def call_source(value: object, width: int) -> str:
    """A `Call`, or any part of one.

    >>> print(call_source(Call("softmax", {"x": TensorSpec((32, 8), padding=-math.inf)}, {"dim": -1}), 50))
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
    if isinstance(value, dict):
        items = [
            f"{call_source(name, width)}: {call_source(item, width - 4)}" for name, item in value.items()
        ]
        return enclosed("{", items, "}", width - NAME_ROOM)
    if isinstance(value, list | tuple):
        return _sequence(value, width)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def _applied(function: str, args: list[object], kwargs: dict[str, object], width: int) -> str:
    items = [call_source(item, width - 4) for item in args]
    items += [f"{name}={call_source(item, width - 4)}" for name, item in kwargs.items()]
    return enclosed(f"{function}(", items, ")", width - NAME_ROOM)


def _sequence(value: list[object] | tuple[object, ...], width: int) -> str:
    items = [call_source(item, width - 4) for item in value]
    if isinstance(value, tuple):
        text = enclosed("(", items, ")", width - NAME_ROOM)
        return f"({items[0]},)" if len(items) == 1 and "\n" not in text else text
    if value and all(type(item) is int for item in value):  # A tensor's values fill their lines.
        items = [textwrap.fill(", ".join(items), max(width - 4, 40))]
    return enclosed("[", items, "]", width - NAME_ROOM)
