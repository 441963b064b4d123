"""Whether a config may win, from every attempt at it under the same code and problem, in any study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from autotune.judge.records import SOAK_CALLS, Attempt, Study, Trial
from autotune.space.gates import ACCURATE, BLAMELESS, HAZARDS, Limits, Outcome, assess

# A config that is wrong now and then would pass the same test again by luck.
UNSTABLE_FACTOR = 10
UNSTABLE_LEAST_CALLS = 1000


@dataclass(frozen=True)
class Verdict:
    status: str
    reason: str | None = None


@dataclass(frozen=True)
class Judge:
    """Judges one trial of `study` by that study's rules. `attempts` are in the order of their ends."""

    study: Study
    trial: Trial
    attempts: Sequence[Attempt]

    def judged(self) -> Trial:
        return replace(self.trial, **vars(self.verdict()), bit_identical=self._keeps_the_bits())

    def verdict(self) -> Verdict:
        if self.trial.is_baseline:  # the model lives with it, so only its last run says how it is
            return self._last_run()
        if failure := self.failure():
            return failure
        if self.trial.ruled_out:
            return Verdict("invalid", f"today's space rules it out: {self.trial.ruled_out}")
        return self._last_run()

    def failure(self) -> Verdict | None:
        """The gravest that stands. What other rules may forgive comes last: a limit, and then other bits."""
        return min(
            (verdict for _, verdict in self._standing_failures()),
            key=lambda item: (item.status == "not_identical", item.status == "inaccurate"),
            default=None,
        )

    def owed_calls(self, retry: bool) -> int:
        """How many calls a run of it must soak to clear the failures that such a run can clear."""
        clearable = [
            failed
            for failed, _ in self._standing_failures()
            if (retry or failed.study.build != self.study.build) and _as_hard(self.study, failed)
        ]
        return max(map(self._calls_to_clear, clearable), default=0)

    def known_hazard(self) -> bool:
        """Whether it has hung or crashed this very ttnn, so that running it would only cost time."""
        return not self.trial.is_baseline and any(
            verdict.status in HAZARDS and failed.study.build == self.study.build
            for failed, verdict in self._standing_failures()
        )

    def _last_run(self) -> Verdict:
        own = [item for item in self.attempts if item.trial_id == self.trial.id and item.test == "trial"]
        if not own:
            return Verdict("interrupted", "it has not run")
        finished = [item for item in own if item.outcome.failure != "interrupted"]
        return self._assess(finished[-1] if finished else own[-1])

    def _assess(self, attempt: Attempt) -> Verdict:
        limits = self.study.limits_from(attempt.study.anchor)
        status, reason = assess(attempt.outcome, limits, self.study.gate)
        if status == "not_identical" and (self.study.repairing or not self._same_baseline(attempt)):
            return Verdict("ok")
        if attempt.study.id != self.study.id:
            reason = f"{reason} (in {attempt.study.name})"
        return Verdict(status, reason or None)

    def _standing_failures(self) -> Iterator[tuple[Attempt, Verdict]]:
        for index, attempt in enumerate(self.attempts):
            verdict = self._assess(attempt)
            if self._counts(attempt, verdict) and not self._cleared(attempt, self.attempts[index + 1 :]):
                yield attempt, verdict

    def _counts(self, attempt: Attempt, verdict: Verdict) -> bool:
        if verdict.status == "l1_overflow":  # which says nothing beyond its own reserve of L1
            return attempt.study.reserve_l1 == self.study.reserve_l1
        if attempt.as_baseline and verdict.status in HAZARDS:  # a stall, which was tried again
            return False
        return verdict.status not in BLAMELESS

    def _cleared(self, failed: Attempt, later: Sequence[Attempt]) -> bool:
        """A retry or a check may clear a failure. So may any run on this ttnn, if it was on another."""
        if failed.study.build == self.study.build:
            witnesses = [attempt for attempt in later if attempt.retry or attempt.passed_the_model]
        else:
            witnesses = list(self.attempts)
        # Other bits are a verdict of their own, and do not keep a hang on record.
        passing = ACCURATE if failed.outcome.failure else ("ok",)
        return any(
            attempt.study.build == self.study.build
            and (failed.study.closed or not attempt.study.closed)
            and (attempt.test == "model") == (failed.test == "model")
            and (attempt.retry or not failed.outcome.needs_retry)
            and _as_hard(attempt.study, failed)
            and attempt.outcome.calls >= self._calls_to_clear(failed)
            and self._assess(attempt).status in passing
            for attempt in witnesses
        )

    def _calls_to_clear(self, failed: Attempt) -> int:
        calls = failed.outcome.calls
        if failed.outcome.failure == "unstable" and failed.study.build == self.study.build:
            return max(calls, UNSTABLE_LEAST_CALLS, min(UNSTABLE_FACTOR * calls, SOAK_CALLS))
        return calls if failed.outcome.failure else 0

    def _same_baseline(self, attempt: Attempt) -> bool:
        other = attempt.study
        return (other.baseline_key, other.code) == (self.study.baseline_key, self.study.code)

    def _keeps_the_bits(self) -> bool | None:
        figures = [
            figure
            for attempt in self.attempts
            if self._same_baseline(attempt) and attempt.study.build == self.study.build
            for figure in attempt.outcome.figures
        ]
        return not any(figure.differing for figure in figures) if figures else None


def judge_soak(outcome: Outcome, limits: Limits, calls: int, gate: str | None) -> Outcome:
    """A config is unstable if a soak of so many `calls` misses the `gate` that its trial passed.

    With None its trial passed no gate, because of its bits alone, and the soak need only be accurate.
    """
    status, reason = assess(outcome, limits, gate or "accurate")
    if status == "ok" or (status in ACCURATE and gate is None):
        return outcome
    return replace(outcome, failure=outcome.failure or "unstable", reason=reason, calls=calls)


def _as_hard(study: Study, failed: Attempt) -> bool:
    """Whether a study runs configs on all that the failed one did."""
    theirs = failed.study
    return (
        theirs.inputs.items() <= study.inputs.items()
        and study.device in ("card", theirs.device)
        and study.reserve_l1 >= theirs.reserve_l1
    )
