"""Adds up what a model saves, counting no kernel twice."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Saving:
    entry: str
    covers: Collection[str]  # the other entries whose kernels it times together
    microseconds: float

    @property
    def kernels(self) -> set[str]:
        return {self.entry, *self.covers}


def total_saving(savings: Sequence[Saving]) -> float:
    """
    >>> total_saving([Saving("norm", (), 2), Saving("qkv", (), 5), Saving("both", ("norm", "qkv"), 6)])
    7
    """
    return sum(saving.microseconds for saving in counted(savings))


def counted(savings: Sequence[Saving]) -> list[Saving]:
    """A chain counts in place of its parts where it saves more than they do together."""
    chosen: list[Saving] = []
    for saving in sorted(savings, key=lambda saving: len(saving.covers)):
        rivals = [other for other in chosen if other.kernels & saving.kernels]
        if not rivals or saving.microseconds > sum(other.microseconds for other in rivals):
            chosen = [*(other for other in chosen if other not in rivals), saving]
    return chosen
