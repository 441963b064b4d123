"""One run's use of a study: claiming configs, and recording attempts and proofs."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TypeVar

import sqlalchemy as sa
from optuna.distributions import BaseDistribution

from autotune.judge.records import SOAK_CALLS, Description, Finalist, Proof, Study, StudyFacts, Test, Trial
from autotune.judge.verdicts import Judge
from autotune.space.gates import CHECKS, Anchor
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate
from autotune.store import reading
from autotune.store.database import Database
from autotune.store.heartbeat import Heartbeat
from autotune.store.mirror import Enqueued, Mirror
from autotune.store.opening import open_study
from autotune.store.results import StudyResults
from autotune.store.schema import attempts, drift, finals, probes, proofs, studies, trials
from autotune.store.verdicts import Verdicts, now, storable

Result = TypeVar("Result")
DIED = "its command died"
TOOK_THE_HOST_DOWN = "it was running both times that its command died, as when the host goes down"


class BudgetSpent(Exception):
    """The study has as many trials as were asked for."""


def trial_key(candidate: Candidate) -> str:
    return hashlib.sha256(candidate.key.encode()).hexdigest()[:32]


class StudyStore:
    """`study` has this run's rules, whatever another command stores meanwhile.

    `review` gives a trial as today's space describes it.
    """

    def __init__(
        self,
        database: Database,
        heartbeat: Heartbeat,
        facts: StudyFacts,
        ranges: Mapping[str, BaseDistribution],
        review: Callable[[Trial, Study], Trial],
    ) -> None:
        self._database, self._heartbeat, self.ranges, self._review = database, heartbeat, ranges, review

        def begin(connection: sa.Connection) -> Study:
            study = open_study(connection, database.optuna, facts)
            kin = reading.read_studies(connection, studies.c.lineage == facts.lineage)
            anchors = (
                other.anchor for other in sorted(kin, key=lambda other: other.id) if facts.same_data(other)
            )
            anchor = study.anchor or next(filter(None, anchors), {})
            return replace(study, **{**vars(facts), "name": study.name}, anchor=anchor)

        self.study = database.write(begin)
        self._facts = replace(facts, name=self.study.name)
        self._mirror = Mirror(database.optuna, self.study.optuna_id)

    def adopt(self, repairing: bool) -> None:
        """Store the verdicts of this run's rules and today's space."""
        self.study = replace(self.study, repairing=repairing)
        self._write(self._adopt)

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

    def proof(self) -> Proof | None:
        return self._database.read(lambda connection: reading.read_proof(connection, self.study.id))

    def results(self) -> StudyResults:
        """The study by this run's rules, which are also stored as the last word on it."""

        def work(verdicts: Verdicts) -> StudyResults:
            self._adopt(verdicts)
            return StudyResults.read(verdicts.connection, self.study.id)

        return self._write(work)

    def claim(
        self,
        candidate: Candidate,
        description: Description,
        card: str | None,
        budget: int | None = None,
        again: bool = False,
        enqueued: Enqueued | None = None,
    ) -> int | None:
        """Record a trial before it starts, and return its id; None if the config is someone else's.

        With `again`, a trial that has finished is claimed too. A new one takes the place of `enqueued`.
        """
        key, owner = trial_key(candidate), self._heartbeat.owner
        running = {**asdict(description), "status": "running", "reason": None, "owner": owner, "card": card}
        running["started_at"] = now()

        def work(verdicts: Verdicts) -> int | None:
            if enqueued and enqueued not in self._mirror.waiting(verdicts.connection):
                return None
            for old in verdicts.trials(trials.c.key == key):
                if old.status == "running":
                    return old.id if old.owner == owner else None
                (judge,) = reading.judges(verdicts.connection, self.study, [self._review(old, self.study)])
                if not again and judge.verdict().status != "interrupted":
                    return None
                verdicts.restate(old, running)
                return old.id
            return self._insert(verdicts, candidate, running, budget, enqueued)

        return self._write(work)

    def waiting(self) -> list[Enqueued]:
        return self._database.read(self._mirror.waiting)

    def refuse(self, enqueued: Enqueued, reason: str) -> None:
        def work(verdicts: Verdicts) -> None:
            if enqueued.optuna_id in [other.optuna_id for other in self._mirror.waiting(verdicts.connection)]:
                self._mirror.refuse(enqueued, storable(reason))

        self._write(work)

    def number_of(self, candidate: Candidate) -> int | None:
        its = (trials.c.study_id == self.study.id, trials.c.key == trial_key(candidate))
        return self._database.read(
            lambda connection: connection.scalar(sa.select(trials.c.number).where(*its))
        )

    def finish(
        self, trial_id: int, outcome: Outcome | None, score: float | None, retry: bool = False
    ) -> None:
        """Record a result, unless the trial has meanwhile been given to someone else.

        A trial that other studies have already decided has no outcome.
        """

        def work(verdicts: Verdicts) -> None:
            trial = verdicts.trial(trial_id)
            if (trial.status, trial.owner) != ("running", self._heartbeat.owner):
                return
            if outcome:
                verdicts.add_attempt(trial, "trial", outcome, retry)
            if outcome and outcome.failure != "interrupted":
                verdicts.restate(trial, {**_figures(outcome), "score_us": score, "finished_at": now()})
                trial = replace(trial, score_us=score)
            verdicts.judge_attempt(trial)

        self._write(work)

    def record(self, trial_id: int, test: Test, outcome: Outcome) -> None:
        """Record a further attempt at a trial that has finished."""

        def work(verdicts: Verdicts) -> None:
            trial = verdicts.trial(trial_id)
            verdicts.add_attempt(trial, test, outcome)
            verdicts.restate(trial, {"log": storable(outcome.log)} if outcome.failure else {"checks": CHECKS})
            if trial.status != "running":
                verdicts.judge_attempt(trial)

        self._write(work)

    def reclaim(self) -> None:
        """End the running trials of dead commands, for anyone to run again."""

        def orphans(connection: sa.Connection) -> list[Trial]:
            mine = trials.c.study_id == self.study.id
            running = reading.read_trials(connection, mine, trials.c.status == "running")
            living = self._heartbeat.living(connection)
            return [trial for trial in running if trial.owner not in living]

        def work(verdicts: Verdicts) -> None:
            for trial in orphans(verdicts.connection):
                self._record_death(verdicts, trial, "trial")

        if self._database.read(orphans):
            self._write(work)

    def set_anchor(self, anchor: Anchor) -> None:
        """Fix the error limits, unless an earlier baseline has."""

        def work(verdicts: Verdicts) -> Anchor:
            verdicts.update_study(anchor=verdicts.study.anchor or anchor)
            return verdicts.study.anchor

        self.study = replace(self.study, anchor=self._write(work))

    def set_state(self, state: str) -> None:
        self._write(lambda verdicts: verdicts.update_study(state=state, owner=self._heartbeat.owner))

    def record_drift(self, reading: reading.DriftReading) -> None:
        row = {**asdict(reading), "study_id": self.study.id}
        self._database.write(lambda connection: connection.execute(drift.insert(), row))

    def record_probes(self, timings: Sequence[reading.ProbeTiming]) -> None:
        def work(verdicts: Verdicts) -> None:
            mine = sa.select(trials.c.id).where(trials.c.study_id == self.study.id)
            verdicts.connection.execute(probes.delete().where(probes.c.trial_id.in_(mine)))
            for timing in timings:
                verdicts.connection.execute(probes.insert(), asdict(timing))

        self._write(work)

    def take_finals(self) -> bool:
        """Become the one command that runs the finals, unless a living one is."""

        def work(verdicts: Verdicts) -> bool:
            others = self._heartbeat.living(verdicts.connection) - {self._heartbeat.owner}
            if verdicts.study.finals_owner in others:
                return False
            if verdicts.study.finals_trial_id is not None:
                self._record_death(verdicts, verdicts.trial(verdicts.study.finals_trial_id), "soak")
            verdicts.update_study(finals_owner=self._heartbeat.owner, finals_trial_id=None)
            return True

        return self._write(work)

    def announce(self, trial_id: int | None) -> None:
        """Say what the finals are about to run, in case the host does not survive it."""
        row = studies.update().where(studies.c.id == self.study.id).values(finals_trial_id=trial_id)
        self._database.write(lambda connection: connection.execute(row))

    def release_finals(self) -> None:
        self._write(lambda verdicts: verdicts.update_study(finals_owner=None, finals_trial_id=None))

    def record_proof(self, proof: Proof, finalists: Sequence[Finalist], board: str | None) -> None:
        def work(verdicts: Verdicts) -> None:
            connection, mine = verdicts.connection, {"study_id": self.study.id}
            connection.execute(finals.delete().where(finals.c.study_id == self.study.id))
            connection.execute(finals.insert(), [{**asdict(finalist), **mine} for finalist in finalists])
            connection.execute(proofs.insert(), {**asdict(proof), **mine})
            verdicts.update_study(board=board)
            self._adopt(verdicts)

        self._write(work)

    def _write(self, work: Callable[[Verdicts], Result]) -> Result:
        def locked(connection: sa.Connection) -> Result:
            return work(Verdicts.lock(connection, self._database.optuna, self.study.id, updated_at=now()))

        return self._database.write(locked)

    def _adopt(self, verdicts: Verdicts) -> None:
        anchor = verdicts.study.anchor or self.study.anchor
        verdicts.update_study(**asdict(self._facts), anchor=anchor, repairing=self.study.repairing)
        stored = verdicts.trials(trials.c.status != "running")
        verdicts.judge(stored, [self._review(trial, self.study) for trial in stored])
        verdicts.store_winners()

    def _insert(
        self,
        verdicts: Verdicts,
        candidate: Candidate,
        running: Mapping[str, object],
        budget: int | None,
        enqueued: Enqueued | None,
    ) -> int:
        connection, study = verdicts.connection, verdicts.study
        mine = trials.c.study_id == study.id
        count, highest = connection.execute(
            sa.select(sa.func.count(), sa.func.max(trials.c.number)).where(mine)
        ).one()
        if budget is not None and count >= budget:
            raise BudgetSpent
        optuna_id = self._mirror.start(connection, candidate, self.ranges, bool(running["ranked"]), enqueued)
        number = self._mirror.number(connection, optuna_id)
        # The first release numbered past an enqueued trial as if it were not there.
        if connection.scalar(sa.select(trials.c.id).where(mine, trials.c.number == number)) is not None:
            number = highest + 1
        row = {
            **running,
            **_figures(Outcome()),
            "study_id": study.id,
            "number": number,
            "key": trial_key(candidate),
            "subject": self.study.subject(candidate),
            "variant": candidate.variant,
            "config": dict(candidate.params),
            "is_baseline": trial_key(candidate) == self.study.baseline_key,
            "revision": study.revision,
            "optuna_id": optuna_id,
        }
        return int(connection.execute(trials.insert(), row).inserted_primary_key[0])  # type: ignore[index]

    def _record_death(self, verdicts: Verdicts, trial: Trial, test: Test) -> None:
        """Once is chance. A config that was running twice in a row when its command died is blamed."""
        latest = sa.select(attempts.c.reason).where(attempts.c.trial_id == trial.id)
        before = verdicts.connection.scalar(latest.order_by(attempts.c.id.desc()).limit(1))
        calls = SOAK_CALLS if test == "soak" else 0
        guilty = before == DIED and self.study.ran_on_ttnn and not trial.is_baseline
        outcome = (
            Outcome("crash", TOOK_THE_HOST_DOWN, calls=calls) if guilty else Outcome("interrupted", DIED)
        )
        verdicts.add_attempt(trial, test, outcome)
        verdicts.judge_attempt(trial)


def _figures(outcome: Outcome) -> dict[str, object]:
    """The columns of a trial that show its last run."""
    accuracy = [item for item in outcome.figures if item.pcc is not None]
    return {
        "failure": outcome.failure,
        "complete": outcome.complete,
        "checks": CHECKS,
        "figures": [asdict(item) for item in outcome.figures],
        **{
            name: worst((getattr(item, name) for item in accuracy), default=None)
            for name, worst in (("pcc", min), ("rel_l2", max), ("max_error", max))
        },
        "latency_us": outcome.latency_us,
        "spread_us": outcome.spread_us,
        "log": storable(outcome.log) or None,
    }
