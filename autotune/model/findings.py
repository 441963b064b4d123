"""Merges a model's equal calls, and sets each against its roofline."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from autotune.errors import UNREADABLE, UsageError
from autotune.hardware import Hardware
from autotune.ops.call_spaces import BASELINE, call_space, calls_of, op_of, read_view
from autotune.ops.profile_rows import require_whole
from autotune.recipe import Data
from autotune.space.call import Call, Untunable
from autotune.space.declare import Baseline
from autotune.space.op import Op, View
from autotune.space.params import Value
from autotune.space.task import Task
from autotune.words import columns

MAX_SITES = 20
MOST_DISTANT = 10  # ops in the second ranking


@dataclass
class Usage:
    """How often calls ran and for how long, by chip, and where they came from."""

    calls: Counter[str] = field(default_factory=Counter)
    timed: Counter[str] = field(default_factory=Counter)
    ns: dict[str, float] = field(default_factory=dict)
    sites: dict[str, None] = field(default_factory=dict)

    def add(self, chip: str, site: str, ns: float | None, calls: int = 1) -> None:
        self.calls[chip] += calls
        if ns is not None:
            self.timed[chip] += 1
            self.ns[chip] = self.ns.get(chip, 0) + ns
        if site and len(self.sites) < MAX_SITES:
            self.sites[site] = None

    def merge(self, other: Usage) -> None:
        self.calls += other.calls
        self.timed += other.timed
        self.ns.update({chip: self.ns.get(chip, 0) + ns for chip, ns in other.ns.items()})
        self.sites = dict.fromkeys([*self.sites, *other.sites][:MAX_SITES])


@dataclass
class Finding:
    """Equal calls. They are tunable unless there is a `reason`.

    recorded: the distinct calls. One view can stand for several that are spelled differently.
    op: where the user's own op tunes them, its `place:name`.
    profiled: whether they were pieced together from a profile's rows.
    opened: the keywords of `Space` that say how the device was opened.
    estimate_us: their space's own estimate of one call.
    general: the general estimates of one call, each with the number of calls that it is for.
    waited_us: for a card, while they were recorded. It is rough, and only says what to tune first.
    """

    summary: Mapping[str, Value]
    function: str | None
    reason: str | None = None
    hw: Hardware | None = None
    identity: str = ""
    recorded: list[Call] = field(default_factory=list)
    view: View | None = None
    op: str | None = None
    profiled: bool = False
    roofline: tuple[float, str] | None = None
    estimate_us: float | None = None
    general: Counter[float] = field(default_factory=Counter)
    waited_us: float = 0.0
    opened: Data = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    samples: dict[str, Path] = field(default_factory=dict)
    l1_bytes: int | None = None
    file: Path | None = None

    @property
    def tunable(self) -> bool:
        return self.reason is None

    @property
    def baseline(self) -> Baseline:
        return self.view.baseline if self.view else Baseline(BASELINE, source="model")

    @property
    def calls(self) -> int:
        """Chips run an op side by side, so it counts once."""
        return max(self.usage.calls.values())

    @property
    def cost_us(self) -> float:
        """The best guess at the time of all its calls, or 0."""
        return self.waited_us or self.calls * (self.estimated_each_us or 0.0)

    @property
    def estimated_each_us(self) -> float | None:
        """A profile's times lack the gap between ops, and so do the estimates beside them."""
        if self.hw and self.estimate_us and self.estimate_us > self.hw.op_gap_us:
            return self.estimate_us - (self.hw.op_gap_us if self.profiled else 0)
        calls = self.general.total()
        return sum(us * count for us, count in self.general.items()) / calls if calls else None

    @property
    def measured_us(self) -> float | None:
        """The total on the slowest chip. A call with no time counts as the mean of the others."""
        usage = self.usage
        totals = (ns / usage.timed[chip] * usage.calls[chip] / 1e3 for chip, ns in usage.ns.items())
        return max(totals, default=None)

    @property
    def measured_each_us(self) -> float | None:
        chip = max(self.usage.ns, key=self.usage.ns.__getitem__, default=None)
        return None if chip is None else self.usage.ns[chip] / self.usage.timed[chip] / 1e3

    def note(self, call: Call) -> None:
        """Keep a call, or if it is known, the worse of the two paddings."""
        for index, known in enumerate(self.recorded):
            if known.digest == call.digest or not self.view:
                self.recorded[index] = known.with_padding_of(call)
                return
        self.recorded.append(call)


@dataclass
class Findings:
    """`own` has the user's ops, by `place:name`."""

    own: Mapping[str, Op] = field(default_factory=dict)
    items: dict[Hashable, Finding] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _by_call: dict[Hashable, Finding] = field(default_factory=dict)

    def untunable(self, summary: Mapping[str, Value], function: str | None, reason: str) -> Finding:
        return self.items.setdefault((*summary.items(), function, reason), Finding(summary, function, reason))

    def of(self, call: Call, summary: Mapping[str, Value], hw: Hardware, profiled: bool = False) -> Finding:
        """The finding that this call belongs to."""
        try:
            finding = self._by_call.get((hw, *_digests(call))) or self._meet(call, summary, hw, profiled)
        except UNREADABLE as error:
            return self.untunable(summary, call.function, reason_of(error))
        is_only_fields = profiled and finding.view and finding.view.whole  # No more of a row is sure.
        if not is_only_fields:
            finding.note(call)
        return finding

    def _meet(self, call: Call, summary: Mapping[str, Value], hw: Hardware, profiled: bool) -> Finding:
        op, view = op_of(call, self.own.values()), None
        # ttnn ran a recorded call, whatever a view makes of it. A row that makes no sense may be damaged.
        with suppress(*((Untunable,) if profiled else UNREADABLE)):
            view = read_view(op, call, hw)
        if view and view.whole:
            told = json.dumps([view.fields, view.baseline.variant, view.baseline.params], sort_keys=True)
            key = f"{view.builder.__name__} {hw.arch} {hw.grid} {told}"
        else:
            key = f"call_space {hw.arch} {hw.grid} {_text(replace(call, prepared={}))}"
            if key in self.items and self.items[key].recorded[0].prepared != call.prepared:
                key += _text(call)
        if key not in self.items:
            if profiled and view and view.whole:
                space = view.space()
            else:
                if profiled:
                    require_whole(call)
                if not call.outputs:
                    raise Untunable("it returns no tensor")
                space = call_space(call, op=op, arch=hw.arch, grid=hw.grid)
            task = Task(space, hw)
            place = next((place for place, item in self.own.items() if item is op), None)
            finding = Finding(summary, call.function, None, hw, key, view=view, op=place)
            finding.roofline = task.ask("roofline")
            finding.estimate_us = task.estimate(task.complete(task.ask("baseline")))
            self.items[key] = finding
        self._by_call |= {(hw, *_digests(alias)): self.items[key] for alias in calls_of(call, op)}
        return self.items[key]


def label(summary: Mapping[str, Value]) -> str:
    """
    >>> label({"op": "linear", "batch": 1, "m": 192, "k": 1280, "n": 5120})
    'linear 192x1280x5120'
    """
    sizes = (str(size) for name, size in summary.items() if name != "op" and (name, size) != ("batch", 1))
    return f"{summary['op']} {'x'.join(sizes)}".strip()


def reason_of(error: Exception) -> str:
    if isinstance(error, UsageError):
        return str(error).rstrip(".")
    return f"its arguments could not be read ({type(error).__name__}: {error})"


def _digests(call: Call) -> list[str]:
    return [item.digest for item in (call, *call.prepared.values())]


def _text(call: Call) -> str:
    """Equal for equal calls whose weights were prepared alike."""
    return json.dumps(call.key, sort_keys=True) + "".join(map(_text, call.prepared.values()))


class RankedOp:
    """Its times are of all its calls. They are `measured` if any in the ranking is, and else estimated."""

    def __init__(self, finding: Finding, measured: bool) -> None:
        self.finding, self.measured = finding, measured
        self.name = finding.file.stem if finding.file else label(finding.summary)
        self.estimated_us = finding.estimated_each_us and finding.estimated_each_us * finding.calls
        self.time_us = finding.measured_us if measured else self.estimated_us
        source = "measured" if measured else "estimated"
        self.time_source = None if self.time_us is None else source
        self.share: float | None = None  # of the whole ranking's time
        self.roofline_us = finding.roofline[0] if finding.roofline else None
        self.bound = finding.roofline[1] if finding.roofline else None
        each_us = finding.measured_each_us if measured else finding.estimate_us
        self.reaches = reaches = self.roofline_us / each_us if self.roofline_us and each_us else None
        self.above_roofline_us = self.time_us * max(0, 1 - reaches) if self.time_us and reaches else None

    def as_json(self) -> Data:
        finding, baseline = self.finding, self.finding.baseline
        figures = "time_source", "share", "roofline_us", "bound", "above_roofline_us"
        facts = "function", "calls", "tunable", "reason", "l1_bytes"
        return {
            **finding.summary,
            **{name: getattr(finding, name) for name in facts},
            "label": label(finding.summary),
            "device_time_us": finding.measured_us,
            "estimated_time_us": self.estimated_us,
            **{name: getattr(self, name) for name in figures},
            "roofline_fraction": self.reaches,
            "arch": finding.hw and finding.hw.arch,
            "grid": finding.hw and finding.hw.grid,
            "fields": finding.view and finding.view.fields,
            "baseline": {"variant": baseline.variant, **baseline.params} if finding.tunable else None,
            "sites": list(finding.usage.sites),
            "space": finding.file and str(finding.file),
        }


def ranked(findings: Collection[Finding]) -> list[RankedOp]:
    """The longest comes first."""
    measured = any(finding.measured_us is not None for finding in findings)
    ops = [RankedOp(finding, measured) for finding in findings]
    whole_us = sum(op.time_us or 0 for op in ops)
    for op in ops:
        op.share = op.time_us / whole_us if op.time_us is not None and whole_us else None
    return sorted(ops, key=lambda op: (-(op.time_us or 0), -op.finding.calls))


def render(ops: Sequence[RankedOp]) -> Iterator[str]:
    measured = any(op.measured for op in ops)
    unit = "measured us" if measured else "estimated us"
    heading = ["op", "calls", unit, "share", *(["estimated us"] if measured else [])]
    tunable = [op for op in ops if op.finding.tunable]
    share = _percent(sum(op.share or 0 for op in tunable))
    remark = f"{share} of the device time" if measured else "estimated; nothing was measured"
    body = [[*_figures(op), op.finding.baseline.variant, _where(op)] for op in tunable]
    where = "where" if any(map(_where, tunable)) else ""
    yield from _table(f"Tunable, by time ({remark}):", [*heading, "config", where], body)
    yield from _by_distance(tunable, unit)
    body = [[*_figures(op), _why_not(op)] for op in ops if not op.finding.tunable]
    yield from _table("Not tunable:", [*heading, "why"], body)


def _why_not(op: RankedOp) -> str:
    place = f" ({_where(op)})" if _where(op) and not op.measured else ""
    return f"{op.finding.reason}{place}"


def _by_distance(ops: Sequence[RankedOp], unit: str) -> list[str]:
    distant = sorted((op for op in ops if op.above_roofline_us), key=lambda op: -(op.above_roofline_us or 0))
    remark = f" (the first {MOST_DISTANT})" if len(distant) > MOST_DISTANT else ""
    body = [[op.name, _us(op.above_roofline_us), _percent(op.reaches), str(op.bound)] for op in distant]
    heading = ["op", f"{unit} above it", "reaches", "bound by"]
    return _table(f"By distance from the roofline{remark}:", heading, body[:MOST_DISTANT])


def _table(title: str, heading: list[str], body: list[list[str]]) -> list[str]:
    return [title, *columns([heading, *body]), ""] if body else []


def _figures(op: RankedOp) -> list[str]:
    beside = [_us(op.estimated_us)] if op.measured else []
    return [op.name, f"{op.finding.calls:,}", _us(op.time_us), _percent(op.share), *beside]


def _where(op: RankedOp) -> str:
    first, *others = op.finding.usage.sites or [""]
    return f"{first} and {len(others)} more" if others else first


def _us(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}"


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
