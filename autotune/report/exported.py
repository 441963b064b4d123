"""What an export did, entry by entry."""

from __future__ import annotations

from collections.abc import Iterator

from autotune.judge.entries import Choice, Entry
from autotune.report.advice import model_lines
from autotune.tables.exporting import Change, Exported


def export_lines(exported: Exported) -> Iterator[str]:
    if exported.changes:
        yield f"Wrote {exported.path} and {exported.path.with_suffix('.json')}."
    for change in exported.changes:
        yield from _change(change)
    yield from (f"  Warning: {warning}" for warning in exported.warnings)
    if lines := list(model_lines([change.after for change in exported.changes], exported.path)):
        yield ""
        yield "In the model, where it builds its configs:"
        yield from (f"    {line}" for line in lines)


def _change(change: Change) -> Iterator[str]:
    entry = change.after
    before = change.before.choices if change.before else {}
    for kind in dict.fromkeys([*entry.choices, *before]):
        what, choice = f"  {entry.name} on {entry.grid}, {kind}", entry.choices.get(kind)
        if choice is None:
            yield f"{what}: removed; it was {before[kind].candidate}"
            continue
        source = choice.latency_source or entry.provenance.latency_source
        news = _news(before.get(kind), choice)
        yield f"{what}: {choice.variant}, {_gain(entry, choice)} ({source}); {news}"
        yield from (f"    {remark}" for remark in _remarks(entry, choice))
    if change.note:
        yield f"    {change.note}"
    if given := entry.provenance.setup["set"]:
        fields = " ".join(f"{name}={entry.provenance.problem[name]}" for name in given)
        yield f"  Tuned with --set, so only for a call with {fields}."
    yield from (f"  Warning: {warning}" for warning in change.warnings)


def _gain(entry: Entry, choice: Choice) -> str:
    if entry.is_baseline(choice):
        return "the baseline"
    if choice.speedup:
        return f"{choice.speedup:.2f}x"
    return f"{choice.latency_us:.2f} us" if choice.latency_us else "no time"


def _news(old: Choice | None, new: Choice) -> str:
    if old is None:
        return "new"
    if old.candidate == new.candidate:
        return "unchanged"
    if old.variant != new.variant:
        return f"changed from {old.variant}"
    names = [name for name in new.config if old.config.get(name) != new.config[name]]
    return "changed " + ", ".join(
        f"{name} from {old.config.get(name)} to {new.config[name]}" for name in names
    )


def _remarks(entry: Entry, choice: Choice) -> Iterator[str]:
    if entry.is_baseline(choice):
        if entry.provenance.baseline_source == "inferred" and choice is entry.drop_in:
            yield "That is a guess which nothing beat, so the model keeps its own config."
    elif choice.bit_identical is None:
        yield "Its bits were only emulated. `verify` checks them on ttnn."
    elif not choice.bit_identical:
        yield "Accurate, but it changes the model's bits."
    if choice.changes:
        yield f"In tuned_kernel_configs. The model must: {'; '.join(choice.changes)}."
