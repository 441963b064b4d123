"""A model's kernels by time and by distance from the roofline, as data and as text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from autotune.model.findings import Finding, label
from autotune.words import columns

MOST_DISTANT = 10  # kernels in the second ranking


@dataclass(frozen=True)
class RankedOp:
    """Its times are measured if any in the ranking is, and else estimated. `whole_us` is their sum."""

    finding: Finding
    measured: bool
    whole_us: float = 0.0

    @property
    def name(self) -> str:
        return self.finding.file.stem if self.finding.file else label(self.finding.summary)

    @property
    def time_us(self) -> float | None:
        """Of all its calls."""
        if self.measured:
            return self.finding.measured_us
        return self.finding.estimate_us and self.finding.estimate_us * self.finding.calls

    @property
    def time_source(self) -> str | None:
        if self.time_us is None:
            return None
        return "measured" if self.measured else "estimated"

    @property
    def share(self) -> float | None:
        return self.time_us / self.whole_us if self.time_us is not None and self.whole_us else None

    @property
    def bound(self) -> str | None:
        return self.finding.roofline[1] if self.finding.roofline else None

    @property
    def roofline_fraction(self) -> float | None:
        each_us = self.finding.measured_each_us if self.measured else self.finding.estimate_us
        return self.finding.roofline[0] / each_us if self.finding.roofline and each_us else None

    @property
    def above_roofline_us(self) -> float | None:
        fraction = self.roofline_fraction
        return self.time_us * max(0, 1 - fraction) if self.time_us and fraction else None

    def as_json(self) -> dict[str, object]:
        finding, baseline = self.finding, self.finding.baseline
        return {
            **finding.summary,
            "function": finding.function,
            "label": label(finding.summary),
            "calls": finding.calls,
            "device_time_us": finding.measured_us,
            "estimated_time_us": None if self.measured else self.time_us,
            "time_source": self.time_source,
            "share": self.share,
            "roofline_us": finding.roofline and finding.roofline[0],
            "bound": self.bound,
            "roofline_fraction": self.roofline_fraction,
            "above_roofline_us": self.above_roofline_us,
            "tunable": finding.tunable,
            "reason": finding.reason,
            "arch": finding.hw and finding.hw.arch,
            "grid": finding.hw and finding.hw.grid,
            "fields": finding.view and finding.view.fields,
            "baseline": baseline and {"variant": baseline.variant, **baseline.params},
            "sites": list(finding.usage.sites),
            "l1_bytes": finding.l1_bytes,
            "space": finding.file and str(finding.file),
        }


def ranked(findings: Iterable[Finding]) -> list[RankedOp]:
    """The longest comes first."""
    findings = list(findings)
    measured = any(finding.measured_us is not None for finding in findings)
    whole_us = sum(RankedOp(finding, measured).time_us or 0 for finding in findings)
    ops = (RankedOp(finding, measured, whole_us) for finding in findings)
    return sorted(ops, key=lambda op: (-(op.time_us or 0), -op.finding.calls))


def render(ops: Sequence[RankedOp]) -> list[str]:
    measured = any(op.measured for op in ops)
    unit = "measured us" if measured else "estimated us"
    tunable = [op for op in ops if op.finding.tunable]
    others = [op for op in ops if not op.finding.tunable]
    return [*_by_time(tunable, unit, measured), *_by_distance(tunable, unit), *_not_tunable(others, unit)]


def _by_time(ops: Sequence[RankedOp], unit: str, measured: bool) -> list[str]:
    share = _percent(sum(op.share or 0 for op in ops))
    remark = f"{share} of the device time" if measured else "estimated; nothing was measured"
    heading = ["op", "calls", unit, "share", "config", "where" if any(map(_where, ops)) else ""]
    body = [[*_figures(op), baseline.variant, _where(op)] for op in ops if (baseline := op.finding.baseline)]
    return _table(f"Tunable, by time ({remark}):", heading, body)


def _by_distance(ops: Sequence[RankedOp], unit: str) -> list[str]:
    distant = sorted((op for op in ops if op.above_roofline_us), key=lambda op: -(op.above_roofline_us or 0))
    remark = f" (the first {MOST_DISTANT})" if len(distant) > MOST_DISTANT else ""
    body = [
        [op.name, _us(op.above_roofline_us), _percent(op.roofline_fraction), str(op.bound)]
        for op in distant[:MOST_DISTANT]
    ]
    heading = ["op", f"{unit} above it", "reaches", "bound by"]
    return _table(f"By distance from the roofline{remark}:", heading, body)


def _not_tunable(ops: Sequence[RankedOp], unit: str) -> list[str]:
    body = []
    for op in ops:
        place = f" ({_where(op)})" if _where(op) and not op.measured else ""
        body.append([*_figures(op), f"{op.finding.reason}{place}"])
    return _table("Not tunable:", ["op", "calls", unit, "share", "why"], body)


def _table(title: str, heading: list[str], body: list[list[str]]) -> list[str]:
    return [title, *columns([heading, *body]), ""] if body else []


def _figures(op: RankedOp) -> list[str]:
    return [op.name, f"{op.finding.calls:,}", _us(op.time_us), _percent(op.share)]


def _where(op: RankedOp) -> str:
    first, *others = op.finding.usage.sites or [""]
    return f"{first} and {len(others)} more" if others else first


def _us(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}"


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
