"""Small pieces of formatting."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence


def duration(seconds: float) -> str:
    """
    >>> duration(3725)
    '1:02:05'
    """
    whole = round(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def plural(number: int, noun: str) -> str:
    return noun if number == 1 else f"{noun}s"


def count_of(number: int, noun: str) -> str:
    """
    >>> count_of(1, "call"), count_of(1200, "call")
    ('1 call', '1,200 calls')
    """
    return f"{number:,} {plural(number, noun)}"


def printable(text: str) -> str:
    """The text without anything that a terminal would take as a command."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def show(text: str, err: bool = False) -> None:
    """Print a line. A closed pipe or terminal must not end the night, so from then on nothing is shown."""
    stream = sys.stderr if err else sys.stdout
    try:
        print(printable(text), file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def columns(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    """Rows as aligned lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]
