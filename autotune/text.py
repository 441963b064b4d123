"""The text of a user's file, whichever editor or spreadsheet saved it."""

from __future__ import annotations


def decode(data: bytes) -> str:
    """By its byte-order mark, or as the first of these encodings that fits. Nothing is guessed.

    >>> decode("5 µs".encode("utf-16")), decode("5 µs".encode()), decode("5 µs".encode("cp1252"))
    ('5 µs', '5 µs', '5 µs')
    """
    from bs4 import UnicodeDammit  # here, since most commands read no file of the user's

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
