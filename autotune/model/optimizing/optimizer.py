"""Takes the studies' winners through the model, and writes those that it passes."""

from __future__ import annotations

import math
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.errors import AutotuneError
from autotune.judge.entries import Entry, functions_of, laid_over
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS
from autotune.model.checking import attempts
from autotune.model.checking.blame import Guilt, find_guilty, without_guilty
from autotune.model.checking.command import Durations
from autotune.model.checking.model import Model, OutOfTime
from autotune.model.checking.outputs import ModelGate
from autotune.model.checking.runs import ModelRun
from autotune.model.checking.tables import verdict_of
from autotune.model.discovering import RECORDING, Discovered, ops_of, record, store
from autotune.model.journal import Journal
from autotune.model.optimizing.budget import SHARE, Trades
from autotune.model.optimizing.studies import KernelStudies
from autotune.model.space_files import make_folder
from autotune.store.database import Database
from autotune.store.whole_model import Check, ModelOp, add_check
from autotune.tables.exporting import ExportRequest
from autotune.tables.file import changing
from autotune.tables.verifying import Verifier
from autotune.tuning.options import Options
from autotune.words import show

ROUNDS = 3  # in which a pruned entry's runner-up gets its turn
STALE_SECONDS = 600.0  # after which the model may have been edited, and its outputs are taken again
CHECK_SHARE = 0.5  # of the time, at most
# The runs of the model for which a search leaves time.
RUNS_TO_CHECK, RUNS_FOR_EACH_BUDGET, RUNS_FOR_RUNNERS_UP = 8, 3, 4


@dataclass(frozen=True)
class ChangedEntry:
    """An entry that changes calls of the model. `saving_us` is for one run, by the kernel's own times."""

    entry: Entry
    calls: int
    saving_us: float | None


@dataclass(frozen=True)
class Optimized:
    """`left` has the ops that run as before, each with the `reason`."""

    table: Path
    check: Check
    changed: Sequence[ChangedEntry]
    left: Sequence[ModelOp]
    errors: Sequence[str]  # of the parts of the work that failed


@dataclass
class Optimizer:
    """`options` are those of the studies. Nothing is written to `out` that the model has not passed."""

    model: Model
    out: Path
    options: Options
    min_pcc: float | None
    allow_unmeasured: bool

    def __post_init__(self) -> None:
        self._end = time.monotonic() + (self.options.time or math.inf)
        self._gate = ModelGate() if self.min_pcc is None else ModelGate(self.min_pcc, SHARE)
        self._guilty: list[Guilt] = []
        self._notes: list[str] = []
        self._errors: list[str] = []
        self._reference_at = -math.inf
        with changing(self.out) as table:
            self._old = table.entries

    def optimize(self) -> Optimized:
        with closing(Database(self.options.db)) as self._database:
            self._prepare_checks([])
            found = self._discover()
            request = ExportRequest(
                self.out, self.options.db, self.allow_unmeasured, write=False, keep_budget=False
            )
            self._studies = KernelStudies(found, self.options, request, self._database)
            end = self._search_end(RUNS_TO_CHECK)
            if self.min_pcc is not None:  # The other half is for the search at lower precisions.
                end = (time.monotonic() + end) / 2
            entries = laid_over(self._old, self._studies.search_exact(self._old, end))
            return self._write(found, self.run_checks(entries))

    def _discover(self) -> Discovered:
        def run(journal: Journal, settings: Mapping[str, object]) -> None:
            self.model.command.run(journal.folder, RECORDING, Durations(), **settings).require_success()

        folder = self.out.with_name(f"{self.out.stem}_spaces")
        show(f"Recording the model's calls. Their spaces go to {folder}.", err=True)
        make_folder(folder)
        found = record(run, ops_of((), self.options.model_repo), folder, samples=True, l1=True)
        store(found, shlex.join(self.model.command.words), self.options.db)
        self._notes += found.notes
        if not found.spaces:
            raise AutotuneError("The model makes no call that can be tuned. `discover` says why, op by op.")
        return found

    def _search_end(self, runs: int) -> float:
        """Early enough for so many runs of the model, and for timing it."""
        if self.model.device == "card":
            runs += 2 * self.model.pairs
        return self._end - min(runs * self.model.seconds, CHECK_SHARE * (self._end - time.monotonic()))

    def _prepare_checks(self, entries: Sequence[Entry]) -> None:
        self.model.functions = functions_of([*self._old, *entries])
        if time.monotonic() - self._reference_at > STALE_SECONDS:
            self.model.take_reference(self._gate)
            self._reference_at = time.monotonic()

    def run_checks(self, entries: Sequence[Entry]) -> ModelRun:
        """The model's run with the table that is to be written."""
        self._prepare_checks(entries)
        self.model.result(entries)  # This one run is made even if the studies have overrun.
        self.model.deadline, proven = self._end, None
        try:
            proven = self.model.result(self._prove(entries))
            if self.min_pcc is None:
                return proven
            return self.model.result(self._spend(proven.entries, self.min_pcc))
        except OutOfTime:
            return self._best_so_far(proven)
        except AutotuneError as error:
            if proven is None:
                raise
            self._errors.append(f"The accuracy budget was not spent: {error}")
            return proven

    def _prove(self, entries: Sequence[Entry]) -> list[Entry]:
        """The entries that pass, with runners-up in place of those that do not."""
        for rounds_left in reversed(range(ROUNDS)):
            guilty = self._find_guilty(entries)
            entries = without_guilty(entries, guilty)
            pruned = [guilt.taken for guilt in guilty]
            if not rounds_left or not any(map(self._studies.gave, pruned)):
                break
            end = self._end - RUNS_FOR_RUNNERS_UP * self.model.seconds
            entries = laid_over(entries, self._studies.runners_up(pruned, end))
        return list(entries)

    def _find_guilty(self, entries: Sequence[Entry]) -> list[Guilt]:
        guilty = find_guilty(self.model, entries, self._gate)
        attempts.add_failures(self._database, guilty, pruned=True)
        self._guilty += guilty
        return guilty

    def _spend(self, proven: Sequence[Entry], min_pcc: float) -> list[Entry]:
        """On a card, what was bought must also pass a soak, and leave the model no slower."""
        end = self._search_end(RUNS_TO_CHECK + RUNS_FOR_EACH_BUDGET * len(self._studies.timed_spaces))
        trades = Trades(self._studies.search_lower(proven, min_pcc, end), proven, self.out.resolve().parent)
        self._prepare_checks(trades.available())
        show(f"Spending the accuracy budget on {len(trades.available())} configs.", err=True)
        soaked = list(proven)
        while True:
            bought = trades.buy(self.model, self._gate)
            new = [entry for entry in bought if entry not in soaked]
            failed = self._failing_a_soak(new)
            soaked += [entry for entry in new if entry not in failed]
            failed = failed or [guilt.taken for guilt in self._find_guilty(bought)]
            if not failed:
                return bought
            trades.withdraw(failed)

    def _failing_a_soak(self, entries: Sequence[Entry]) -> list[Entry]:
        unproven = list(filter(_lacks_a_soak, entries))
        if not unproven:
            return []
        seconds = min(SOAK_SECONDS, (self._end - time.monotonic()) / (2 * len(unproven)))
        if seconds <= 0:
            raise OutOfTime
        failed = []
        with ExitStack() as cleanup:
            verifier = Verifier(self.out.resolve().parent, self.options, 0, self.model.command.stop, cleanup)
            for entry in unproven:
                show(f"Soaking the config of {entry.name}.", err=True)
                outcome = verifier.soak(entry, self.options.soak or SOAK_CALLS, seconds)
                attempts.add_soak(self._database, entry, outcome)
                if outcome.failure:
                    failed.append(entry)
        return failed

    def _best_so_far(self, proven: ModelRun | None) -> ModelRun:
        """The best run that passed. One that narrowed a fault down may lack entries of the old table."""
        self._notes.append("The time ran out during the checks. This is the best table that passed by then.")
        kept = {entry.key for entry in self._old} - {guilt.taken.key for guilt in self._guilty}
        blamed = {guilt.taken.setting for guilt in self._guilty}
        usable = [proven] if proven else []
        for result in self.model.passing(self._gate):
            whole = result.entries and kept <= {entry.key for entry in result.entries}
            innocent = blamed.isdisjoint(entry.setting for entry in result.entries)
            if whole and innocent and not any(map(_lacks_a_soak, result.matched("changed"))):
                usable.append(result)
        if not usable:
            raise AutotuneError(
                f"The time ran out before a table had passed in the model, so {self.out} is as it was. "
                "The same command resumes."
            )
        return max(usable, key=lambda result: result.predicted_us or 0)

    def _write(self, found: Discovered, result: ModelRun) -> Optimized:
        used = result.matched("changed", "kept")
        written = {entry.setting for entry in result.entries}  # One may have failed only beside a trade.
        pruned = [guilt for guilt in self._guilty if guilt.taken.setting not in written]
        check = verdict_of(self.out, self.model, ModelGate(self.min_pcc), result, pruned, pruned=True)
        check = replace(check, verdict="passed", reason="", notes=[*self._notes, *check.notes])
        ours = [entry.within_budget(self.min_pcc) for entry in used if self._studies.gave(entry)]
        entries = laid_over(result.entries, ours)
        with changing(self.out) as table:
            proven = replace(table.holding(entries), checked=check.as_data())
            meanwhile = [entry for entry in table.entries if entry not in self._old]
            proven.holding(laid_over(meanwhile, entries)).write()
        attempts.add_passes(self._database, used, self._gate, retry=False)
        self._database.write(lambda connection: add_check(connection, check))
        changed = [
            ChangedEntry(entry, result.calls_of(entry), result.saving_us(entry))
            for entry in result.matched("changed")
        ]
        spaces = {item.entry.provenance.space for item in changed}
        left = [replace(op, reason=self._why_left(op)) for op in found.ops if op.space not in spaces]
        return Optimized(self.out, check, changed, left, [*self._studies.errors, *self._errors])

    def _why_left(self, op: ModelOp) -> str:
        for guilt in reversed(self._guilty):
            if guilt.taken.provenance.space == op.space:
                return f"its config failed in the model ({guilt.fault.kind})"
        if reason := op.reason or self._studies.why_left.get(op.space or ""):
            return reason
        if op.space not in self._studies.studied:
            return "the time ran out before its study"
        return f"no faster config {'keeps the bits' if self.min_pcc is None else 'fits the budget'} so far"


def _lacks_a_soak(entry: Entry) -> bool:
    return entry.provenance.measured and not entry.provenance.finals
