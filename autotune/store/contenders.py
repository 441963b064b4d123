"""Every study with only the trials that have a say in who wins, which is quick to read however large."""

from __future__ import annotations

from collections import defaultdict

import sqlalchemy as sa

from autotune.judge.records import Finalist, Proof, Study
from autotune.store import reading
from autotune.store.results import StudyResults
from autotune.store.schema import finals, proofs, trials

LEADERS = 16  # without a proof, the next fastest wins where another study has found fault with a config


def read_contenders(connection: sa.Connection, *where: reading.Condition) -> dict[int, StudyResults]:
    """By study id, without drift or probes. A contender in one study is read in all of its entry's."""
    studies = reading.read_studies(connection, *where)
    proved = {
        row.study_id: Proof(**{name: row._mapping[name] for name in Proof.__dataclass_fields__})
        for row in connection.execute(proofs.select().order_by(proofs.c.id))
    }
    finalists: dict[int, dict[int, Finalist]] = defaultdict(dict)
    keys: dict[str, set[str]] = defaultdict(set)
    entries = {study.id: study.entry for study in studies}
    with_keys = sa.select(finals, trials.c.key).join_from(finals, trials)
    for row in connection.execute(with_keys.where(finals.c.study_id.in_(entries))).mappings():
        finalist = Finalist(**{name: row[name] for name in Finalist.__dataclass_fields__})
        finalists[row["study_id"]][finalist.trial_id] = finalist
        keys[entries[row["study_id"]]].add(row["key"])
    for study in studies:
        keys[study.entry].add(study.baseline_key or "")
        if study.id not in proved:
            keys[study.entry].update(_leaders(connection, study))
    return {
        study.id: StudyResults(
            study,
            reading.read_trials(
                connection, trials.c.study_id == study.id, trials.c.key.in_(keys[study.entry])
            ),
            proved.get(study.id),
            finalists[study.id],
            drift=(),
            probes=(),
        )
        for study in studies
    }


def _leaders(connection: sa.Connection, study: Study) -> list[str]:
    """The keys of the fastest configs and of the stored winners."""
    keys = sa.select(trials.c.key)
    passed = keys.where(trials.c.study_id == study.id, trials.c.status == "ok", trials.c.ranked)
    fastest = passed.where(trials.c.score_us.is_not(None)).order_by(trials.c.score_us, trials.c.number)
    queries = (
        fastest.limit(LEADERS),
        fastest.where(trials.c.drop_in).limit(LEADERS),
        keys.where(trials.c.id.in_([study.winner_id, study.drop_in_id])),
    )
    return [key for query in queries for key in connection.scalars(query)]
