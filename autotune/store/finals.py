"""What a study's finals store: who holds them, what they are running, and what they found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

import sqlalchemy as sa

from autotune.judge.records import Finalist, Proof
from autotune.judge.results import ProbeTiming
from autotune.store.locked import LockedStudy
from autotune.store.schema import finals, probes, proofs, trials
from autotune.store.study import StudyStore


def take_finals(store: StudyStore) -> bool:
    """Become the one command that runs the finals, unless a living one is."""
    owner = store.heartbeat.owner

    def work(locked: LockedStudy) -> bool:
        if locked.study.finals_owner in store.heartbeat.living(locked.connection) - {owner}:
            return False
        if locked.study.finals_trial_id is not None:
            locked.record_death(locked.trial(locked.study.finals_trial_id), "soak")
        locked.update_study(finals_owner=owner, finals_trial_id=None)
        return True

    return store.write(work)


def release_finals(store: StudyStore) -> None:
    store.write(lambda locked: locked.update_study(finals_owner=None, finals_trial_id=None))


def record_proof(store: StudyStore, proof: Proof, finalists: Sequence[Finalist], board: str | None) -> None:
    """Add a proof, and replace the last finals' table of finalists."""

    def work(locked: LockedStudy) -> None:
        connection, study_id = locked.connection, locked.study.id
        connection.execute(finals.delete().where(finals.c.study_id == study_id))
        connection.execute(finals.insert(), [{**asdict(item), "study_id": study_id} for item in finalists])
        connection.execute(proofs.insert(), {**asdict(proof), "study_id": study_id})
        locked.update_study(board=board)
        store.store_rules(locked)

    store.write(work)


def record_probes(store: StudyStore, timings: Sequence[ProbeTiming]) -> None:
    """Replace the study's timings of probes."""

    def work(locked: LockedStudy) -> None:
        trial_ids = sa.select(trials.c.id).where(trials.c.study_id == locked.study.id)
        locked.connection.execute(probes.delete().where(probes.c.trial_id.in_(trial_ids)))
        for timing in timings:
            locked.connection.execute(probes.insert(), asdict(timing))

    store.write(work)
