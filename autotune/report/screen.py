"""Fits text to the width of a summary."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Sequence

WIDTH = 100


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
