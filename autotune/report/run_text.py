"""A run's summary on one screen: a row a kernel, and what to do next."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from autotune.defaults import DEFAULT_TABLE, db_words
from autotune.hardware import Hardware
from autotune.report.rows import WIDTH, command_lines, cut
from autotune.report.study_text import CAVEATS, bits_are_guessed, study_lines
from autotune.report.summary import RunSummary, Summary, TrialSummary
from autotune.space.loader import named_spaces
from autotune.store.location import shown_db
from autotune.tuning.options import Project
from autotune.words import columns

KERNEL_WIDTH = 30
MAX_WARNINGS = 6


class _Row(NamedTuple):
    kernel: str
    drop_in: str = "-"
    best: str = "-"
    needs: str = "-"
    bits: str = "-"
    next: str = "-"


HEADING = _Row("kernel", "drop-in", "best", "the best needs", "bits", "next")


def run_lines(run: RunSummary, details: bool, exported: bool = False) -> Iterator[str]:
    """One study is always shown in detail."""
    studies = run["studies"]
    if details or len(studies) == 1:
        for summary in studies:
            yield from (*study_lines(summary), "")
    if len(studies) > 1:
        yield from _table(run, exported)
        if not details:
            yield from _warnings(run)
    for source, saving in run["saving_us"].items():
        drop_in = run["drop_in_saving_us"].get(source, 0)
        more = f"; {saving:,.1f} us with changes to the model" if round(saving - drop_in, 1) else ""
        yield f"Saving per inference: {drop_in:,.1f} us ({source}) from drop-ins{more}"
    if run["interrupted"]:
        yield "Interrupted. Finished trials are kept, and the same command resumes."
        yield "With --finals it searches no more, and only proves what was found."


def _table(run: RunSummary, exported: bool) -> Iterator[str]:
    rows = [_row(summary, summary["space"] in run["errors"], exported) for summary in run["studies"]]
    studied = {summary["space"] for summary in run["studies"]}
    rows += [_Row(space, next="see the error") for space in run["errors"] if space and space not in studied]
    rows += [_Row(space, next="use a device") for space in run["skipped"]]
    rows = [HEADING, *(row._replace(kernel=cut(row.kernel, KERNEL_WIDTH)) for row in rows)]
    # What the best needs gets the room that the other columns leave.
    room = WIDTH - max(map(len, columns([row._replace(needs="") for row in rows], indent="")))
    yield CAVEATS[run["studies"][0]["device"]]
    yield from columns([row._replace(needs=cut(row.needs, room)) for row in rows], indent="")
    yield "The same command with --details says more of each kernel, and so does the dashboard."


def _row(summary: Summary, failed: bool, exported: bool) -> _Row:
    best = summary["best"]
    if best is None:
        return _Row(summary["space"], next="see the error" if failed else "nothing passed")
    return _Row(
        kernel=summary["space"],
        drop_in=_speedup(summary["best_drop_in"]),
        best=_speedup(best),
        needs="; ".join(best["changes"]) or "nothing",
        bits=_bits(summary, best),
        next="see the error" if failed else _next_steps(summary, best, exported),
    )


def _speedup(trial: TrialSummary | None) -> str:
    if trial is None:
        return "-"
    if trial["is_baseline"]:
        return "none"
    return f"{trial['speedup']:.2f}x" if trial["speedup"] else "no time"


def _bits(summary: Summary, best: TrialSummary) -> str:
    if best["bit_identical"] is None:
        return "-"
    if not best["bit_identical"]:
        return "change"
    return "kept?" if bits_are_guessed(summary, best) else "kept"


def _next_steps(summary: Summary, best: TrialSummary, exported: bool) -> str:
    if summary["repairing"]:
        return "repair the model"
    if summary["device"] != "card":
        return "run on a card"
    if not summary["finals_run"]:
        return "run --finals"
    if best["is_baseline"]:
        return "nothing to do"
    if best["changes"]:
        return "edit the model"
    return "exported" if exported else "export"


def _warnings(run: RunSummary) -> Iterator[str]:
    lines = [
        f"{summary['space']}: the model's own call is inaccurate ({summary['baseline']['reason']})"
        for summary in run["studies"]
        if summary["repairing"] and summary["baseline"]
    ]
    spaces_of: dict[str, list[str]] = {}
    for summary in run["studies"]:
        for warning in summary["warnings"]:
            spaces_of.setdefault(warning, []).append(summary["space"])
    lines += [f"{', '.join(spaces)}: {warning}" for warning, spaces in spaces_of.items()]
    yield from (cut(f"Warning, {line}") for line in lines[:MAX_WARNINGS])
    if len(lines) > MAX_WARNINGS:
        yield f"{len(lines) - MAX_WARNINGS} more warnings are in the details."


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
