"""Fits text to the width of a summary."""

from __future__ import annotations

import textwrap

WIDTH = 100


def wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def cut(text: str, width: int = WIDTH) -> str:
    """The text, ending in dots if it is too long. Unlike `textwrap.shorten`, this cuts a long name too."""
    return text if len(text) <= width else textwrap.wrap(text, width - 3)[0] + "..."
