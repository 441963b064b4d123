"""The model as a test: how it does with any set of entries, against how it does with none."""

from __future__ import annotations

import itertools
import math
import shutil
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from autotune.device.cards import present_cards
from autotune.errors import AutotuneError, UsageError
from autotune.judge.entries import Entry
from autotune.model.checking.command import Command, Durations, Ending, Run
from autotune.model.checking.outputs import Difference, Gate, Read, compare
from autotune.model.launch import UNSEEN
from autotune.store.whole_model import ModelTime

LEAST_PATIENCE = 30.0  # seconds
SILENCE_FACTOR, TOTAL_FACTOR = 5, 20  # times what the model takes without a table
NOISE_SHARE = 0.1  # of a gate's allowance, by which a model may differ from itself
NOTHING_READ = (
    "The command read no tensor back from the device, so there is nothing to compare. Have it fetch its "
    "results, as with ttnn.to_torch."
)


class Unstable(AutotuneError):
    """The model fails or differs for reasons of its own, so no entry can be blamed."""


class OutOfTime(Exception):
    """Another run would overstep the deadline."""


@dataclass(frozen=True)
class Fault:
    """`kind` is a verdict of `Check`. `entry` is set where the run itself shows who is guilty."""

    kind: str
    reason: str
    entry: Entry | None = None


@dataclass(frozen=True)
class Result:
    """A run with `entries`."""

    entries: Sequence[Entry]
    run: Run
    difference: Difference

    def fault(self, gate: Gate) -> Fault | None:
        for verdict in self.run.calls:
            if verdict.status == "failed" and verdict.entry is not None:
                kind = "l1_clash" if "L1" in verdict.reason else "refused"
                return Fault(kind, f"ttnn refused it: {verdict.reason}", self.entries[verdict.entry])
        ending = self.run.ending
        if ending.hung:
            return Fault("hang", str(ending.failure))
        if ending.failure:
            kind = "l1_clash" if "clash with L1 buffers" in ending.log else "crash"
            return Fault(kind, ending.failure + ending.last_lines)
        breach = gate.breach(self.difference)
        return Fault("differs", breach) if breach else None

    def matched(self, *statuses: str) -> list[Entry]:
        used = {verdict.entry for verdict in self.run.calls if verdict.status in statuses}
        return [entry for index, entry in enumerate(self.entries) if index in used]

    def calls_of(self, entry: Entry) -> int:
        """Those that ran with its config."""
        ours = "changed", self.entries.index(entry)
        return sum(n for verdict, n in self.run.calls.items() if (verdict.status, verdict.entry) == ours)

    @property
    def changed_calls(self) -> int:
        return sum(map(self.calls_of, self.entries))

    @property
    def predicted_us(self) -> float | None:
        savings = [saving for saving in map(self.saving_us, self.matched("changed")) if saving is not None]
        return sum(savings) if savings else None

    def saving_us(self, entry: Entry) -> float | None:
        """What the kernel's own times say that this entry saves in the run."""
        choice = entry.drop_in
        if not (choice and choice.baseline_us and choice.latency_us):
            return None
        return (choice.baseline_us - choice.latency_us) * self.run.executions[self.entries.index(entry)]


@dataclass
class Model:
    """`timeout` is the silence that counts as a hang; by default it follows from the model's own runs.

    `functions` are those that the model may pass to the table's `tuned`.
    """

    command: Command
    folder: Path
    say: Callable[[str], None]
    timeout: float | None = None
    pairs: int = 5
    deadline: float = math.inf
    functions: Sequence[str] = ()
    runs: int = 0
    seconds: float = 0.0  # that the latest whole run took
    device: str = ""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.pairs < 0 or self.pairs == 1:
            raise UsageError("An interval needs --pairs 2 or more. With 0 the model is not timed.")
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError("--timeout must be above 0.")
        self._limits = Durations(silence=self.timeout or math.inf)
        self._reference: Sequence[Read] = ()
        self._results: dict[str, Result] = {}
        self._times: dict[str, ModelTime | None] = {}

    def settle(self, gate: Gate) -> None:
        """Run it twice without a table. Raises unless that gives outputs to hold a table against."""
        self._results, self._times, self.notes = {}, {}, []
        first = self._run([], "without the table")
        require_success(first.ending)
        if not first.imported_ttnn:
            raise AutotuneError(UNSEEN)
        if first.device is None:
            raise AutotuneError("The command imported ttnn, but opened no device or ran nothing on it.")
        if first.device == "mock":
            raise AutotuneError("The command ran on ttnn's mock device, whose outputs are all zeros.")
        if not first.reads:
            raise AutotuneError(NOTHING_READ)
        self._reference, self.device = first.reads, first.device
        if self.device == "card" and not present_cards():
            self.device = "unknown"  # Whatever stands in for one, its times are no card's.
        took = first.ending.took
        patience = self.timeout or max(LEAST_PATIENCE, SILENCE_FACTOR * took.silence)
        self._limits = Durations(patience + TOTAL_FACTOR * took.total, patience)
        self.require_steady(gate)
        if not any(_tells(read) for read in first.reads):
            self.notes.append("Every output is all zeros or NaN, so equal outputs prove little.")

    def require_steady(self, gate: Gate) -> None:
        again = self._result([])
        require_success(again.run.ending, Unstable)
        if breach := Gate(gate.min_pcc, NOISE_SHARE).breach(again.difference):
            raise Unstable(
                f"The model differs from itself between two runs without the table: {breach}. No entry is "
                "blamed. Seed its inputs and weights."
            )
        if again.difference.differing and not self.notes:
            self.notes.append(f"The model differs a little from itself (PCC {again.difference.pcc:.6f}).")
        self._results[_key([])] = again

    def result(self, entries: Sequence[Entry]) -> Result:
        """The model is run only once for each set of entries."""
        if _key(entries) not in self._results:
            self._results[_key(entries)] = self._result(entries)
        return self._results[_key(entries)]

    def passing(self, gate: Gate) -> list[Result]:
        """The runs so far that passed, and were not found to be slower."""
        slower = [key for key, time in self._times.items() if time and time.saving_high_us < 0]
        return [item for key, item in self._results.items() if not item.fault(gate) and key not in slower]

    def timed(self, entries: Sequence[Entry]) -> ModelTime | None:
        """What `time` has found, if it has run."""
        return self._times.get(_key(entries))

    def time(self, entries: Sequence[Entry]) -> ModelTime | None:
        """Runs in pairs whose order alternates, so that a card that drifts favours neither side."""
        if self.device != "card" or not self.pairs or not self.result(entries).changed_calls:
            return None
        if _key(entries) not in self._times:
            times: dict[bool, list[float]] = {False: [], True: []}
            for tuned in itertools.islice(itertools.cycle((False, True, True, False)), 2 * self.pairs):
                about = f"timed {'with' if tuned else 'without'} {_counted(entries)}"
                run = self._run(entries, about, dry_run=not tuned, timed=True)
                require_success(run.ending, Unstable)
                times[tuned].append(run.device_us)
            self._times[_key(entries)] = _interval(times) if all(times[False]) else None
        return self._times[_key(entries)]

    def _result(self, entries: Sequence[Entry]) -> Result:
        run = self._run(entries, f"with {_counted(entries)}" if entries else "without the table")
        if run.ending.failure and run.device is None:
            raise Unstable(
                f"{run.ending.failure} That was before its first call, so no entry is blamed. The card may "
                f"be in use, or need a reset after a hang.{run.ending.last_lines}"
            )
        difference = Difference() if run.ending.failure else compare(self._reference, run.reads)
        shutil.rmtree(self.folder / str(self.runs), ignore_errors=True)
        return Result(tuple(entries), run, difference)

    def _run(self, entries: Sequence[Entry], about: str, dry_run: bool = False, timed: bool = False) -> Run:
        begun = time.monotonic()
        if begun + self.seconds > self.deadline:
            raise OutOfTime
        self.runs += 1
        self.say(f"Run {self.runs} of the model, {about}.")
        folder = self.folder / str(self.runs)
        run = self.command.run(
            folder, entries, self._limits, functions=self.functions, dry_run=dry_run, timed=timed
        )
        if not run.ending.failure:
            self.seconds = time.monotonic() - begun
        return run


def require_success(ending: Ending, error: type[AutotuneError] = AutotuneError) -> None:
    if ending.failure:
        raise error(f"{ending.failure} No entry is blamed.{ending.last_lines}")


def is_tuned(entry: Entry) -> bool:
    return entry.drop_in is not None and entry.drop_in.recipe != entry.baseline.recipe


def functions_of(entries: Sequence[Entry]) -> list[str]:
    return sorted({record["key"]["function"] for entry in entries for record in entry.call or ()})


def _interval(times: Mapping[bool, Sequence[float]]) -> ModelTime:
    from scipy.special import stdtrit

    savings = [before - after for before, after in zip(times[False], times[True], strict=True)]
    saving, pairs = statistics.mean(savings), len(savings)
    reach = float(stdtrit(pairs - 1, 0.975)) * statistics.stdev(savings) / math.sqrt(pairs)
    before, after = statistics.mean(times[False]), statistics.mean(times[True])
    return ModelTime(before, after, saving, saving - reach, saving + reach, pairs)


def _tells(read: Read) -> bool:
    values = read.values()
    return bool((abs(values) > 0).any())


def _key(entries: Sequence[Entry]) -> str:
    return repr(sorted(repr((entry.key, entry.drop_in and entry.drop_in.recipe)) for entry in entries))


def _counted(entries: Sequence[Entry]) -> str:
    return entries[0].name if len(entries) == 1 else f"{len(entries)} entries"
