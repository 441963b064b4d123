"""The command that is worth running after `study` or `discover`."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from autotune.defaults import DEFAULT_TABLE, db_words
from autotune.hardware import Hardware
from autotune.report.screen import WIDTH, command_lines
from autotune.space.finding import named_spaces
from autotune.store.location import shown_db
from autotune.tuning.project import Project

if TYPE_CHECKING:
    from autotune.tuning.run import Run


def after_studies(run: Run, project: Project) -> list[str]:
    """Nothing after a run that was cut short, or in which no config passed."""
    results = [report.results for report in run.reports]
    finished = [item.study for item in results if item.study.space not in run.errors and item.winners.best]
    if run.interrupted or "" in run.errors or not finished:
        return []
    first, several = finished[0], len(finished) > 1
    if first.device == "card":
        names = [study.space for study in finished] if several else [first.name]
        command, words = "export", [*names, "--out", str(project.table or DEFAULT_TABLE)]
    elif first.device == "replay" or several:
        command, words = "dashboard", []
    else:
        command, words = "study", list(first.command)
        words[words.index("--device") + 1] = "card"
    words += db_words(shown_db(run.options.db))
    return _next(command, words, WIDTH if several else math.inf)


def after_discovery(out: Path, chips: Collection[Hardware], device: str | None) -> list[str]:
    """`out` holds the spaces, which were seen on these chips.

    >>> after_discovery(Path("found"), [], "sim")
    ['Next: python -m autotune.study found --trials 4 --device sim']
    """
    mistakable = len(out.parts) == 1 and out.name in named_spaces()  # A shipped name comes before a folder.
    words = [str(out.absolute() if mistakable else out)]
    words += ["--trials", "4"] if device else ["--time", "8h"]  # The simulator is not worth a night.
    if len(chips) == 1:
        (chip,) = chips
        words += ["--arch", chip.arch, "--grid", chip.grid]
    if device:
        words += ["--device", device]
    return _next("study", words)


def _next(command: str, words: Sequence[str], width: float = math.inf) -> list[str]:
    return command_lines(["python", "-m", f"autotune.{command}", *words], "Next: ", width)
