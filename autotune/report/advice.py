"""The lines of Python with which a model takes its configs from a table."""

from __future__ import annotations

import keyword
from collections.abc import Iterator, Sequence
from pathlib import Path

from autotune.judge.entries import Entry, functions_of
from autotune.recipe import TABLES


def model_lines(entries: Sequence[Entry], path: Path) -> Iterator[str]:
    """Every way in which the model can look these entries up, or nothing if none would change it."""
    module, imports = _importing(path)
    by_name, by_call = list(_by_name(entries, module)), _by_call(entries, module)
    if by_name or by_call:
        yield from imports
    yield from by_name
    if by_call:
        yield f"# {'Or call' if by_name else 'Call'} these instead of ttnn's, and each call finds its config:"
        yield from by_call


def wrapper_lines(entries: Sequence[Entry], path: Path) -> list[str]:
    """Only the look-ups by call."""
    module, imports = _importing(path)
    return [*imports, *_by_call(entries, module)]


def _importing(path: Path) -> tuple[str, list[str]]:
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


def _by_call(entries: Sequence[Entry], module: str) -> list[str]:
    functions = functions_of(entry for entry in entries if entry.is_tuned)
    return [f"{name.rpartition('.')[2]} = {module}.tuned(ttnn.{name})" for name in functions]


def _tables(entry: Entry) -> Iterator[str]:
    if entry.drop_in:
        yield from (table for table in (*TABLES, "compute") if table in entry.drop_in.recipe)
    if entry.kernel:
        yield "kernel"
