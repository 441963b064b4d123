"""Decides which entry of a table, if any, was tuned for exactly this call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from autotune.errors import UsageError
from autotune.hardware import Hardware, hardware
from autotune.model.calls import UNREADABLE, Call, Family, Kernel, family_of, label, reason_of, task_of
from autotune.tables.file import Entry

MAX_DIFFERENCES = 3  # with more, an entry is for some other call and not worth naming


class Verdict(NamedTuple):
    """`status` is `changed`, `kept` (the entry has nothing better), `unmatched` or `failed`."""

    call: str
    chip: str
    status: str
    reason: str = ""
    entry: int | None = None

    def failed(self, reason: str) -> Verdict:
        return self._replace(status="failed", reason=reason)


def chip_of(entry: Entry) -> str:
    return f"{entry['provenance']['arch']} {entry['grid']}"


def judge(
    call: Call, arch: str, grid: str, entries: Sequence[Entry]
) -> tuple[Verdict, Kernel | None, Hardware | None]:
    family = family_of(call.function)
    verdict = Verdict(label(family.summary(call)), f"{arch} {grid}".strip(), "unmatched")
    try:
        hw = hardware(arch, grid)
        kernel = family.recognise(call, hw)
        return _choose(verdict, family, kernel, hw, entries), kernel, hw
    except (UsageError, *UNREADABLE) as error:
        return verdict._replace(reason=f"not tunable: {reason_of(error)}"), None, None


def _choose(
    verdict: Verdict, family: Family, kernel: Kernel, hw: Hardware, entries: Sequence[Entry]
) -> Verdict:
    task = task_of(family, kernel, hw)
    in_use = _without_compute(task.recipe(task.complete(kernel.baseline)))
    own = family.comparable(kernel.fields, hw) or {}
    matches: list[tuple[Any, ...]] = []
    misses: list[tuple[int, str]] = []
    for index, entry in enumerate(entries):
        facts, drop_in = entry["provenance"], entry["drop_in"]
        if not drop_in or drop_in["changes"] or family.TABLE not in drop_in["recipe"]:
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
        elif family.chose_itself(kernel):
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
        return verdict._replace(
            reason=nearest if 0 < count <= MAX_DIFFERENCES else "no entry is for this call"
        )
    _, index, caveat = min(matches)
    recipe = entries[index]["drop_in"]["recipe"]
    if recipe == entries[index]["baseline"]["recipe"] or _without_compute(recipe) == in_use:
        return verdict._replace(status="kept", entry=index, reason="no better drop-in config was found")
    bits = "" if entries[index]["drop_in"].get("bit_identical") else "accurate, but not bit-identical"
    return verdict._replace(status="changed", entry=index, reason="; ".join(filter(None, [bits, caveat])))


def _without_compute(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """The fields say which compute config is in use, whether or not it is passed."""
    return {key: item for key, item in recipe.items() if key != "compute"}
