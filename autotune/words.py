"""Text for a terminal: counts, times, wrapped lines and tables."""

import os
import re
import shlex
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest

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


def columns(
    rows: Sequence[Sequence[str]], indent: str = "  ", right: Collection[int] = (), width: float = WIDTH
) -> list[str]:
    """Rows as aligned lines, whose last column is wrapped. `right` numbers those aligned to the right.

    >>> columns([("[red]", "1"), ("a", "2")])
    ['  [red]  1', '  a      2']
    """
    from rich.cells import cell_len  # here, since a model's process imports this module and may lack rich

    sizes, lines = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")], []
    for row in rows:
        pads = (" " * (size - cell_len(cell)) for size, cell in zip(sizes, row, strict=False))
        *cells, last = (pad + row[at] if at in right else row[at] + pad for at, pad in enumerate(pads))
        lead = indent + "".join(f"{cell}  " for cell in cells)
        fits = cell_len(line := (lead + last).rstrip()) <= width
        lines += [line] if fits else filled(last.split(), lead, " " * min(cell_len(lead), WIDTH // 2))
    return lines


def filled(words: Iterable[str], lead: str, indent: str, end: str = "") -> list[str]:
    """As many whole words on each line as fit. Each line but the last has this `end`."""
    first, *others = [*words] or [""]
    lines = [lead + first]
    for word in others:
        if len(f"{lines[-1]} {word}{end}") <= WIDTH:
            lines[-1] += f" {word}"
        else:
            lines[-1:] = lines[-1] + end, indent + word
    return lines


def wrapped(text: str) -> list[str]:
    """A line that fits the screen, or else several. A command at its end can still be pasted."""
    if len(text) <= WIDTH:
        return [text]
    indent, (prose, program, rest) = text.removesuffix(text.lstrip()), text.partition(PROGRAM)
    command = re.findall(r"""(?:'[^']*'|"[^"]*"|\S)+""", program + rest)
    lines = filled(prose.split(), indent, f"{indent}  ")
    return lines + filled(command, f"{indent}  ", f"{indent}    ", " \\") if command else lines


def fitted(lines: Iterable[str]) -> list[str]:
    return [part for line in lines for part in wrapped(line)]


def command_lines(words: Sequence[str], lead: str = "    ") -> list[str]:
    """A shell command that can be pasted, also after `--chdir`. A long one is continued on further lines."""
    from click import get_current_context

    context = get_current_context(silent=True)
    cd = ["cd", shlex.quote(os.getcwd()), "&&"] if context and "chdir" in context.meta else []
    return filled([*cd, *map(shlex.quote, words)], lead, " " * 6, " \\")


def cut(text: str, width: int = WIDTH) -> str:
    """The text, ending in dots if it is too long. Unlike `textwrap.shorten`, this cuts a long name too."""
    return text if len(text) <= width else textwrap.wrap(text, width - 3)[0] + "..."
