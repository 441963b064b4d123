"""Sums up the runs of a model as a `Check`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from autotune.model.checking.blame import Guilt
from autotune.model.checking.model import Model, is_tuned
from autotune.model.checking.outputs import Gate
from autotune.model.checking.results import Result
from autotune.store.whole_model import Check, Culprit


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
    source = "measured" if measured else "estimated"
    comparable = found.outputs and not found.mismatch
    return replace(
        bare_check(path, model, gate, verdict, reason),
        outputs=found.outputs,
        elements=found.elements,
        differing=found.differing,
        pcc=found.pcc if comparable else None,
        rel_l2=found.rel_l2 if comparable else None,
        changed_calls=result.changed_calls,
        used=[entry.name for entry in used],
        unused=[entry.name for entry in result.entries if entry not in used],
        time=model.known_time(result.entries),
        predicted_us=result.predicted_us,
        predicted_source=None if result.predicted_us is None else source,
        culprits=[
            Culprit([entry.name for entry in guilt.group], guilt.fault.kind, guilt.fault.reason)
            for guilt in guilty
        ],
        pruned=[guilt.taken.name for guilt in guilty if pruned],
    )


def bare_check(path: Path, model: Model, gate: Gate, verdict: str, reason: str) -> Check:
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


def _why_unused(result: Result) -> str:
    tuned = sorted({entry.chip for entry in result.entries})
    seen = sorted({match.chip for match in result.run.calls if match.chip})
    if tuned and seen and not set(tuned) & set(seen):
        return f"No entry was used: the table is for {', '.join(tuned)}, and the device is {', '.join(seen)}."
    if not any(map(is_tuned, result.entries)):
        return "No entry was used: the table has no tuned drop-in config."
    return (
        "No entry was used: none matches a call of the model. `apply --dry-run` says why, call by call. "
        "A model that takes its configs from the table by name must run with its own for this check."
    )
