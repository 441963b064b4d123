"""The text of a user's file, whichever editor or spreadsheet saved it."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from gzip import GzipFile


def decode(data: bytes) -> str:
    """By its byte-order mark, or as the first of these encodings that fits. Nothing is guessed.

    >>> decode("5 µs".encode("utf-16")), decode("5 µs".encode()), decode("5 µs".encode("cp1252"))
    ('5 µs', '5 µs', '5 µs')
    """
    from bs4 import UnicodeDammit  # here, since most commands read no file of the user's

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""


def decode_lines(stream: io.BufferedReader | GzipFile, longest: int) -> Iterator[str]:
    """The lines of a file that may not fit in memory. UTF-16 has to be known before a line's end is."""
    text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), "surrogateescape", newline="")
    while line := text.readline(longest):
        yield line if line.isascii() else decode(line.encode(errors="surrogateescape"))
