"""Numbers as spreadsheets write them: with either decimal mark, and perhaps with their thousands parted."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

LONGEST = 400  # characters
LONGEST_WITNESS = 40  # of a cell that has a say in the decimal mark

_TO_ASCII = {0x2212: ord("-"), **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}}  # full-width forms
_GAPS = " '\u2019\xa0\u202f\u2009"
_THOUSANDS = {".": f",{_GAPS}", ",": f".{_GAPS}"}  # what may part the thousands, for each decimal mark
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{thousands}])(\d{{2,3}}\2)*\d{{3}})"  # the whole part
        rf"([{mark}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, thousands in _THOUSANDS.items()
}
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def read(text: str, mark: str) -> int | float | None:
    """The finite number that `text` spells with this decimal mark, or None.

    >>> read("1.234,5", ","), read("1.234,5", ".")
    (1234.5, None)
    """
    if not _NUMBER[mark].fullmatch(text):
        return None
    plain = text.translate(str.maketrans(mark, ".", _THOUSANDS[mark]))
    if plain.lstrip("+-").isdecimal():
        return int(plain)
    return float(plain) if math.isfinite(float(plain)) else None


def in_ascii(text: str) -> str:
    return text.translate(_TO_ASCII)


def is_ambiguous(text: str) -> bool:
    """Whether its mark may part decimals or thousands, as that of 1,234 may."""
    return bool(_AMBIGUOUS.fullmatch(text))


def decimal_marks(rows: Iterable[Sequence[str]]) -> dict[int | None, str]:
    """The mark of most numbers that can be read in only one way: by column, and under None for all."""
    points_ahead: Counter[int | None] = Counter()
    for cells in rows:
        for column, cell in enumerate(cells):
            if len(cell) < LONGEST_WITNESS:
                marks = [mark for mark in ".," if _NUMBER[mark].fullmatch(cell.strip())]
                vote = marks.count(".") - marks.count(",")
                points_ahead[column] += vote
                points_ahead[None] += vote
    return {where: "." if votes > 0 else "," for where, votes in points_ahead.items() if votes}
