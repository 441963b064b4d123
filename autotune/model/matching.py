"""Decides which entry of a table, if any, was tuned for exactly this call.

The call's key decides, as it does in the table's own `tuned`. The entries of hand-written spaces and
of profiles have no key, so a family's calls are also compared with those field by field.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from autotune.errors import UsageError
from autotune.hardware import Hardware, hardware
from autotune.lookup import patch_of
from autotune.model.findings import label, reason_of
from autotune.ops.family import Family
from autotune.ops.recognition import UNREADABLE, family_of, recognise
from autotune.ops.registry import op_of
from autotune.recipe import Data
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


def chip_of(entry: Data) -> str:
    return f"{entry['provenance']['arch']} {entry['grid']}"


def match(
    call: Call, chip: tuple[str, str], entries: Sequence[Data], keyed: tuple[Data, Data] | None
) -> tuple[Match, Data]:
    """The verdict, and the keywords to replace. `keyed` is what the lookup by key found."""
    try:
        summary = op_of(call).summarise(call)
    except (UsageError, *UNREADABLE):
        summary = {"op": call.name}
    verdict = Match(label(summary), " ".join(chip).strip(), "unmatched", NO_ENTRY)
    if keyed:
        entry, patch = keyed
        return _matched(verdict, entries, entries.index(entry), patch), patch
    family = family_of(call.function)
    try:
        return _by_fields(verdict, family, call, hardware(*chip), entries) if family else (verdict, {})
    except (UsageError, *UNREADABLE) as error:
        return verdict._replace(reason=f"no entry has its key, and {reason_of(error)}"), {}


def _matched(verdict: Match, entries: Sequence[Data], index: int, patch: Data, caveat: str = "") -> Match:
    if not patch:
        return verdict._replace(status="kept", entry=index, reason="no better drop-in config was found")
    bits = "" if entries[index]["drop_in"].get("bit_identical") else "accurate, but not bit-identical"
    return verdict._replace(status="changed", entry=index, reason="; ".join(filter(None, [bits, caveat])))


def _by_fields(
    verdict: Match, family: Family, call: Call, hw: Hardware, entries: Sequence[Data]
) -> tuple[Match, Data]:
    found = recognise(family, call, hw)
    in_use = _without_compute(found.recipe)
    own = family.comparable(found.fields, hw) or {}
    matches: list[tuple[Any, ...]] = []
    misses: list[tuple[int, str]] = []
    for index, entry in enumerate(entries):
        facts, drop_in = entry["provenance"], entry["drop_in"]
        if not drop_in or drop_in["changes"] or family.table not in drop_in["recipe"]:
            continue
        try:
            tuned_for = family.comparable(facts["problem"], hardware(facts["arch"], entry["grid"]))
        except (UsageError, *UNREADABLE):
            tuned_for = None
        if tuned_for is None:
            continue
        differences = [
            f"{name}={tuned_for[name]}, not {own[name]}" for name in own if own[name] != tuned_for[name]
        ]
        if chip_of(entry) != verdict.chip:
            differences.insert(0, f"{chip_of(entry)}, not {verdict.chip}")
        if _without_compute(entry["baseline"]["recipe"]) == in_use:
            caveat = ""
        elif facts["baseline_source"] == "inferred":
            caveat = "its baseline was inferred and is not this call's config, so bits and speed may differ"
        elif found.baseline.variant == "default" and "core_grid" in found.fields:
            caveat = "its baseline is what ttnn chose for this call when it was profiled"
        else:
            differences.append("a call with another program config")
        if differences:
            misses.append((len(differences), f"{entry['name']} is for {'; '.join(differences)}"))
        else:
            rank = bool(caveat), facts["latency_source"] != "measured", drop_in.get("latency_us") or 0
            matches.append((rank, index, caveat))
    if not matches:
        count, nearest = min(misses, default=(0, ""))
        return verdict._replace(reason=nearest if 0 < count <= MAX_DIFFERENCES else NO_ENTRY), {}
    _, index, caveat = min(matches)
    same = _without_compute(entries[index]["drop_in"]["recipe"]) == in_use
    patch = {} if same else patch_of(entries[index], found.record(call))
    return _matched(verdict, entries, index, patch, caveat), patch


def _without_compute(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """The fields say which compute config is in use, whether or not it is passed."""
    return {key: item for key, item in recipe.items() if key != "compute"}
