"""Text for a terminal: counts, times, wrapped lines and tables."""

from __future__ import annotations

import io
import os
import re
import shlex
import sys
import textwrap
from collections.abc import Collection, Sequence

WIDTH = 100
PROGRAM = "python -m autotune."  # how a suggested command begins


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


def columns(rows: Sequence[Sequence[str]], indent: str = "  ", right: Collection[int] = ()) -> list[str]:
    """Rows as aligned lines. `right` numbers the columns that are aligned to the right.

    >>> columns([("[red]", "1"), ("a", "2")])
    ['  [red]  1', '  a      2']
    """
    from rich.console import Console  # here, since a model's process imports this module and may lack rich
    from rich.table import Table

    table, text = Table.grid(padding=(0, 2)), io.StringIO()
    for index in range(max(map(len, rows), default=0)):
        table.add_column(justify="right" if index in right else "left", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    console = Console(
        file=text, width=sys.maxsize, markup=False, emoji=False, force_terminal=False, force_jupyter=False
    )
    console.print(table)
    return [(indent + line).rstrip() for line in text.getvalue().splitlines()] if rows else []


def wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def command_lines(words: Sequence[str], lead: str = "    ", width: float = WIDTH) -> list[str]:
    r"""A shell command that can be pasted, continued on further lines where it is long.

    >>> print(*command_lines(["python", "my model.py", "--layers", "32"], width=30), sep="\n")
        python 'my model.py' \
          --layers 32
    """
    lines = [lead + shlex.quote(words[0])]
    for word in map(shlex.quote, words[1:]):
        if len(f"{lines[-1]} {word} \\") <= width:
            lines[-1] += f" {word}"
        else:
            lines[-1] += " \\"
            lines.append(f"      {word}")
    return lines


def cut(text: str, width: int = WIDTH) -> str:
    """The text, ending in dots if it is too long. Unlike `textwrap.shorten`, this cuts a long name too."""
    return text if len(text) <= width else textwrap.wrap(text, width - 3)[0] + "..."
