"""Shares one budget among studies, by what each can still save the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

UNKNOWN_HEADROOM = 0.5  # of the best time, where there is no roofline
LEAST_HEADROOM = 0.02


@dataclass(frozen=True)
class Standing:
    calls: int
    roofline_us: float | None
    times: Sequence[float | None]  # of the trials so far, in order; None for one that cannot win
    cost: float = 1.0  # of a trial, in the budget's unit

    @property
    def promise(self) -> float:
        """The saving per inference to expect from a unit of budget.

        Calls times headroom is what is at stake. The share of it that one more trial wins falls with
        the trials so far, and faster once they have stopped bringing anything.
        """
        timed = [(time, index) for index, time in enumerate(self.times) if time]
        if not timed:
            return 0.0 if len(self.times) > 1 else float("inf")
        best, found_at = min(timed)
        floor = best * (1 - UNKNOWN_HEADROOM) if self.roofline_us is None else self.roofline_us
        headroom = max(best - floor, LEAST_HEADROOM * best)
        stale = len(self.times) - 1 - found_at
        return self.calls * headroom / (len(self.times) * (1 + stale) * self.cost)
