"""Writes a study: claims configs, records what became of them, and stores the judge's verdicts."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any, Concatenate, ParamSpec

import sqlalchemy as sa
from optuna.distributions import BaseDistribution
from optuna.storages import RDBStorage

from autotune.files import identity
from autotune.judge.records import SOAK_CALLS, Description, Finalist, Proof, Study, StudyFacts, Test, Trial
from autotune.judge.results import DriftReading, ProbeTiming, StudyResults, winners
from autotune.judge.verdicts import Judge
from autotune.recipe import Data
from autotune.space.gates import CHECKS, Anchor, Outcome
from autotune.space.pool import Candidate
from autotune.store import reading
from autotune.store.database import Returned
from autotune.store.mirror import Enqueued, Mirror
from autotune.store.owners import Heartbeat
from autotune.store.schema import attempts, drift, finals, now, probes, proofs, studies, trials

Given = ParamSpec("Given")

DIED = "its command died"
TOOK_THE_HOST_DOWN = "it was running both times that its command died, as when the host goes down"
# The columns of a trial that judging it can change.
VERDICT = ("status", "reason", "bit_identical", *(field.name for field in fields(Description)))


class LockedStudy:
    """One study, locked for the rest of a `Database.write`.

    Updating its row first makes its writers take turns, on PostgreSQL too. Each lock is a new revision,
    which marks the trials that change, so that readers fetch only those.
    """

    def __init__(self, connection: sa.Connection, optuna: RDBStorage, study_id: int, **values: Any) -> None:
        self.connection, self._optuna, self._id = connection, optuna, study_id
        self.update_study(revision=studies.c.revision + 1, **values)

    def update_study(self, **values: object) -> None:
        self.connection.execute(studies.update().where(studies.c.id == self._id).values(values))
        self.study = reading.read_study(self.connection, self._id)

    def trials(self, *where: reading.Condition) -> list[Trial]:
        return reading.read_trials(self.connection, trials.c.study_id == self.study.id, *where)

    def trial(self, trial_id: int) -> Trial:
        return self.trials(trials.c.id == trial_id)[0]

    def add_attempt(
        self, trial: Trial, test: Test, outcome: Outcome, retry: bool = False, died: bool = False
    ) -> None:
        row = dict(_outcome_columns(outcome), retry=retry, died=died)
        row.update(trial_id=trial.id, test=test, card=trial.card, finished_at=now())
        row.update(reason=outcome.reason or None, calls=outcome.calls, needs_retry=outcome.needs_retry)
        self.connection.execute(attempts.insert(), row)

    def record_death(self, trial: Trial, test: Test) -> None:
        """Once is chance. A config that was running twice in a row when its command died is blamed."""
        if _died_in(trial, self.connection) and self.study.ran_on_ttnn and not trial.is_baseline:
            crash = Outcome("crash", TOOK_THE_HOST_DOWN, calls=SOAK_CALLS if test == "soak" else 0)
            self.add_attempt(trial, test, crash)
        else:
            self.add_attempt(trial, test, Outcome("interrupted", DIED), died=True)
        self.judge_attempt(trial)

    def judge(self, stored: Sequence[Trial], today: Sequence[Trial] | None = None) -> list[Trial]:
        """Judge these trials as `today` describes them, and store what has changed."""
        judged = [judge.judged() for judge in reading.judges(self.connection, self.study, today or stored)]
        for before, after in zip(stored, judged, strict=True):
            if before != after:
                self.restate(before, {name: getattr(after, name) for name in VERDICT})
        return judged

    def judge_attempt(self, trial: Trial) -> None:
        """Judge a trial after a new attempt, and with it the same config in the other studies."""
        (judged,) = self.judge([trial])
        if judged.may_win or judged.id in (self.study.winner_id, self.study.drop_in_id):
            self.store_winners()
        if trial.subject is None:
            return
        elsewhere = [trials.c.subject == trial.subject, trials.c.id != trial.id, trials.c.status != "running"]
        for other in reading.read_trials(self.connection, *elsewhere):
            if judged.failed or other.failed or not judged.bit_identical:
                theirs = LockedStudy(self.connection, self._optuna, other.study_id)
                theirs.judge([other])
                theirs.store_winners()

    def store_winners(self) -> None:
        proof = reading.read_proof(self.connection, self._id) if self.study.measured else None
        finalists = reading.read_finals(self.connection, self._id)[self._id] if proof else {}
        contenders = list(finalists) or reading.read_leaders(self.connection, self._id, 1)
        found = winners(self.trials(trials.c.id.in_(contenders)), proof)
        best, drop_in = (trial.id if trial else None for trial in (found.best, found.drop_in))
        proved_at = proof.proved_at if proof and best == proof.winner_id else None
        if (best, drop_in, proved_at) != (self.study.winner_id, self.study.drop_in_id, self.study.finals_at):
            self.update_study(winner_id=best, drop_in_id=drop_in, finals_at=proved_at)

    def restate(self, trial: Trial, values: Data) -> None:
        """Change a trial's row, and its state in Optuna with it."""
        update = trials.update().where(trials.c.id == trial.id)
        self.connection.execute(update, {**values, "revision": self.study.revision})
        status, reason = values.get("status", trial.status), values.get("reason", trial.reason)
        if (status, reason) != (trial.status, trial.reason):
            Mirror(self._optuna, self.study.optuna_id).restate(self.connection, trial, status, reason)


def _last_run_columns(outcome: Outcome) -> Data:
    """The columns of a trial that show its last run."""
    errors = [item for item in outcome.figures if item.pcc is not None]
    row = dict(_outcome_columns(outcome), checks=CHECKS, spread_us=outcome.spread_us)
    for name, worst in (("pcc", min), ("rel_l2", max), ("max_error", max)):
        row[name] = worst((getattr(item, name) or 0.0 for item in errors), default=None)
    return row


def _outcome_columns(outcome: Outcome) -> Data:
    same = {name: getattr(outcome, name) for name in ("failure", "complete", "latency_us")}
    return {**same, "figures": [asdict(item) for item in outcome.figures], "log": outcome.log or None}


def _died_in(trial: Trial, connection: sa.Connection) -> bool:
    """Whether a command died during the last attempt at a trial."""
    query = sa.select(attempts.c.died).where(attempts.c.trial_id == trial.id)
    return bool(connection.scalar(query.order_by(attempts.c.id.desc()).limit(1)))


def trial_key(candidate: Candidate) -> str:
    return hashlib.sha256(candidate.key.encode()).hexdigest()[:32]


def _writing(
    method: Callable[Concatenate[StudyStore, LockedStudy, Given], Returned],
) -> Callable[Concatenate[StudyStore, Given], Returned]:
    """Runs a method in one transaction, and gives it the locked study. After an outage it runs again."""

    def write(store: StudyStore, /, *arguments: Given.args, **keywords: Given.kwargs) -> Returned:
        def attempt(connection: sa.Connection) -> Returned:
            locked = LockedStudy(connection, store.database.optuna, store.study.id, updated_at=now())
            return method(store, locked, *arguments, **keywords)

        return store.database.write(attempt)

    return write


class StudyStore:
    """`study` has this run's rules, whatever another command stores meanwhile.

    `review` gives a trial as today's space describes it. Rules that are `private` are never stored, so
    no other command takes a config that only they allow. No study is resumed with a time that `is_stale`.
    """

    def __init__(
        self,
        heartbeat: Heartbeat,
        facts: StudyFacts,
        ranges: Mapping[str, BaseDistribution],
        review: Callable[[Trial, Study], Trial],
        is_stale: Callable[[Trial], bool],
        private: bool = False,
    ) -> None:
        self.database, self._heartbeat, self._owner = heartbeat.database, heartbeat, heartbeat.owner
        self.ranges, self._facts, self._review, self._private = ranges, facts, review, private
        stored = self.database.write(partial(self._open, is_stale=is_stale))
        self.study = replace(stored, **vars(facts))
        self._mirror = Mirror(self.database.optuna, stored.optuna_id)
        self._own = trials.c.study_id == stored.id

    @_writing
    def adopt(self, locked: LockedStudy, repairing: bool) -> None:
        """Store the verdicts of this run's rules and today's space."""
        self.study = replace(self.study, repairing=repairing)
        self._store_rules(locked)

    def news(self, since: int) -> list[Trial]:
        """The trials that anyone has started, finished or judged after a revision, judged for this run."""

        def read(connection: sa.Connection) -> list[Trial]:
            changed = reading.read_trials(connection, self._own, trials.c.revision > since)
            finished = [self._review(trial, self.study) for trial in changed if trial.status != "running"]
            judges = reading.judges(connection, self.study, finished)
            judged = {judge.trial.id: judge.judged() for judge in judges}
            return [judged.get(trial.id, trial) for trial in changed]

        return self.database.read(read)

    def judge_of(self, trial: Trial) -> Judge:
        return self.database.read(lambda connection: reading.judges(connection, self.study, [trial])[0])

    def died_in(self, trial: Trial) -> bool:
        return trial.status == "interrupted" and self.database.read(partial(_died_in, trial))

    def proof(self) -> Proof | None:
        return self.database.read(lambda connection: reading.read_proof(connection, self.study.id))

    def results(self) -> StudyResults:
        """The study by this run's rules, which are also stored as the last word on it."""
        results = self._stored_results()
        return replace(results, study=self.study, trials=self.news(-1)) if self._private else results

    @_writing
    def claim(
        self,
        locked: LockedStudy,
        candidate: Candidate,
        description: Description,
        card: str | None,
        again: bool,
        budget: float = math.inf,
        enqueued: Enqueued | None = None,
    ) -> int | None:
        """Record a trial before it starts, and return its id; None if it is someone else's or over budget.

        With `again`, a trial that has finished is claimed too. A new one takes the place of `enqueued`.
        """
        connection, key = locked.connection, trial_key(candidate)
        row = dict(vars(description), status="running", reason=None, owner=self._owner, card=card)
        row["started_at"] = now()
        if enqueued and enqueued not in self._mirror.waiting(connection):
            return None
        for old in locked.trials(trials.c.key == key):
            if old.status == "running":
                return old.id if old.owner == self._owner else None
            (judge,) = reading.judges(connection, self.study, [self._review(old, self.study)])
            if not again and judge.verdict().status != "interrupted":
                return None
            locked.restate(old, row)
            return old.id
        if connection.execute(sa.select(sa.func.count()).where(self._own)).scalar_one() >= budget:
            return None
        row.update(self._mirror.start(connection, candidate, self.ranges, description.ranked, enqueued))
        row.update(study_id=self.study.id, revision=locked.study.revision)
        row.update(key=key, variant=candidate.variant, config=dict(candidate.params))
        row.update(subject=self.study.subject(candidate), is_baseline=key == self.study.baseline_key)
        added = connection.execute(trials.insert(), _last_run_columns(Outcome()) | row)
        assert added.inserted_primary_key is not None
        return added.inserted_primary_key.id

    def waiting(self) -> list[Enqueued]:
        return self.database.read(self._mirror.waiting)

    @_writing
    def refuse(self, locked: LockedStudy, enqueued: Enqueued, reason: str) -> None:
        if enqueued.optuna_id in [other.optuna_id for other in self._mirror.waiting(locked.connection)]:
            self._mirror.refuse(enqueued, reason)

    def number_of(self, candidate: Candidate) -> int | None:
        query = sa.select(trials.c.number).where(self._own, trials.c.key == trial_key(candidate))
        return self.database.read(lambda connection: connection.scalar(query))

    @_writing
    def finish(
        self, locked: LockedStudy, trial_id: int, outcome: Outcome | None, score: float | None, retry: bool
    ) -> None:
        """Unless the trial is someone else's by now. One that other studies have decided has no outcome."""
        trial = locked.trial(trial_id)
        if (trial.status, trial.owner) != ("running", self._owner):
            return
        if outcome:
            locked.add_attempt(trial, "trial", outcome, retry)
        if outcome and outcome.failure != "interrupted":
            locked.restate(trial, {**_last_run_columns(outcome), "score_us": score, "finished_at": now()})
            trial = replace(trial, score_us=score)
        locked.judge_attempt(trial)

    @_writing
    def record(self, locked: LockedStudy, trial_id: int, test: Test, outcome: Outcome) -> None:
        """Record a further attempt at a trial that has finished."""
        trial = locked.trial(trial_id)
        locked.add_attempt(trial, test, outcome)
        locked.restate(trial, {"log": outcome.log} if outcome.failure else {"checks": CHECKS})
        if trial.status != "running":
            locked.judge_attempt(trial)

    def reclaim(self) -> None:
        """End the running trials of dead commands, for anyone to run again."""
        if self.database.read(self._orphans):
            self._end_orphans()

    @_writing
    def set_anchor(self, locked: LockedStudy, anchor: Anchor) -> None:
        """Fix the error limits, unless an earlier baseline has."""
        locked.update_study(anchor=locked.study.anchor or anchor)
        self.study = replace(self.study, anchor=locked.study.anchor)

    @_writing
    def set_checked_against(self, locked: LockedStudy, checked_against: str | None) -> None:
        locked.update_study(checked_against=checked_against)
        self.study = replace(self.study, checked_against=checked_against)

    @_writing
    def set_state(self, locked: LockedStudy, state: str) -> None:
        locked.update_study(state=state, owner=self._owner)

    def record_drift(self, reading: DriftReading) -> None:
        self.database.execute(drift.insert().values(**asdict(reading), study_id=self.study.id))

    def announce(self, trial_id: int | None) -> None:
        """Say which trial the finals are about to run, in case the host does not survive it."""
        own = studies.update().where(studies.c.id == self.study.id)
        self.database.execute(own.values(finals_trial_id=trial_id))

    @_writing
    def take_finals(self, locked: LockedStudy) -> bool:
        """Become the one command that runs the finals, unless a living one is."""
        if locked.study.finals_owner in self._heartbeat.living(locked.connection) - {self._owner}:
            return False
        if locked.study.finals_trial_id is not None:
            locked.record_death(locked.trial(locked.study.finals_trial_id), "soak")
        locked.update_study(finals_owner=self._owner, finals_trial_id=None)
        return True

    @_writing
    def release_finals(self, locked: LockedStudy) -> None:
        locked.update_study(finals_owner=None, finals_trial_id=None)

    @_writing
    def record_proof(
        self, locked: LockedStudy, proof: Proof, finalists: Sequence[Finalist], board: str | None
    ) -> None:
        """Add a proof, and replace the last finals' table of finalists."""
        connection, study_id = locked.connection, self.study.id
        connection.execute(finals.delete().where(finals.c.study_id == study_id))
        connection.execute(finals.insert(), [{**asdict(item), "study_id": study_id} for item in finalists])
        connection.execute(proofs.insert(), {**asdict(proof), "study_id": study_id})
        locked.update_study(board=board)
        self._store_rules(locked)

    @_writing
    def record_probes(self, locked: LockedStudy, timings: Sequence[ProbeTiming]) -> None:
        """Replace the study's timings of probes."""
        trial_ids = sa.select(trials.c.id).where(self._own)
        locked.connection.execute(probes.delete().where(probes.c.trial_id.in_(trial_ids)))
        for timing in timings:
            locked.connection.execute(probes.insert(), asdict(timing))

    def _orphans(self, connection: sa.Connection) -> list[Trial]:
        running = reading.read_trials(connection, self._own, trials.c.status == "running")
        living = self._heartbeat.living(connection)
        return [trial for trial in running if trial.owner not in living]

    @_writing
    def _end_orphans(self, locked: LockedStudy) -> None:
        for trial in self._orphans(locked.connection):
            locked.record_death(trial, "trial")

    @_writing
    def _stored_results(self, locked: LockedStudy) -> StudyResults:
        self._store_rules(locked)
        return reading.read_results(locked.connection, self.study.id)

    def _store_rules(self, locked: LockedStudy) -> None:
        """Make this run's rules the study's, and judge its trials by them."""
        if self._private:
            return
        anchor = locked.study.anchor or self.study.anchor
        locked.update_study(**asdict(self._facts), anchor=anchor, repairing=self.study.repairing)
        stored = locked.trials(trials.c.status != "running")
        locked.judge(stored, [self._review(trial, self.study) for trial in stored])
        locked.store_winners()

    def _open(self, connection: sa.Connection, is_stale: Callable[[Trial], bool]) -> Study:
        """The last study with the run's key, unless one of its times `is_stale`."""
        facts, optuna = self._facts, self.database.optuna
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(facts.space))))
        namesakes = reading.read_studies(connection, studies.c.space == facts.space)
        # The error limits stay with the first baseline that ran on the same data.
        kin = [study for study in namesakes if study.anchor and study.data == facts.data]
        inherited = min(kin, key=lambda study: study.id).anchor if kin else {}
        resumable = [study for study in namesakes if study.resumes_as(facts)]
        for study in reversed(resumable):
            own = trials.c.study_id == study.id
            if study.measured or not any(map(is_stale, reading.read_trials(connection, own))):
                return replace(study, anchor=study.anchor or inherited)
        name = f"{facts.space}-{facts.device}-{facts.digest}"
        while name in {study.name for study in namesakes}:
            name = f"{facts.space}-{facts.device}-{identity(name)}"
        row = {**asdict(facts), "name": name, "optuna_id": Mirror.create(optuna, name, facts), "anchor": {}}
        connection.execute(studies.insert().values(**row, revision=0, created_at=now(), updated_at=now()))
        return replace(reading.read_studies(connection, studies.c.name == name)[0], anchor=inherited)
