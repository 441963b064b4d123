"""Finds the entries that make a model fail, in few runs."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autotune.judge.entries import Entry
from autotune.model.checking.model import Model, Unstable
from autotune.model.checking.outputs import Difference, ModelGate
from autotune.model.checking.runs import Fault

FaultOf = Callable[[Sequence[Entry]], Fault | None]


@dataclass(frozen=True)
class Guilt:
    """`group` fails, and passes without any one of its entries. `taken` is the one to take out."""

    group: Sequence[Entry]
    taken: Entry
    fault: Fault
    difference: Difference


def find_guilty(model: Model, entries: Sequence[Entry], gate: ModelGate) -> list[Guilt]:
    """Blames entries until the rest pass. The outputs are checked first, since timing takes many runs."""

    def wrong(some: Sequence[Entry]) -> Fault | None:
        return model.result(some).fault(gate)

    def slower(some: Sequence[Entry]) -> Fault | None:
        if fault := wrong(some):
            return fault
        result = model.timed(some)
        if not (result.time and result.slower):
            return None
        time = result.time
        return Fault("slower", f"the model takes {time.after_us:,.1f} us, not {time.before_us:,.1f} us")

    rest, found = list(entries), []
    for test in (wrong, slower):
        while fault := test(rest):
            found.append(_blame(model, rest, fault, test))
            rest.remove(found[-1].taken)
            if not _tuned(rest):  # Nothing has passed, so the fault may be the model's own.
                model.require_steady(gate)
    return found


def without_guilty(entries: Sequence[Entry], guilty: Sequence[Guilt]) -> list[Entry]:
    taken = [guilt.taken for guilt in guilty]
    return [entry for entry in entries if entry not in taken]


def _tuned(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.is_tuned]


def _blame(model: Model, entries: Sequence[Entry], fault: Fault, test: FaultOf) -> Guilt:
    if fault.entry:
        return Guilt([fault.entry], fault.entry, fault, Difference())
    result = model.result(entries)
    # A run that ended early did not get to all of its entries.
    suspects = _tuned(entries) if result.ending.failure else result.matched("changed")
    group = smallest_failing(suspects, test)
    confirmed = test(group) if group else None
    if confirmed is None:
        raise Unstable(
            f"The model failed in one run and not in others, so no entry is blamed: {fault.reason}"
        )
    cheapest = sorted(group, key=lambda entry: result.saving_us(entry) or 0)
    # One entry may be in several such groups, and then it alone should go.
    enough = (one for one in cheapest if not test([entry for entry in entries if entry != one]))
    taken = next(enough, cheapest[0]) if len(group) > 1 else group[0]
    return Guilt(group, taken, confirmed, model.result(group).difference)


def smallest_failing(entries: Sequence[Entry], test: FaultOf) -> list[Entry]:
    """The entries that it takes to fail. Each is found as the end of the shortest prefix that fails."""
    needed: list[Entry] = []
    rest = list(entries)

    def fails_with(prefix: int) -> bool:
        return bool(test([*rest[:prefix], *needed]))

    while rest:
        failing = bisect.bisect_left(range(len(rest)), True, lo=1, key=fails_with)
        needed, rest = [rest[failing - 1], *needed], rest[: failing - 1]
        if test(needed):
            break
    return needed
