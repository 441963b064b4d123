"""What earlier nights mean for a plan: their winners are tried first, and their failures count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from autotune.judge.records import StudyFacts
from autotune.judge.today import PastWinner
from autotune.store.database import Database
from autotune.store.opening import fingerprint_released
from autotune.store.reading import read_studies, read_trials
from autotune.store.schema import studies, trials
from autotune.tuning.options import Options
from autotune.tuning.plan import StudyPlan
from autotune.tuning.space_plan import plan_over

MAX_PAST_WINNERS = 6


def with_past(
    plan: StudyPlan, database: Database, in_table: Sequence[PastWinner], options: Options
) -> StudyPlan:
    """A run that was narrowed tries only those past winners that lie within its limits."""
    today = plan.today
    assert today is not None
    database.write(lambda connection: fingerprint_released(connection, today, plan.facts.space))
    stored = database.read(lambda connection: list(_stored_winners(connection, plan.facts)))
    in_table = [past for past in in_table if past.grid in (None, plan.facts.grid)]
    allowed = [
        past.candidate for past in (*in_table, *stored) if not today.refusal(past.candidate, past.unlisted)
    ]
    candidates = [candidate for candidate in dict.fromkeys(allowed) if candidate != plan.baseline]
    del candidates[MAX_PAST_WINNERS:]
    if not (today.task.chosen or options.variants):
        runnable = set(plan.pool.values[0])
        plan = plan_over(plan, [candidate for candidate in candidates if candidate.variant in runnable])
    rows = [row for candidate in candidates if (row := plan.listed_row(candidate)) is not None]
    return replace(plan, first=[*rows, *plan.first], past_winners={candidate.key for candidate in candidates})


def _stored_winners(connection: sa.Connection, facts: StudyFacts) -> Iterator[PastWinner]:
    """Of this problem on this kind of device, the latest first."""
    alike = [studies.c[name] == getattr(facts, name) for name in ("entry", "device", "arch", "grid")]
    for study in reversed(read_studies(connection, *alike)):
        if study.problem == facts.problem:
            for trial in read_trials(connection, trials.c.id.in_([study.winner_id, study.drop_in_id])):
                if not trial.is_baseline:
                    yield PastWinner(trial.candidate, trial.unlisted)
