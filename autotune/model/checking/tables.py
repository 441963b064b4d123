"""Checks a table, and writes what was found to the table and to the database."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

from autotune.errors import AutotuneError, UsageError
from autotune.judge.entries import Entry, functions_of
from autotune.model.checking import attempts
from autotune.model.checking.blame import Guilt, find_guilty, without_guilty
from autotune.model.checking.model import Model, Unstable
from autotune.model.checking.outputs import ModelGate
from autotune.model.checking.runs import ModelRun
from autotune.model.matching import other_chips
from autotune.store.database import Database
from autotune.store.location import Location
from autotune.store.whole_model import Check, Culprit, add_check
from autotune.tables.file import Table, changing


def check_table(
    table: Table, model: Model, gate: ModelGate, db: str | Path, prune: bool, retry: bool
) -> Check:
    if prune:
        with changing(table.path):  # What would fail after all the runs fails now.
            pass
    model.functions = functions_of(table.entries)
    file = Location.parse(db).file
    with nullcontext() if file and not file.exists() else closing(Database(db)) as database:
        try:
            model.take_reference(gate)
            guilty = find_guilty(model, table.entries, gate)
        except Unstable as error:
            check = _bare_check(table.path, model, gate, "unstable", str(error))
        else:
            rest = without_guilty(table.entries, guilty)
            result = model.result(rest if prune else table.entries)
            check = verdict_of(table.path, model, gate, result, guilty, prune)
            if database:
                attempts.add_failures(database, guilty, prune)
                attempts.add_passes(database, model.result(rest).matched("changed"), gate, retry)
            elif guilty:
                check = _noting(check, f"There is no database {db}, so `export` will not know the culprits.")
            if check.passed:
                check = _record(table, rest, check)
        if database:
            database.write(lambda connection: add_check(connection, check))
    return check


def verdict_of(
    path: Path, model: Model, gate: ModelGate, result: ModelRun, guilty: Sequence[Guilt], pruned: bool
) -> Check:
    """`result` is of the entries that the table is left with."""
    used, found = result.matched("changed", "kept", "failed"), result.difference
    verdict, reason = "passed", ""
    if guilty and not pruned:
        verdict, reason = guilty[0].fault.kind, guilty[0].fault.reason
    elif not used and not guilty:
        verdict, reason = "unused", _why_unused(result)
    measured = all(entry.provenance.measured for entry in result.matched("changed"))
    source = "measured" if measured else "estimated"
    comparable = found.outputs and not found.mismatch
    return replace(
        _bare_check(path, model, gate, verdict, reason),
        outputs=found.outputs,
        elements=found.elements,
        differing=found.differing,
        pcc=found.pcc if comparable else None,
        rel_l2=found.rel_l2 if comparable else None,
        changed_calls=result.changed_calls,
        used=[entry.name for entry in used],
        unused=[entry.name for entry in result.entries if entry not in used],
        time=result.time,
        predicted_us=result.predicted_us,
        predicted_source=None if result.predicted_us is None else source,
        culprits=[
            Culprit([entry.name for entry in guilt.group], guilt.fault.kind, guilt.fault.reason)
            for guilt in guilty
        ],
        pruned=[guilt.taken.name for guilt in guilty if pruned],
    )


def _bare_check(path: Path, model: Model, gate: ModelGate, verdict: str, reason: str) -> Check:
    """One that has no figures."""
    return Check(
        table=str(path),
        command=shlex.join(model.command.words),
        device=model.device,
        gate=gate.name,
        min_pcc=gate.min_pcc,
        verdict=verdict,
        reason=reason,
        runs=model.runs,
        notes=list(model.notes),
    )


def _why_unused(result: ModelRun) -> str:
    if mismatch := other_chips(result.entries, result.calls):
        return f"No entry was used: the table {mismatch}."
    if not any(entry.is_tuned for entry in result.entries):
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
