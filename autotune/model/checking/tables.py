"""Checks a table, and writes what was found to the table and to the database."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

from autotune.errors import AutotuneError, UsageError
from autotune.judge.entries import Entry
from autotune.model.checking import attempts
from autotune.model.checking.blame import find_guilty, without_guilty
from autotune.model.checking.model import Model, Unstable, functions_of
from autotune.model.checking.outputs import Gate
from autotune.model.checking.verdict import bare_check, verdict_of
from autotune.store.database import Database
from autotune.store.location import Location
from autotune.store.whole_model import Check, add_check
from autotune.tables.file import Table, changing


def check_table(table: Table, model: Model, gate: Gate, db: str | Path, prune: bool, retry: bool) -> Check:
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
            check = bare_check(table.path, model, gate, "unstable", str(error))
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
