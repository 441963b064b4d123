"""The studies that `optimize` runs of a model's calls, and the configs of theirs that a budget buys."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from autotune.errors import Interrupted
from autotune.judge.entries import Choice, Entry, entry_of, laid_over
from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyResults, fastest
from autotune.judge.today import PastWinner
from autotune.model.checking.blame import Guilt, add_failure, forgiving
from autotune.model.checking.model import Model, without
from autotune.model.checking.outputs import PLAINLY_WRONG
from autotune.model.checking.runs import ModelRun
from autotune.model.discovering import Discovered
from autotune.model.optimizing.weights import Narrowing
from autotune.ops import compute
from autotune.recipe import Data
from autotune.space.pool import Candidate
from autotune.store.database import Database
from autotune.store.reading import read_results
from autotune.tables.exporting import ExportRequest, export_table
from autotune.tuning.options import Options
from autotune.tuning.run import Run
from autotune.tuning.tuner import DEFAULT_TRIALS
from autotune.words import show

# Under a budget the model is the judge of accuracy, and a call's own gates only keep out what is broken.
LOOSE_MIN_PCC, LOOSE_ERROR_FACTOR = 0.98, 100.0
LOWER_FIDELITIES = ("LoFi", "HiFi2")
NARROW_FIDELITIES = {"bfloat8_b": LOWER_FIDELITIES, "bfloat4_b": ("LoFi",)}  # The last uses all of its bits.
NARROW_SHARE = 0.2  # of the time for a budget's search
SHARE = 0.5  # of the allowed error that is spent. The rest is for inputs that the command does not have.
LEAST_GAIN = 1.03  # over the config that keeps the bits: less is within the noise of a measured trial
MOST_TRADES = 4  # for one call, since each costs a run of the model
MOST_PLANS = 4
TOGETHER = "it passes alone, but the budget does not last for it beside the others"
NO_TIME = "the simulator has no time for it, so only a card can tune it"
RETREAT = 0.8  # a plan that fails leaves the next one this share of its cost
Trade = Sequence[Entry]  # taken whole: one call's config, or that of each call which reads a narrowed weight
Offer = tuple[Entry | None, float]  # another config for a call, and the microseconds that it gains


class CallStudies:
    """Their winners become entries for the table `out`. Each `end` is a time of `time.monotonic`."""

    def __init__(
        self, found: Discovered, options: Options, database: Database, out: Path, allow_unmeasured: bool
    ) -> None:
        self._options, self._database = options, database
        self._request = ExportRequest(out, options.db, allow_unmeasured, write=False, keep_budget=False)
        files = {item.file: item for item in sorted(found.findings, key=lambda it: -it.calls) if item.file}
        self._costs_us = {file: finding.cost_us for file, finding in files.items()}
        # Without a time no config can win, so such a space is only gated, and only if --trials asks.
        unestimated = {file.stem for file, finding in files.items() if finding.estimate_us is None}
        self._untimed = unestimated if options.device == "sim" else set()
        self._paths = {file.stem: file for file in files if options.trials or file.stem not in self._untimed}
        self.why_left = dict.fromkeys(self._untimed, NO_TIME)  # by space, as is the next
        self.studied: dict[str, Study] = {}
        self.errors: list[str] = []

    def search_exact(self, in_table: Sequence[Entry], end: float) -> list[Entry]:
        """The winners that keep the bits."""
        first = {entry.tuned_for: _starting_points(entry.drop_in, [{}]) for entry in in_table}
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

    def search_lower(
        self, proven: Sequence[Entry], min_pcc: float | None, end: float, narrowings: Sequence[Narrowing]
    ) -> list[StudyResults]:
        """Each search goes on from its proven config at the lower fidelities, and then narrows its best."""
        usual_trials = None if self._options.time else DEFAULT_TRIALS.get(self._options.device)
        trials = self._options.trials or usual_trials
        loose_pcc = LOOSE_MIN_PCC if min_pcc is None else min(min_pcc, LOOSE_MIN_PCC)
        options = replace(self._options, gate="accurate", min_pcc=loose_pcc, error_factor=LOOSE_ERROR_FACTOR)
        options = replace(options, for_budget=True, trials=2 * trials if trials else None)
        first = {one.tuned_for: _starting_points(one.drop_in, _lower(one.baseline.config)) for one in proven}
        sooner = (1 - NARROW_SHARE) * end + NARROW_SHARE * time.monotonic() if narrowings else end
        found = {item.study.space: item for item in self._run(self.timed_spaces, options, sooner, first)}
        first = {item.study.tuned_for: _narrower(item, narrowings) for item in found.values()}
        if spaces := [space for space, item in found.items() if first[item.study.tuned_for]]:
            most = max(len(item.trials) + len(first[item.study.tuned_for]) for item in found.values())
            options = replace(options, finals=True, trials=most)  # That tries the starting points alone.
            found |= {item.study.space: item for item in self._run(spaces, options, end, first)}
        return [forgiving(self._database, results) for results in found.values()]

    @property
    def timed_spaces(self) -> list[str]:
        """Without a reference only the model's own bits pass, so a budget buys nothing there."""
        referenced = [space for space, study in self.studied.items() if study.checked_against != "baseline"]
        return [space for space in referenced if space not in self._untimed]

    def gave(self, entry: Entry) -> bool:
        study = self.studied.get(entry.provenance.space)
        return study is not None and entry.same_problem(study)

    def _run(
        self, spaces: Sequence[str], options: Options, end: float, first: Mapping[str, Sequence[PastWinner]]
    ) -> list[StudyResults]:
        seconds = end - time.monotonic()
        if not spaces or seconds <= 0:
            return []
        show(f"Studying up to {len(spaces)} of its calls, with the gate {options.gate}.", err=True)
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
            entries += [change.after for change in exported.changes[:1]]
        return entries


def _starting_points(base: Choice | Trial | None, changes: list[Data], *unlisted: str) -> list[PastWinner]:
    """The config with each of these changes. A study drops those that its space does not allow."""
    if base is None:
        return []
    candidates = [Candidate(base.variant, {**base.config, **change}) for change in changes]
    return [PastWinner(candidate, [*base.unlisted, *unlisted]) for candidate in candidates]


def _lower(own: Mapping[str, object], among: Sequence[str] = LOWER_FIDELITIES) -> list[Data]:
    """Those of the fidelities that are no higher than the model's own, and so may be faster."""
    return [{"math_fidelity": item} for item in among if item == "LoFi" or own.get("math_fidelity") != "LoFi"]


def _narrower(results: StudyResults, narrowings: Sequence[Narrowing]) -> list[PastWinner]:
    """The fastest config that accumulates as the model does, with each dtype that its weight may have."""
    own, names = results.baseline.config if results.baseline else {}, compute.PRECISION[1:]
    alike = (one for one in _usable(results.trials) if all(one.config.get(n) == own.get(n) for n in names))
    changes: list[Data] = []
    for dtype, spaces in narrowings:
        if results.study.space in spaces:
            changes += [{**change, "weight_dtype": dtype} for change in _lower(own, NARROW_FIDELITIES[dtype])]
    return _starting_points(fastest(alike), changes, "weight_dtype")


def _usable(trials: Sequence[Trial], dtype: str | None = None) -> list[Trial]:
    """Those that may win and need no edit to the model, with the weight as it is or narrowed to `dtype`."""
    passed = (trial for trial in trials if trial.may_win and trial.score_us and trial.rewrite.automatic)
    return [trial for trial in passed if next(iter(trial.rewrite.narrowed.values()), None) == dtype]


@dataclass(frozen=True)
class Refused:
    """A faster config than the table's, and why the table does not have it."""

    name: str
    config: str
    speedup: float
    reason: str


@dataclass
class Trades:
    """A trade is faster and less accurate than the `entries` that it replaces. `studies` have its configs."""

    model: Model
    database: Database  # which is told of each trade that fails for more than its precision
    studies: Sequence[StudyResults]
    narrowings: Sequence[Narrowing]
    entries: Sequence[Entry]
    folder: Path
    _withdrawn: list[Entry] = field(default_factory=list)
    _doubted: set[str] = field(default_factory=set)  # calls that may change only their precision
    _objections: list[tuple[Entry, str]] = field(default_factory=list)

    def available(self) -> list[Trade]:
        """Those that save most come first."""
        picks = [[offer] for results in self.studies for offer in self._offers(results)]
        by_space = {results.study.space: results for results in self.studies}
        for dtype, spaces in self.narrowings:
            ladders = [self._offers(by_space[space], dtype) for space in spaces if space in by_space]
            if sum(map(bool, ladders)) == len(spaces):
                picks += [[ladder[end] for ladder in ladders] for end in (0, -1)]
        found: list[Trade] = []
        for pick in sorted(picks, key=_gain_us, reverse=True):
            trade = [entry for entry, _ in pick if entry and entry not in self._withdrawn]
            if _gain_us(pick) > 0 and len(trade) == len(pick) and trade not in found:
                found.append(trade)
        return found

    def _offers(self, results: StudyResults, dtype: str | None = None) -> list[Offer]:
        """With a narrowed weight one may lose time, if the weight's other readers gain more."""
        study, name = results.study, results.study.tuned_for
        held = {entry.tuned_for: entry.drop_in.candidate for entry in self.entries if entry.drop_in}
        rival = (results.find(held[name]) if name in held else None) or results.baseline
        if rival is None:
            return []
        trials = [trial for trial in results.trials if name not in self._doubted or _alike(trial, rival)]
        to_beat_us = (rival.score_us or 0) / (LEAST_GAIN if study.measured else 1)
        return [
            (entry_of(results, self.folder, trial), study.calls * (to_beat_us - (trial.score_us or 0)))
            for trial in _ladder(_usable(trials, dtype), math.inf if dtype else to_beat_us)
        ]

    def buy(self) -> list[Entry]:
        """A config that breaks the model outright casts doubt on its call's other blockings."""
        model, trades = self.model, self.available()
        bought = spend(model, self.entries, trades)
        if bought == _traded(self.entries, trades):
            return bought
        broken = set()
        for trade, result, *_ in _each_alone(model, self.entries, trades):
            fault, found, choice = result.fault(model.gate), result.difference, trade[0].drop_in
            self._objections += [(entry, fault.reason if fault else TOGETHER) for entry in trade]
            assert choice
            # A narrow weight may well cost that much accuracy.
            plainly_wrong = PLAINLY_WRONG.breach(found.of_values) and not choice.rewrite.narrowed
            outright = fault and (result.breakdown or found.not_finite or plainly_wrong)
            if fault and (outright or choice.bit_identical):
                # A fault that a fresh run confirms also bars the trade from another model's budget.
                recurred = result.breakdown
                if not recurred and model.has_time_for(2):
                    recurred = model.run_again(result.entries).fault(model.gate)
                add_failure(self.database, Guilt(trade, trade[0], fault, result.difference, bool(recurred)))
                self._withdrawn += trade
            if outright:
                broken |= {entry.tuned_for for entry in trade} - self._doubted
        self._doubted |= broken
        return self.buy() if broken else bought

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


def _gain_us(offers: Sequence[Offer]) -> float:
    return sum(gain_us for _, gain_us in offers)


def _ladder(trials: Sequence[Trial], to_beat_us: float) -> list[Trial]:
    """The fastest of each precision."""
    by_precision: dict[object, Trial] = {}
    for trial in sorted(trials, key=lambda trial: trial.score_us or 0):
        if (trial.score_us or 0) < to_beat_us:
            precision = tuple(trial.config.get(name) for name in compute.PRECISION)
            by_precision.setdefault((precision, trial.bit_identical), trial)
    ladder: list[Trial] = []
    for trial in by_precision.values():  # One that is both slower and less accurate than another is no trade.
        if not ladder or trial.bit_identical or (trial.rel_l2 or 0) < (ladder[-1].rel_l2 or 0):
            ladder.append(trial)
    del ladder[MOST_TRADES - 1 : -1]  # The fastest few stay, and the most accurate.
    return ladder


def spend(model: Model, entries: Sequence[Entry], trades: Sequence[Trade]) -> list[Entry]:
    """`entries`, which pass, with the best of the trades laid over them. An earlier trade saves more."""

    def table(plan: Sequence[_TriedTrade]) -> list[Entry]:
        return _traded(entries, [item.trade for item in plan])

    boldest = model.result(bought := _traded(entries, trades))
    # An entry serves no call if its weight has another dtype in the model than in its study.
    if not boldest.fault(model.gate) and all(map(boldest.calls_of, without(bought, *entries))):
        return bought
    fitting = [item for item in _each_alone(model, entries, trades) if item.fits]
    planned, allowance = [], 1.0
    for _ in range(MOST_PLANS if fitting else 0):
        if not model.fault(table(plan := _knapsack(fitting, allowance))):
            planned = plan
            break
        allowance = RETREAT * sum(item.cost for item in plan)
    best = max([planned, *([item] for item in fitting)], key=_saving_us)
    # Errors need not add up, so there may be room for more than was planned.
    for item in sorted(fitting, key=lambda item: -item.saving_us):
        plan = [item, *(other for other in best if not _are_rivals(item.trade, other.trade))]
        if _saving_us(plan) > _saving_us(best) and not model.fault(table(plan)):
            best = plan
    return table(best)


def _traded(entries: Sequence[Entry], trades: Sequence[Trade]) -> list[Entry]:
    """Of rival trades the earlier is taken."""
    taken: list[Entry] = []
    for trade in trades:
        taken += [] if _are_rivals(trade, taken) else trade
    return laid_over(entries, taken)


def _are_rivals(one: Trade, other: Trade) -> bool:
    return any(ours.collides_with(theirs) for ours in one for theirs in other)


class _TriedTrade(NamedTuple):
    """The model's run with one trade. `cost` is the part of the allowed error that it uses."""

    trade: Trade
    result: ModelRun
    fits: bool
    saving_us: float
    cost: float


def _each_alone(model: Model, entries: Sequence[Entry], trades: Sequence[Trade]) -> Iterator[_TriedTrade]:
    base = model.result(entries)
    for trade in trades:
        result = model.result(laid_over(entries, trade))
        saving = (result.predicted_us or 0) - (base.predicted_us or 0)
        fits = not result.fault(model.gate) and all(map(result.calls_of, trade))
        yield _TriedTrade(trade, result, fits, saving, model.gate.spent(result.difference))


def _saving_us(plan: Sequence[_TriedTrade]) -> float:
    return sum(item.saving_us for item in plan)


def _knapsack(items: Sequence[_TriedTrade], allowance: float) -> list[_TriedTrade]:
    """The trades that save most within the allowance, and at most one for each call."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    entries = [entry for item in items for entry in item.trade]
    rivals = [[float(_are_rivals([entry], item.trade)) for item in items] for entry in entries]
    limits = [LinearConstraint([[item.cost for item in items]], ub=allowance), LinearConstraint(rivals, ub=1)]
    solved = milp([-item.saving_us for item in items], integrality=1, bounds=Bounds(0, 1), constraints=limits)
    return [item for item, taken in zip(items, solved.x, strict=True) if taken > 0.5]
