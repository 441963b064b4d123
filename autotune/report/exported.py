"""What an export did, entry by entry."""

import keyword
from collections.abc import Iterator, Sequence
from pathlib import Path

from autotune.judge.entries import Choice, Entry
from autotune.judge.records import experiment_of
from autotune.recipe import TABLES
from autotune.tables.exporting import Change, Exported
from autotune.words import fitted, wrapped


def model_lines(entries: Sequence[Entry], path: Path) -> Iterator[str]:
    """Every way in which the model can look these entries up, or nothing if none would change it."""
    module, imports = importing(path)
    by_name = list(_by_name(entries, module))
    by_call = any(entry.is_tuned and entry.patterns for entry in entries)
    if by_name or by_call:
        yield from imports
    if by_call:
        yield f"{module}.install()  # Every call then finds its config."
    if by_call and by_name:
        yield "# Or pass them by name:"
    yield from by_name


def importing(path: Path) -> tuple[str, list[str]]:
    """The table is imported as a module, so that it hides none of the model's own functions."""
    if path.stem.isidentifier() and not keyword.iskeyword(path.stem):
        return path.stem, [f"import {path.stem}"]
    return "tuned_table", ["import importlib", f"tuned_table = importlib.import_module({path.stem!a})"]


def _by_name(entries: Sequence[Entry], module: str) -> Iterator[str]:
    lookups = sorted({(table, entry.fp32_acc is not False) for entry in entries for table in _tables(entry)})
    both_accumulations = len({fp32_acc for _, fp32_acc in lookups}) > 1
    for table, fp32_acc in lookups:
        suffix = "_bf16" if both_accumulations and not fp32_acc else ""
        base = f", base=your_own_{table}_table" if table in TABLES else ""
        yield f"{table}_configs{suffix} = {module}.tuned_{table}_configs(grid, fp32_acc={fp32_acc}{base})"
    if any(table == "compute" for table, _ in lookups):
        yield "# Pass each call its compute config too: a program config alone lowers the fidelity."


def _tables(entry: Entry) -> Iterator[str]:
    if entry.drop_in and entry.drop_in.rewrite.sets_only_keywords:
        yield from (table for table in (*TABLES, "compute") if table in entry.drop_in.recipe)
    if entry.kernel:
        yield "kernel"


def export_lines(exported: Exported) -> Iterator[str]:
    if exported.changes:
        yield from wrapped(f"Wrote {exported.path} and {exported.path.with_suffix('.json')}.")
    for change in exported.changes:
        yield from fitted(_change(change))
    yield from fitted(f"  Warning: {warning}" for warning in exported.warnings)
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
    if given := experiment_of(entry.provenance.setup, entry.provenance.problem):
        fields = " ".join(f"{name}={value}" for name, value in given.items())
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
    changed = [(name, old.config.get(name), value) for name, value in new.config.items()]
    return "changed " + ", ".join(f"{name} from {was} to {now}" for name, was, now in changed if was != now)


def _remarks(entry: Entry, choice: Choice) -> Iterator[str]:
    if entry.is_baseline(choice):
        if entry.provenance.baseline_source == "inferred" and choice is entry.drop_in:
            yield "That is a guess which nothing beat, so the model keeps its own config."
    elif choice.bit_identical is None:
        yield "Its bits were only emulated. `verify` checks them on ttnn."
    elif not choice.bit_identical:
        yield "Accurate, but it changes the model's bits."
    if choice is entry.drop_in and not choice.rewrite.sets_only_keywords:
        yield f"Served by call only. The table will: {'; '.join(choice.changes)}."
    elif choice.changes:
        yield f"In tuned_kernel_configs. The model must: {'; '.join(choice.changes)}."
