"""What every part of a study's tuning works with."""

from __future__ import annotations

from dataclasses import dataclass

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
