"""The hook of `apply`: puts a table's drop-in configs into the calls that they were tuned for."""

from __future__ import annotations

import contextlib
import json
import sys
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from autotune.device.failures import gist, overflows_l1
from autotune.errors import UNREADABLE
from autotune.judge.entries import Entry, first_chip
from autotune.lookup import (
    Lookup,
    call_with,
    chip_of,
    counts_on,
    misfits,
    plain,
    release_of,
    signature_of,
    unproved,
)
from autotune.model.findings import label
from autotune.model.intercept import Journal, Observer, TtnnFunction, scratch_folder, site_name
from autotune.ops.call_spaces import op_of, shipped
from autotune.recipe import Data, build
from autotune.space.call import Call
from autotune.space.rewrite import difference
from autotune.words import columns, printable

ENTRIES = "entries.json"
MAX_DIFFERENCES = 3  # with more, an entry is for some other call and not worth naming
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


def start(ttnn: Any, folder: str, dry_run: bool) -> contextlib.ExitStack:
    substitute = Substitute(ttnn, folder, dry_run)
    return substitute.observer.intercept(substitute, substitute.functions)


def leave_entries(folder: Path, entries: Sequence[Entry]) -> None:
    """Beside a journal, where the hook finds them."""
    (folder / ENTRIES).write_text(json.dumps([entry.as_data() for entry in entries]))


@contextlib.contextmanager
def prepared(table: str | Path, dry_run: bool) -> Iterator[tuple[Journal, Applied]]:
    """A journal with the table's entries beside it, and an outcome that is filled in at the end."""
    from autotune.tables.file import Table  # The model's processes have no use for the database's libraries.

    entries = Table.read(Path(table)).entries
    with scratch_folder() as folder:
        leave_entries(folder, entries)
        journal, outcome = Journal(folder), Applied(table, entries, dry_run)
        try:
            yield journal, outcome
        finally:
            outcome.read(journal)


@contextlib.contextmanager
def applied(table: str | Path, *, dry_run: bool = False, quiet: bool = False) -> Iterator[Applied]:
    """Within the block, the ttnn calls that match an exported table run its drop-in configs.

        with autotune.applied("tuned_configs.py") as outcome:
            result = model(x)
        assert outcome.changed_calls

    The outcome is filled in when the block ends, and printed to standard error unless `quiet`. With
    `dry_run` the calls are matched and not changed.
    """
    import ttnn

    with prepared(table, dry_run) as (journal, outcome), start(ttnn, str(journal.folder), dry_run):
        yield outcome
    if not quiet:
        print(outcome, file=sys.stderr)


@dataclass
class _Decision:
    verdict: Match
    keywords: dict[str, Any] = field(default_factory=dict)
    keys: dict[tuple[str, int], str] = field(default_factory=dict)  # in the journal, by call site


class Substitute:
    """Stands around `functions`: those that an op knows, and those of the entries in the folder."""

    def __init__(self, ttnn: Any, folder: str, dry_run: bool) -> None:
        self.observer, self._journal, self._dry_run = Observer(ttnn), Journal.begin(folder), dry_run
        self._release = release_of(ttnn)
        self._entries: list[Data] = json.loads(Path(folder, ENTRIES).read_text())
        self.functions = [name for op in shipped() for name in op.functions]
        self.functions += [pattern["function"] for entry in self._entries for pattern in entry["patterns"]]
        self._lookup = Lookup(
            [entry for entry in self._entries if counts_on(entry["releases"], self._release)], build
        )
        self._decisions: dict[Hashable, _Decision] = {}
        self.serving = threading.local()  # `entry` is the number of the one that changes the call in hand

    def __call__(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        arguments = self.observer.named(name, args, kwargs)
        try:
            seen = name, signature_of(arguments)
            if seen not in self._decisions:
                self._decisions[seen] = self._decide(name, arguments)
        except Exception:
            # Arguments that cannot be read match nothing, and ttnn says what is wrong with them.
            return function(*args, **kwargs)
        decision, refusal = self._decisions[seen], None
        self.serving.entry = decision.verdict.entry if decision.keywords else None
        if decision.keywords and not self._dry_run:
            try:
                result = call_with(function, self.observer.positional(name), args, kwargs, decision.keywords)
            except RuntimeError as error:  # A config that fits alone may not fit beside the model's tensors.
                refusal = decision.verdict.failed(gist(error), overflows_l1(str(error)))
            else:
                self._count(decision)
                return result
        result = function(*args, **kwargs)
        if refusal:
            decision = self._decisions[seen] = _Decision(refusal)
        self._count(decision)
        return result

    def _decide(self, name: str, arguments: dict[str, Any]) -> _Decision:
        call, chip = self.observer.call(name, arguments), chip_of(arguments)
        verdict = Match(_label(call), " ".join(chip).strip(), "unmatched")
        entry = self._lookup.find(call.key, chip, guessing=True)
        if entry is None:
            return _Decision(verdict._replace(reason=self._why_unmatched(call, verdict.chip)))
        verdict = verdict._replace(entry=self._entries.index(entry))
        try:
            keywords = self._lookup.keywords(entry)
        except Exception as error:
            return _Decision(verdict.failed(f"this ttnn cannot build the config: {gist(error)}"))
        if not keywords:
            return _Decision(verdict._replace(status="kept", reason="no better drop-in config was found"))
        caveats = [] if entry["drop_in"].get("bit_identical") else ["accurate, but not bit-identical"]
        if self._lookup.find(call.key, chip) is None:
            caveats.append(
                "its baseline was inferred and is not this call's config, so bits and speed may differ"
            )
        return _Decision(verdict._replace(status="changed", reason="; ".join(caveats)), keywords)

    def _why_unmatched(self, call: Call, chip: str) -> str:
        arguments, near = plain(call.key["arguments"]), []
        for entry, pattern in self._lookup.patterns.get(call.function, ()):
            tuned_on = f"{entry['provenance']['arch']} {entry['grid']}"
            differences = [] if tuned_on == chip else [f"{tuned_on}, not {chip}"]
            differences += [
                difference(pattern, name, arguments.get(name)) for name in misfits(pattern, arguments)
            ]
            if len(differences) <= MAX_DIFFERENCES:
                near.append((len(differences), f"{entry['name']} is for {'; '.join(differences)}"))
        return min(near)[1] if near else "no entry is for this call"

    def _count(self, decision: _Decision) -> None:
        site = self.observer.site()
        if site not in decision.keys:
            facts = {"verdict": decision.verdict, "site": site, "ttnn": self._release}
            decision.keys[site] = self._journal.define(facts)
        self._journal.count(decision.keys[site])


def _label(call: Call) -> str:
    try:
        return label(op_of(call).summarise(call))
    except UNREADABLE:
        return call.name
