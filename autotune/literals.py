"""Plain data, recipes and dataclasses as the Python source that tables and discovered spaces hold."""

import dataclasses
import json
import keyword
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

INDENT = 4
Items = Sequence[tuple[str, object]]  # each with the text that precedes it


def arguments(args: Iterable[object], kwargs: Mapping[str, object], indent: int, width: int) -> str:
    """The lines between the brackets of a call, each as full as the width allows.

    >>> print(arguments([{"ttnn": "bfloat16"}], {"sizes": (32,), "pad": {"with": -math.inf}}, 0, 40))
    const("bfloat16"), sizes=(32,),
    pad={"with": float("-inf")},
    """
    return "\n".join(map(str.rstrip, _filled(_arguments(args, kwargs), [], indent, width))) + ","


def _arguments(args: Iterable[object], kwargs: Mapping[str, object]) -> Items:
    return [*(("", item) for item in args), *((f"{name}=", item) for name, item in kwargs.items())]


def _parts(value: Any) -> tuple[str, Items, str]:
    """Its opening, its items and its closing. A dataclass leaves out the fields that have their default."""
    if isinstance(value, list):
        return "[", _arguments(value, {}), "]"
    if isinstance(value, tuple):
        return "(", _arguments(value, {}), ",)" if len(value) == 1 else ")"
    if dataclasses.is_dataclass(value):
        given = [(item, getattr(value, item.name)) for item in dataclasses.fields(value)]
        kwargs = {item.name: held for item, held in given[1:] if held != _default(item)}
        return f"{type(value).__name__}(", _arguments([given[0][1]], kwargs), ")"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")', [], ""
    if not isinstance(value, dict):
        return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value), [], ""
    if list(value) == ["ttnn"]:
        return "const(", [("", value["ttnn"])], ")"
    if value.keys() == {"ttnn", "args", "kwargs"} and all(map(_is_name, value["kwargs"])):
        return "call(", _arguments([value["ttnn"], *value["args"]], value["kwargs"]), ")"
    if value and all(map(_is_name, value)):
        return "dict(", _arguments([], value), ")"
    return "{", [(f"{_flat(name)}: ", item) for name, item in value.items()], "}"


def _default(field: dataclasses.Field[object]) -> object:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def _flat(value: object) -> str:
    opening, items, closing = _parts(value)
    return opening + ", ".join(label + _flat(item) for label, item in items) + closing


def _filled(items: Items, lines: list[str], indent: int, width: int) -> list[str]:
    """The lines, with the items added. One that takes several has them to itself, or shares its opening's."""
    may_join = bool(lines)
    for number, (label, value) in enumerate(items):
        text, (opening, inner, closing) = label + _flat(value), _parts(value)
        if number:
            lines[-1] += ", "
        is_sole = len(items) == 1 and bool(inner)
        joins = may_join and (is_sole or len(lines[-1] + text) <= width)
        if not joins:
            lines.append(" " * indent)
        if may_join := len(lines[-1] + text) <= width or not inner:
            lines[-1] += text
        else:
            lines[-1] += label + opening
            _filled(inner, lines, indent if joins else indent + INDENT, width)
            lines[-1] += closing
    return lines
