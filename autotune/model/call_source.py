"""A recorded call as Python source. Every string in it is quoted, so none of the model's text runs."""

from __future__ import annotations

import dataclasses
import json
import keyword
import math
import textwrap

from autotune.space.call import DRAM, Call, TensorSpec

_USUAL = {"layout": "tile", "memory": DRAM, "padding": 0.0, "values": None}


def call_source(call: Call, width: int) -> str:
    """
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
    return _source(call, width)


def _source(value: object, width: int) -> str:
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
        items = [f"{_source(name, width)}: {_source(item, width - 4)}" for name, item in value.items()]
        return _enclosed("{", items, "}", width)
    if isinstance(value, list | tuple):
        items = [_source(item, width - 4) for item in value]
        if isinstance(value, list):
            return _enclosed("[", items, "]", width, packed=all(type(item) is int for item in value))
        return _enclosed("(", items, ")", width, single=",")
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def _applied(function: str, args: list[object], kwargs: dict[str, object], width: int) -> str:
    items = [_source(item, width - 4) for item in args]
    items += [f"{name}={_source(item, width - 4)}" for name, item in kwargs.items()]
    return _enclosed(f"{function}(", items, ")", width)


def _enclosed(
    opening: str, items: list[str], closing: str, width: int, packed: bool = False, single: str = ""
) -> str:
    line = f"{opening}{', '.join(items)}{single if len(items) == 1 else ''}{closing}"
    if len(line) <= width - 16 and "\n" not in line:  # It may follow a name.
        return line
    body = textwrap.fill(", ".join(items), max(width - 4, 40)) if packed else ",\n".join(items)
    return f"{opening}\n{textwrap.indent(body, '    ')},\n{closing}" if items else line
