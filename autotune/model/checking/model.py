"""The model as a test: how it does with any set of entries, against how it does with none."""

import functools
import math
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean
from typing import TypeVar

import numpy as np

from autotune.defaults import DEFAULT_PAIRS, TIME
from autotune.device.failures import SIMULATOR_LIMIT, overflows_l1
from autotune.device.process import stopping_on_signals
from autotune.device.slot import present_cards
from autotune.errors import AutotuneError, Interrupted, UsageError
from autotune.judge.entries import Entry
from autotune.model.checking.command import Durations, Ending, ModelCommand
from autotune.model.checking.hook import SEEN
from autotune.model.checking.outputs import ModelGate, TensorRead, compare
from autotune.model.checking.runs import Fault, ModelRun
from autotune.model.graph.records import Graph
from autotune.model.intercept import Journal, scratch_folder
from autotune.model.launch import UNSEEN, no_room, simulated_chip
from autotune.model.setting import leave_knobs
from autotune.model.substitution import leave_entries
from autotune.recipe import Data
from autotune.store.whole_model import ModelTime
from autotune.tuning.options import Options
from autotune.tuning.race_and_duel import interval
from autotune.words import show

Done = TypeVar("Done")
Pairs = Sequence[tuple[ModelRun, ModelRun]]  # of timed runs, without and with something

HOOK, GRAPH_HOOK = "autotune.model.checking.hook", "autotune.model.graph.hook"
LEAST_PATIENCE = 30.0  # seconds
FIRST_LIMITS = Durations(total=12 * 3600, silence=1800)  # while nothing is known of the model
SILENCE_FACTOR, TOTAL_FACTOR = 5, 20  # times what the model takes without a table
CUT_FACTOR = 1.5  # times its usual length, that a run may last beyond the deadline
NOISE_SHARE = 0.1  # of a gate's allowance, by which a model may differ from itself
PAUSES = (0, 15)  # seconds before each repeat of a run that failed for reasons of its own
WAVERING_TRIES = 8  # runs that entries must pass, once any have both passed and failed
NOTHING_READ = "The command read no tensor back from the device to compare. Fetch one, as with ttnn.to_torch."
NO_DEVICE = "The command imported ttnn, but opened no device or ran nothing on it."
CANNOT_FAIL = (
    "The command did not fail when its results were spoilt on purpose, so its exit status cannot be the "
    "gate. Give one that asserts on what it reads back, or another --gate."
)


class Unstable(AutotuneError):
    """The model fails or differs for reasons of its own, so no entry can be blamed."""


class Mishap(Unstable):
    """A run says nothing of the entries, and is worth repeating."""


class OutOfTime(Exception):
    """No run can be made before the deadline."""


@dataclass
class Model:
    """`timeout` is the silence that counts as a hang; by default it follows from the model's own runs.

    `pairs` says how many timed runs are made of each side, and `functions` are those that the model may
    pass to the table's `tuned`. No run starts after the `deadline`. If the command `tests_itself`, a bad exit
    status is its verdict on the outputs.
    """

    command: ModelCommand
    folder: Path
    timeout: float | None
    pairs: int
    deadline: float = math.inf
    functions: Sequence[str] = ()
    tests_itself: bool = False
    runs: int = 0
    seconds: float = 0.0  # that the latest whole run took
    steady_at: int = 0  # the latest run that passed
    unconfirmed: ModelRun | None = None  # one that broke down, while it is being repeated
    device: str = ""
    traced: bool = False
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._limits = replace(FIRST_LIMITS, silence=self.timeout or FIRST_LIMITS.silence)
        self.gate = ModelGate()  # that every run is held to
        self._tries = 1
        self._release = ""  # of the model's ttnn, once it has run
        self._tensors = self.folder / "tensors"
        self._reference: Sequence[TensorRead] = ()
        self._results: dict[frozenset[str], ModelRun] = {}
        self._broke_once: set[frozenset[str]] = set()
        self._own_failures = 0
        self._timed_without: dict[str, float] = {}  # the saving of an entry, by its setting

    def take_reference(self, gate: ModelGate) -> None:
        """Run it twice without a table. Raises unless that gives outputs to hold a table against."""
        self.gate, self._results, self._reference = gate, {}, ()
        try:
            first = self._run([])
        except Mishap as error:
            raise AutotuneError(str(error)) from None
        if not (first.imported_ttnn and first.device):
            raise AutotuneError(NO_DEVICE if first.imported_ttnn else UNSEEN)
        if first.device == "mock":
            raise AutotuneError("The command ran on ttnn's mock device, whose outputs are all zeros.")
        if not first.reads:
            raise AutotuneError(NOTHING_READ)
        self._reference, self.device, self.traced = first.reads, first.device, bool(first.replays)
        self._release = str(first.release)
        if self.device == "card" and not present_cards():
            self.device = "unknown"  # Whatever stands in for one, its times are no card's.
        took = first.ending.took
        patience = self.timeout or max(LEAST_PATIENCE, SILENCE_FACTOR * took.silence)
        self._limits = Durations(patience + TOTAL_FACTOR * took.total, patience)
        self.run_again([])
        if self.tests_itself:
            show("Running the model with spoilt results, which its test must notice.", err=True)
            ending = self._watch(self._fresh_folder([]), spoil=True)
            if ending.hung or ending.status <= 0:
                raise UsageError(CANNOT_FAIL)
        if not any((abs(read.values()) > 0).any() for read in first.reads):
            self.notes.append("Every output is all zeros or NaN, so equal outputs prove little.")

    def run_with(self, knobs: Mapping[str, Data]) -> ModelRun:
        """One timed run with these knobs. After a failure, the model must still run without them."""
        run = self.despite_mishaps(lambda: self._attempt([], False, True, knobs))
        if run.ending.failure:
            self.run_again([])
        return run

    def result(self, entries: Sequence[Entry], tries: int = 1) -> ModelRun:
        """Of all runs with these configs, whichever studies their entries come from."""
        while not ((known := self._results.get(_key(entries))) and self._is_settled(known, tries)):
            self.run_again(entries)
        asked, found = {entry.setting: entry for entry in entries}, copy(known)
        found.entries = tuple(asked[entry.setting] for entry in known.entries)
        return found

    def fault(self, entries: Sequence[Entry], tries: int = 1) -> Fault | None:
        return self.result(entries, tries).fault(self.gate)

    def passing(self) -> list[ModelRun]:
        """The results so far that passed, and were not found to be slower."""
        passed = [run for run in self._results.values() if self._is_settled(run) and not run.fault(self.gate)]
        return [run for run in passed if not (run.time and run.time.slower)]

    def run_again(self, entries: Sequence[Entry], timed: bool = False) -> ModelRun:
        """A fresh run, which counts in the result. A crash, a hang or a refusal counts once it recurs."""
        run = self._run(entries, timed=timed)
        if fault := run.breakdown:
            self.unconfirmed = run
            if run.ending.failure:
                self._count(self._run([]))
            if _key(entries) not in self._broke_once or self._own_failures:
                self._broke_once.add(_key(entries))
                run = self._repeat(run, fault, timed)
            self.unconfirmed = None
        return self._count(run)

    def timed(self, entries: Sequence[Entry]) -> ModelRun:
        """With its times, on a card."""
        result = self.result(entries)
        if self.device == "card" and self.pairs and result.matched("changed") and not result.time:
            order, known = result.entries, self._results[_key(entries)]
            pairs = self._timed_pairs(lambda: self._run(order, dry_run=True, timed=True), order)
            if pairs and all(before.device_us for before, _ in pairs):
                own = result.begun.keys() - result.replayed
                known.time = _time_of(pairs, lambda run: run.device_us)
                known.own_times = {n: _time_of(pairs, functools.partial(_eager_us, [n])) for n in own}
                known.other_time = _time_of(pairs, lambda run: run.device_us - _eager_us(own, run))
        return self.result(entries)

    def rough_saving_us(self, entry: Entry, result: ModelRun) -> float:
        """What the entry saves among the others of a timed result, by one run without it."""
        assert result.time
        if entry.setting not in self._timed_without:
            self._require_time_for(2)
            run = self.run_again(without(result.entries, entry), timed=True)
            self._timed_without[entry.setting] = run.device_us - result.time.after_us
        return self._timed_without[entry.setting]

    def time_of(self, entry: Entry, entries: Sequence[Entry]) -> ModelTime | None:
        """The model without and with one of the entries. None if a run failed."""
        pairs = self._timed_pairs(lambda: self.run_again(without(entries, entry), timed=True), entries)
        return _time_of(pairs, lambda run: run.device_us) if pairs else None

    def record(self, journal: Journal, hook: str, entries: Sequence[Entry] = (), **settings: object) -> None:
        """Run it with another hook, and with the entries' knobs."""
        leave_entries(journal.folder, entries, release=self._release)
        _require_success(self._launch(journal.folder, hook, **settings))
        if journal.has_gaps:
            raise Mishap(no_room(journal.folder))

    def graph(self, entries: Sequence[Entry]) -> Graph:
        """Of one run with these entries, as far as it gets."""
        self._require_time_for(1)
        show(f"Recording the model's graph, {'with ' + _named(entries) if entries else 'untuned'}.", err=True)
        folder = self._fresh_folder(entries)
        ending, journal = self._launch(folder, GRAPH_HOOK), Journal(folder / SEEN)
        return replace(Graph.read(journal), whole=not (ending.failure or journal.has_gaps))

    def despite_mishaps(self, work: Callable[[], Done]) -> Done:
        """A command that has never run through is repeated only once."""
        pauses = list(PAUSES if self.seconds else PAUSES[:1])
        while True:
            try:
                return work()
            except (Mishap, OSError) as error:
                mishap = Mishap(f"The model's run failed: {error}") if isinstance(error, OSError) else error
            self._own_failures += 1
            if not pauses:
                raise mishap
            show(f"{mishap}\nThe run is repeated.", err=True)
            self.command.pause(pauses.pop(0))

    def _is_settled(self, result: ModelRun, tries: int = 1) -> bool:
        enough = len(result.differences) >= max(tries, self._tries)
        return enough or not result.entries or bool(result.fault(self.gate))

    def _count(self, run: ModelRun) -> ModelRun:
        key, failed = _key(run.entries), bool(run.fault(self.gate))
        known = self._results.get(key)
        if known and failed != bool(known.fault(self.gate)):
            self._tries = WAVERING_TRIES
        if known is None or run.breakdown:
            known = self._results[key] = copy(run)
            known.differences = []
        known.differences += run.differences
        if not failed:
            self.steady_at = run.number
        return run

    def _repeat(self, broken: ModelRun, fault: Fault, timed: bool) -> ModelRun:
        """The last of the repeats, which is yet to be counted."""
        run = self._run(broken.entries, timed=timed)
        if not run.fault(self.gate):  # One pass may be luck.
            self._count(run)
            run = self._run(broken.entries, timed=timed)
        if not run.fault(self.gate):
            self.notes.append(f"Run {broken.number} failed, and two repeats of it passed. {fault.reason}")
        return run

    def _timed_pairs(self, before: Callable[[], ModelRun], entries: Sequence[Entry]) -> Pairs:
        """None are given if a run fails. Their order alternates, so that drift favours neither side."""
        sides = {False: before, True: lambda: self.run_again(entries, timed=True)}
        pairs: list[tuple[ModelRun, ModelRun]] = []
        while len(pairs) < self.pairs and (len(pairs) < 2 or self.has_time_for(3)):
            self._require_time_for(3)  # The last is for the table that is left if an entry goes.
            runs = {}
            for side in (True, False) if len(pairs) % 2 else (False, True):
                runs[side] = sides[side]()
                if runs[side].fault(self.gate):
                    return []
            pairs.append((runs[False], runs[True]))
        return pairs

    def has_time_for(self, runs: int) -> bool:
        """Whether the last of so many runs would start before the deadline."""
        return time.monotonic() + (runs - 1) * self.seconds <= self.deadline

    def _require_time_for(self, runs: int) -> None:
        if not self.has_time_for(runs):
            raise OutOfTime

    def _run(self, entries: Sequence[Entry], dry_run: bool = False, timed: bool = False) -> ModelRun:
        """Raises `Unstable` for a failure in which no entry has a part."""
        run = self.despite_mishaps(lambda: self._attempt(entries, dry_run, timed))
        if self._reference and (dry_run or not entries):
            if breach := replace(self.gate, share=NOISE_SHARE).breach(run.difference):
                cause = f"The model differs from itself between two runs without the table: {breach}."
                raise Unstable(f"{cause} No entry is blamed. Seed its inputs and weights.")
            if run.difference.differing and not self.notes:
                self.notes.append(f"The model differs a little from itself (PCC {run.difference.pcc:.6f}).")
        return run

    def _attempt(
        self, entries: Sequence[Entry], dry_run: bool, timed: bool, knobs: Mapping[str, Data] | None = None
    ) -> ModelRun:
        self._require_time_for(1)
        begun, self.runs = time.monotonic(), self.runs + 1
        about = "without the table" if dry_run or not entries else f"with {_named(entries)}"
        if knobs:
            about = "with " + " ".join(f"{name}={setting['value']}" for name, setting in knobs.items())
        show(f"Run {self.runs} of the model, {'timed ' * (timed and self.device != 'sim')}{about}.", err=True)
        folder = self._fresh_folder(entries, dry_run)
        if knobs:
            leave_knobs(folder, knobs)
        ending = self._watch(folder, dry_run, timed)
        run = ModelRun(folder, entries, ending, self.runs)
        if run.has_gaps:
            raise Mishap(no_room(self.folder))
        if dry_run or not (run.begun or knobs):
            _require_success(run.ending)
        if rejection := ending.reason if self.tests_itself and _fails_its_test(run) else None:
            run.ending = replace(ending, failure=None)
        if not run.ending.failure:
            self.seconds = self.seconds if rejection else time.monotonic() - begun
            if self._reference:
                found = replace(compare(self._reference, run.reads), rejection=rejection)
                run.differences, run.reads = [found], []
        return run

    def _fresh_folder(self, entries: Sequence[Entry], dry_run: bool = False) -> Path:
        folder = self.folder / "run"
        shutil.rmtree(folder, ignore_errors=True)
        (folder / SEEN).mkdir(parents=True)
        self._tensors.mkdir(exist_ok=True)
        for file in set(self._tensors.iterdir()) - {read.file for read in self._reference}:
            file.unlink()
        leave_entries(folder, entries, dry_run, self._release)
        return folder

    def _watch(self, folder: Path, dry_run: bool = False, timed: bool = False, spoil: bool = False) -> Ending:
        flags = {"dry_run": dry_run, "timed": timed, "spoil": spoil}
        return self._launch(folder, HOOK, tensors=str(self._tensors), functions=self.functions, **flags)

    def _launch(self, folder: Path, hook: str, **settings: object) -> Ending:
        limits = self._limits
        if hook != HOOK:  # It may be slower, and see fewer calls.
            limits = replace(FIRST_LIMITS, silence=limits.silence + self.seconds)
        left = max(self.deadline - time.monotonic(), 0) + CUT_FACTOR * (self.seconds or math.inf)
        ending = self.command.run(folder, hook, replace(limits, total=min(limits.total, left)), **settings)
        if ending.hung and ending.took.total > left:
            raise OutOfTime
        return ending


@contextmanager
def model_of(
    words: Sequence[str],
    device: str | None,
    arch: str | None,
    grid: str | None,
    timeout: float | str | None = None,
    pairs: int = DEFAULT_PAIRS,
    options: Options | None = None,
) -> Iterator[Model]:
    """The model that a command runs, on the cards of `options`. Ctrl-C ends the command and the block."""
    timeout = TIME.read(timeout) if isinstance(timeout, str) else timeout
    simulated = simulated_chip(device, arch, grid)
    if not words:
        raise UsageError("Give the model's command after --, as in `-- python run_model.py`.")
    if pairs < 0 or pairs == 1:
        raise UsageError("An interval needs --pairs 2 or more. With 0 the model is not timed.")
    if timeout is not None and not timeout > 0:
        raise UsageError("--timeout must be above 0.")
    cleanup = ExitStack()
    command = ModelCommand(words, simulated, options or Options(), cleanup)
    with cleanup, scratch_folder() as folder, stopping_on_signals(command.stop):
        try:
            yield Model(command, folder, timeout, pairs)
        except Interrupted:
            raise AutotuneError("Interrupted. The table is as it was; finished trials are kept.") from None


def without(entries: Sequence[Entry], *taken: Entry) -> list[Entry]:
    return [entry for entry in entries if entry not in taken]


def _require_success(ending: Ending) -> None:
    if ending.failure:
        raise Mishap(f"{ending.failure} No entry is blamed.{ending.last_lines}")


def _fails_its_test(run: ModelRun) -> bool:
    """Whether it exited badly after reading results, with no sign that the device is the cause."""
    ending = run.ending
    broke = ending.hung or run.unfinished or overflows_l1(ending.log) or SIMULATOR_LIMIT.search(ending.log)
    return ending.status > 0 and bool(run.reads) and not broke


def _eager_us(entries: Iterable[int], run: ModelRun) -> float:
    return sum(run.eager_ns[number] for number in entries) / 1e3


def _time_of(pairs: Pairs, part: Callable[[ModelRun], float]) -> ModelTime:
    before, after = ([part(pair[side]) for pair in pairs] for side in (0, 1))
    savings = np.subtract(before, after)
    low, high = interval(savings, confidence=0.95)
    return ModelTime(mean(before), mean(after), float(savings.mean()), low, high, pairs=len(savings))


def _key(entries: Sequence[Entry]) -> frozenset[str]:
    return frozenset(entry.setting for entry in entries)


def _named(entries: Sequence[Entry]) -> str:
    return entries[0].name if len(entries) == 1 else f"{len(entries)} entries"
