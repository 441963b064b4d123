"""When a search has stopped paying."""

from __future__ import annotations

import math

GAIN = 0.01  # a smaller one is not worth more trials
# A search has settled once it has gone without a gain for this many trials, times the root of the number
# of configs. An estimate finds the right region at once, so less patience is needed with one.
PATIENCE = 3.0
GUIDED_PATIENCE = 2.0
MOST_PATIENCE = 250


class Plateau:
    """Follows a search's results, in the order in which they came."""

    def __init__(self) -> None:
        self.trials = 0
        self.gained_at = 0
        self._mark = math.inf

    def add(self, latency: float | None) -> None:
        """`latency` is None for a trial that cannot win. Small gains count once they add up."""
        self.trials += 1
        if latency and latency < self._mark * (1 - GAIN):
            self._mark, self.gained_at = latency, self.trials

    @property
    def stale(self) -> int:
        """The trials since the last gain."""
        return self.trials - self.gained_at

    def settled(self, configs: int, guided: bool) -> bool:
        """Whether more trials are unlikely to gain."""
        patience = (GUIDED_PATIENCE if guided else PATIENCE) * math.sqrt(configs)
        return self.stale >= min(patience, MOST_PATIENCE)
