"""Finds the entries that make a model fail, in few runs, and tells the judge how they did.

A config that is wrong wherever it runs stays out until `check --retry` passes it. One that only failed this
check's limits, only once, or only beside another entry, is let back in by any later check that it passes.
"""

import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from autotune.device.recovery import CardLost
from autotune.judge.entries import Entry
from autotune.judge.records import Study, Test, Trial
from autotune.judge.results import StudyResults
from autotune.model.checking.model import WAVERING_TRIES, Model, OutOfTime, Unstable, without
from autotune.model.checking.outputs import PLAINLY_WRONG, Difference, ModelGate
from autotune.model.checking.runs import Fault, ModelRun
from autotune.space.gates import Figures, Outcome
from autotune.store import reading
from autotune.store.database import Database
from autotune.store.schema import studies, trials
from autotune.store.study import LockedStudy
from autotune.store.whole_model import RESOLUTION_US, ModelTime

FaultOf = Callable[[Sequence[Entry]], Fault | None]
OutcomeOf = Callable[[Study, Trial], Outcome | None]
PRUNED = "pruned"
WAVERS = "The model failed in some runs and not in others, so no entry is blamed"
GROUP_TRIES = 3  # runs that each part of a group must pass, lest one racy entry passes for a group


@dataclass(frozen=True)
class Guilt:
    """`group` fails, and passes without any one of its entries. `taken` is the one to take out."""

    group: Sequence[Entry]
    taken: Entry
    fault: Fault
    difference: Difference = field(default_factory=Difference)
    recurred: bool = True


def find_guilty(model: Model, entries: Sequence[Entry]) -> Iterator[Guilt]:
    """Blames entries until the rest pass. Each is given as soon as it is known."""
    rest = list(entries)
    try:
        while found := _wrong(model, rest) or _slower(model, rest):
            yield from found
            rest = without(rest, *(guilt.taken for guilt in found))
    except (CardLost, OutOfTime) as error:
        # Nothing can confirm this one now, and unless it is remembered it takes the next night too.
        if (run := model.unconfirmed) and (run.ending.hung or isinstance(error, CardLost)):
            suspects = run.unfinished or run.reached
            if run.breakdown and len(suspects) == 1:
                yield Guilt(suspects, suspects[0], run.breakdown, recurred=False)
        raise


def _wrong(model: Model, entries: Sequence[Entry]) -> list[Guilt]:
    """Entries that were bought under no budget must not hide behind one that was."""
    unbought = [entry for entry in entries if model.gate.budget_of(entry) is None]
    for some in (unbought, entries):
        if fault := (result := model.result(some)).fault(model.gate):
            placements = [entry for entry in result.reached if entry.placement]
            if not placements:
                return [_blame(model, result, fault)]
            # It takes L1 from the configs, and is planned anew in minutes, where they took a night.
            return _wrong(model, without(some, *placements)) or [Guilt(placements[:1], placements[0], fault)]
    return []


def _blame(model: Model, result: ModelRun, fault: Fault) -> Guilt:
    if fault.entry:
        return Guilt([fault.entry], fault.entry, fault)
    entries, suspects = result.entries, result.reached
    if len(result.unfinished) == 1 and (len(suspects) == 1 or model.fault(result.unfinished)):
        suspects = result.unfinished
    if len(suspects) == 1:
        recurred = _recurs(model, entries)
        return Guilt(suspects, suspects[0], fault, model.result(entries).difference, recurred)
    # One culprit that fails alone is confirmed by that very run. A longer search needs a fault that recurs.
    if not suspects or not (model.fault([_first_needed(suspects, model.fault)]) or _recurs(model, entries)):
        model.run_again([])
        raise Unstable(f"{WAVERS}: {fault.reason}")
    group = smallest_failing(suspects, model.fault)
    if len(group) > 1:
        group = smallest_failing(group, lambda some: model.fault(some, GROUP_TRIES))
    if model.steady_at < result.number:  # Nothing has passed since, so the fault may be the model's own.
        model.run_again([])
    if not (confirmed := model.fault(group)):
        raise Unstable(f"{WAVERS}: {fault.reason}")
    cheapest = sorted(group, key=lambda entry: result.saving_us(entry) or 0)
    # One entry may be in several such groups, and then it alone should go.
    enough = (one for one in cheapest if not model.fault(without(entries, one)))
    taken = next(enough, cheapest[0]) if len(group) > 1 else group[0]
    return Guilt(group, taken, confirmed, model.result(group).difference)


def _recurs(model: Model, entries: Sequence[Entry]) -> bool:
    """Whether entries that have failed do so again, after the model has passed without them."""
    if model.result(entries).breakdown:  # It would not count otherwise.
        return True
    model.run_again([])
    return any(model.run_again(entries).fault(model.gate) for _ in range(WAVERING_TRIES))


def _slower(model: Model, entries: Sequence[Entry]) -> list[Guilt]:
    """An entry's eager calls are timed one by one. What it does in a trace shows only by leaving it out."""
    if placements := [entry for entry in model.result(entries).matched("changed") if entry.placement]:
        return _slower_with(placements, model, entries)
    result = model.timed(entries)
    if not (result.time and result.other_time):
        return _wrong(model, entries)
    own = [(result.entries[number], time) for number, time in result.own_times.items()]
    if found := [_slowing(entry, time, "its calls take") for entry, time in own if time.slower]:
        return found
    savings = [(time.saving_us, entry) for entry, time in own]
    hidden = [result.entries[n] for n in result.begun if n in result.replayed or result.other_time.slower]
    noise = result.time.saving_high_us - result.time.saving_us
    for entry in sorted(hidden, key=lambda entry: -(result.saving_us(entry) or 0)):
        saving = result.time.saving_us if len(result.begun) == 1 else model.rough_saving_us(entry, result)
        savings.append((saving, entry))
        if len(result.begun) > 1:
            time = model.time_of(entry, entries) if saving < -noise else None
            if found := _wrong(model, entries) or _wrong(model, without(entries, entry)):
                return found
            if time and time.slower:
                return [_slowing(entry, time)]
    if result.time.slower:  # No entry is slower beyond doubt, but together they are.
        return [_slowing(min(savings, key=lambda item: item[0])[1], result.time)]
    return []


def _slower_with(placements: Sequence[Entry], model: Model, entries: Sequence[Entry]) -> list[Guilt]:
    """A placement changes the time of other entries' calls, so those are judged without it."""
    rest = without(entries, *placements)
    if found := _wrong(model, rest) or _slower(model, rest):
        return found
    if not (time := model.timed(entries).time):
        return _wrong(model, entries)
    unplaced = model.result(rest).time
    lost = time.slower or (unplaced and time.saving_high_us < unplaced.saving_low_us - RESOLUTION_US)
    time = replace(time, before_us=unplaced.after_us) if unplaced else time
    return [_slowing(placements[0], time)] if lost else []


def _slowing(entry: Entry, time: ModelTime, what: str = "the model takes") -> Guilt:
    reason = f"{what} {time.after_us:,.1f} us, not {time.before_us:,.1f} us"
    return Guilt([entry], entry, Fault("slower", reason))


def smallest_failing(entries: Sequence[Entry], test: FaultOf) -> list[Entry]:
    """The entries that it takes to fail."""
    needed: list[Entry] = []
    rest = list(entries)
    while rest:
        needed.insert(0, _first_needed(rest, lambda some: test([*some, *needed])))
        rest = rest[: rest.index(needed[0])]
        if test(needed):
            break
    return needed


def _first_needed(entries: Sequence[Entry], test: FaultOf) -> Entry:
    """The end of the shortest prefix that fails."""
    prefixes = range(len(entries))
    return entries[bisect.bisect_left(prefixes, True, lo=1, key=lambda size: bool(test(entries[:size]))) - 1]


def add_failure(database: Database, guilt: Guilt, pruned: bool = True) -> None:
    """A forgivable failure is recorded only if its entry is `pruned`, or a later check might miss it."""

    def failure(study: Study, trial: Trial) -> Outcome | None:
        outcome = _outcome(guilt, study)
        return outcome if pruned or outcome.needs_retry or not guilt.recurred else None

    _add_attempts(database, [guilt.taken], "model", failure)


def add_passes(database: Database, entries: Sequence[Entry], gate: ModelGate, retry: bool) -> None:
    """These entries have passed in the model, which matters for those that had failed in it."""

    def passed(study: Study, trial: Trial) -> Outcome | None:
        bits_retried = trial.status == "not_identical" and gate.exact and retry
        return Outcome(complete=True) if trial.status == PRUNED or bits_retried else None

    _add_attempts(database, entries, "model", passed, retry)


def add_soak(database: Database, entry: Entry, outcome: Outcome) -> None:
    _add_attempts(database, [entry], "soak", lambda study, trial: outcome)


def forgiving(database: Database, results: StudyResults) -> StudyResults:
    """As if nothing had been pruned for now, for a run that is about to ask the model again."""
    judged = []
    pruned = [trial for trial in results.trials if trial.status == PRUNED]
    for judge in database.read(lambda connection: reading.judges(connection, results.study, pruned)):
        lasting = [one for one in judge.attempts if one.outcome.failure != PRUNED or one.outcome.needs_retry]
        judged.append(replace(judge.trial, status=replace(judge, attempts=lasting).verdict().status))
    return results.with_trials(judged)


def _add_attempts(
    database: Database, entries: Sequence[Entry], test: Test, outcome_of: OutcomeOf, retry: bool = False
) -> None:
    """To the trials that the entries come from. One that was edited by hand has none."""

    def write(connection: sa.Connection) -> None:
        for entry in entries:
            config = entry.drop_in and (entry.drop_in.candidate, entry.drop_in.recipe)
            for study in reading.read_studies(connection, studies.c.name == entry.provenance.study):
                locked = LockedStudy(connection, database.optuna, study.id)
                for trial in locked.trials(~trials.c.is_baseline, trials.c.status != "running"):
                    is_behind_it = (trial.candidate, trial.recipe) == config
                    if is_behind_it and (outcome := outcome_of(locked.study, trial)):
                        locked.add_attempt(trial, test, outcome, retry=retry)
                        locked.judge_attempt(trial)

    database.write(write)


def _outcome(guilt: Guilt, study: Study) -> Outcome:
    fault, found = guilt.fault, guilt.difference
    others = [entry.name for entry in guilt.group if entry != guilt.taken]
    company = f" together with {', '.join(others)}" if others else ""
    reason = f"in the model{company}: {fault.reason}"
    if others or not guilt.recurred or fault.kind == "slower" or fault.beyond_the_simulator:
        return Outcome(PRUNED, reason)
    if fault.kind != "differs" or found.not_finite or PLAINLY_WRONG.breach(found.of_values):
        return Outcome(PRUNED, reason, needs_retry=True)
    # Other integers, or other numbers of reads, can follow from one changed bit.
    figures = [Figures("model's", "its outputs", found.elements, found.differing)]
    if guilt.taken.provenance.gate == "exact" and not study.repairing and found.differing:
        return Outcome(figures=figures, complete=True)  # Other bits, which a looser gate forgives.
    return Outcome(PRUNED, reason, figures)
