"""The hook of `apply`: puts a table's drop-in configs into the calls that they were tuned for."""

import contextlib
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from autotune.constants import Constants
from autotune.device.failures import gist, overflows_l1
from autotune.errors import UNREADABLE
from autotune.judge.entries import Entry, first_chip
from autotune.model import intercept
from autotune.model.findings import label
from autotune.model.intercept import TRACES, Journal, Observer, TtnnFunction, scratch_folder, site_name
from autotune.model.setting import LOG, KnobLog, entry_of_knobs, leave_knobs
from autotune.ops.call_spaces import op_of, shipped
from autotune.placed import in_dram
from autotune.recipe import Data
from autotune.serving import Decision, Server, release_of, unproved
from autotune.space.call import Call
from autotune.words import columns, printable

ENTRIES = "entries.json"
HEADINGS = {
    "changed": "Matched, and given the tuned config",
    "kept": "Matched, and left as they are",
    "failed": "Matched, but ttnn refused the tuned config, so the model's own ran",
    "unmatched": "Not matched, and left alone",
}
GUESSED = "its baseline was inferred and is not this call's config, so bits and speed may differ"
DRY_RUN = "Matched, and left alone in this dry run"
IN_JSON = ("calls", "changed_calls", "unused_entries", "estimated_entries", "problems", "dry_run", "knobs")


class Match(NamedTuple):
    """`status` is `changed`, `kept` (the entry has nothing better), `unmatched` or `failed`."""

    call: str
    chip: str
    status: str
    reason: str = ""
    entry: int | None = None
    overflowed_l1: bool = False


class Served:
    """What became of a model's calls with these `entries`. The sets hold entries' numbers.

    calls: how often the device ran each: at every replay of a trace, and then not for its capture or warm-up.
    executions, returned: by an entry's number, how often its calls ran so, and came back to Python.
    bypassing: the sites of calls that have a tuned config and miss it in a model that uses its table.
    narrowing: those that narrowed a weight, and so changed the model even if no call followed.
    throughout: the knobs and the placements that took effect. They act once, on the whole run.
    release: of its ttnn, if it made a call that a table could change.
    """

    def __init__(self, entries: Sequence[Entry], journal: Journal) -> None:
        self.entries, self.knobs = entries, KnobLog(journal.folder)
        self.calls = Counter[Match]()
        self.executions, self.returned = Counter[int | None](), Counter[int | None]()
        self.narrowing, self.throughout = set[int](), set[int]()
        self.sites: dict[Match, list[str]] = {}
        self.bypassing: dict[Match, list[str]] = {}
        self.release: str | None = None
        ran = intercept.times_run(tallies := journal.read())
        uses_table = any(tally.facts.get("uses_table") for tally in tallies.values())
        for key, tally in tallies.items():
            self.release = tally.facts.get("ttnn", self.release)
            match tally.facts:
                case {"narrowing": number}:
                    self.narrowing.add(number)
                case {"placement": number}:
                    self.throughout.add(number)
                case {"verdict": verdict, "site": site, "through_table": through_table}:
                    self.calls[match := Match(*verdict)] += ran[key]
                    self.executions[match.entry] += ran[key]
                    self.returned[match.entry] += tally.calls
                    self.sites.setdefault(match, []).append(site_name(*site))
                    if uses_table and match.status == "changed" and not through_table:
                        self.bypassing.setdefault(match, []).append(site_name(*site))
        if self.knobs.set and not self.knobs.withdrawn:
            self.throughout.update(number for number, entry in enumerate(self.entries) if entry.constants)
        for number in self.narrowing | self.throughout:
            self.calls[Match("", "", "changed", entry=number)] = 0

    def matched(self, *statuses: str) -> list[Entry]:
        used = {match.entry for match in self.calls if match.status in statuses}
        return [entry for number, entry in enumerate(self.entries) if number in used]

    @property
    def changed_calls(self) -> int:
        return sum(calls for match, calls in self.calls.items() if match.status == "changed")

    @property
    def other_chips(self) -> str | None:
        """Says so if no entry is for a chip that the calls ran on."""
        tuned, seen = {entry.chip for entry in self.entries}, {match.chip for match in self.calls} - {""}
        words = f"was tuned for {', '.join(sorted(tuned))} and the device is {', '.join(sorted(seen))}"
        return words if tuned and seen and tuned.isdisjoint(seen) else None

    def rows(self, sites: Mapping[Match, Sequence[str]]) -> list[Data]:
        """Of the calls that have these sites."""
        return [
            {
                **{name: getattr(match, name) for name in ("call", "chip", "status", "reason")},
                "entry": None if match.entry is None else self.entries[match.entry].name,
                "calls": self.calls[match],
                "sites": list(dict.fromkeys(places)),
            }
            for match, places in sites.items()
        ]


class Applied:
    """The outcome of a run with a table. Its `problems` say why the run was no trial of the table."""

    def __init__(self, table: str | Path, entries: Sequence[Entry], journal: Journal, dry_run: bool) -> None:
        self._table, self.entries, self._journal, self.dry_run = table, entries, journal, dry_run
        self.chip = first_chip(entries)
        self.read()

    def read(self) -> None:
        served = Served(self.entries, self._journal)
        self._ttnn, self._used = served.release, served.matched(*HEADINGS)
        self.calls = served.rows(served.sites)
        self.changed_calls = 0 if self.dry_run else served.changed_calls
        self.unused_entries = [entry.name for entry in self.entries if entry not in self._used]
        self.estimated_entries = [entry.name for entry in self._used if not entry.provenance.measured]
        self.knobs = {name: knob["value"] for entry in self._used for name, knob in entry.constants.items()}
        self.problems: list[str] = []
        if served.other_chips:
            self.problems.append(f"The table {served.other_chips}, so nothing was applied.")
        if served.knobs.set and served.knobs.withdrawn:
            self.problems.append(f"The model may have read some knobs, although {served.knobs.withdrawn}.")
        if failed := ", ".join(entry.name for entry in served.matched("failed")):
            remedy = "If it did not fit in L1, tune again with the --reserve-l1 that `discover --l1` gives."
            self.problems.append(f"ttnn refused the config of {failed}. {remedy}")

    def as_data(self) -> Data:
        return {name: getattr(self, name) for name in IN_JSON}

    def __str__(self) -> str:
        return printable("\n".join(self._lines()))

    def _lines(self) -> Iterator[str]:
        total = sum(row["calls"] for row in self.calls)
        matched = sum(row["calls"] for row in self.calls if row["entry"] is not None)
        yield f"{matched:,} of {total:,} calls matched; {self.changed_calls:,} ran with a tuned config."
        yield from (f"Set {name} to {value!r}." for name, value in self.knobs.items() if value is not None)
        if any(entry.placement for entry in self._used) and not self.dry_run:
            yield "Kept the results that the table names in L1."
        for status, heading in ({**HEADINGS, "changed": DRY_RUN} if self.dry_run else HEADINGS).items():
            if rows := [cells(row) for row in self.calls if row["status"] == status]:
                yield from (f"{heading}:", *columns(rows))
        if unused := [self._why_unused(entry) for entry in self.entries if entry not in self._used]:
            yield from ("Unused entries:", *columns(unused))
        if self.estimated_entries:
            yield f"Times estimated, not measured, so perhaps no faster: {', '.join(self.estimated_entries)}."
        if unchecked := [entry.name for entry in self._used if not entry.releases]:
            yield f"Never checked on ttnn, so compare the outputs: {', '.join(unchecked)}."
        entries = [entry.as_data() for entry in self.entries]
        if self._ttnn and (warning := unproved(entries, self._ttnn, self._table)):
            yield warning

    def _why_unused(self, entry: Entry) -> list[str]:
        reason = "matched no call" if entry.drop_in else "has no drop-in config"
        reason = "its knobs were not set" if entry.constants else reason
        if self._ttnn and not entry.counts_on(self._ttnn):
            reason = f"is for ttnn {', '.join(entry.releases)}"
        return [f"{entry.name} ({entry.chip})", reason]


def cells(row: Mapping[str, Any]) -> list[str]:
    note = ": ".join(filter(None, (row["entry"], row["reason"])))
    return [f"{row['calls']:,} x", row["call"], row["sites"][0], note]


def start(ttnn: Any, folder: str, dry_run: bool) -> contextlib.ExitStack:
    return Substitute(ttnn, folder, dry_run).install()


def leave_entries(folder: Path, entries: Sequence[Entry], dry_run: bool = False, release: str = "") -> None:
    """Beside a journal. A model may read its knobs before the hook learns its `release` of ttnn."""
    (folder / ENTRIES).write_text(json.dumps([entry.as_data() for entry in entries]))
    if (knobs := entry_of_knobs(entries)) and not dry_run and (not release or knobs.counts_on(release)):
        leave_knobs(folder, knobs.constants, knobs.releases)


@contextlib.contextmanager
def prepared(table: str | Path, dry_run: bool) -> Iterator[tuple[Journal, Applied]]:
    """A journal with the table's entries beside it, and an outcome that is filled in at the end."""
    from autotune.tables.file import Table  # The model's processes have no use for the database's libraries.

    entries = Table.read(Path(table)).entries
    with scratch_folder() as folder:
        leave_entries(folder, entries, dry_run)
        outcome = Applied(table, entries, journal := Journal(folder), dry_run)
        try:
            yield journal, outcome
        finally:
            outcome.read()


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
        knobs = entry_of_knobs(entry for entry in outcome.entries if entry.counts_on(release_of(ttnn)))
        wanted = knobs.constants if knobs and not dry_run else {}
        with contextlib.closing(Constants(wanted, journal.folder / LOG)):
            yield outcome
    if not quiet:
        print(outcome, file=sys.stderr)


class Substitute(Server):
    """A table's server that also stands around the functions that an op knows, and keeps a journal."""

    def __init__(self, ttnn: Any, folder: str, dry_run: bool) -> None:
        self.observer, self._journal, self._dry_run = Observer(ttnn), Journal.begin(folder), dry_run
        self._entries: list[Data] = json.loads(Path(folder, ENTRIES).read_text())
        for entry in self._entries:
            if dry_run and entry["drop_in"]:  # Its calls are matched with their weights as they are.
                entry["drop_in"]["rewrite"].pop("narrowed", None)
        super().__init__(ttnn, self._entries)
        self._tunable = [name for op in shipped() for name in op.functions]
        self._tunable += [pattern["function"] for entry in self._entries for pattern in entry["patterns"]]
        self.functions += self._tunable
        for name in (*self.positional, *self._tunable):
            self.positional[name] = self.positional.get(name) or self.observer.positional(name)
        self.stands_by_for = ()  # It is a hook itself.
        self._matches: dict[Decision, Match] = {}
        self._replays = intercept.Replays(self._journal)
        # Stands around all the ops of a call, and is told the number of any entry that changes it.
        self.watch: Callable[..., Any] = lambda name, function, args, kwargs, entry: function(*args, **kwargs)

    def install(self) -> contextlib.ExitStack:
        undo = self.observer.silencing_tables(self.functions)
        undo.enter_context(super().install())
        undo.enter_context(self.observer.intercept(self._replays.follow, TRACES))
        return undo

    def serve(self, name: str, decision: Decision, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        def served(*args: Any, **kwargs: Any) -> Any:
            if self._dry_run:
                return function(*args, **kwargs)
            return Server.serve(self, name, decision, function, args, kwargs)

        if (match := self._matches.get(decision)) is None:
            return served(*args, **kwargs)
        result = self.watch(name, served, args, kwargs, match.entry if decision.run else None)
        if error := decision.refusal:
            is_too_large = overflows_l1(str(error))
            match = match._replace(status="failed", reason=gist(error), overflowed_l1=is_too_large)
        through = self.observer.comes_through_a_table()
        facts = {"verdict": match, "site": self.observer.site(), "ttnn": self.release}
        key = self._journal.note(**facts, through_table=through, uses_table=through or self.shared.used)
        self._replays.note(decision, key)
        return result

    def upload(self, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        tensor, inside = function(*args, **kwargs), self.observer.outermost
        with inside("reading"), inside("operating"), inside("following"):  # None of it is the model's doing.
            tensor, entry = self.narrow(tensor, args, kwargs)
        if entry:
            self._journal.note(narrowing=self._entries.index(entry))
        return tensor

    def decide(self, name: str, key: Data, chip: tuple[str, str], guessing: bool = True) -> Decision:
        decision: Decision = super().decide(name, key, chip, guessing)
        if decision.placement:
            key = in_dram(key)
            self._journal.note(placement=self._entries.index(decision.placement), ttnn=self.release)
        if name not in self._tunable:
            return decision
        entry, status, remarks = decision.entry, "changed", []
        if entry is None:
            status, remarks = "unmatched", [self.lookup.miss(key, chip)]
        elif not decision.run:
            status, remarks = "kept", ["no better drop-in config was found"]
        else:
            if not entry["drop_in"].get("bit_identical"):
                remarks.append("accurate, but not bit-identical")
            if self.lookup.find(key, chip) is None:
                remarks.append(GUESSED)
        number, call = entry and self._entries.index(entry), Call.from_key(key)
        try:
            named = label(op_of(call).summarise(call))
        except UNREADABLE:
            named = call.name
        self._matches[decision] = Match(named, " ".join(chip).strip(), status, "; ".join(remarks), number)
        return decision
