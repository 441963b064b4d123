"""The winners of earlier nights, from the table and the database, are tried first and enter the finals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from autotune.judge.records import StudyFacts
from autotune.judge.today import PastWinner, Today
from autotune.space.pool import Candidate, Pool
from autotune.store.database import Database
from autotune.store.reading import read_studies, read_trials
from autotune.store.schema import studies, trials
from autotune.tuning.options import Options
from autotune.tuning.plan import StudyPlan
from autotune.tuning.space_plan import drop_ins

MAX_PAST_WINNERS = 6


def with_past_winners(
    plan: StudyPlan, database: Database, in_table: Sequence[PastWinner], options: Options
) -> StudyPlan:
    """A run that was narrowed tries only those past winners that lie within its limits."""
    today = plan.today
    assert today is not None
    known = [past for past in in_table if past.grid in (None, plan.facts.grid)]
    known += database.read(lambda connection: list(_stored_winners(connection, plan.facts)))
    allowed = [past.candidate for past in known if not today.refusal(past.candidate, past.unlisted)]
    candidates = [candidate for candidate in dict.fromkeys(allowed) if candidate != plan.baseline]
    del candidates[MAX_PAST_WINNERS:]
    if not (today.task.chosen or options.variants):
        plan = _also_searching(plan, today, candidates, options)
    rows = [row for candidate in candidates if (row := plan.listed_row(candidate)) is not None]
    return replace(plan, first=[*rows, *plan.first], past_winners={candidate.key for candidate in candidates})


def _stored_winners(connection: sa.Connection, facts: StudyFacts) -> Iterator[PastWinner]:
    """Of this problem on this kind of device, the latest first."""
    shared = ("call" if facts.call else "entry", "device", "arch", "grid")
    alike = [studies.c[name] == getattr(facts, name) for name in shared]
    for study in reversed(read_studies(connection, *alike)):
        if facts.call or study.problem == facts.problem:
            for trial in read_trials(connection, trials.c.id.in_([study.winner_id, study.drop_in_id])):
                if not trial.is_baseline:
                    yield PastWinner(trial.candidate, trial.unlisted)


def _also_searching(plan: StudyPlan, today: Today, more: Sequence[Candidate], options: Options) -> StudyPlan:
    """The plan with these configs among those to search, as when a sample of the space left them out."""
    runnable = [candidate for candidate in more if candidate.variant in plan.pool.values[0]]
    if all(plan.listed_row(candidate) is not None for candidate in runnable):
        return plan
    listed = Pool(plan.pool.names, plan.pool.values, plan.pool.codes[: plan.listed]).including(runnable)
    pool = listed.including([today.baseline])
    drop_in, numerics = drop_ins(today, pool, options), today.task.numerics(pool)
    return replace(plan, pool=pool, listed=len(listed), drop_in=drop_in, numerics=numerics)
