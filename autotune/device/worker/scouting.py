"""Finds out what the baseline copes with. Configs must cope with as much, and need not with more."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from autotune.device.worker.execution import Execution
from autotune.space.gates import ERROR_FLOOR, ERRORS, Limits, Rejected
from autotune.space.input_sets import PADDING_SETS, dirty_padding
from autotune.space.outcome import Figures

SLACK = 1.5  # a baseline copes with padding that makes its errors at most this many times larger


def scout(baseline: Execution, limits: Limits) -> None:
    """Tell the fixture which activations the baseline follows, and add the padding that it ignores."""
    fixture = baseline.fixture
    for name in PADDING_SETS:
        fixture.inputs.remove(name)
    results = baseline.run("normal")
    fixture.activations = _most(fixture.inputs.activations, baseline.follows)
    try:
        clean = fixture.checker.figures("normal", results)
    except Rejected:
        return  # a baseline that gives NaN says nothing about padding
    for name in PADDING_SETS:
        _add_padded_set(baseline, name, clean, limits)


def _add_padded_set(baseline: Execution, name: str, clean: Sequence[Figures], limits: Limits) -> None:
    """Add the set with dirty padding in as many inputs as the baseline copes with, if there are any."""
    fixture = baseline.fixture
    dirt = dirty_padding(name, fixture.inputs.sets["normal"], fixture.inputs.activations)

    def upload(keys: Sequence[str]) -> None:
        fixture.inputs.add_padded(name, {key: dirt[key] for key in keys})
        fixture.checker.references[name] = fixture.references(name)

    def copes(keys: Sequence[str]) -> bool:
        try:
            upload(keys)
        except TypeError:  # this ttnn cannot set a tensor's padding
            return False
        try:
            dirty = fixture.checker.figures(name, baseline.run(name))
        except Rejected:
            return False
        newly_failing = limits.breach(dirty) and not limits.breach(clean)
        return not newly_failing and all(map(_as_right, dirty, clean))

    if keys := _most(list(dirt), copes):
        upload(keys)
    else:
        fixture.inputs.remove(name)


def _as_right(dirty: Figures, clean: Figures) -> bool:
    return all(getattr(dirty, error) <= SLACK * max(getattr(clean, error), ERROR_FLOOR) for error in ERRORS)


def _most(keys: Sequence[str], holds: Callable[[Sequence[str]], bool]) -> list[str]:
    """All the keys if `holds` is true of them, or else those that can be added in turn while it is."""
    if not keys or holds(keys):
        return list(keys)
    kept: list[str] = []
    for key in keys:
        if len(kept) + 1 < len(keys) and holds([*kept, key]):
            kept.append(key)
    return kept
