"""One run's use of a study: claiming configs, and recording what became of them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TypeVar

import sqlalchemy as sa
from optuna.distributions import BaseDistribution
from optuna.storages import RDBStorage

from autotune.files import identity
from autotune.judge.records import Description, Finalist, Proof, Study, StudyFacts, Test, Trial
from autotune.judge.results import DriftReading, ProbeTiming, StudyResults
from autotune.judge.verdicts import Judge
from autotune.space.gates import CHECKS, Anchor, Outcome
from autotune.space.pool import Candidate
from autotune.store import reading
from autotune.store.database import Database
from autotune.store.locked import LockedStudy, last_run_columns
from autotune.store.mirror import Enqueued, Mirror
from autotune.store.owners import Heartbeat
from autotune.store.schema import drift, finals, now, probes, proofs, studies, trials

Returned = TypeVar("Returned")


def trial_key(candidate: Candidate) -> str:
    return hashlib.sha256(candidate.key.encode()).hexdigest()[:32]


class StudyStore:
    """`study` has this run's rules, whatever another command stores meanwhile.

    `review` gives a trial as today's space describes it. Rules that are `private` are never stored, so
    no other command takes a config that only they allow. No study is resumed with a time that `is_stale`.
    """

    def __init__(
        self,
        database: Database,
        heartbeat: Heartbeat,
        facts: StudyFacts,
        ranges: Mapping[str, BaseDistribution],
        review: Callable[[Trial, Study], Trial],
        is_stale: Callable[[Trial], bool],
        private: bool = False,
    ) -> None:
        self.ranges, self._heartbeat = ranges, heartbeat
        self._database, self._review, self._private = database, review, private

        def begin(connection: sa.Connection) -> Study:
            study = _open_study(connection, database.optuna, facts, is_stale)
            return replace(study, anchor=study.anchor or _inherited_anchor(connection, facts))

        self._facts, self.study = facts, replace(database.write(begin), **vars(facts))
        self._mirror = Mirror(database.optuna, self.study.optuna_id)

    def adopt(self, repairing: bool) -> None:
        """Store the verdicts of this run's rules and today's space."""
        self.study = replace(self.study, repairing=repairing)
        self._write(self._store_rules)

    def news(self, since: int) -> list[Trial]:
        """The trials that anyone has started, finished or judged after a revision, judged for this run."""

        def read(connection: sa.Connection) -> list[Trial]:
            changed = reading.read_trials(
                connection, trials.c.study_id == self.study.id, trials.c.revision > since
            )
            finished = [self._review(trial, self.study) for trial in changed if trial.status != "running"]
            judged = {
                judge.trial.id: judge.judged() for judge in reading.judges(connection, self.study, finished)
            }
            return [judged.get(trial.id, trial) for trial in changed]

        return self._database.read(read)

    def judge_of(self, trial: Trial) -> Judge:
        return self._database.read(lambda connection: reading.judges(connection, self.study, [trial])[0])

    def died_in(self, trial: Trial) -> bool:
        return trial.status == "interrupted" and self._database.read(
            lambda connection: reading.died_in(connection, trial.id)
        )

    def proof(self) -> Proof | None:
        return self._database.read(lambda connection: reading.read_proof(connection, self.study.id))

    def results(self) -> StudyResults:
        """The study by this run's rules, which are also stored as the last word on it."""

        def work(locked: LockedStudy) -> StudyResults:
            self._store_rules(locked)
            return reading.read_results(locked.connection, self.study.id)

        results = self._write(work)
        return replace(results, study=self.study, trials=self.news(-1)) if self._private else results

    def claim(
        self,
        candidate: Candidate,
        description: Description,
        card: str | None,
        budget: int | None,
        again: bool,
        enqueued: Enqueued | None,
    ) -> int | None:
        """Record a trial before it starts, and return its id; None if it is someone else's or over budget.

        With `again`, a trial that has finished is claimed too. A new one takes the place of `enqueued`.
        """
        key, owner = trial_key(candidate), self._heartbeat.owner
        running = {
            **vars(description),
            "status": "running",
            "reason": None,
            "owner": owner,
            "card": card,
            "started_at": now(),
        }

        def take_over(locked: LockedStudy, old: Trial) -> int | None:
            if old.status == "running":
                return old.id if old.owner == owner else None
            (judge,) = reading.judges(locked.connection, self.study, [self._review(old, self.study)])
            if not again and judge.verdict().status != "interrupted":
                return None
            locked.restate(old, running)
            return old.id

        def work(locked: LockedStudy) -> int | None:
            if enqueued and enqueued not in self._mirror.waiting(locked.connection):
                return None
            if known := locked.trials(trials.c.key == key):
                return take_over(locked, known[0])
            if budget is not None and locked.trial_count() >= budget:
                return None
            optuna_id, number = self._mirror.start(
                locked.connection, candidate, self.ranges, description.ranked, enqueued
            )
            return locked.add_trial(number, {**running, **self._identity(candidate), "optuna_id": optuna_id})

        return self._write(work)

    def waiting(self) -> list[Enqueued]:
        return self._database.read(self._mirror.waiting)

    def refuse(self, enqueued: Enqueued, reason: str) -> None:
        def work(locked: LockedStudy) -> None:
            if enqueued.optuna_id in [other.optuna_id for other in self._mirror.waiting(locked.connection)]:
                self._mirror.refuse(enqueued, reason)

        self._write(work)

    def number_of(self, candidate: Candidate) -> int | None:
        numbers = sa.select(trials.c.number).where(trials.c.study_id == self.study.id)
        query = numbers.where(trials.c.key == trial_key(candidate))
        return self._database.read(lambda connection: connection.scalar(query))

    def finish(
        self, trial_id: int, outcome: Outcome | None, score: float | None, retry: bool = False
    ) -> None:
        """Record a result, unless the trial has meanwhile been given to someone else.

        A trial that other studies have already decided has no outcome.
        """

        def work(locked: LockedStudy) -> None:
            trial = locked.trial(trial_id)
            if (trial.status, trial.owner) != ("running", self._heartbeat.owner):
                return
            if outcome:
                locked.add_attempt(trial, "trial", outcome, retry)
            if outcome and outcome.failure != "interrupted":
                locked.restate(trial, {**last_run_columns(outcome), "score_us": score, "finished_at": now()})
                trial = replace(trial, score_us=score)
            locked.judge_attempt(trial)

        self._write(work)

    def record(self, trial_id: int, test: Test, outcome: Outcome) -> None:
        """Record a further attempt at a trial that has finished."""

        def work(locked: LockedStudy) -> None:
            trial = locked.trial(trial_id)
            locked.add_attempt(trial, test, outcome)
            locked.restate(trial, {"log": outcome.log} if outcome.failure else {"checks": CHECKS})
            if trial.status != "running":
                locked.judge_attempt(trial)

        self._write(work)

    def reclaim(self) -> None:
        """End the running trials of dead commands, for anyone to run again."""

        def orphans(connection: sa.Connection) -> list[Trial]:
            mine = trials.c.study_id == self.study.id
            running = reading.read_trials(connection, mine, trials.c.status == "running")
            living = self._heartbeat.living(connection)
            return [trial for trial in running if trial.owner not in living]

        def work(locked: LockedStudy) -> None:
            for trial in orphans(locked.connection):
                locked.record_death(trial, "trial")

        if self._database.read(orphans):
            self._write(work)

    def set_anchor(self, anchor: Anchor) -> None:
        """Fix the error limits, unless an earlier baseline has."""

        def work(locked: LockedStudy) -> Anchor:
            locked.update_study(anchor=locked.study.anchor or anchor)
            return locked.study.anchor

        self.study = replace(self.study, anchor=self._write(work))

    def set_checked_against(self, checked_against: str | None) -> None:
        self._write(lambda locked: locked.update_study(checked_against=checked_against))
        self.study = replace(self.study, checked_against=checked_against)

    def set_state(self, state: str) -> None:
        self._write(lambda locked: locked.update_study(state=state, owner=self._heartbeat.owner))

    def record_drift(self, reading: DriftReading) -> None:
        row = {**asdict(reading), "study_id": self.study.id}
        self._database.write(lambda connection: connection.execute(drift.insert(), row))

    def announce(self, trial_id: int | None) -> None:
        """Say which trial the finals are about to run, in case the host does not survive it."""
        row = studies.update().where(studies.c.id == self.study.id).values(finals_trial_id=trial_id)
        self._database.write(lambda connection: connection.execute(row))

    def take_finals(self) -> bool:
        """Become the one command that runs the finals, unless a living one is."""
        owner = self._heartbeat.owner

        def work(locked: LockedStudy) -> bool:
            if locked.study.finals_owner in self._heartbeat.living(locked.connection) - {owner}:
                return False
            if locked.study.finals_trial_id is not None:
                locked.record_death(locked.trial(locked.study.finals_trial_id), "soak")
            locked.update_study(finals_owner=owner, finals_trial_id=None)
            return True

        return self._write(work)

    def release_finals(self) -> None:
        self._write(lambda locked: locked.update_study(finals_owner=None, finals_trial_id=None))

    def record_proof(self, proof: Proof, finalists: Sequence[Finalist], board: str | None) -> None:
        """Add a proof, and replace the last finals' table of finalists."""

        def work(locked: LockedStudy) -> None:
            connection, study_id = locked.connection, locked.study.id
            connection.execute(finals.delete().where(finals.c.study_id == study_id))
            connection.execute(
                finals.insert(), [{**asdict(item), "study_id": study_id} for item in finalists]
            )
            connection.execute(proofs.insert(), {**asdict(proof), "study_id": study_id})
            locked.update_study(board=board)
            self._store_rules(locked)

        self._write(work)

    def record_probes(self, timings: Sequence[ProbeTiming]) -> None:
        """Replace the study's timings of probes."""

        def work(locked: LockedStudy) -> None:
            trial_ids = sa.select(trials.c.id).where(trials.c.study_id == locked.study.id)
            locked.connection.execute(probes.delete().where(probes.c.trial_id.in_(trial_ids)))
            for timing in timings:
                locked.connection.execute(probes.insert(), asdict(timing))

        self._write(work)

    def _write(self, work: Callable[[LockedStudy], Returned]) -> Returned:
        """Run `work` in one transaction, with the study locked."""

        def attempt(connection: sa.Connection) -> Returned:
            return work(LockedStudy.lock(connection, self._database.optuna, self.study.id, updated_at=now()))

        return self._database.write(attempt)

    def _store_rules(self, locked: LockedStudy) -> None:
        """Make this run's rules the study's, and judge its trials by them."""
        if self._private:
            return
        anchor = locked.study.anchor or self.study.anchor
        locked.update_study(**asdict(self._facts), anchor=anchor, repairing=self.study.repairing)
        stored = locked.trials(trials.c.status != "running")
        locked.judge(stored, [self._review(trial, self.study) for trial in stored])
        locked.store_winners()

    def _identity(self, candidate: Candidate) -> dict[str, object]:
        """The columns of a trial that say which config it is."""
        key = trial_key(candidate)
        return {
            "key": key,
            "subject": self.study.subject(candidate),
            "variant": candidate.variant,
            "config": dict(candidate.params),
            "is_baseline": key == self.study.baseline_key,
        }


def _inherited_anchor(connection: sa.Connection, facts: StudyFacts) -> Anchor:
    """The error limits stay with the first baseline that ran on the same data."""
    kin = reading.read_studies(connection, studies.c.space == facts.space)
    for other in sorted(kin, key=lambda study: study.id):
        if other.anchor and facts.same_data(other):
            return other.anchor
    return {}


def _open_study(
    connection: sa.Connection, optuna: RDBStorage, facts: StudyFacts, is_stale: Callable[[Trial], bool]
) -> Study:
    """The last study with the run's key, unless one of its times `is_stale`."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(facts.space))))
    namesakes = reading.read_studies(connection, studies.c.space == facts.space)
    for study in reversed(namesakes):
        if study.resumes_as(facts):
            own = trials.c.study_id == study.id
            if study.measured or not any(map(is_stale, reading.read_trials(connection, own))):
                return study
    name = f"{facts.space}-{facts.device}-{facts.digest}"
    while name in {study.name for study in namesakes}:
        name = f"{facts.space}-{facts.device}-{identity(name)}"
    row = {**asdict(facts), "name": name, "optuna_id": Mirror.create(optuna, name, facts)}
    connection.execute(
        studies.insert(), {**row, "anchor": {}, "revision": 0, "created_at": now(), "updated_at": now()}
    )
    return reading.read_studies(connection, studies.c.name == name)[0]
