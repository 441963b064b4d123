"""Reads one study whole, for the summary, the export and warm starts."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from autotune.store.schema import drift, finals, studies, trials

Row = sa.Row[Any]


@dataclass(frozen=True)
class StudyResults:
    study: Row
    trials: Sequence[Row]
    finals: Mapping[int, Row]  # by trial id
    drift: Sequence[Row]

    @classmethod
    def read(cls, connection: sa.Connection, study_id: int) -> StudyResults:
        columns = [column for column in trials.c if column.name not in ("figures", "log")]
        return cls(
            connection.execute(studies.select().where(studies.c.id == study_id)).one(),
            connection.execute(
                sa.select(*columns).where(trials.c.study_id == study_id).order_by("number")
            ).all(),
            {
                row.trial_id: row
                for row in connection.execute(finals.select().where(finals.c.study_id == study_id))
            },
            connection.execute(drift.select().where(drift.c.study_id == study_id).order_by("id")).all(),
        )

    @property
    def measured(self) -> bool:
        return bool(self.study.latency_source == "measured")

    @property
    def baseline(self) -> Row | None:
        return next((trial for trial in self.trials if trial.is_baseline), None)

    def winner(self, drop_in: bool = False) -> Row | None:
        """The finals' choice where they have run, else the fastest that passed."""
        chosen = self.study.drop_in_id if drop_in else self.study.winner_id
        if chosen is not None:
            return next(trial for trial in self.trials if trial.id == chosen)
        return fastest(
            [t for t in self.trials if t.status == "ok" and t.ranked and (t.drop_in or not drop_in)]
        )

    def timing(self, trial: Row) -> dict[str, float | None]:
        """A trial's time beside the baseline's. A measured speed-up comes from the finals or not at all."""
        names = ("latency_us", "baseline_us", "speedup", "speedup_low", "speedup_high")
        if trial.id in self.finals:
            return {name: getattr(self.finals[trial.id], name) for name in names}
        before = self.baseline.latency_us if self.baseline and trial.ranked else None
        speedup = before / trial.latency_us if before and trial.latency_us and not self.measured else None
        return dict(zip(names, (trial.latency_us, before, speedup, None, None), strict=True))


def fastest(rows: Sequence[Row]) -> Row | None:
    """Ties go to the earliest trial, which is the baseline."""
    return min(rows, key=lambda row: (row.score_us is None, row.score_us or 0, row.number), default=None)


def rerun_command(study: Row, variant: str, config: Mapping[str, Any], db: str = "results.db") -> str:
    """The shell command that runs one trial again."""
    words = ["python", "-m", "autotune.study", *study.command]
    if study.device != "replay":
        words += ["--variant", variant, "--retry"]
        for name, value in config.items():
            if name not in study.problem:
                words += ["--set", f"{name}={value}"]
    return shlex.join(words + (["--db", db] if db != "results.db" else []))
