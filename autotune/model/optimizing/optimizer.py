"""Takes the studies' winners through the model, and writes those that it passes."""

import math
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from autotune.errors import AutotuneError
from autotune.judge.entries import Entry, entry_of, functions_of, laid_over
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS
from autotune.model.checking.blame import Guilt, add_failure, add_passes, add_soak, find_guilty
from autotune.model.checking.model import Model, OutOfTime, without
from autotune.model.checking.outputs import ModelGate
from autotune.model.checking.runs import ModelRun
from autotune.model.checking.tables import giving_up, merge, take_out, verdict_of
from autotune.model.discovering import RECORDING, Discovered, ops_of, record, store
from autotune.model.graph.advice import Advice, advice_on
from autotune.model.graph.records import Graph
from autotune.model.knobs.study import TunedKnobs, study_knobs
from autotune.model.knobs.survey import Survey, Wanted, survey
from autotune.model.optimizing.placing import Placing
from autotune.model.optimizing.studies import SHARE, CallStudies, Refused, Trades
from autotune.model.optimizing.weights import narrowing_others, narrowings_of
from autotune.model.setting import entry_of_knobs
from autotune.model.space_files import make_folder
from autotune.recipe import Data
from autotune.store.database import Database
from autotune.store.whole_model import Check, ModelOp
from autotune.tables.file import changing
from autotune.tables.verifying import Verifier
from autotune.tuning.options import Options
from autotune.words import show

PLACED = "{placed:,} of {results:,} intermediate results stay in L1"
RESUMES = "The same command resumes."
ROUNDS = 3  # in which a pruned entry's runner-up gets its turn
STALE_SECONDS = 600.0  # after which the model may have been edited, and its outputs are taken again
KNOB_SHARE = 0.6  # of the time, at most
CHECK_SHARE = 0.5  # of the time, at most
# The runs of the model for which a search leaves time.
RUNS_TO_CHECK, RUNS_FOR_EACH_BUDGET, RUNS_FOR_RUNNERS_UP = 8, 3, 4


@dataclass(frozen=True)
class ChangedEntry:
    """An entry that changes calls of the model. `saving_us` is for one run, by the entry's own times."""

    entry: Entry
    calls: int
    saving_us: float | None


@dataclass(frozen=True)
class Stage:
    """What one stage saves in a run of the model, beyond those before it."""

    stage: str
    saving_us: float | None
    measured: bool
    text: str


@dataclass(frozen=True)
class Optimized:
    """`left` has the ops that run as before, each with the `reason`."""

    table: Path
    check: Check
    changed: Sequence[ChangedEntry]
    left: Sequence[ModelOp]
    errors: Sequence[str]  # of the parts of the work that failed
    knobs: TunedKnobs | None = None
    refused: Sequence[Refused] = ()
    stages: Sequence[Stage] = ()
    l1: Data | None = None  # its use at each call
    advice: Sequence[Advice] = ()
    installed: bool = False  # whether the table was there before, and the model calls install()


@dataclass
class Optimizer:
    """`options` are those of the studies. Nothing is written to `out` that the model has not passed."""

    model: Model
    out: Path
    options: Options
    gate: ModelGate
    allow_unmeasured: bool
    knobs: Wanted = field(default_factory=dict)
    placement: bool = True

    def __post_init__(self) -> None:
        self._end = time.monotonic() + (self.options.time or math.inf)
        self.model.deadline = self._end
        self.gate = self.gate if self.gate.exact else replace(self.gate, share=SHARE)
        self._folder = self.out.resolve().parent
        self._guilty: list[Guilt] = []
        self._notes: list[str] = []
        self._errors: list[str] = []
        self._reference_at = -math.inf
        with changing(self.out) as table:
            self._before, self._old = table, table.entries
        self.model.tests_itself = self.gate.for_entries(self._old).by_command
        self._tuned_knobs: TunedKnobs | None = None
        self._trades: Trades | None = None
        self._graph = Graph(whole=False)  # of the untuned model
        self._placing = Placing(self.model, self._graph)
        self._exact: ModelRun | None = None  # the proven run, before any budget is spent

    def optimize(self) -> Optimized:
        with closing(Database(self.options.db)) as self._database:
            try:
                found, entries = self._search()
                result = self.run_checks(entries)
                proven = self._exact.entries if self._exact else ()
                held = [entry for entry in proven if entry.placement and entry not in result.entries]
                return self._write(found, self._placing.place(result, held) if self.placement else result)
            except (OutOfTime, AutotuneError) as error:
                take_out(self.out, self._guilty)
                if isinstance(error, AutotuneError):
                    raise
                cause = "The time ran out before a table had passed in the model"
                raise AutotuneError(f"{cause}, so {self.out} has nothing new. {RESUMES}") from None

    def _search(self) -> tuple[Discovered, list[Entry]]:
        held = entry_of_knobs(self._old)
        surveyed = survey(self.model, self.knobs, held.constants if held else {}) if self.knobs else None
        self._prepare_checks([])
        knobs = self._tune_knobs(surveyed, held) if surveyed else held
        entries = ([knobs] if knobs else []) + [entry for entry in self._old if entry != held]
        found = self._discover(entries)
        for _ in range(2):  # The first may meet with a mishap.
            if not self._graph.whole and self.model.has_time_for(RUNS_TO_CHECK):
                self._graph = self.model.graph([knobs] if knobs else [])
        self._placing = Placing(self.model, self._graph)
        entries = [entry for entry in entries if self.placement or not entry.placement]
        entries = [entry for entry in entries if not self._placing.forbids(entry)]
        if not (found.spaces or self.knobs or knobs or (self.placement and self._placing.runs)):
            remedy = "`discover` says why, op by op. --knob tunes the constants of its own kernels."
            raise AutotuneError(f"The model makes no call that can be tuned. {remedy}")
        self._studies = CallStudies(found, self.options, self._database, self.out, self.allow_unmeasured)
        end = self._search_end(RUNS_TO_CHECK + self.model.traced * len(found.spaces))
        if not self.gate.exact:  # The other half is for the search at lower precisions.
            end = (time.monotonic() + end) / 2
        winners = self._studies.search_exact(self._old, end)
        return found, laid_over(entries, [entry for entry in winners if not self._outbid(entry)])

    def _tune_knobs(self, surveyed: Survey, held: Entry | None) -> Entry | None:
        """The entry that sets the knobs from now on. The table's own stays unless a card finds better."""
        now = time.monotonic()
        self.model.deadline = now + KNOB_SHARE * (self._end - now)
        winner = held.drop_in.config if held and held.drop_in else {}
        try:
            self._tuned_knobs = study_knobs(self.model, surveyed, self.options, winner)
        except OutOfTime:
            self._notes.append(f"The time ran out before the knobs had a winner. {RESUMES}")
            return held
        finally:
            self.model.deadline = self._end
        results = self._tuned_knobs.results
        if results.proof is None:
            return held
        entry = entry_of(results, self._folder)
        entry = entry if entry and entry.constants else None
        if held and self.gate.budget_of(held) and held.gain >= (entry.gain if entry else 1):
            same = all(knob.agrees_with(held.constants) for knob in surveyed.knobs)
            if same and held.counts_on(str(results.study.ttnn_version)):
                return held
        return entry

    def _outbid(self, winner: Entry) -> bool:
        """Whether the table has a faster entry for its call, which was bought under a budget that stands."""
        rivals = [old for old in self._old if old.collides_with(winner) and old.same_problem(winner)]
        bought = [old for old in rivals if self.gate.budget_of(old)]
        counting = [old for old in bought if all(map(old.counts_on, winner.releases))]
        # Other entries may go on narrowing the weight, and the winner would then serve no call.
        narrowing = any(old.drop_in and old.drop_in.rewrite.narrowed for old in counting)
        return narrowing or any(old.gain >= winner.gain for old in counting)

    def _discover(self, entries: Sequence[Entry]) -> Discovered:
        run = partial(self.model.record, hook=RECORDING, entries=entries)
        folder = self.out.with_name(f"{self.out.stem}_spaces")
        show(f"Recording the model's calls. Their spaces go to {folder}.", err=True)
        make_folder(folder)
        ops = ops_of((), self.options.model_repo)
        found = self.model.despite_mishaps(lambda: record(run, ops, folder, samples=True, l1=True))
        store(found, shlex.join(self.model.command.words), self.options.db)
        self._notes += found.notes
        return found

    def _search_end(self, runs: int) -> float:
        """Early enough for so many runs of the model, and for timing it."""
        runs += 2 * self.model.pairs if self.model.device == "card" else 0
        runs += self._placing.runs if self.placement else 0
        return self._end - min(runs * self.model.seconds, CHECK_SHARE * (self._end - time.monotonic()))

    def _prepare_checks(self, entries: Sequence[Entry]) -> None:
        self.model.functions = functions_of([*self._old, *entries])
        stale = time.monotonic() - self._reference_at > STALE_SECONDS
        if stale and (not self.model.runs or self.model.has_time_for(RUNS_TO_CHECK)):
            self.model.take_reference(self.gate)
            self._reference_at = time.monotonic()

    def run_checks(self, entries: Sequence[Entry]) -> ModelRun:
        """The model's run with the table that is to be written."""
        self._prepare_checks(entries)
        # One run is made even if the studies have overrun.
        self.model.deadline, proven = max(self._end, time.monotonic() + self.model.seconds / 2), None
        try:
            if unsafe := narrowing_others(self._graph, entries):
                names = ", ".join(entry.name for entry in unsafe)
                self._notes.append(f"Taken out, since other tensors now look like their weights: {names}.")
            proven = self._exact = self.model.result(self._prove(without(entries, *unsafe)))
            if self.gate.exact:
                return proven
            return self.model.result(self._spend([entry for entry in proven.entries if not entry.placement]))
        except OutOfTime:
            return self._best_so_far(proven)
        except AutotuneError as error:
            if proven is None or not self._stands(proven):
                raise
            self._errors.append(f"The accuracy budget was not spent: {error}")
            return proven

    def _prove(self, entries: Sequence[Entry]) -> list[Entry]:
        """The entries that pass, with runners-up in place of those that do not."""
        for rounds_left in reversed(range(ROUNDS)):
            pruned = self._find_guilty(entries)
            entries = without(entries, *pruned)
            if not rounds_left or not any(map(self._studies.gave, pruned)):
                break
            end = self._end - RUNS_FOR_RUNNERS_UP * self.model.seconds
            entries = laid_over(entries, self._studies.runners_up(pruned, end))
        return list(entries)

    def _find_guilty(self, entries: Sequence[Entry]) -> list[Entry]:
        known = len(self._guilty)
        for guilt in find_guilty(self.model, entries):
            add_failure(self._database, guilt)
            self._guilty.append(guilt)
        return [guilt.taken for guilt in self._guilty[known:]]

    def _stands(self, result: ModelRun) -> bool:
        """Whether none of its entries has been blamed since."""
        blamed = {guilt.taken.setting for guilt in self._guilty if len(guilt.group) == 1}
        return blamed.isdisjoint(entry.setting for entry in result.entries)

    def _spend(self, proven: Sequence[Entry]) -> list[Entry]:
        """On a card, what was bought must also pass a soak, and leave the model no slower."""
        narrowings = narrowings_of(self._graph, self._studies.studied.values())
        runs = RUNS_TO_CHECK + RUNS_FOR_EACH_BUDGET * len(self._studies.timed_spaces) + 2 * len(narrowings)
        studies = self._studies.search_lower(proven, self.gate.min_pcc, self._search_end(runs), narrowings)
        trades = self._trades = Trades(self.model, self._database, studies, narrowings, proven, self._folder)
        self._prepare_checks([entry for trade in trades.available() for entry in trade])
        show(f"Spending the accuracy budget on {len(trades.available())} configs.", err=True)
        soaked = list(proven)
        while True:
            bought = trades.buy()
            new = [entry for entry in bought if entry not in soaked]
            failed = self._failing_a_soak(new)
            soaked += [entry for entry in new if entry not in failed]
            reason = "it failed its soak"
            if not failed and (failed := self._find_guilty(bought)):
                reason = f"it failed the last check of the model: {self._guilty[-1].fault.reason}"
            if not failed:
                return bought
            trades.withdraw(failed, reason)

    def _failing_a_soak(self, entries: Sequence[Entry]) -> list[Entry]:
        if not (unproven := list(filter(_lacks_a_soak, entries))):
            return []
        seconds = min(SOAK_SECONDS, (self._end - time.monotonic()) / (2 * len(unproven)))
        if seconds <= 0:
            raise OutOfTime
        failed = []
        with ExitStack() as cleanup:
            verifier = Verifier(self._folder, self.options, self.model.command.stop, cleanup)
            for entry in unproven:
                show(f"Soaking the config of {entry.name}.", err=True)
                outcome = verifier.soak(entry, self.options.soak or SOAK_CALLS, seconds)
                add_soak(self._database, entry, outcome)
                if outcome.failure:
                    failed.append(entry)
        return failed

    def _best_so_far(self, proven: ModelRun | None) -> ModelRun:
        """The best run that passed. One that narrowed a fault down may lack entries of the old table."""
        self._notes.append("The time ran out during the checks. This is the best table that passed by then.")
        kept = {entry.key for entry in self._old} - {guilt.taken.key for guilt in self._guilty}
        usable = [proven] if proven else []
        for result in self.model.passing():
            whole = result.entries and kept <= {entry.key for entry in result.entries}
            if whole and not any(map(_lacks_a_soak, result.matched("changed"))):
                usable.append(result)
        if not (usable := list(filter(self._stands, usable))):
            raise OutOfTime
        return max(usable, key=lambda result: result.predicted_us or 0)

    def _write(self, found: Discovered, result: ModelRun) -> Optimized:
        written = {entry.setting for entry in result.entries}  # One may have failed only beside a trade.
        pruned = [guilt for guilt in self._guilty if guilt.taken.setting not in written]
        check = verdict_of(self.out, self.model, result, pruned, pruned=True)
        dropped = [entry for entry in self._old if entry.setting not in written]
        lapsed = [entry for entry in dropped if result.release and not entry.counts_on(result.release)]
        if names := ", ".join(entry.name for entry in lapsed if self.gate.budget_of(entry)):
            self._notes.append(f"What was bought on another ttnn is replaced: {names}. --min-pcc buys anew.")
        check = replace(check, verdict="passed", reason="", notes=[*self._notes, *check.notes])
        check = giving_up(check, self.gate, dropped)
        merge(self._before, laid_over(result.entries, list(self._with_budgets(result))), check)
        add_passes(self._database, result.matched("changed", "kept"), self.gate, retry=False)
        changing_calls = result.matched("changed")
        changed = [ChangedEntry(one, result.calls_of(one), result.saving_us(one)) for one in changing_calls]
        spaces = {entry.provenance.space for entry in changing_calls}
        left = [replace(op, reason=self._why_left(op)) for op in found.ops if op.space not in spaces]
        errors, refused = [*self._studies.errors, *self._errors], self._refused(result.entries)
        stages, l1 = list(self._stages(result)), self._placing.l1_use(result.entries)
        knobs, advice = self._tuned_knobs, advice_on(self._graph, result.entries)
        in_use = bool(self._old) and "install" in self._graph.uses
        return Optimized(self.out, check, changed, left, errors, knobs, refused, stages, l1, advice, in_use)

    def _refused(self, written: Sequence[Entry]) -> list[Refused]:
        found = self._trades.refused(written) if self._trades else []
        if self._tuned_knobs:
            results = self._tuned_knobs.results
            before, best = (trial and trial.score_us for trial in (results.baseline, results.winners.best))
            for trial in results.trials:
                if trial.failed and before and best and trial.score_us and trial.score_us < best:
                    speedup, reason = before / trial.score_us, trial.reason or trial.status
                    found.append(Refused(results.study.entry, str(trial.candidate), speedup, reason))
        return sorted(found, key=lambda item: -item.speedup)

    def _with_budgets(self, result: ModelRun) -> Iterator[Entry]:
        """The entries that were used, each marked with the budget unless it is known to keep the bits."""
        exact = [run for run in (result, *self.model.passing()) if not run.difference.differing]
        entries = [entry for run in exact for entry in run.entries]
        kept_the_bits = {entry.setting for entry in entries if entry.drop_in and entry.drop_in.bit_identical}
        for entry in result.matched("changed"):
            if not (self.gate.keeps_budgets or entry.placement):
                budget = ModelGate() if entry.setting in kept_the_bits else self.gate
                yield entry.within_budget(budget.min_pcc, budget.by_command)

    def _stages(self, result: ModelRun) -> Iterator[Stage]:
        exact = self._exact if self._exact and self._trades else result
        changed, configs = result.matched("changed"), exact.matched("changed")
        yield _stage("knobs", result, [entry for entry in changed if entry.constants])
        yield _stage("configs", exact, [entry for entry in configs if entry.patterns])
        if self._trades:
            bought = [entry for entry in changed if entry.patterns and entry not in exact.entries]
            spent = _stage("budget", result, bought, "nothing bought")
            replaced_us = sum(exact.saving_us(entry) or 0 for entry in without(configs, *result.entries))
            yield replace(spent, saving_us=spent.saving_us and spent.saving_us - replaced_us)
        unplaced = self._placing.outcome if self.placement else "turned off"
        yield _stage("placement", result, [entry for entry in changed if entry.placement], unplaced)

    def _why_left(self, op: ModelOp) -> str:
        for guilt in reversed(self._guilty):
            if guilt.taken.provenance.space == op.space:
                return f"its config failed in the model ({guilt.fault.kind})"
        if reason := op.reason or self._studies.why_left.get(op.space or ""):
            return reason
        if op.space not in self._studies.studied:
            return "the time ran out before its study"
        return f"no faster config {'keeps the bits' if self.gate.exact else 'fits the budget'} so far"


def _lacks_a_soak(entry: Entry) -> bool:
    return entry.provenance.measured and not entry.provenance.finals


def _stage(name: str, run: ModelRun, entries: Sequence[Entry], nothing: str = "none changed") -> Stage:
    saving = sum(run.saving_us(entry) or 0 for entry in entries) if entries else None
    measured = bool(entries) and all(entry.provenance.measured for entry in entries)
    placed = [PLACED.format(**entry.drop_in.config) for entry in entries if entry.placement and entry.drop_in]
    return Stage(name, saving, measured, ", ".join(placed or [entry.name for entry in entries]) or nothing)
