"""From an unmodified model to a table that it has proven: discover, study, export, check and prune."""

from __future__ import annotations

import math
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autotune.errors import AutotuneError, Interrupted
from autotune.judge.entries import Entry, laid_over
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS
from autotune.judge.results import StudyResults
from autotune.judge.today import PastWinner
from autotune.model.checking import budget, memory
from autotune.model.checking.blame import Guilt, find_guilty
from autotune.model.checking.command import Durations
from autotune.model.checking.model import Model, OutOfTime, Result, functions_of, require_success
from autotune.model.checking.outputs import Gate
from autotune.model.checking.tables import verdict_of
from autotune.model.discovering import RECORDING, Discovered, ops_of, record, store
from autotune.model.journal import Journal
from autotune.model.space_files import make_folder
from autotune.space.params import Value
from autotune.space.pool import Candidate
from autotune.store.database import Database
from autotune.store.reading import read_results
from autotune.store.whole_model import Check, ModelOp, add_check
from autotune.tables.exporting import Request, export_table
from autotune.tables.file import changing
from autotune.tables.verifying import Verifier
from autotune.tuning.options import Options
from autotune.tuning.progress import Progress
from autotune.tuning.run import Run
from autotune.tuning.tuner import DEFAULT_TRIALS

EXACT = Gate()
ROUNDS = 3  # in which a pruned entry's runner-up gets its turn
STALE_SECONDS = 600.0  # after which the model may have been edited, and its outputs are taken again
CHECK_SHARE = 0.5  # of the time, at most
# Under a budget the model is the judge of accuracy, and a kernel's own gates only keep out what is broken.
LOOSE_MIN_PCC, LOOSE_ERROR_FACTOR = 0.99, 50.0
NO_TIME = "the simulator has no time for it, so only a card can tune it"


@dataclass(frozen=True)
class Changed:
    """An entry that changes calls of the model. `saving_us` is for one run, by the kernel's own times."""

    entry: Entry
    calls: int
    saving_us: float | None


@dataclass(frozen=True)
class Optimized:
    """`left` has the ops that run as before, each with the `reason`."""

    table: Path
    check: Check
    changed: Sequence[Changed]
    left: Sequence[ModelOp]
    errors: Sequence[str]  # of spaces that could not be studied


@dataclass
class Optimizer:
    """`options` are those of the studies. Nothing is written to `out` that the model has not passed."""

    model: Model
    out: Path
    options: Options
    min_pcc: float | None
    allow_unmeasured: bool
    _why_left: dict[str, str] = field(default_factory=dict)  # by space
    _errors: list[str] = field(default_factory=list)
    _guilty: list[Guilt] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    def optimize(self) -> Optimized:
        model, self._end = self.model, time.monotonic() + (self.options.time or math.inf)
        with changing(self.out) as self._old:
            model.functions = functions_of(self._old.entries)
        self._gate = EXACT if self.min_pcc is None else Gate(self.min_pcc, budget.SHARE)
        with closing(Database(self.options.db)) as self._database:
            model.settle(self._gate)
            self._settled_at, found = time.monotonic(), self._discover()
            self._paths = {path.stem: path for path in self._worth_studying(found)}
            entries = self._search()
            self._resume_checks(entries)
            model.result(entries)  # This one run is made even if the studies have overrun.
            model.deadline, proven = self._end, None
            try:
                proven = model.result(self._prove(entries))
                if self.min_pcc is not None:
                    proven = model.result(self._spend(list(proven.entries), self.min_pcc))
            except OutOfTime:
                proven = self._unfinished(proven)
            return self._write(found, proven)

    def _discover(self) -> Discovered:
        def run(journal: Journal, settings: dict[str, Any]) -> None:
            require_success(self.model.command.watch(journal.folder, RECORDING, Durations(), **settings))

        folder = self.out.with_name(f"{self.out.stem}_spaces")
        self.model.say(f"Recording the model's calls. Their spaces go to {folder}.")
        make_folder(folder)
        found = record(run, ops_of(()), folder, samples=True, l1=True)
        store(found, shlex.join(self.model.command.words), self.options.db)
        self._notes += found.notes
        if not found.spaces:
            raise AutotuneError("The model makes no call that can be tuned. `discover` says why, op by op.")
        return found

    def _worth_studying(self, found: Discovered) -> list[Path]:
        """Without a time no config can win, so such a space is only gated, and only if --trials asks."""
        paths = []
        for finding in sorted(found.findings, key=lambda item: -item.calls * (item.estimate_us or 0)):
            untimed = self.options.device == "sim" and not finding.recognised and not finding.op
            if finding.file and untimed:
                self._why_left[finding.file.stem] = NO_TIME
            if finding.file and (self.options.trials or not untimed):
                paths.append(finding.file)
        return paths

    def _search(self) -> list[Entry]:
        """The table as the kernels alone would have it, with the bits kept."""
        end = self._search_end(runs=8)
        if self.min_pcc is not None:
            end = (time.monotonic() + end) / 2
        in_table = {entry.name: _hints(entry, [{}]) for entry in self._old.entries}
        studied = self._study(list(self._paths), end, in_table, gate="exact")
        self._studies = {results.study.space: results.study for results in studied}
        return laid_over(self._old.entries, list(filter(None, map(self._export, studied))))

    def _search_end(self, runs: int) -> float:
        """Early enough for so many runs of the model, and for timing it."""
        runs += 2 * self.model.pairs * (self.model.device == "card")
        return self._end - min(runs * self.model.seconds, CHECK_SHARE * (self._end - time.monotonic()))

    def _resume_checks(self, entries: Sequence[Entry]) -> None:
        self.model.functions = functions_of([*self._old.entries, *entries])
        if time.monotonic() - self._settled_at > STALE_SECONDS:
            self.model.settle(self._gate)
            self._settled_at = time.monotonic()

    def _study(
        self, spaces: Sequence[str], end: float, first: Mapping[str, Sequence[PastWinner]], **options: Any
    ) -> list[StudyResults]:
        seconds = end - time.monotonic()
        if not spaces or seconds <= 0:
            return []
        self.model.say(f"Studying {len(spaces)} of its kernels, with the gate {options['gate']}.")
        options["time"] = seconds if seconds < math.inf else None
        run = Run(replace(self.options, **options), Progress(), first)
        run.execute([self._paths[space] for space in spaces])
        if run.interrupted:
            raise Interrupted
        if "" in run.errors:  # The card, the disk or the database is gone.
            raise run.errors[""]
        for space, error in run.errors.items():
            self._why_left[space] = f"its study failed: {error}"
            self._errors.append(f"{space}: {error}")
        return [report.results for report in run.reports if report.results.study.space not in run.errors]

    def _export(self, results: StudyResults) -> Entry | None:
        request = Request(self.out, self.options.db, self.allow_unmeasured, write=False, keep_budget=False)
        exported = export_table([results.study.name], request, own=results)
        if exported.refusals:
            self._why_left.setdefault(results.study.space, exported.refusals[0])
        return next((change.after for change in exported.changes), None)

    def _prove(self, entries: list[Entry]) -> list[Entry]:
        for rounds_left in reversed(range(ROUNDS)):
            entries, taken = self._prune(entries)
            spaces = [entry.provenance.space for entry in taken if entry.provenance.space in self._studies]
            if not spaces or not rounds_left:
                break
            entries = laid_over(entries, self._runners_up(spaces, taken))
        return entries

    def _prune(self, entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
        guilty = find_guilty(self.model, entries, self._gate)
        memory.remember(self._database, guilty, pruned=True)
        self._guilty += guilty
        taken = [guilt.taken for guilt in guilty]
        return [entry for entry in entries if entry not in taken], taken

    def _runners_up(self, spaces: Sequence[str], taken: Sequence[Entry]) -> list[Entry]:
        """On a card a runner-up has to be soaked first."""
        if self.options.device == "card":
            studied = self._study(spaces, self._end - 4 * self.model.seconds, {}, gate="exact", finals=True)
        else:
            ids = [self._studies[space].id for space in spaces]
            studied = self._database.read(lambda connection: [read_results(connection, id_) for id_ in ids])
        out = [(entry.key, entry.drop_in and entry.drop_in.recipe) for entry in taken]
        exported = filter(None, map(self._export, studied))
        return [entry for entry in exported if (entry.key, entry.drop_in and entry.drop_in.recipe) not in out]

    def _spend(self, entries: list[Entry], min_pcc: float) -> list[Entry]:
        """On a card, what was bought must also pass a soak, and leave the model no slower."""
        market = budget.Market(self._search_lower(entries, min_pcc), entries, self.out.resolve().parent)
        self._resume_checks(market.offers())
        self.model.say(f"Spending the accuracy budget on {len(market.offers())} configs.")
        soaked: list[Entry] = []
        while True:
            bought = market.buy(self.model, self._gate)
            new = [entry for entry in bought if entry not in (*entries, *soaked)]
            failed = self._fail_a_soak(new)
            soaked += [entry for entry in new if entry not in failed]
            if not (failed := failed or self._prune(bought)[1]):
                return bought
            market.withdraw(failed)

    def _search_lower(self, entries: Sequence[Entry], min_pcc: float) -> list[StudyResults]:
        """Each search goes on from its proven config at the lower fidelities."""
        options = self.options
        trials = options.trials or (None if options.time else DEFAULT_TRIALS.get(options.device))
        lower = [{"math_fidelity": fidelity} for fidelity in ("LoFi", "HiFi2")]
        spaces = [space for space in self._studies if self._why_left.get(space) != NO_TIME]
        studied = self._study(
            spaces,
            self._search_end(runs=8 + 3 * len(spaces)),
            {entry.name: _hints(entry, lower) for entry in entries},
            gate="accurate",
            min_pcc=min(min_pcc, LOOSE_MIN_PCC),
            error_factor=LOOSE_ERROR_FACTOR,
            any_precision=True,
            trials=trials and 2 * trials,
        )
        return [memory.forgiving(self._database, results) for results in studied]

    def _fail_a_soak(self, entries: Sequence[Entry]) -> list[Entry]:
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
                self.model.say(f"Soaking the config of {entry.name}.")
                outcome = verifier.soak(entry, self.options.soak or SOAK_CALLS, seconds)
                memory.add_soak(self._database, entry, outcome)
                failed += [entry] if outcome.failure else []
        return failed

    def _unfinished(self, proven: Result | None) -> Result:
        """The best run that passed. One that narrowed a fault down may lack entries of the old table."""
        self._notes.append("The time ran out during the checks. This is the best table that passed by then.")
        kept = {entry.key for entry in self._old.entries} - {guilt.taken.key for guilt in self._guilty}
        usable = [
            result
            for result in self.model.passing(self._gate)
            if result.entries and kept <= {entry.key for entry in result.entries}
            if not any(_lacks_a_soak(entry) for entry in result.matched("changed"))
        ]
        if not usable and not proven:
            raise AutotuneError(
                f"The time ran out before a table had passed in the model, so {self.out} is as it was. "
                "The same command resumes."
            )
        return max(filter(None, [proven, *usable]), key=lambda result: result.predicted_us or 0)

    def _write(self, found: Discovered, result: Result) -> Optimized:
        used = result.matched("changed", "kept")
        check = verdict_of(self.out, self.model, Gate(self.min_pcc), result, self._guilty, pruned=True)
        check = replace(check, verdict="passed", reason="", notes=[*self._notes, *check.notes])
        ours = [entry for entry in used if entry.provenance.space in self._studies]
        entries = laid_over(result.entries, [entry.within_budget(self.min_pcc) for entry in ours])
        with changing(self.out) as table:
            proven = replace(table.holding(entries), checked=check.as_data())
            meanwhile = [entry for entry in table.entries if entry not in self._old.entries]
            proven.holding(laid_over(meanwhile, entries)).write()
        memory.acquit(self._database, used, self._gate, retry=False)
        self._database.write(lambda connection: add_check(connection, check))
        changed = [
            Changed(entry, result.calls_of(entry), result.saving_us(entry))
            for entry in result.matched("changed")
        ]
        spaces = {item.entry.provenance.space for item in changed}
        left = [replace(op, reason=self._reason(op)) for op in found.ops if op.space not in spaces]
        return Optimized(self.out, check, changed, left, self._errors)

    def _reason(self, op: ModelOp) -> str:
        for guilt in reversed(self._guilty):
            if guilt.taken.provenance.space == op.space:
                return f"its config failed in the model ({guilt.fault.kind})"
        if op.reason or op.space in self._why_left:
            return op.reason or self._why_left[str(op.space)]
        if op.space not in self._studies:
            return "the time ran out before its study"
        return f"no faster config {'keeps the bits' if self.min_pcc is None else 'fits the budget'} so far"


def _lacks_a_soak(entry: Entry) -> bool:
    return entry.provenance.measured and not entry.provenance.finals


def _hints(entry: Entry, changes: Sequence[Mapping[str, Value]]) -> list[PastWinner]:
    """Its drop-in with each of these changes. A study drops those that its space does not allow."""
    choice = entry.drop_in
    if choice is None:
        return []
    return [
        PastWinner(Candidate(choice.variant, {**choice.config, **change}), choice.unlisted)
        for change in changes
    ]
