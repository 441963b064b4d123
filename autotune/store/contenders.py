"""Every study with only the trials that have a say in who wins, which is quick to read however large."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from autotune.judge.records import Finalist, Proof
from autotune.judge.results import StudyResults
from autotune.store import reading
from autotune.store.schema import finals, proofs, trials

LEADERS = 16  # the runners-up of a study that has had no finals


def read_contenders(connection: sa.Connection, *where: reading.Condition) -> dict[int, StudyResults]:
    """By study id, the one that ran last at the end, and without drift or probes."""
    oldest_first = connection.execute(proofs.select().order_by(proofs.c.id))
    proved = {row.study_id: Proof(**_fields(Proof, row)) for row in oldest_first}
    finalists: dict[int, dict[int, Finalist]] = defaultdict(dict)
    for row in connection.execute(finals.select()):
        finalists[row.study_id][row.trial_id] = Finalist(**_fields(Finalist, row))
    found, by_entry = {}, defaultdict(list)
    for study in reading.read_studies(connection, *where):
        found[study.id] = StudyResults(study, (), proved.get(study.id), finalists[study.id], (), ())
        by_entry[study.entry].append(found[study.id])
    for kin in by_entry.values():
        winners = [trial_id for item in kin for trial_id in _winner_ids(item)]
        filled = _with_trials(connection, kin, winners)
        if _contested(filled):
            runners_up = [trial_id for item in kin for trial_id in item.finals or _leaders(connection, item)]
            filled = _with_trials(connection, kin, [*winners, *runners_up])
        found.update({item.study.id: item for item in filled})
    return found


def _with_trials(
    connection: sa.Connection, kin: Sequence[StudyResults], trial_ids: Collection[int]
) -> list[StudyResults]:
    """Each study with its baseline, and with its own trials of the configs that these trials are of."""
    keys = {*connection.scalars(sa.select(trials.c.key).where(trials.c.id.in_(trial_ids)))}
    keys |= {item.study.baseline_key for item in kin}
    studies = [item.study.id for item in kin]
    read = reading.read_trials(connection, trials.c.study_id.in_(studies), trials.c.key.in_(keys))
    return [replace(item, trials=[t for t in read if t.study_id == item.study.id]) for item in kin]


def _contested(kin: Sequence[StudyResults]) -> bool:
    """Whether a study's winner may have to give way, since it failed in another or its code was edited."""
    failed = any(trial.failed for item in kin for trial in item.trials)
    return failed or any(item.study.code != kin[0].study.code for item in kin)


def _winner_ids(results: StudyResults) -> Iterator[int]:
    study, proof = results.study, results.proof
    yield from filter(None, (study.winner_id, study.drop_in_id))
    if proof:
        yield from filter(None, (proof.winner_id, proof.drop_in_id))


def _leaders(connection: sa.Connection, results: StudyResults) -> list[int]:
    passed = (trials.c.study_id == results.study.id, trials.c.status == "ok", trials.c.ranked)
    timed = sa.select(trials.c.id).where(*passed, trials.c.score_us.is_not(None))
    fastest = timed.order_by(trials.c.score_us, trials.c.number).limit(LEADERS)
    return [*connection.scalars(fastest), *connection.scalars(fastest.where(trials.c.drop_in))]


def _fields(kind: type[Proof | Finalist], row: sa.Row[Any]) -> Mapping[str, Any]:
    return {name: getattr(row, name) for name in kind.__dataclass_fields__}
