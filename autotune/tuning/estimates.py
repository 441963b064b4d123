"""The space's estimate of a time: it orders the search, and stands in for the simulator's clock."""

from __future__ import annotations

from dataclasses import replace

from autotune.errors import UsageError
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate
from autotune.tuning.context import StudyContext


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
