"""Spends an accuracy budget: the configs that save most while the model's outputs stay within a gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from autotune.judge.entries import Entry, entry_of, laid_over
from autotune.judge.records import Trial
from autotune.judge.results import StudyResults
from autotune.model.checking.model import Model, Result
from autotune.model.checking.outputs import PLAINLY_WRONG, Gate
from autotune.ops import compute

SHARE = 0.5  # of the allowed error that is spent. The rest is for inputs that the command does not have.
LEAST_GAIN = 1.03  # over the config that keeps the bits: less is within the noise of a measured trial
MOST_OFFERS = 4  # for one kernel, since each costs a run of the model
MOST_PLANS = 4


@dataclass
class Market:
    """What the `studies` offer in place of `entries`, which have passed in the model."""

    studies: Sequence[StudyResults]
    entries: Sequence[Entry]
    folder: Path
    _withdrawn: list[Entry] = field(default_factory=list)
    _wary: set[str] = field(default_factory=set)  # kernels that may change their precision and nothing else

    def offers(self) -> list[Entry]:
        """Each kernel's fastest comes first."""
        held = {entry.name: entry.drop_in.candidate for entry in self.entries if entry.drop_in}
        found = []
        for results in self.studies:
            name = results.study.entry
            if rival := (name in held and results.find(held[name])) or results.baseline:
                trials = [trial for trial in results.trials if name not in self._wary or _alike(trial, rival)]
                ladder = _ladder(trials, rival, results.study.measured)
                found += [entry_of(results, self.folder, trial) for trial in ladder]
        return [offer for offer in found if offer and offer not in self._withdrawn]

    def buy(self, model: Model, gate: Gate) -> list[Entry]:
        """A config that breaks the model outright casts doubt on its kernel's other blockings."""
        offers = self.offers()
        bought = spend(model, self.entries, offers, gate)
        if bought == laid_over(self.entries, offers[::-1]):
            return bought
        alone = ((offer, model.result(laid_over(self.entries, [offer]))) for offer in offers)
        broken = {
            offer.name for offer, result in alone if result.fault(gate) and result.fault(PLAINLY_WRONG)
        } - self._wary
        self._wary |= broken
        return self.buy(model, gate) if broken else bought

    def withdraw(self, entries: Sequence[Entry]) -> None:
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
        if trial.may_win and set(trial.changes) <= {compute.CHANGE} and 0 < (trial.score_us or 0) < to_beat:
            precision = tuple(trial.config.get(name) for name in compute.PRECISION)
            fastest.setdefault((precision, trial.bit_identical), trial)
    ladder: list[Trial] = []
    for trial in fastest.values():  # One that is both slower and less accurate than another is no offer.
        if not ladder or trial.bit_identical or (trial.rel_l2 or 0) < (ladder[-1].rel_l2 or 0):
            ladder.append(trial)
    return [*ladder[: MOST_OFFERS - 1], *ladder[MOST_OFFERS - 1 :][-1:]]


def spend(model: Model, entries: Sequence[Entry], offers: Sequence[Entry], gate: Gate) -> list[Entry]:
    """`entries`, which pass, with the best of the offers laid over them. An earlier offer is faster."""
    boldest = laid_over(entries, offers[::-1])
    if not model.result(boldest).fault(gate):
        return boldest
    base = model.result(entries)
    alone = [(offer, model.result(laid_over(entries, [offer]))) for offer in offers]
    fitting = [(offer, result) for offer, result in alone if not result.fault(gate)]
    savings = [_saving(result) - _saving(base) for _, result in fitting]
    costs = [gate.spent(result.difference) for _, result in fitting]
    offers, best, allowance = [offer for offer, _ in fitting], base, 1.0
    for _ in range(MOST_PLANS if offers else 0):
        plan = _knapsack(offers, savings, costs, allowance)
        result = model.result(laid_over(entries, [offers[index] for index in plan]))
        if not result.fault(gate):
            best = result
            break
        allowance = 0.8 * sum(costs[index] for index in plan)
    best = max([best, *(result for _, result in fitting)], key=_saving)
    # Errors need not add up, so there may be room for more than was planned.
    for index in sorted(range(len(offers)), key=lambda index: -savings[index]):
        offer, held = offers[index], [old for old in best.entries if old.collides_with(offers[index])]
        if sum(best.saving_us(old) or 0 for old in held) < (fitting[index][1].saving_us(offer) or 0):
            result = model.result(laid_over(best.entries, [offer]))
            best = best if result.fault(gate) else result
    return list(best.entries)


def _saving(result: Result) -> float:
    return result.predicted_us or 0.0


def _knapsack(
    offers: Sequence[Entry], savings: Sequence[float], costs: Sequence[float], allowance: float
) -> list[int]:
    """The offers that save most within the allowance, and at most one for each kernel."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    rivals = [[float(offer.collides_with(other)) for other in offers] for offer in offers]
    limits = [LinearConstraint([costs], ub=allowance), LinearConstraint(rivals, ub=1)]
    solved = milp([-saving for saving in savings], integrality=1, bounds=Bounds(0, 1), constraints=limits)
    return [index for index, taken in enumerate(solved.x) if taken > 0.5]
