"""What `apply` did to a model's calls."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from autotune.errors import UsageError
from autotune.model.journal import Journal, site_name
from autotune.model.matching import Match, chip_of
from autotune.recipe import Data
from autotune.words import columns, printable

HEADINGS = {
    "changed": "Matched, and given the tuned config",
    "kept": "Matched, and left as they are",
    "failed": "Matched, but ttnn refused the tuned config, so the model's own ran",
    "unmatched": "Not matched, and left alone",
}


class Applied:
    """`calls` has a dict for each kind of call: `call`, `calls`, `status`, `entry`, `reason` and `sites`."""

    def __init__(self, entries: Sequence[Data], dry_run: bool) -> None:
        try:
            self._labels = [f"{entry['name']} ({chip_of(entry)})" for entry in entries]
            self._sources = [entry["provenance"]["latency_source"] for entry in entries]
        except (KeyError, TypeError) as error:
            raise UsageError(f"The table is damaged ({error!r}). Restore it, or export it again.") from None
        self.entries, self.dry_run = entries, dry_run
        self.calls: list[dict[str, Any]] = []
        self._verdicts: list[Match] = []
        self._ttnn: str | None = None

    def read(self, journal: Journal) -> None:
        merged: dict[Match, dict[str, Any]] = {}
        for tally in journal.read().values():
            verdict, self._ttnn = Match(*tally.facts["verdict"]), tally.facts["ttnn"]
            entry = None if verdict.entry is None else self.entries[verdict.entry]["name"]
            row = merged.setdefault(verdict, {**verdict._asdict(), "entry": entry, "calls": 0, "sites": []})
            row["calls"] += tally.calls
            row["sites"] = list(dict.fromkeys([*row["sites"], site_name(*tally.facts["site"])]))
        self._verdicts, self.calls = list(merged), list(merged.values())

    @property
    def changed_calls(self) -> int:
        """How many calls ran with another config than the model's."""
        return 0 if self.dry_run else sum(row["calls"] for row in self.calls if row["status"] == "changed")

    @property
    def unused_entries(self) -> list[str]:
        return [entry["name"] for index, entry in enumerate(self.entries) if index not in self._used]

    @property
    def estimated_entries(self) -> list[str]:
        """Those that matched and whose times were not measured on a card."""
        return [self.entries[index]["name"] for index in self._used if self._sources[index] != "measured"]

    @property
    def problems(self) -> list[str]:
        """Why the run was no trial of the table."""
        tuned, seen = {chip_of(entry) for entry in self.entries}, {v.chip for v in self._verdicts if v.chip}
        found = []
        if seen and tuned and not seen & tuned:
            chips = (", ".join(sorted(names)) for names in (tuned, seen))
            found.append(
                "The table was tuned for {} and the device is {}, so nothing was applied.".format(*chips)
            )
        if failed := [row["entry"] for row in self.calls if row["status"] == "failed"]:
            found.append(
                f"ttnn refused the config of {', '.join(failed)}. If it did not fit in L1, tune again with "
                "the --reserve-l1 that `discover --l1` gives."
            )
        return found

    @property
    def _used(self) -> list[int]:
        return sorted({verdict.entry for verdict in self._verdicts if verdict.entry is not None})

    def as_data(self) -> dict[str, Any]:
        names = ("calls", "changed_calls", "unused_entries", "estimated_entries", "problems", "dry_run")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        total = sum(row["calls"] for row in self.calls)
        matched = sum(row["calls"] for row in self.calls if row["entry"] is not None)
        lines = [f"{matched:,} of {total:,} calls matched; {self.changed_calls:,} ran with a tuned config."]
        for status, heading in HEADINGS.items():
            rows = [
                [
                    f"{row['calls']:,} x",
                    row["call"],
                    row["sites"][0],
                    ": ".join(filter(None, (row["entry"], row["reason"]))),
                ]
                for row in self.calls
                if row["status"] == status
            ]
            if rows:
                dry = self.dry_run and status == "changed"
                lines += [f"{'Matched, and left alone in this dry run' if dry else heading}:", *columns(rows)]
        if unused := [index for index in range(len(self.entries)) if index not in self._used]:
            why = {True: "matched no call", False: "has no drop-in config"}
            rows = [[self._labels[index], why[bool(self.entries[index].get("drop_in"))]] for index in unused]
            lines += ["Unused entries:", *columns(rows)]
        return printable("\n".join([*lines, *self._cautions()]))

    def _cautions(self) -> Iterator[str]:
        used = {self.entries[index]["name"]: self.entries[index]["provenance"] for index in self._used}
        versions = {name: facts.get("ttnn_version") for name, facts in used.items()}
        for words, names in {
            "Times estimated, not measured, so perhaps no faster": self.estimated_entries,
            "Never checked on ttnn, so compare the outputs": [name for name in used if not versions[name]],
            f"Checked on another ttnn than {self._ttnn}, so run `verify`": [
                name for name in used if self._ttnn and versions[name] not in (None, self._ttnn)
            ],
        }.items():
            if names:
                yield f"{words}: {', '.join(names)}."
