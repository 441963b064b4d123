"""Every study with only the trials that have a say in who wins, which is quick to read however large."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from autotune.judge.results import StudyResults
from autotune.store import reading
from autotune.store.schema import trials

LEADERS = 16  # the runners-up of a study that has had no finals


def read_contenders(connection: sa.Connection, *where: reading.Condition) -> dict[int, StudyResults]:
    """By study id, the one that ran last at the end, and without drift or probes."""
    proofs, finals = reading.read_proofs(connection), reading.read_finals(connection)
    found = {
        study.id: StudyResults(study, (), proofs.get(study.id), finals.get(study.id, {}), (), ())
        for study in reading.read_studies(connection, *where)
    }
    by_entry = defaultdict(list)
    for results in found.values():
        by_entry[results.study.entry].append(results)
    for kin in by_entry.values():
        # Each study also gets its own trials of the configs that lead in the others.
        leaders = {trial_id for results in kin for trial_id in _leaders(connection, results)}
        keys = {*connection.scalars(sa.select(trials.c.key).where(trials.c.id.in_(leaders)))}
        keys |= {item.study.baseline_key for item in kin}
        of_the_kin = trials.c.study_id.in_([item.study.id for item in kin])
        read = reading.read_trials(connection, of_the_kin, trials.c.key.in_(keys))
        for item in kin:
            own = [trial for trial in read if trial.study_id == item.study.id]
            found[item.study.id] = replace(item, trials=own)
    return found


def _leaders(connection: sa.Connection, results: StudyResults) -> Sequence[int | None]:
    if results.proof:
        return results.proof.winner_id, results.proof.drop_in_id
    return reading.read_leaders(connection, results.study.id, LEADERS)
