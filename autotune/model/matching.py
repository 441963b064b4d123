"""Decides which entry of a table, if any, was tuned for exactly this call.

The table's own look-up decides first, as it does in `tuned`. A family's call that it misses is compared
with the entries field by field. That finds an entry whose baseline was a guess, and one from a table of
format 1, and it says how the nearest entry differs.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from autotune.errors import UNREADABLE
from autotune.hardware import hardware
from autotune.judge.entries import Choice, Entry
from autotune.lookup import Lookup, patch_of
from autotune.model.findings import label, reason_of
from autotune.ops.recognition import Recognised, family_of, recognise
from autotune.ops.registry import op_of
from autotune.recipe import Data, build
from autotune.space.call import Call

NO_ENTRY = "no entry is for this call"
MAX_DIFFERENCES = 3  # with more, an entry is for some other call and not worth naming


class Match(NamedTuple):
    """`status` is `changed`, `kept` (the entry has nothing better), `unmatched` or `failed`."""

    call: str
    chip: str
    status: str
    reason: str = ""
    entry: int | None = None

    def failed(self, reason: str) -> Match:
        return self._replace(status="failed", reason=reason)


def other_chips(entries: Iterable[Entry], matches: Iterable[Match]) -> str | None:
    """Says so if no entry is for a chip that the calls ran on."""
    tuned, seen = {entry.chip for entry in entries}, {match.chip for match in matches if match.chip}
    if tuned and seen and tuned.isdisjoint(seen):
        return f"was tuned for {', '.join(sorted(tuned))} and the device is {', '.join(sorted(seen))}"
    return None


class _Comparison(NamedTuple):
    """How an entry's problem differs from a call, and what to say of it if it is used."""

    entry: Entry
    drop_in: Choice
    differences: list[str]
    caveat: str

    @property
    def precedence(self) -> tuple[bool, bool, float]:
        return bool(self.caveat), not self.entry.provenance.measured, self.drop_in.latency_us or 0


class Matcher:
    """Matches only the entries that count on this `release` of ttnn."""

    def __init__(self, entries: Sequence[Data], release: str) -> None:
        self.entries = [Entry.from_data(entry) for entry in entries]
        self._data = [entry.as_data() for entry in self.entries]
        self._counting = [entry for entry in self.entries if entry.counts_on(release)]
        self._lookup = Lookup([entry.as_data() for entry in self._counting], build)

    def match(self, call: Call, chip: tuple[str, str]) -> tuple[Match, Data]:
        """The verdict, and the keywords to replace."""
        try:
            summary = op_of(call).summarise(call)
        except UNREADABLE:
            summary = {"op": call.name}
        verdict = Match(label(summary), " ".join(chip).strip(), "unmatched", NO_ENTRY)
        if keyed := self._lookup.find(call.key, chip):
            entry, patch = keyed
            return self._matched(verdict, self._data.index(entry), patch), patch
        if not (family := family_of(call.function)):
            return verdict, {}
        try:
            return self._by_fields(verdict, call, recognise(family, call, hardware(*chip)))
        except UNREADABLE as error:
            return verdict._replace(reason=f"no entry has its key, and {reason_of(error)}"), {}

    def _by_fields(self, verdict: Match, call: Call, found: Recognised) -> tuple[Match, Data]:
        compared = [item for entry in self._counting if (item := _compare(entry, found, verdict.chip))]
        if not compared:
            return verdict, {}
        best = min(compared, key=lambda item: (len(item.differences), item.precedence))
        if len(best.differences) > MAX_DIFFERENCES:
            return verdict, {}
        if best.differences:
            return verdict._replace(reason=f"{best.entry.name} is for {'; '.join(best.differences)}"), {}
        index = self.entries.index(best.entry)
        in_use = _same_config(best.drop_in.recipe, found.recipe)
        patch = {} if in_use else patch_of(self._data[index], found.record(call))
        return self._matched(verdict, index, patch, best.caveat), patch

    def _matched(self, verdict: Match, index: int, patch: Data, caveat: str = "") -> Match:
        drop_in = self.entries[index].drop_in
        if not (drop_in and patch):
            return verdict._replace(status="kept", entry=index, reason="no better drop-in config was found")
        bits = "" if drop_in.bit_identical else "accurate, but not bit-identical"
        return verdict._replace(status="changed", entry=index, reason="; ".join(filter(None, [bits, caveat])))


def _compare(entry: Entry, found: Recognised, chip: str) -> _Comparison | None:
    """None unless the entry has a drop-in config for this family."""
    family, facts, drop_in = found.family, entry.provenance, entry.drop_in
    if not drop_in or drop_in.changes or family.table not in drop_in.recipe:
        return None
    try:
        tuned_for = family.comparable(facts.problem, hardware(facts.arch, entry.grid))
    except UNREADABLE:
        return None
    own = family.comparable(found.fields, found.hw)
    if tuned_for is None or own is None:
        return None
    differences = [] if entry.chip == chip else [f"{entry.chip}, not {chip}"]
    differences += [
        f"{name}={tuned_for[name]}, not {own[name]}" for name in own if own[name] != tuned_for[name]
    ]
    if _same_config(entry.baseline.recipe, found.recipe):
        caveat = ""
    elif facts.baseline_source == "inferred":
        caveat = "its baseline was inferred and is not this call's config, so bits and speed may differ"
    elif found.baseline.variant == "default" and "core_grid" in found.fields:
        caveat = "its baseline is what ttnn chose for this call when it was profiled"
    else:
        caveat = ""
        differences.append("a call with another program config")
    return _Comparison(entry, drop_in, differences, caveat)


def _same_config(first: Data, second: Data) -> bool:
    """Of two recipes. The fields say which compute config is in use, whether or not it is passed."""
    return {**first, "compute": None} == {**second, "compute": None}
