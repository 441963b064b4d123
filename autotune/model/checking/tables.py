"""Checks a table: its verdict, and what is written to the table and to the database."""

from __future__ import annotations

import shlex
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from autotune.errors import AutotuneError, Interrupted, UsageError, unknown
from autotune.hardware import hardware
from autotune.judge.entries import Entry
from autotune.model.checking import memory
from autotune.model.checking.blame import Guilt, find_guilty
from autotune.model.checking.command import Command
from autotune.model.checking.model import Model, Result, Unstable, functions_of, is_tuned
from autotune.model.checking.outputs import Gate
from autotune.store.database import Database
from autotune.store.location import Location
from autotune.store.whole_model import Check, Culprit, add_check
from autotune.tables.file import Table, changing
from autotune.tuning.signals import stopping_on_signals
from autotune.words import show

DEVICES = ("card", "sim")


@contextmanager
def model_of(
    words: Sequence[str], device: str | None, arch: str | None, grid: str | None, **options: Any
) -> Iterator[Model]:
    """`options` are those of `Model`."""
    if device not in (None, *DEVICES):
        raise unknown("device", device, DEVICES)
    if not words:
        raise UsageError("Give the model's command after --, as in `-- python run_model.py`.")
    command = Command(words, hardware(arch, grid) if device == "sim" else None, threading.Event())
    with (
        tempfile.TemporaryDirectory(prefix="autotune-", ignore_cleanup_errors=True) as folder,
        stopping_on_signals(command.stop),
    ):
        try:
            yield Model(command, Path(folder), lambda line: show(line, err=True), **options)
        except Interrupted:
            raise AutotuneError(
                "Interrupted. The table is as it was, and finished trials are kept."
            ) from None


def check_table(table: Table, model: Model, gate: Gate, db: str | Path, prune: bool, retry: bool) -> Check:
    if prune:
        with changing(table.path):  # What would fail after all the runs fails now.
            pass
    model.functions = functions_of(table.entries)
    with ExitStack() as cleanup:
        file = Location.parse(db).file
        database = cleanup.enter_context(closing(Database(db))) if not file or file.exists() else None
        try:
            model.settle(gate)
            guilty = find_guilty(model, table.entries, gate)
        except Unstable as error:
            check = replace(_blank(table.path, model, gate), verdict="unstable", reason=str(error))
        else:
            rest = [entry for entry in table.entries if entry not in [guilt.taken for guilt in guilty]]
            result = model.result(rest if prune else table.entries)
            check = verdict_of(table.path, model, gate, result, guilty, prune)
            if database:
                memory.remember(database, guilty, prune)
                memory.acquit(database, model.result(rest).matched("changed"), gate, retry)
            elif guilty:
                check = _noting(check, f"There is no database {db}, so `export` will not know the culprits.")
            check = _record(table, rest, check) if check.passed else check
        if database:
            database.write(lambda connection: add_check(connection, check))
    return check


def verdict_of(
    path: Path, model: Model, gate: Gate, result: Result, guilty: Sequence[Guilt], pruned: bool
) -> Check:
    """`result` is of the entries that the table is left with."""
    used, found = result.matched("changed", "kept", "failed"), result.difference
    verdict, reason = "passed", ""
    if guilty and not pruned:
        verdict, reason = guilty[0].fault.kind, guilty[0].fault.reason
    elif not used and not guilty:
        verdict, reason = "unused", _why_unused(result)
    measured = all(entry.provenance.measured for entry in result.matched("changed"))
    return replace(
        _blank(path, model, gate),
        verdict=verdict,
        reason=reason,
        outputs=found.outputs,
        elements=found.elements,
        differing=found.differing,
        pcc=found.pcc if found.outputs and not found.mismatch else None,
        rel_l2=found.rel_l2 if found.outputs and not found.mismatch else None,
        changed_calls=result.changed_calls,
        used=[entry.name for entry in used],
        unused=[entry.name for entry in result.entries if entry not in used],
        time=model.timed(result.entries),
        predicted_us=result.predicted_us,
        predicted_source=None if result.predicted_us is None else "measured" if measured else "estimated",
        culprits=[
            Culprit([entry.name for entry in guilt.group], guilt.fault.kind, guilt.fault.reason)
            for guilt in guilty
        ],
        pruned=[guilt.taken.name for guilt in guilty if pruned],
    )


def _blank(path: Path, model: Model, gate: Gate) -> Check:
    return Check(
        table=str(path),
        command=shlex.join(model.command.words),
        device=model.device,
        gate=gate.name,
        min_pcc=gate.min_pcc,
        verdict="",
        runs=model.runs,
        notes=list(model.notes),
    )


def _why_unused(result: Result) -> str:
    tuned = sorted({entry.chip for entry in result.entries})
    seen = sorted({verdict.chip for verdict in result.run.calls if verdict.chip})
    if tuned and seen and not set(tuned) & set(seen):
        return f"No entry was used: the table is for {', '.join(tuned)}, and the device is {', '.join(seen)}."
    if not any(map(is_tuned, result.entries)):
        return "No entry was used: the table has no tuned drop-in config."
    return (
        "No entry was used: none matches a call of the model. `apply --dry-run` says why, call by call. "
        "A model that takes its configs from the table by name must run with its own for this check."
    )


def _record(table: Table, rest: Sequence[Entry], check: Check) -> Check:
    try:
        with changing(table.path) as now:
            if now.entries != table.entries:
                raise UsageError(f"{table.path} was changed during the check, and is left as it is.")
            replace(now.holding(rest), checked=check.as_data()).write()
    except AutotuneError as error:
        if check.pruned:
            raise
        return _noting(check, f"The check is not recorded in the table. {error}")
    return check


def _noting(check: Check, note: str) -> Check:
    return replace(check, notes=[*check.notes, note])
