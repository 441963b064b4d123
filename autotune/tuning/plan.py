"""`StudyPlan`: all that the loop needs to know of one study, whether of a space or of a recorded sweep."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from autotune.device.job import Runner
from autotune.judge.records import Description, Study, StudyFacts, Trial
from autotune.judge.today import Today
from autotune.space.pool import Candidate, Mask, Pool


@dataclass(kw_only=True)
class StudyPlan:
    """`pool` has every config that the run knows, and the masks and rows here refer to it."""

    facts: StudyFacts
    runners: Sequence[Runner]
    pool: Pool
    listed: int  # the rows to search; a baseline outside them comes after
    baseline: Candidate | None
    prior: Callable[[Candidate], float | None] | None  # the estimate of a config's time
    drop_in: Mask
    numerics: NDArray[np.intp]  # equal for configs that are expected to give equal bits, or -1
    today: Today | None = None  # a recorded sweep has no space
    first: Sequence[int] = ()  # the rows to try before any other
    past_winners: Collection[str] = ()  # their keys; they enter the finals
    notes: list[str] = field(default_factory=list)  # warnings, for the start and for the summary

    def listed_row(self, candidate: Candidate) -> int | None:
        """The config's row, if it is among those that this run searches."""
        row = self.pool.find(candidate)
        return row if row is not None and row < self.listed else None

    def describe(self, candidate: Candidate, study: Study) -> Description:
        return self.today.describe(candidate, study) if self.today else Description()

    def review(self, trial: Trial, study: Study) -> Trial:
        if self.today is None:
            return trial
        return self.today.review(trial, study, listed=self.listed_row(trial.candidate) is not None)

    def is_stale(self, trial: Trial) -> bool:
        return self.today is not None and self.today.is_stale(trial, self.facts)

    def screens(self, row: int) -> bool:
        """Whether ttnn is asked about this config before it becomes a trial.

        That runs its set-up, for which a user's own code must be on record in case it does not return.
        A refusal leaves no record, and one is needed of a config that was asked for or has won before.
        """
        if self.today is None or self.listed <= 1 or row in self.first:
            return False
        return self.pool[row].variant in self.today.task.space.screened

    @property
    def probes(self) -> list[str]:
        return list(self.today.task.space.probes) if self.today else []
