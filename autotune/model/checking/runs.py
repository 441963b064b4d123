"""What one run of the model showed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from autotune.device.failures import SIMULATOR_LIMIT, overflows_l1
from autotune.errors import AutotuneError
from autotune.judge.entries import Entry
from autotune.model.checking.command import Ending
from autotune.model.checking.hook import PULSE, SEEN
from autotune.model.checking.outputs import PLAINLY_WRONG, Difference, ModelGate, TensorRead
from autotune.model.intercept import Journal
from autotune.model.substitution import Served
from autotune.store.whole_model import ModelTime


@dataclass(frozen=True)
class Fault:
    """`kind` is a verdict of `Check`. `entry` is set where the run itself shows who is guilty."""

    kind: str
    reason: str
    entry: Entry | None = None
    beyond_the_simulator: bool = False


class ModelRun(Served):
    """A run with `entries`, and what later runs with them added. Counters go by an entry's number.

    `executions` and the times include traces' replays, and leave out the eager calls that warmed them up.
    """

    def __init__(self, folder: Path, entries: Sequence[Entry], ending: Ending, number: int) -> None:
        """From the journals that the hook left in the folder."""
        applied, seen, pulse = Journal(folder), Journal(folder / SEEN), folder / SEEN / PULSE
        super().__init__(tuple(entries), applied)
        self.ending, self.number = ending, number
        self.imported_ttnn, self.has_gaps = applied.begun, applied.has_gaps or seen.has_gaps
        words = pulse.read_text().split() if pulse.exists() else []
        # The device is card, sim or mock. A run that made no call names neither.
        self.release, self.device = (None, None, *words)[-2:]
        self.reads: list[TensorRead] = []
        self.begun, self.eager_ns = Counter[int](), Counter[int | None]()
        self.replays = self.replayed_ns = 0
        self.replayed = set(self.throughout)  # the entries whose time cannot be told apart, as in a trace
        self.work = Counter[str]()  # how often each distinct call or trace ran, if timed
        self.differences: list[Difference] = []  # of each run, from one without a table
        self.time: ModelTime | None = None  # once it has been measured, as are the next two
        self.own_times: dict[int, ModelTime] = {}  # of the calls of entries in no trace
        self.other_time: ModelTime | None = None  # of all else
        self.executions.update(self.throughout)
        tallies = seen.read()
        warm_up = {key for tally in tallies.values() for key in tally.facts.get("warm_up", ())}
        for key, tally in tallies.items():
            if "work" in tally.facts:
                self.work[tally.facts["work"]] += tally.calls
            match tally.facts:
                case {"read": site, "error": error} if not ending.failure:
                    raise AutotuneError(f"The tensor that is read at {site} could not be kept: {error}")
                case {"read": site, "file": file, "id": [reader, _]}:
                    self.reads.append(TensorRead(site, reader, Path(file)))
                case {"begun": entry}:
                    self.begun[entry] += tally.calls
                case {"eager": entry} if key not in warm_up:
                    self.eager_ns[entry] += tally.total
                case {"trace": captured}:
                    self.replayed.update(captured)
                    self.replays += tally.calls
                    self.replayed_ns += tally.total
        self.begun.update(dict.fromkeys(self.narrowing | self.throughout, 0))

    @property
    def device_us(self) -> float:
        return (self.eager_ns.total() + self.replayed_ns) / 1e3

    @property
    def difference(self) -> Difference:
        """That of the worst run."""
        found = self.differences or [Difference()]
        return max(found, key=lambda item: (PLAINLY_WRONG.spent(item), item.differing))

    @property
    def breakdown(self) -> Fault | None:
        """A fault that no gate forgives."""
        for match in self.calls:
            if match.status == "failed" and match.entry is not None:
                kind = "l1_clash" if match.overflowed_l1 else "refused"
                return Fault(kind, f"ttnn refused it: {match.reason}", self.entries[match.entry])
        ending = self.ending
        if ending.hung:
            return Fault("hang", str(ending.failure))
        if ending.failure:
            kind = "l1_clash" if overflows_l1(ending.log) else "crash"
            beyond = bool(SIMULATOR_LIMIT.search(ending.log)) and self.device == "sim"
            return Fault(kind, ending.failure + ending.last_lines, beyond_the_simulator=beyond)
        return None

    def fault(self, gate: ModelGate) -> Fault | None:
        """Its breakdown, or else the first of its runs whose outputs miss the gate."""
        breaches = map(gate.for_entries(self.matched("changed")).breach, self.differences)
        return self.breakdown or next((Fault("differs", breach) for breach in breaches if breach), None)

    @property
    def reached(self) -> list[Entry]:
        """The entries that a call began with."""
        return [self.entries[index] for index in sorted(self.begun)]

    @property
    def unfinished(self) -> list[Entry]:
        """The entries in whose calls the run ended."""
        return [self.entries[index] for index, calls in self.begun.items() if calls > self.returned[index]]

    @property
    def unused(self) -> list[Entry]:
        """The entries of recorded calls that the run would have served, had the model made those calls."""
        chips, used = {match.chip for match in self.calls}, {match.entry for match in self.calls}
        return [
            entry
            for index, entry in enumerate(self.entries)
            if index not in used and entry.provenance.call and entry.drop_in
            if entry.chip in chips and entry.counts_on(str(self.release))
        ]

    def calls_of(self, entry: Entry) -> int:
        """Those that ran with its config."""
        ours = "changed", self.entries.index(entry)
        return sum(n for match, n in self.calls.items() if (match.status, match.entry) == ours)

    @property
    def predicted_us(self) -> float | None:
        savings = [saving for saving in map(self.saving_us, self.matched("changed")) if saving is not None]
        return sum(savings) if savings else None

    def saving_us(self, entry: Entry) -> float | None:
        """What the call's own times say that this entry saves in the run."""
        return entry.drop_in.saving_us(self.executions[self.entries.index(entry)]) if entry.drop_in else None
