"""Merges a model's calls into kernels, and sets each against its roofline."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import TILE_BYTES, Hardware, hardware, tiles
from autotune.model.calls import UNREADABLE, Call, Kernel, Tensor, family_of, label, reason_of, task_of
from autotune.model.intercept import Sighting
from autotune.model.journal import Journal, site_name
from autotune.model.recording import sample_file
from autotune.space.memory import memory
from autotune.space.params import Value

MAX_SITES = 20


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
    """Equal calls. `kernel` is None if they are not tunable, for the `reason` given."""

    summary: Mapping[str, Value]
    reason: str | None = None
    kernel: Kernel | None = None
    builder: str = ""
    hw: Hardware | None = None
    roofline: tuple[float, str] | None = None
    estimate_us: float | None = None
    usage: Usage = field(default_factory=Usage)
    samples: dict[str, Path] = field(default_factory=dict)
    l1_bytes: int | None = None
    file: Path | None = None

    @property
    def calls(self) -> int:
        """Chips run an op side by side, so it counts once."""
        return max(self.usage.calls.values())

    @property
    def measured_us(self) -> float | None:
        """The total on the slowest chip."""
        return max(self.usage.ns.values()) / 1e3 if self.usage.ns else None

    @property
    def measured_each_us(self) -> float | None:
        chip = max(self.usage.ns, key=self.usage.ns.__getitem__, default=None)
        return None if chip is None else self.usage.ns[chip] / self.usage.timed[chip] / 1e3


@dataclass
class Findings:
    items: dict[Any, Finding] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def untunable(self, summary: Mapping[str, Value], reason: str) -> Finding:
        return self.items.setdefault((*summary.items(), reason), Finding(summary, reason))

    def of(self, call: Call, arch: str, grid: str) -> Finding:
        """The finding that this call belongs to."""
        family = family_of(call.function)
        summary = family.summary(call)
        try:
            hw = hardware(arch, grid)
            kernel = family.recognise(call, hw)
            key = (family.BUILDER, hw, kernel.identity)
            if key not in self.items:
                task = task_of(family, kernel, hw)
                figures = task.ask("roofline"), task.estimate(task.complete(kernel.baseline))
                self.items[key] = Finding(summary, None, kernel, family.BUILDER, hw, *figures)
            return self.items[key]
        except (UsageError, *UNREADABLE) as error:
            return self.untunable(summary, reason_of(error))


def read_journal(journal: Journal, samples: bool, l1: bool) -> Findings:
    found = Findings()
    for tally in journal.read().values():
        facts = tally.facts
        sighting = Sighting(*facts["sighting"])
        call = sighting.call(facts.get("result"), facts.get("picked"))
        finding = found.of(call, sighting.arch, sighting.grid)
        finding.usage.add("", site_name(*facts["site"]), None, tally.calls)
        if not finding.kernel or not finding.hw:
            continue
        if l1:
            others = tally.most - _l1_of(call.tensors.values(), finding.hw)
            finding.l1_bytes = max(finding.l1_bytes or 0, others)
        for name, argument in finding.kernel.activations.items():
            if (file := sample_file(journal.folder, facts.get("samples", ""), argument)).exists():
                finding.samples.setdefault(name, file)
    if lacking := [item for item in found.items.values() if samples and item.kernel and not item.samples]:
        found.notes.append(
            f"No sample could be read for {', '.join(label(item.summary) for item in lacking)}."
        )
    return found


def _l1_of(tensors: Iterable[Tensor], hw: Hardware) -> int:
    """What a call's own operands take from each core. Its space holds those already."""
    total = 0
    for tensor in tensors:
        *batch, height, width = (1, 1, *tensor.shape)
        with contextlib.suppress(UsageError):
            count = memory(tensor.memory).l1_tiles(math.prod(batch) * tiles(height), tiles(width), hw)
            total += count * TILE_BYTES[tensor.dtype] * (tensor.layout == "tile")
    return total
