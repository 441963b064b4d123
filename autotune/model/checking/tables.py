"""Checks a table, and writes what was found to the table and to the database."""

import shlex
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

from autotune.device.recovery import CardLost
from autotune.errors import AutotuneError
from autotune.judge.entries import Entry, functions_of, laid_over
from autotune.model.checking.blame import Guilt, add_failure, add_passes, find_guilty
from autotune.model.checking.model import Model, Unstable, without
from autotune.model.checking.outputs import ModelGate
from autotune.model.checking.runs import ModelRun
from autotune.serving import unproved
from autotune.store.database import Database
from autotune.store.location import Location
from autotune.store.whole_model import Check, Culprit
from autotune.tables.file import Table, changing


def check_table(
    table: Table, model: Model, gate: ModelGate, db: str | Path, prune: bool, retry: bool, prune_unused: bool
) -> Check:
    if prune or prune_unused:
        with changing(table.path):  # What would fail after all the runs fails now.
            pass
    model.functions = functions_of(table.entries)
    model.tests_itself = gate.for_entries(table.entries).by_command
    file = Location.parse(db).file
    with nullcontext() if file and not file.exists() else closing(Database(db)) as database:
        guilty: list[Guilt] = []
        try:
            model.take_reference(gate)
            for guilt in find_guilty(model, table.entries):
                guilty.append(guilt)
                if database:
                    add_failure(database, guilt, prune)
            rest = without(table.entries, *(guilt.taken for guilt in guilty))
            result = model.result(rest if prune else table.entries)
        except (Unstable, CardLost) as error:
            check = replace(_bare_check(table.path, model, gate, guilty, prune), reason=str(error))
        else:
            if guilty and not database:
                model.notes.append(f"There is no database {db}, so `export` will not know the culprits.")
            check = verdict_of(table.path, model, result, guilty, prune)
            if database:
                passed = model.result(rest).matched("changed")
                add_passes(database, passed, gate.for_entries(passed), retry)
    if not check.passed:
        if prune:
            take_out(table.path, guilty)
        return check
    if prune_unused:
        rest, names = without(rest, *result.unused), [entry.name for entry in result.unused]
        unused = [entry.name for entry in rest if entry.name in check.unused]
        check = replace(check, pruned=[*check.pruned, *names], unused=unused)
    check = giving_up(check, gate, [guilt.taken for guilt in guilty])
    try:
        merge(table, rest, check)
    except AutotuneError as error:
        if check.pruned:
            raise
        return replace(check, notes=[*check.notes, f"The check is not recorded in the table. {error}"])
    return check


def merge(before: Table, proven: Sequence[Entry], check: Check) -> None:
    """Make the changes from `before` to `proven` in the table as it is now, which others may have changed."""
    old, new = ({_config(entry): entry for entry in entries} for entries in (before.entries, proven))
    with changing(before.path) as now:
        held = {_config(entry) for entry in now.entries}
        kept = [entry for entry in now.entries if _config(entry) in new or _config(entry) not in old]
        # What somebody else has taken out meanwhile stays out.
        changed = [item for key, item in new.items() if key not in old or (key in held and item != old[key])]
        merged = now.holding(laid_over(kept, changed))
        if {_config(entry) for entry in merged.entries} == new.keys():
            merged = replace(merged, checked=check.as_data())
        merged.write()


def take_out(path: Path, guilty: Sequence[Guilt]) -> None:
    """For a check that could not be finished."""
    blamed = {_config(guilt.taken) for guilt in guilty}
    with changing(path) as now:
        if len(rest := [entry for entry in now.entries if _config(entry) not in blamed]) < len(now.entries):
            now.holding(rest).write()


def _config(entry: Entry) -> str:
    """It stays the same when `verify --renew` adds a release."""
    return replace(entry, releases=()).setting


def giving_up(check: Check, gate: ModelGate, dropped: Sequence[Entry]) -> Check:
    """Says which of the entries that leave a table were bought, if the gate is an explicit `exact`."""
    bought = [entry.name for entry in dropped if entry.provenance.bought]
    if not bought or gate != ModelGate():
        return check
    note = f"--gate exact gives up what an accuracy budget had bought: {', '.join(bought)}."
    return replace(check, notes=[note, *check.notes])


def verdict_of(path: Path, model: Model, result: ModelRun, guilty: Sequence[Guilt], pruned: bool) -> Check:
    """`result` is of the entries that the table is left with."""
    used, changed = result.matched("changed", "kept", "failed"), result.matched("changed")
    verdict, reason = "passed", ""
    if guilty and not pruned:
        verdict, reason = guilty[0].fault.kind, guilty[0].fault.reason
    elif not used and not guilty:
        verdict, reason = "unused", _why_unused(result)
    elif result.bypassing:
        verdict, reason = "bypassed", "The model uses the table, and yet makes calls that bypass its entries."
    missed = {match: sites for match, sites in result.sites.items() if match.status == "unmatched"}
    source = "measured" if all(entry.provenance.measured for entry in changed) else "estimated"
    never_called = {entry.setting for entry in result.unused}
    comparable = (found := result.difference).outputs and not found.mismatch
    warning = result.release and unproved([entry.as_data() for entry in result.entries], result.release, path)
    check = _bare_check(path, model, model.gate.for_entries(changed), guilty, pruned)
    passed = {
        entry.setting: {"in_model": "passed" if entry in used else "unused", "calls": result.executions[n]}
        for n, entry in enumerate(result.entries)
        if entry in used or entry.setting in never_called
    }
    return replace(
        check,
        verdict=verdict,
        reason=reason,
        of_entries=check.of_entries or passed,
        outputs=found.outputs,
        elements=found.elements,
        differing=found.differing,
        pcc=found.pcc if comparable else None,
        rel_l2=found.rel_l2 if comparable else None,
        changed_calls=result.changed_calls,
        used=[entry.name for entry in used],
        unused=[entry.name for entry in result.entries if entry not in used],
        missed=result.rows(missed),
        bypassed=result.rows(result.bypassing),
        time=result.time,
        predicted_us=result.predicted_us,
        predicted_source=None if result.predicted_us is None else source,
        notes=[note for note in (warning, result.knobs.warning, *check.notes) if note],
    )


def _bare_check(path: Path, model: Model, gate: ModelGate, guilty: Sequence[Guilt], pruned: bool) -> Check:
    """It has the culprits but no figures, and is `unstable` unless it is given another verdict."""
    blamed = {entry.setting: {"in_model": guilt.fault.kind} for guilt in guilty for entry in guilt.group}
    return Check(
        table=str(path),
        command=shlex.join(model.command.words),
        device=model.device,
        gate=gate.name,
        min_pcc=gate.min_pcc,
        verdict="unstable",
        runs=model.runs,
        culprits=[Culprit([one.name for one in it.group], it.fault.kind, it.fault.reason) for it in guilty],
        pruned=[guilt.taken.name for guilt in guilty if pruned],
        notes=list(dict.fromkeys(model.notes)),
        of_entries={} if pruned else blamed,
    )


def _why_unused(result: ModelRun) -> str:
    entries, release = result.entries, result.release
    if result.other_chips:
        return f"No entry was used: the table {result.other_chips}."
    if entries and release and not any(entry.counts_on(release) for entry in entries):
        return f"No entry was used: none was proved on ttnn {release}."
    if result.knobs.warning:
        return f"No entry was used. {result.knobs.warning}"
    if not any(entry.is_tuned for entry in entries):
        return "No entry was used: the table has no tuned drop-in config."
    remedy = "A model that takes its configs from the table by name must run with its own for this check."
    return f"No entry was used: none matches a call of the model. {remedy}"
