"""The model as a test: how it does with any set of entries, against how it does with none."""

from __future__ import annotations

import itertools
import json
import math
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean

import numpy as np

from autotune.defaults import DEFAULT_PAIRS
from autotune.device.cards import present_cards
from autotune.errors import AutotuneError, Interrupted, UsageError
from autotune.judge.entries import Entry
from autotune.model.checking.command import Durations, ModelCommand
from autotune.model.checking.hook import SEEN
from autotune.model.checking.outputs import ModelGate, TensorRead, compare
from autotune.model.checking.runs import ModelRun
from autotune.model.launch import UNSEEN, simulated_chip
from autotune.model.substitution import ENTRIES
from autotune.store.whole_model import ModelTime
from autotune.tuning.options import Options
from autotune.tuning.race_and_duel import interval
from autotune.tuning.signals import stopping_on_signals
from autotune.words import show

HOOK = "autotune.model.checking.hook"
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


@dataclass
class Model:
    """`timeout` is the silence that counts as a hang; by default it follows from the model's own runs.

    `pairs` says how many timed runs are made of each side, and `functions` are those that the model may
    pass to the table's `tuned`.
    """

    command: ModelCommand
    folder: Path
    timeout: float | None
    pairs: int
    deadline: float = math.inf
    functions: Sequence[str] = ()
    runs: int = 0
    seconds: float = 0.0  # that the latest whole run took
    device: str = ""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._limits = Durations(silence=self.timeout or math.inf)
        self._reference: Sequence[TensorRead] = ()
        self._results: dict[frozenset[str], ModelRun] = {}

    def take_reference(self, gate: ModelGate) -> None:
        """Run it twice without a table. Raises unless that gives outputs to hold a table against."""
        self._results, self.notes = {}, []
        first = self._run([], "without the table")
        first.ending.require_success()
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
        if not any((abs(read.values()) > 0).any() for read in first.reads):
            self.notes.append("Every output is all zeros or NaN, so equal outputs prove little.")

    def require_steady(self, gate: ModelGate) -> None:
        again = self._result([])
        again.ending.require_success(Unstable)
        if breach := ModelGate(gate.min_pcc, NOISE_SHARE).breach(again.difference):
            raise Unstable(
                f"The model differs from itself between two runs without the table: {breach}. No entry is "
                "blamed. Seed its inputs and weights."
            )
        if again.difference.differing and not self.notes:
            self.notes.append(f"The model differs a little from itself (PCC {again.difference.pcc:.6f}).")
        self._results[_key([])] = again

    def result(self, entries: Sequence[Entry]) -> ModelRun:
        """The model is run only once for each set of configs, whichever studies their entries come from."""
        if _key(entries) not in self._results:
            self._results[_key(entries)] = self._result(entries)
        known = self._results[_key(entries)]
        asked = {entry.setting: entry for entry in entries}
        return replace(known, entries=tuple(asked[entry.setting] for entry in known.entries))

    def passing(self, gate: ModelGate) -> list[ModelRun]:
        """The runs so far that passed, and were not found to be slower."""
        return [result for result in self._results.values() if not result.fault(gate) and not result.slower]

    def timed(self, entries: Sequence[Entry]) -> ModelRun:
        """With its time, on a card. The order in each pair alternates, so that drift favours neither side."""
        result = self.result(entries)
        if self.device == "card" and self.pairs and result.changed_calls and not result.time:
            times: dict[bool, list[float]] = {False: [], True: []}
            for tuned in itertools.islice(itertools.cycle((False, True, True, False)), 2 * self.pairs):
                about = f"timed {'with' if tuned else 'without'} {_named(entries)}"
                run = self._run(entries, about, dry_run=not tuned, timed=True)
                run.ending.require_success(Unstable)
                times[tuned].append(run.device_us)
            if all(times[False]):
                self._results[_key(entries)].time = _model_time(times[False], times[True])
        return self.result(entries)

    def _result(self, entries: Sequence[Entry]) -> ModelRun:
        run = self._run(entries, f"with {_named(entries)}" if entries else "without the table")
        if run.ending.failure and run.device is None:
            raise Unstable(
                f"{run.ending.failure} That was before its first call, so no entry is blamed. The card may "
                f"be in use, or need a reset after a hang.{run.ending.last_lines}"
            )
        if not run.ending.failure:
            run.difference = compare(self._reference, run.reads)
        shutil.rmtree(self.folder / str(self.runs), ignore_errors=True)
        return run

    def _run(
        self, entries: Sequence[Entry], about: str, dry_run: bool = False, timed: bool = False
    ) -> ModelRun:
        begun = time.monotonic()
        if begun + self.seconds > self.deadline:
            raise OutOfTime
        self.runs += 1
        show(f"Run {self.runs} of the model, {about}.", err=True)
        folder = self.folder / str(self.runs)
        (folder / SEEN).mkdir(parents=True)
        (folder / ENTRIES).write_text(json.dumps([entry.as_data() for entry in entries]))
        ending = self.command.run(
            folder, HOOK, self._limits, functions=self.functions, dry_run=dry_run, timed=timed
        )
        if not ending.failure:
            self.seconds = time.monotonic() - begun
        return ModelRun.read(folder, entries, ending)


@contextmanager
def model_of(
    words: Sequence[str],
    device: str | None,
    arch: str | None,
    grid: str | None,
    timeout: float | None = None,
    pairs: int = DEFAULT_PAIRS,
    options: Options | None = None,
) -> Iterator[Model]:
    """The model that a command runs, on the cards of `options`. Ctrl-C ends the command and the block."""
    simulated = simulated_chip(device, arch, grid)
    if not words:
        raise UsageError("Give the model's command after --, as in `-- python run_model.py`.")
    if pairs < 0 or pairs == 1:
        raise UsageError("An interval needs --pairs 2 or more. With 0 the model is not timed.")
    if timeout is not None and not timeout > 0:
        raise UsageError("--timeout must be above 0.")
    cleanup = ExitStack()
    command = ModelCommand(words, simulated, options or Options(), cleanup)
    with (
        cleanup,
        tempfile.TemporaryDirectory(prefix="autotune-", ignore_cleanup_errors=True) as folder,
        stopping_on_signals(command.stop),
    ):
        try:
            yield Model(command, Path(folder), timeout, pairs)
        except Interrupted:
            raise AutotuneError(
                "Interrupted. The table is as it was, and finished trials are kept."
            ) from None


def _model_time(before: Sequence[float], after: Sequence[float]) -> ModelTime:
    savings = np.subtract(before, after)
    low, high = interval(savings, confidence=0.95)
    return ModelTime(mean(before), mean(after), float(savings.mean()), low, high, pairs=len(savings))


def _key(entries: Sequence[Entry]) -> frozenset[str]:
    return frozenset(entry.setting for entry in entries)


def _named(entries: Sequence[Entry]) -> str:
    return entries[0].name if len(entries) == 1 else f"{len(entries)} entries"
