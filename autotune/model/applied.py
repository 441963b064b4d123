"""What `apply` did to a model's calls."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from autotune.judge.entries import Entry, first_chip
from autotune.lookup import unproved
from autotune.model.journal import Journal, site_name
from autotune.recipe import Data
from autotune.words import columns, printable

HEADINGS = {
    "changed": "Matched, and given the tuned config",
    "kept": "Matched, and left as they are",
    "failed": "Matched, but ttnn refused the tuned config, so the model's own ran",
    "unmatched": "Not matched, and left alone",
}
DRY_RUN = "Matched, and left alone in this dry run"


class Match(NamedTuple):
    """`status` is `changed`, `kept` (the entry has nothing better), `unmatched` or `failed`."""

    call: str
    chip: str
    status: str
    reason: str = ""
    entry: int | None = None
    overflowed_l1: bool = False

    def failed(self, reason: str, overflowed_l1: bool = False) -> Match:
        return self._replace(status="failed", reason=reason, overflowed_l1=overflowed_l1)


def other_chips(entries: Iterable[Entry], matches: Iterable[Match]) -> str | None:
    """Says so if no entry is for a chip that the calls ran on."""
    tuned, seen = {entry.chip for entry in entries}, {match.chip for match in matches if match.chip}
    if tuned and seen and tuned.isdisjoint(seen):
        return f"was tuned for {', '.join(sorted(tuned))} and the device is {', '.join(sorted(seen))}"
    return None


class AppliedCall(TypedDict):
    """What became of one kind of call. `entry` is the name of the entry that it matched."""

    call: str
    chip: str
    status: str
    reason: str
    entry: str | None
    calls: int
    sites: list[str]


class Applied:
    """The outcome of a run with a table."""

    def __init__(self, table: str | Path, entries: Sequence[Entry], dry_run: bool) -> None:
        self._table, self._entries, self.dry_run = table, entries, dry_run
        self.chip = first_chip(entries)
        self.calls: list[AppliedCall] = []
        self._verdicts: list[Match] = []
        self._ttnn: str | None = None

    @property
    def entries(self) -> list[Data]:
        """As the table's JSON holds them."""
        return [entry.as_data() for entry in self._entries]

    def read(self, journal: Journal) -> None:
        merged: dict[Match, AppliedCall] = {}
        for tally in journal.read().values():
            verdict, self._ttnn = Match(*tally.facts["verdict"]), tally.facts["ttnn"]
            if verdict not in merged:
                call, chip, status, reason, index, _ = verdict
                entry = None if index is None else self._entries[index].name
                merged[verdict] = AppliedCall(
                    call=call, chip=chip, status=status, reason=reason, entry=entry, calls=0, sites=[]
                )
            row = merged[verdict]
            row["calls"] += tally.calls
            row["sites"] = list(dict.fromkeys([*row["sites"], site_name(*tally.facts["site"])]))
        self._verdicts, self.calls = list(merged), list(merged.values())

    @property
    def changed_calls(self) -> int:
        """How many calls ran with another config than the model's."""
        return 0 if self.dry_run else sum(row["calls"] for row in self.calls if row["status"] == "changed")

    @property
    def unused_entries(self) -> list[str]:
        return [entry.name for entry in self._unused]

    @property
    def estimated_entries(self) -> list[str]:
        """Those that matched and whose times were not measured on a card."""
        return [entry.name for entry in self._used if not entry.provenance.measured]

    @property
    def problems(self) -> list[str]:
        """Why the run was no trial of the table."""
        found = []
        if mismatch := other_chips(self._entries, self._verdicts):
            found.append(f"The table {mismatch}, so nothing was applied.")
        if failed := [str(row["entry"]) for row in self.calls if row["status"] == "failed"]:
            found.append(
                f"ttnn refused the config of {', '.join(failed)}. If it did not fit in L1, tune again with "
                "the --reserve-l1 that `discover --l1` gives."
            )
        return found

    @property
    def _used(self) -> list[Entry]:
        matched = {verdict.entry for verdict in self._verdicts}
        return [entry for index, entry in enumerate(self._entries) if index in matched]

    @property
    def _unused(self) -> list[Entry]:
        used = self._used
        return [entry for entry in self._entries if entry not in used]

    def as_data(self) -> Data:
        names = ("calls", "changed_calls", "unused_entries", "estimated_entries", "problems", "dry_run")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        total = sum(row["calls"] for row in self.calls)
        matched = sum(row["calls"] for row in self.calls if row["entry"] is not None)
        lines = [f"{matched:,} of {total:,} calls matched; {self.changed_calls:,} ran with a tuned config."]
        headings = {**HEADINGS, "changed": DRY_RUN} if self.dry_run else HEADINGS
        for status, heading in headings.items():
            if rows := [_cells(row) for row in self.calls if row["status"] == status]:
                lines += [f"{heading}:", *columns(rows)]
        if unused := [self._why_unused(entry) for entry in self._unused]:
            lines += ["Unused entries:", *columns(unused)]
        return printable("\n".join([*lines, *self._cautions()]))

    def _cautions(self) -> Iterator[str]:
        if self.estimated_entries:
            yield f"Times estimated, not measured, so perhaps no faster: {', '.join(self.estimated_entries)}."
        if unchecked := [entry.name for entry in self._used if not entry.releases]:
            yield f"Never checked on ttnn, so compare the outputs: {', '.join(unchecked)}."
        if self._ttnn and (warning := unproved(self.entries, self._ttnn, self._table)):
            yield warning

    def _why_unused(self, entry: Entry) -> list[str]:
        reason = "matched no call" if entry.drop_in else "has no drop-in config"
        if self._ttnn and not entry.counts_on(self._ttnn):
            reason = f"is for ttnn {', '.join(entry.releases)}"
        return [f"{entry.name} ({entry.chip})", reason]


def _cells(row: AppliedCall) -> list[str]:
    note = ": ".join(filter(None, (row["entry"], row["reason"])))
    return [f"{row['calls']:,} x", row["call"], row["sites"][0], note]
