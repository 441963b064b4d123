"""Plain data as Python source. Every string in it is quoted, so none of the user's text runs."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Sequence

INDENT = 4
NAME_ROOM = 16  # for the name that a value may follow on its line


def literal(value: object, width: int, part: Callable[[object, int], str] | None = None) -> str:
    """`part` writes the items of a dict, a list or a tuple, for a caller that spells some in its own way.

    >>> print(literal({"sizes": (32,), "limit": math.inf}, 40))
    {
        'sizes': (32,),
        'limit': float('inf'),
    }
    """
    part, room = part or literal, width - NAME_ROOM
    if isinstance(value, dict):
        items = [f"{part(key, width)}: {part(item, width - INDENT)}" for key, item in value.items()]
        return enclosed("{", items, "}", room)
    if isinstance(value, list):
        return enclosed("[", [part(item, width - INDENT) for item in value], "]", room)
    if isinstance(value, tuple):
        items = [part(item, width - INDENT) for item in value]
        return f"({items[0]},)" if len(items) == 1 else enclosed("(", items, ")", room)
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({part(str(value), width)})"
    return ascii(value)


def enclosed(opening: str, items: Sequence[str], closing: str, width: float) -> str:
    """Items in brackets: on one line if that fits the width, and else on a line each."""
    line = f"{opening}{', '.join(items)}{closing}"
    if not items or (len(line) <= width and "\n" not in line):
        return line
    body = textwrap.indent(",\n".join(items), " " * INDENT)
    return f"{opening}\n{body},\n{closing}"
