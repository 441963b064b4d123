"""Reads the calls that `recording` left in the journal."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from autotune.errors import UNREADABLE
from autotune.hardware import TILE, TILE_BYTES, Hardware, hardware, tiles
from autotune.model.findings import Finding, Findings, label, reason_of
from autotune.model.journal import Journal, Tally, site_name
from autotune.model.recording import sample_file
from autotune.ops.positions import at_typical_position
from autotune.ops.registry import NO_CONFIG, op_of
from autotune.recipe import Data
from autotune.space.call import Call, TensorSpec
from autotune.space.op import Op
from autotune.space.params import Value

MAX_SPACES = 64  # for the calls of one function from one line, whose arguments may change at every step


@dataclass
class _EqualCalls:
    """The tallies of the calls that have one key, and those of their runs on the device."""

    calls: list[Tally] = field(default_factory=list)
    runs: list[Tally] = field(default_factory=list)

    @property
    def cost(self) -> tuple[int, int, int]:
        """Without a card there is no time, and the count and then the size have to tell."""
        tensors = self.calls[0].facts["call"]["tensors"].values()
        size = sum(math.prod(tensor["shape"]) for tensor in tensors)
        return sum(run.total for run in self.runs), sum(run.calls for run in self.runs), size


def read_journal(journal: Journal, samples: bool, l1: bool, own: Mapping[str, Op]) -> Findings:
    found, tallies = Findings(own), journal.read()
    equal = _equal_calls(tallies)
    found.notes += _leave_out_the_cheapest(equal)
    for calls in equal:
        _move_to_typical_position(calls)
    waited_ns: Counter[str] = Counter()
    for run in (run for calls in equal for run in calls.runs):
        waited_ns[run.facts["runs"]] += run.total
    for key, tally in tallies.items():
        facts = tally.facts
        if "function" not in facts:
            continue
        finding = _finding(found, facts)
        finding.usage.add("", site_name(*facts["site"]), None, tally.calls)
        if not finding.hw:
            continue
        call = Call.from_data(facts["call"])
        finding.waited_us += waited_ns[key] / 1e3
        finding.opened = facts["opened"]
        if l1:
            others = tally.most - _l1_of(call.tensors.values(), finding.hw)
            finding.l1_bytes = max(finding.l1_bytes or 0, others)
        names = finding.view.inputs if finding.view else {}
        for argument in call.tensors:
            if (file := sample_file(journal.folder, facts.get("samples", ""), argument)).exists():
                finding.samples.setdefault(names.get(argument, argument), file)
    if lacking := [item for item in found.items.values() if samples and item.tunable and not item.samples]:
        found.notes.append(
            f"No sample could be read for {', '.join(label(item.summary) for item in lacking)}."
        )
    return found


def _equal_calls(tallies: Mapping[str, Tally]) -> list[_EqualCalls]:
    by_call: dict[str, _EqualCalls] = defaultdict(_EqualCalls)
    by_key = {}
    for key, tally in tallies.items():
        if "call" in tally.facts:
            by_key[key] = by_call[json.dumps([Call.from_data(tally.facts["call"]).key, tally.facts["chip"]])]
            by_key[key].calls.append(tally)
        elif tally.facts.get("runs") in by_key:
            by_key[tally.facts["runs"]].runs.append(tally)
    return list(by_call.values())


def _leave_out_the_cheapest(equal: Sequence[_EqualCalls]) -> list[str]:
    """Make the calls beyond `MAX_SPACES` untunable, and say so for each line."""
    by_line: dict[tuple[str, str], list[_EqualCalls]] = defaultdict(list)
    for calls in sorted(equal, key=lambda calls: calls.cost, reverse=True):
        facts = calls.calls[0].facts
        by_line[facts["function"], site_name(*facts["site"])].append(calls)
    notes = []
    for (function, site), made in by_line.items():
        if left := made[MAX_SPACES:]:
            why = f"only the {MAX_SPACES} costliest calls from one line get a space"
            notes.append(
                f"Left out {len(left):,} of {len(made):,} distinct calls of {function} at {site}: {why}."
            )
            for tally in (tally for calls in left for tally in calls.calls):
                tally.facts = {"function": function, "site": tally.facts["site"], "reason": why}
    return notes


def _move_to_typical_position(equal: _EqualCalls) -> None:
    runs = [(run.facts["positions"], run.calls) for run in equal.runs if run.facts["positions"]]
    for tally in equal.calls:
        if runs and "call" in tally.facts:
            tally.facts["call"] = asdict(at_typical_position(Call.from_data(tally.facts["call"]), runs))


def _finding(found: Findings, facts: Data) -> Finding:
    function = facts["function"]
    summary: Mapping[str, Value] = {"op": function.rpartition(".")[2]}
    if "call" not in facts:
        return found.untunable(summary, function, facts.get("reason", NO_CONFIG))
    try:
        call = Call.from_data(facts["call"])
        summary = op_of(call, found.own.values()).summarise(call)
        return found.of(call, summary, hardware(*facts["chip"]), lost=facts.get("lost", ()))
    except UNREADABLE as error:
        return found.untunable(summary, function, reason_of(error))


def _l1_of(tensors: Iterable[TensorSpec], hw: Hardware) -> int:
    """What a call's own operands take from each core. Its space holds those already."""
    total = 0
    for tensor in tensors:
        *batch, height, width = (1, 1, *tensor.shape)
        tile_bytes, place = TILE_BYTES.get(tensor.dtype, 0), tensor.place()
        if place.shard and place.buffer == "l1":
            total += math.prod(place.shard) * tile_bytes // TILE**2
        elif tensor.layout == "tile":
            total += place.l1_tiles(math.prod(batch) * tiles(height), tiles(width), hw) * tile_bytes
    return total
