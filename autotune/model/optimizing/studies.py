"""The studies that `optimize` runs of a model's kernels, and the configs of theirs that a budget buys."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from autotune.errors import Interrupted
from autotune.judge.entries import Entry, entry_of, laid_over
from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyResults
from autotune.judge.today import PastWinner
from autotune.model.checking.blame import Guilt, forgiving
from autotune.model.checking.model import Model
from autotune.model.checking.outputs import PLAINLY_WRONG, ModelGate
from autotune.model.checking.runs import Fault, ModelRun
from autotune.model.discovering import Discovered
from autotune.ops import compute
from autotune.space.params import Value
from autotune.space.pool import Candidate
from autotune.store.database import Database
from autotune.store.reading import read_results
from autotune.tables.exporting import ExportRequest, export_table
from autotune.tuning.options import Options
from autotune.tuning.run import Run
from autotune.tuning.tuner import DEFAULT_TRIALS
from autotune.words import show

# Under a budget the model is the judge of accuracy, and a kernel's own gates only keep out what is broken.
LOOSE_MIN_PCC, LOOSE_ERROR_FACTOR = 0.99, 50.0
LOWER_FIDELITIES = ("LoFi", "HiFi2")
SHARE = 0.5  # of the allowed error that is spent. The rest is for inputs that the command does not have.
LEAST_GAIN = 1.03  # over the config that keeps the bits: less is within the noise of a measured trial
MOST_TRADES = 4  # for one kernel, since each costs a run of the model
MOST_PLANS = 4
TOGETHER = "it passes alone, but the budget does not last for it beside the others"
RETREAT = 0.8  # a plan that fails leaves the next one this share of its cost


class KernelStudies:
    """`request` says how their winners become entries. Each `end` is a time of `time.monotonic`."""

    def __init__(
        self, found: Discovered, options: Options, request: ExportRequest, database: Database
    ) -> None:
        self._options, self._request, self._database = options, request, database
        self.studied: dict[str, Study] = {}  # by space, as are the next two
        self.why_left: dict[str, str] = {}
        self._paths: dict[str, Path] = {}
        self._costs_us: dict[Path, float] = {}
        self._untimed: set[str] = set()
        self.errors: list[str] = []
        for finding in sorted(found.findings, key=lambda item: -item.calls):
            if not finding.file:
                continue
            # Without a time no config can win, so such a space is only gated, and only if --trials asks.
            untimed = options.device == "sim" and finding.estimate_us is None
            if untimed:
                self._untimed.add(finding.file.stem)
                self.why_left[finding.file.stem] = (
                    "the simulator has no time for it, so only a card can tune it"
                )
            if options.trials or not untimed:
                self._paths[finding.file.stem] = finding.file
                self._costs_us[finding.file] = finding.cost_us

    def search_exact(self, in_table: Sequence[Entry], end: float) -> list[Entry]:
        """The winners that keep the bits."""
        first = {entry.tuned_for: _starting_points(entry, [{}]) for entry in in_table}
        found = self._run(list(self._paths), replace(self._options, gate="exact"), end, first)
        self.studied = {results.study.space: results.study for results in found}
        return self._winners(found)

    def runners_up(self, pruned: Sequence[Entry], end: float) -> list[Entry]:
        """What the studies offer in place of these entries. On a card it has to be soaked first."""
        spaces = [entry.provenance.space for entry in pruned if self.gave(entry)]
        if self._options.device == "card":
            found = self._run(spaces, replace(self._options, gate="exact", finals=True), end, {})
        else:
            ids = [self.studied[space].id for space in spaces]
            found = self._database.read(lambda connection: [read_results(connection, id_) for id_ in ids])
        failed = {entry.setting for entry in pruned}
        return [entry for entry in self._winners(found) if entry.setting not in failed]

    def search_lower(self, proven: Sequence[Entry], min_pcc: float | None, end: float) -> list[StudyResults]:
        """Each search goes on from its proven config at the lower fidelities."""
        trials = self._options.trials
        if not trials and not self._options.time:
            trials = DEFAULT_TRIALS.get(self._options.device)
        options = replace(
            self._options,
            gate="accurate",
            min_pcc=LOOSE_MIN_PCC if min_pcc is None else min(min_pcc, LOOSE_MIN_PCC),
            error_factor=LOOSE_ERROR_FACTOR,
            for_budget=True,
            trials=2 * trials if trials else None,
        )
        lower = [{"math_fidelity": fidelity} for fidelity in LOWER_FIDELITIES]
        first = {entry.tuned_for: _starting_points(entry, lower) for entry in proven}
        found = self._run(self.timed_spaces, options, end, first)
        return [forgiving(self._database, results) for results in found]

    @property
    def timed_spaces(self) -> list[str]:
        return [space for space in self.studied if space not in self._untimed]

    def gave(self, entry: Entry) -> bool:
        study = self.studied.get(entry.provenance.space)
        return study is not None and entry.same_problem(study)

    def _run(
        self, spaces: Sequence[str], options: Options, end: float, first: Mapping[str, Sequence[PastWinner]]
    ) -> list[StudyResults]:
        seconds = end - time.monotonic()
        if not spaces or seconds <= 0:
            return []
        show(f"Studying up to {len(spaces)} of its kernels, with the gate {options.gate}.", err=True)
        options = replace(options, time=seconds if seconds < math.inf else None)
        paths = [self._paths[space] for space in spaces]
        run = Run(options, paths, in_table=first, costs_us=self._costs_us, punctual=True)
        run.execute()
        if run.interrupted:
            raise Interrupted
        if "" in run.errors:  # The card, the disk or the database is gone.
            raise run.errors[""]
        for space, error in run.errors.items():
            self.why_left[space] = f"its study failed: {error}"
            self.errors.append(f"{space}: {error}")
        return [report.results for report in run.reports if report.results.study.space not in run.errors]

    def _winners(self, found: Sequence[StudyResults]) -> list[Entry]:
        entries = []
        for results in found:
            exported = export_table([results.study.name], self._request, own=results)
            if exported.refusals:
                self.why_left.setdefault(results.study.space, exported.refusals[0])
            if exported.changes:
                entries.append(exported.changes[0].after)
        return entries


def _starting_points(entry: Entry, changes: Sequence[Mapping[str, Value]]) -> list[PastWinner]:
    """Its drop-in with each of these changes. A study drops those that its space does not allow."""
    choice = entry.drop_in
    if choice is None:
        return []
    return [
        PastWinner(Candidate(choice.variant, {**choice.config, **change}), choice.unlisted)
        for change in changes
    ]


@dataclass(frozen=True)
class Refused:
    """A faster config than the table's, and why the table does not have it."""

    name: str
    config: str
    speedup: float
    reason: str


@dataclass
class Trades:
    """A trade is a faster, less accurate config that `studies` have in place of one of `entries`."""

    studies: Sequence[StudyResults]
    entries: Sequence[Entry]
    folder: Path
    remember: Callable[[Guilt], None]  # is told of each trade that fails for more than its precision
    _withdrawn: list[Entry] = field(default_factory=list)
    _doubted: set[str] = field(default_factory=set)  # kernels that may change only their precision
    _objections: list[tuple[Entry, str]] = field(default_factory=list)

    def available(self) -> list[Entry]:
        """Each kernel's fastest comes first."""
        held = {entry.tuned_for: entry.drop_in.candidate for entry in self.entries if entry.drop_in}
        found = []
        for results in self.studies:
            name = results.study.tuned_for
            rival = results.find(held[name]) if name in held else None
            rival = rival or results.baseline
            if rival is None:
                continue
            trials = [trial for trial in results.trials if name not in self._doubted or _alike(trial, rival)]
            ladder = _ladder(trials, rival, results.study.measured)
            found += [entry_of(results, self.folder, trial) for trial in ladder]
        return [trade for trade in found if trade and trade not in self._withdrawn]

    def buy(self, model: Model, gate: ModelGate) -> list[Entry]:
        """A config that breaks the model outright casts doubt on its kernel's other blockings."""
        trades = self.available()
        bought = spend(model, self.entries, trades, gate)
        if bought == laid_over(self.entries, trades[::-1]):
            return bought
        broken = set()
        for item in _each_alone(model, self.entries, trades, gate):
            trade, fault = item.trade, item.result.fault(gate)
            self._objections.append((trade, fault.reason if fault else TOGETHER))
            found = item.result.difference
            wrong = item.result.breakdown or found.not_finite or PLAINLY_WRONG.breach(found.of_values)
            outright = fault and wrong
            if fault and (outright or (trade.drop_in and trade.drop_in.bit_identical)):
                self._refuse(model, gate, item, fault)
            if outright and trade.tuned_for not in self._doubted:
                broken.add(trade.tuned_for)
        self._doubted |= broken
        return self.buy(model, gate) if broken else bought

    def _refuse(self, model: Model, gate: ModelGate, tried: _TriedTrade, fault: Fault) -> None:
        """A fault that a fresh run confirms also bars the trade from another model's budget."""
        trade, result = tried.trade, tried.result
        recurred = result.breakdown or (model.has_time_for(2) and model.run_again(result.entries).fault(gate))
        self.remember(Guilt([trade], trade, fault, result.difference, bool(recurred)))
        self._withdrawn.append(trade)

    def refused(self, written: Sequence[Entry]) -> list[Refused]:
        """The trades that are faster than what was written, each with the last objection to it."""
        found = {}
        for trade, reason in self._objections:
            held = [entry for entry in written if entry.collides_with(trade)]
            if trade.drop_in and all(old.gain < trade.gain and old.setting != trade.setting for old in held):
                found[trade.setting] = Refused(trade.name, str(trade.drop_in.candidate), trade.gain, reason)
        return list(found.values())

    def withdraw(self, entries: Sequence[Entry], reason: str) -> None:
        self._objections += [(entry, reason) for entry in entries]
        self._withdrawn += entries
        self.entries = [entry for entry in self.entries if entry not in entries]


def _alike(one: Trial, other: Trial) -> bool:
    differing = {name for name, value in other.config.items() if one.config.get(name) != value}
    return one.variant == other.variant and differing <= set(compute.PRECISION)


def _ladder(trials: Sequence[Trial], rival: Trial, measured: bool) -> list[Trial]:
    """The fastest of each precision that beats the rival and needs no edit to the model."""
    to_beat = (rival.score_us or 0) / (LEAST_GAIN if measured else 1)
    fastest: dict[object, Trial] = {}
    for trial in sorted(trials, key=lambda trial: trial.score_us or 0):
        if trial.may_win and trial.rewrite.automatic and 0 < (trial.score_us or 0) < to_beat:
            precision = tuple(trial.config.get(name) for name in compute.PRECISION)
            fastest.setdefault((precision, trial.bit_identical), trial)
    ladder: list[Trial] = []
    for trial in fastest.values():  # One that is both slower and less accurate than another is no trade.
        if not ladder or trial.bit_identical or (trial.rel_l2 or 0) < (ladder[-1].rel_l2 or 0):
            ladder.append(trial)
    del ladder[MOST_TRADES - 1 : -1]  # The fastest few stay, and the most accurate.
    return ladder


def spend(model: Model, entries: Sequence[Entry], trades: Sequence[Entry], gate: ModelGate) -> list[Entry]:
    """`entries`, which pass, with the best of the trades laid over them. An earlier trade is faster."""
    boldest = laid_over(entries, trades[::-1])
    if not model.result(boldest).fault(gate):
        return boldest
    fitting = [item for item in _each_alone(model, entries, trades, gate) if item.fits]
    best = max([_planned(model, entries, fitting, gate), *(item.result for item in fitting)], key=_saving)
    # Errors need not add up, so there may be room for more than was planned.
    for item in sorted(fitting, key=lambda item: -item.saving_us):
        held = [old for old in best.entries if old.collides_with(item.trade)]
        if sum(best.saving_us(old) or 0 for old in held) < (item.result.saving_us(item.trade) or 0):
            result = model.result(laid_over(best.entries, [item.trade]))
            if not result.fault(gate):
                best = result
    return list(best.entries)


@dataclass(frozen=True)
class _TriedTrade:
    """The model's run with one trade. `cost` is the part of the allowed error that it uses."""

    trade: Entry
    result: ModelRun
    fits: bool
    saving_us: float
    cost: float


def _each_alone(
    model: Model, entries: Sequence[Entry], trades: Sequence[Entry], gate: ModelGate
) -> Iterator[_TriedTrade]:
    base = model.result(entries)
    for trade in trades:
        result = model.result(laid_over(entries, [trade]))
        saving = _saving(result) - _saving(base)
        yield _TriedTrade(trade, result, not result.fault(gate), saving, gate.spent(result.difference))


def _planned(
    model: Model, entries: Sequence[Entry], fitting: Sequence[_TriedTrade], gate: ModelGate
) -> ModelRun:
    """The first plan that passes, or else the model with no trade."""
    allowance = 1.0
    for _ in range(MOST_PLANS if fitting else 0):
        plan = _knapsack(fitting, allowance)
        result = model.result(laid_over(entries, [item.trade for item in plan]))
        if not result.fault(gate):
            return result
        allowance = RETREAT * sum(item.cost for item in plan)
    return model.result(entries)


def _saving(result: ModelRun) -> float:
    return result.predicted_us or 0.0


def _knapsack(items: Sequence[_TriedTrade], allowance: float) -> list[_TriedTrade]:
    """The trades that save most within the allowance, and at most one for each kernel."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    rivals = [[float(item.trade.collides_with(other.trade)) for other in items] for item in items]
    limits = [LinearConstraint([[item.cost for item in items]], ub=allowance), LinearConstraint(rivals, ub=1)]
    solved = milp([-item.saving_us for item in items], integrality=1, bounds=Bounds(0, 1), constraints=limits)
    return [item for item, taken in zip(items, solved.x, strict=True) if taken > 0.5]
