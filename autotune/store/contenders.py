"""Every study with only the trials that have a say in who wins, which is quick to read however large."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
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
        trial_ids = [trial_id for results in kin for trial_id in _winner_ids(results)]
        filled = _with_trials(connection, kin, trial_ids)
        if _contested(filled):
            for results in kin:
                trial_ids += results.finals or reading.read_leaders(connection, results.study.id, LEADERS)
            filled = _with_trials(connection, kin, trial_ids)
        found.update({results.study.id: results for results in filled})
    return found


def _with_trials(
    connection: sa.Connection, kin: Sequence[StudyResults], trial_ids: Collection[int]
) -> list[StudyResults]:
    """Each study with its baseline, and with its own trials of the configs that these trials are of."""
    keys = {*connection.scalars(sa.select(trials.c.key).where(trials.c.id.in_(trial_ids)))}
    keys |= {item.study.baseline_key for item in kin}
    studies = [item.study.id for item in kin]
    read = reading.read_trials(connection, trials.c.study_id.in_(studies), trials.c.key.in_(keys))
    return [
        replace(item, trials=[trial for trial in read if trial.study_id == item.study.id]) for item in kin
    ]


def _contested(kin: Sequence[StudyResults]) -> bool:
    """Whether a study's winner may have to give way, since it failed in another or its code was edited."""
    failed = any(trial.failed for item in kin for trial in item.trials)
    return failed or any(item.study.code != kin[0].study.code for item in kin)


def _winner_ids(results: StudyResults) -> list[int]:
    ids = [results.study.winner_id, results.study.drop_in_id]
    if results.proof:
        ids += [results.proof.winner_id, results.proof.drop_in_id]
    return [trial_id for trial_id in ids if trial_id]
