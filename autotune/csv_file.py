"""Reads CSV a row at a time, however a spreadsheet or a script saved it."""

from __future__ import annotations

import csv
import gzip
import io
import json
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from autotune.errors import UsageError

DELIMITERS = ",;\t"
MAX_TITLE_LINES = 100
MAX_CELL = 4 * 2**20
MAX_NUMBER = 400  # characters
SAMPLE_ROWS = 1000  # are searched for numbers that show which decimal mark the file uses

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
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # as 1,234: decimals or thousands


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


def column_key(name: str) -> str:
    """A column's name without its case, padding or punctuation.

    >>> column_key(" HOST DURATION [ns]")
    'host_duration_ns'
    """
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_") or name.strip()


@contextmanager
def open_csv(path: str | Path, columns: Sequence[str], *, streamed: bool = False) -> Iterator[CsvFile]:
    """Open a plain or gzipped CSV file whose header is the first row that has all of `columns`.

    A `streamed` file need not fit in memory, but loses the accents of Windows-1252.
    """
    with ExitStack() as stack:
        with _reading(path):
            stream: io.BufferedReader | gzip.GzipFile = stack.enter_context(open(path, "rb"))
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            lines: Iterator[str]
            if streamed or not stream.peek(1):  # UnicodeDammit logs a false warning about an empty file.
                lines = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), "ignore", newline="")
            else:
                from bs4 import UnicodeDammit  # here, since most commands read no replay file

                text = UnicodeDammit(stream.read(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
                lines = io.StringIO(text, newline="")
            table = CsvFile(path, lines, columns)
        yield table


class CsvFile:
    """Iterates once over the rows below the header, as lists of cells as long as `header`.

    Empty rows and repeats of the header are skipped, and the rows above a damaged one come before its error.
    Cells keep their trailing spaces, since stripping those that nobody reads would double the time.
    """

    def __init__(self, path: str | Path, lines: Iterator[str], columns: Sequence[str]) -> None:
        self.path = path
        self.line = 0  # where the latest row began
        self.first_short: int | None = None  # where the first row with too few cells began
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
        self._delimiter, self._raw_header = self._find_header(lines, columns)
        self.header = [name.strip() for name in self._raw_header]
        self._keys = [column_key(name) for name in self.header]
        self._rest = self._rows(lines)
        self._sample: list[tuple[int, list[str]]] = []
        self._damage: UsageError | None = None
        try:
            self._sample += islice(self._rest, SAMPLE_ROWS)
        except UsageError as error:
            self._damage = error

    def __iter__(self) -> Iterator[list[str]]:
        for line, cells in chain(self._sample, self._rest):
            self.line = line
            yield cells
        if self._damage:
            raise self._damage

    def column(self, name: str) -> int | None:
        """The index of the column with this name, compared by `column_key`."""
        key = column_key(name)
        if self._keys.count(key) > 1:
            raise self.error(f"The header has more than one column named {name!r}. Remove or rename one.")
        return self._keys.index(key) if key in self._keys else None

    def error(self, cause: str, line: int | None = None) -> UsageError:
        """An error about the latest row, or about `line`."""
        return UsageError(f"{self.path}, line {line or self.line}: {cause}")

    def as_number(self, text: str, *, any_mark: bool = False, column: int | None = None) -> float | None:
        """The finite number that `text` spells, or None.

        Without `any_mark`, `8,8` is a number only in a file that has decimal commas. `1,234` is read
        like the other numbers of its `column`, or else of the file.
        """
        if len(text) > MAX_NUMBER:
            return None
        if text.isdecimal():
            return int(text)
        if _AMBIGUOUS.fullmatch(text):
            mark = self._decimal_marks.get(column) or self._decimal_marks.get(None) or self._usual_mark(text)
            return read(text, mark)
        number = read(text, ".")
        if number is None and (any_mark or "," not in text or self._decimal_marks.get(None) == ","):
            return read(text, ",")
        return number

    @cached_property
    def _decimal_marks(self) -> dict[int | None, str]:
        """The mark of most numbers that can be read in only one way: by column, and under None for all."""
        points_ahead: Counter[int | None] = Counter()
        for _, cells in self._sample:
            for column, cell in enumerate(cells):
                if len(cell) < MAX_NUMBER:
                    point, comma = (bool(_NUMBER[mark].fullmatch(cell.strip())) for mark in ".,")
                    points_ahead.update({column: point - comma, None: point - comma})
        return {where: "." if votes > 0 else "," for where, votes in points_ahead.items() if votes}

    def _usual_mark(self, text: str) -> str:
        if "." in text and self._delimiter != ";":
            return "."
        whole, decimal = re.sub("[.,]", "", text), text.replace(",", ".")
        cause = f"{text!r} could be {whole} or {decimal}, and no other number in the file shows which."
        remedy = f"Write {whole} or {decimal}0, or save it with commas between cells and decimal points."
        raise self.error(f"{cause} {remedy}")

    def _find_header(self, lines: Iterator[str], columns: Sequence[str]) -> tuple[str, list[str]]:
        wanted = {column_key(name): name for name in columns}
        empty = True
        missing, nearest = list(columns), 0  # what the best line so far lacks, and its number
        for line in islice(lines, MAX_TITLE_LINES):
            self.line += 1
            if "\0" in line or line.startswith("PK\x03\x04"):
                raise UsageError(f"{self.path} is not a text file. Is it a workbook? Save the sheet as CSV.")
            empty = empty and not line.strip()
            for delimiter in DELIMITERS:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                keys = set(map(column_key, cells))
                absent = [name for key, name in wanted.items() if key not in keys]
                if not absent:
                    return delimiter, cells
                if len(absent) < len(missing):
                    missing, nearest = absent, self.line
        if empty:
            raise UsageError(f"{self.path} is empty.")
        if nearest:
            raise self.error(f"The header has no column {' or '.join(map(repr, missing))}.", nearest)
        raise UsageError(f"{self.path} has no header row with the columns {', '.join(columns)}.")

    def _rows(self, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True)
        header, width = self._raw_header, len(self.header)
        header_line = end = self.line
        with _reading(self.path):
            try:
                for cells in reader:
                    start, end = end + 1, header_line + reader.line_num
                    # A byte-order mark may lead a repeat of the header.
                    if any(map(str.strip, cells)) and not (header[0] in cells[0] and cells[1:] == header[1:]):
                        yield start, cells if len(cells) == width else self._resize(cells, start, end)
            except csv.Error as error:
                raise self.error(f"This is not CSV, or a quote is never closed: {error}.", end + 1) from None

    def _resize(self, cells: list[str], start: int, end: int) -> list[str]:
        width = len(self.header)
        if any(map(str.strip, cells[width:])):
            remedy = f"Put quotes around a cell that contains {self._delimiter!r}."
            raise self.error(f"The row has {len(cells)} cells and the header {width}. {remedy}", start)
        if len(cells) < width:
            if end > start or cells[-1].endswith("\n"):
                raise self.error("A quote opens in this row and is not closed.", start)
            self.first_short = self.first_short or start
        return cells[:width] + [""] * (width - len(cells))


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UsageError(f"{path} is a damaged or incomplete gzip file: {error}.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (csv.Error, UnicodeError) as error:
        raise UsageError(f"{path} is not CSV: {error}.") from None
