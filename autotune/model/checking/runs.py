"""What one run of the model showed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from autotune.errors import AutotuneError
from autotune.judge.entries import Entry
from autotune.model.checking.command import Ending
from autotune.model.checking.hook import PULSE, SEEN
from autotune.model.checking.outputs import Difference, ModelGate, TensorRead
from autotune.model.journal import Journal
from autotune.model.matching import Match
from autotune.store.whole_model import ModelTime


@dataclass(frozen=True)
class Fault:
    """`kind` is a verdict of `Check`. `entry` is set where the run itself shows who is guilty."""

    kind: str
    reason: str
    entry: Entry | None = None


@dataclass
class ModelRun:
    """A run with `entries`. `calls` counts what was done to each kind; `executions` adds traces' replays."""

    entries: Sequence[Entry]
    ending: Ending
    imported_ttnn: bool
    device: str | None  # card, sim or mock; None if it made no call
    reads: list[TensorRead] = field(default_factory=list)
    device_us: float = 0.0
    calls: Counter[Match] = field(default_factory=Counter)
    executions: Counter[int | None] = field(default_factory=Counter)  # by entry
    difference: Difference = field(default_factory=Difference)  # from a run without a table
    time: ModelTime | None = None  # once it has been measured

    @classmethod
    def read(cls, folder: Path, entries: Sequence[Entry], ending: Ending) -> ModelRun:
        """From the journals that the hook left in the folder."""
        applied, pulse = Journal(folder), folder / SEEN / PULSE
        kinds = pulse.read_text().split() if pulse.exists() else []
        run = cls(tuple(entries), ending, applied.begun, kinds[-1] if kinds else None)
        entry_of = {}
        for key, tally in applied.read().items():
            match = Match(*tally.facts["verdict"])
            run.calls[match] += tally.calls
            run.executions[match.entry] += tally.calls
            entry_of[key] = match.entry
        for tally in Journal(folder / SEEN).read().values():
            facts = tally.facts
            if "error" in facts and not ending.failure:
                raise AutotuneError(
                    f"The tensor that is read at {facts['read']} could not be kept: {facts['error']}"
                )
            if "digest" in facts:
                run.reads.append(
                    TensorRead(facts["read"], facts["id"][0], folder / SEEN / f"{facts['digest']}.npy")
                )
            for key in facts.get("trace") or ():  # Its capture was counted as one execution.
                run.executions[entry_of.get(key)] += tally.calls - 1
            run.device_us += tally.most / 1e3
        return run

    def fault(self, gate: ModelGate) -> Fault | None:
        for match in self.calls:
            if match.status == "failed" and match.entry is not None:
                kind = "l1_clash" if "L1" in match.reason else "refused"
                return Fault(kind, f"ttnn refused it: {match.reason}", self.entries[match.entry])
        ending = self.ending
        if ending.hung:
            return Fault("hang", str(ending.failure))
        if ending.failure:
            kind = "l1_clash" if "clash with L1 buffers" in ending.log else "crash"
            return Fault(kind, ending.failure + ending.last_lines)
        breach = gate.breach(self.difference)
        return Fault("differs", breach) if breach else None

    def matched(self, *statuses: str) -> list[Entry]:
        used = {match.entry for match in self.calls if match.status in statuses}
        return [entry for index, entry in enumerate(self.entries) if index in used]

    def calls_of(self, entry: Entry) -> int:
        """Those that ran with its config."""
        ours = "changed", self.entries.index(entry)
        return sum(n for match, n in self.calls.items() if (match.status, match.entry) == ours)

    @property
    def slower(self) -> bool:
        """Whether the entries lose time beyond doubt."""
        return self.time is not None and self.time.saving_high_us < 0

    @property
    def changed_calls(self) -> int:
        return sum(map(self.calls_of, self.entries))

    @property
    def predicted_us(self) -> float | None:
        savings = [saving for saving in map(self.saving_us, self.matched("changed")) if saving is not None]
        return sum(savings) if savings else None

    def saving_us(self, entry: Entry) -> float | None:
        """What the kernel's own times say that this entry saves in the run."""
        if entry.drop_in is None:
            return None
        return entry.drop_in.saving_us(self.executions[self.entries.index(entry)])
