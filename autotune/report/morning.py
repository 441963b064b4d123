"""A run's summary on one screen: a row a kernel, and what to do next."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from autotune.report.summary import RunSummary, Summary, TrialSummary
from autotune.report.text import CAVEATS, study_lines
from autotune.words import columns

WIDTH = 100
MAX_WARNINGS = 6
HEADING = ("kernel", "drop-in", "best", "the best needs", "bits", "next")


def run_lines(run: RunSummary, details: bool, exported: bool = False) -> Iterator[str]:
    """One study is always shown in detail."""
    studies = run["studies"]
    if details or len(studies) == 1:
        for summary in studies:
            yield from (*study_lines(summary), "")
    if len(studies) > 1:
        yield from _table(run, exported)
        yield from () if details else _warnings(run)
    for source, saving in run["saving_us"].items():
        drop_in = run["drop_in_saving_us"].get(source, 0)
        more = f"; {saving:,.1f} us with changes to the model" if round(saving - drop_in, 1) else ""
        yield f"Saving per inference: {drop_in:,.1f} us ({source}) from drop-ins{more}"
    if run["interrupted"]:
        yield "Interrupted. Finished trials are kept, and the same command resumes."
        yield "With --finals it searches no more, and only proves what was found."


def _table(run: RunSummary, exported: bool) -> Iterator[str]:
    rows = [_row(summary, summary["space"] in run["errors"], exported) for summary in run["studies"]]
    shown = {summary["space"] for summary in run["studies"]}
    rows += [
        (space, "-", "-", "-", "-", "see the error")
        for space in run["errors"]
        if space and space not in shown
    ]
    rows += [(space, "-", "-", "-", "-", "use a device") for space in run["skipped"]]
    narrow = [(_cut(row[0], 30), *row[1:]) for row in rows]
    room = WIDTH - max(map(len, columns([(*row[:3], "", *row[4:]) for row in (HEADING, *narrow)], indent="")))
    yield CAVEATS[run["studies"][0]["device"]]
    yield from columns([(*row[:3], _cut(row[3], room), *row[4:]) for row in (HEADING, *narrow)], indent="")
    yield "The same command with --details says more of each kernel, and so does the dashboard."


def _row(summary: Summary, failed: bool, exported: bool) -> tuple[str, ...]:
    best, drop_in = summary["best"], summary["best_drop_in"]
    if best is None:
        return summary["space"], "-", "-", "-", "-", "see the error" if failed else "nothing passed"
    needs = "; ".join(best["changes"]) or "nothing"
    return (
        summary["space"],
        _speedup(drop_in),
        _speedup(best),
        needs,
        _bits(summary, best),
        _next(summary, best, failed, exported),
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
    return "kept?" if summary["checked_on"] == "emulation" and not best["is_baseline"] else "kept"


def _next(summary: Summary, best: TrialSummary, failed: bool, exported: bool) -> str:
    if failed:
        return "see the error"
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
    yield from (_cut(f"Warning, {line}", WIDTH) for line in lines[:MAX_WARNINGS])
    if len(lines) > MAX_WARNINGS:
        yield f"{len(lines) - MAX_WARNINGS} more warnings are in the details."


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else textwrap.fill(text, width - 3).partition("\n")[0] + "..."
