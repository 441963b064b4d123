"""The space's estimate of a time: it orders the search, and stands in for the simulator's clock."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from autotune.errors import UsageError
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate
from autotune.tuning.context import StudyContext
from autotune.tuning.matmul_correction import Correction, read_correction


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
        """The estimate as the matmuls that other studies measured correct it. It is never stored."""
        candidate = self._plan.pool[row]
        latency = self._estimate(candidate)
        return latency * self._correction(candidate) if latency and self._correction else latency

    @cached_property
    def _correction(self) -> Correction | None:
        """Worked out at the first pick, by when the spaces before this one have had their turns."""
        study = self._context.store.study
        return self._context.database.read(lambda connection: read_correction(connection, study))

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
