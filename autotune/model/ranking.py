"""A model's kernels by time and by distance from the roofline, as data and as text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from autotune.model.findings import Finding, label
from autotune.words import columns

MOST_ROOM = 10  # kernels in the second ranking


def ranked(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """Longest first. Shares and distances are of measured times if there are any, and else of estimates."""
    findings = list(findings)
    measured = any(item.measured_us is not None for item in findings)

    def each(item: Finding) -> float | None:
        return item.measured_each_us if measured else item.estimate_us

    def total(item: Finding) -> float | None:
        return item.measured_us if measured else item.estimate_us and item.estimate_us * item.calls

    whole = sum(total(item) or 0 for item in findings)
    rows = []
    for item in sorted(findings, key=lambda item: (-(total(item) or 0), -item.calls)):
        time, one = total(item), each(item)
        roofline, bound = item.roofline or (None, None)
        fraction = roofline / one if roofline and one else None
        rows.append(
            {
                **item.summary,
                "function": item.function,
                "label": label(item.summary),
                "calls": item.calls,
                "device_time_us": item.measured_us,
                "estimated_time_us": None if measured else time,
                "time_source": None if time is None else "measured" if measured else "estimated",
                "share": time / whole if time is not None and whole else None,
                "roofline_us": roofline,
                "bound": bound,
                "roofline_fraction": fraction,
                "above_roofline_us": time * max(0, 1 - fraction) if time and fraction else None,
                "tunable": item.tunable,
                "reason": item.reason,
                "arch": item.hw and item.hw.arch,
                "grid": item.hw and item.hw.grid,
                "fields": item.recognised and item.recognised.fields,
                "baseline": item.baseline and {"variant": item.baseline.variant, **item.baseline.params},
                "sites": list(item.usage.sites),
                "l1_bytes": item.l1_bytes,
                "space": item.file and str(item.file),
            }
        )
    return rows


def render(rows: Sequence[dict[str, Any]]) -> list[str]:
    measured = any(row["time_source"] == "measured" for row in rows)
    unit = "measured us" if measured else "estimated us"
    tunable, others = ([row for row in rows if row["tunable"] is wanted] for wanted in (True, False))
    lines: list[str] = []

    def table(title: str, heading: list[str], body: list[list[str]]) -> None:
        if body:
            lines.extend([title, *columns([heading, *body]), ""])

    def name(row: dict[str, Any]) -> str:
        return Path(row["space"]).stem if row["space"] else row["label"]

    def lead(row: dict[str, Any]) -> list[str]:
        time = _us(row["device_time_us"] if measured else row["estimated_time_us"])
        return [name(row), f"{row['calls']:,}", time, _percent(row["share"])]

    def where(row: dict[str, Any]) -> str:
        more = len(row["sites"]) - 1
        return "".join(row["sites"][:1]) + (f" and {more} more" if more > 0 else "")

    share = _percent(sum(row["share"] or 0 for row in tunable))
    table(
        f"Tunable, by time ({share} of the device time):"
        if measured
        else "Tunable, by time (estimated; nothing was measured):",
        ["op", "calls", unit, "share", "config", "where" * any(row["sites"] for row in tunable)],
        [[*lead(row), row["baseline"]["variant"], where(row)] for row in tunable],
    )
    distant = sorted(
        (row for row in tunable if row["above_roofline_us"]), key=lambda row: -row["above_roofline_us"]
    )
    table(
        "By distance from the roofline" + (f" (the first {MOST_ROOM}):" if len(distant) > MOST_ROOM else ":"),
        ["op", f"{unit} above it", "reaches", "bound by"],
        [
            [name(row), _us(row["above_roofline_us"]), _percent(row["roofline_fraction"]), row["bound"]]
            for row in distant[:MOST_ROOM]
        ],
    )
    table(
        "Not tunable:",
        ["op", "calls", unit, "share", "why"],
        [
            [*lead(row), row["reason"] + (f" ({where(row)})" if row["sites"] and not measured else "")]
            for row in others
        ],
    )
    return lines


def _us(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}"


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
