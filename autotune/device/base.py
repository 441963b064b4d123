"""What the loop asks of a runner."""

from __future__ import annotations

from abc import ABC, abstractmethod

from autotune.space.gates import Limits
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate


class Runner(ABC):
    """Runs configs on one device."""

    name: str | None = None  # of the card

    @abstractmethod
    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        """Gate and time a config. One far slower than `best_us` may be timed roughly."""

    def anchor(self, baseline: Candidate, limits: Limits) -> Outcome:
        """Evaluate the baseline, whose bits later configs are compared with."""
        return self.evaluate(baseline, limits, None)

    def refuses(self, candidate: Candidate) -> bool:
        """Whether ttnn refuses a config's arguments or its buffers cannot fit, found without running it."""
        return False

    def ready(self) -> None:  # noqa: B027
        """Recover from the last trial, so that a fault in that is never laid on the next."""

    def rest(self) -> None:  # noqa: B027
        """Give up the device. The next use starts a fresh process."""
