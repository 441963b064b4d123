"""What every part of a study's tuning works with."""

from __future__ import annotations

from dataclasses import dataclass, replace

from autotune.errors import UsageError
from autotune.space.gates import Outcome
from autotune.space.pool import Candidate
from autotune.store.database import Database
from autotune.store.study import StudyStore
from autotune.tuning.options import Options
from autotune.tuning.plan import StudyPlan
from autotune.tuning.progress import Progress


@dataclass(frozen=True)
class StudyContext:
    plan: StudyPlan
    options: Options
    database: Database
    store: StudyStore
    progress: Progress

    def warn(self, text: str) -> None:
        """Say it now, and again in the summary."""
        self.plan.notes.append(text)
        self.progress.say(text)


class Estimates:
    def __init__(self, context: StudyContext) -> None:
        self._context, self._plan = context, context.plan
        self._has_warned = False

    def in_place_of_sim_time(self, candidate: Candidate, outcome: Outcome) -> Outcome:
        """The simulator's clock means nothing, so its times give way to the estimate."""
        if self._plan.facts.device != "sim" or outcome.latency_us is None:
            return outcome
        return replace(outcome, latency_us=self._estimate(candidate), spread_us=None)

    def for_the_search(self, row: int) -> float | None:
        return self._estimate(self._plan.pool[row])

    def _estimate(self, candidate: Candidate) -> float | None:
        """Beside a device the estimate only guides, so one that fails for some configs ends nothing."""
        try:
            return self._plan.prior(candidate) if self._plan.prior else None
        except UsageError as error:
            if not self._plan.facts.ran_on_ttnn:
                raise
            if not self._has_warned:
                self._has_warned = True
                self._context.warn(f"Configs whose estimate fails are searched without one: {error}")
            return None
