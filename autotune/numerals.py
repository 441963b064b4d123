"""Numbers as spreadsheets write them: with a decimal point or comma, and with or without thousands marks."""

from __future__ import annotations

import math
import re

# A number such as 1,234, whose one mark may part the decimals or the thousands.
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# For `str.translate`: the typographic minus sign and the full-width forms.
TO_ASCII = {0x2212: ord("-"), **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}}

_GAPS = " '\u2019\xa0\u202f\u2009"
_THOUSANDS_MARKS = {".": f",{_GAPS}", ",": f".{_GAPS}"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}([{thousands}])(\d{{2,3}}\2)*\d{{3}})"  # the whole part, plain or in groups
        rf"([{mark}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, thousands in _THOUSANDS_MARKS.items()
}
_TO_PYTHON = {mark: str.maketrans(mark, ".", thousands) for mark, thousands in _THOUSANDS_MARKS.items()}


def possible_marks(text: str) -> str:
    """The decimal marks with which the text is a number.

    >>> possible_marks("1,5"), possible_marks("1,234.5"), possible_marks("1,234"), possible_marks("8x8")
    (',', '.', '.,', '')
    """
    return "".join(mark for mark, number in _NUMBER.items() if number.fullmatch(text))


def read_number(text: str, decimal_mark: str) -> int | float | None:
    """The finite number that the text spells with this decimal mark, or None.

    >>> read_number("1.234", ","), read_number("1.234", "."), read_number("1,5", ".")
    (1234, 1.234, None)
    """
    if not _NUMBER[decimal_mark].fullmatch(text):
        return None
    plain = text.translate(_TO_PYTHON[decimal_mark])
    if plain.lstrip("+-").isdecimal():
        return int(plain)
    return float(plain) if math.isfinite(float(plain)) else None
