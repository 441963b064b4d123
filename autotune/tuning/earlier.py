"""What a study takes from earlier ones: their winners, which it tries first, and their times as hints."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeGuard

import numpy as np
import sqlalchemy as sa

from autotune.judge.records import Study, StudyFacts
from autotune.judge.today import PastWinner, Today
from autotune.space.pool import Candidate, Pool
from autotune.store.database import Database
from autotune.store.reading import read_studies, read_trials
from autotune.store.schema import studies, trials
from autotune.tuning.context import StudyContext
from autotune.tuning.options import Options
from autotune.tuning.planning import StudyPlan

MAX_PAST_WINNERS = 6

MAX_HINTS = 500
APPROXIMATED = 20  # of the best, which are carried over even where the pool lacks them
OTHER_ARCH, OTHER_GRID = 2.0, 0.5  # what each adds to the distance between two studies
_TIMED = (trials.c.status == "ok", trials.c.score_us.is_not(None))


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
    drop_in, numerics = (
        today.task.drop_in(pool, today.baseline, options.for_budget),
        today.task.numerics(pool),
    )
    return replace(plan, pool=pool, listed=len(listed), drop_in=drop_in, numerics=numerics)


def warm_start(context: StudyContext) -> dict[int, float]:
    """The earlier study's times, by row of this study's pool."""
    pool, facts = context.plan.pool, context.store.study
    earlier = context.database.read(lambda connection: _nearest_study(connection, facts))
    if earlier is None:
        return {}
    query = sa.select(trials.c.variant, trials.c.config, trials.c.score_us)
    query = query.where(trials.c.study_id == earlier.id, *_TIMED).order_by("score_us").limit(MAX_HINTS)
    fastest_first = context.database.read(lambda connection: connection.execute(query).all())
    hints: dict[int, float] = {}
    for rank, (variant, config, score) in enumerate(fastest_first):
        candidate = Candidate(variant, config)
        row = pool.find(candidate)
        if row is None and rank < APPROXIMATED:
            row = _closest(pool, candidate)
        if row is not None:
            hints.setdefault(row, score)
    context.progress.say(f"Warm start: {len(hints)} hints from {earlier.name}.")
    return hints


def _nearest_study(connection: sa.Connection, facts: Study) -> Study | None:
    """Estimated studies are left out, since they add nothing to the estimate."""
    earlier = read_studies(
        connection,
        studies.c.space == facts.space,
        studies.c.name != facts.name,
        studies.c.latency_source != "estimated",
        sa.exists().where(trials.c.study_id == studies.c.id, ~trials.c.is_baseline, *_TIMED),
    )
    return min(earlier, key=lambda study: (_distance(study, facts), -study.id), default=None)


def _distance(study: Study, facts: StudyFacts) -> float:
    distance = sum(_apart(value, study.problem.get(name)) for name, value in facts.problem.items())
    if study.arch != facts.arch:
        distance += OTHER_ARCH
    if study.grid != facts.grid:
        distance += OTHER_GRID
    return distance


def _apart(one: object, other: object) -> float:
    """Sizes are apart by their ratio, and other values by 1 if they differ."""
    sizes = [value for value in (one, other) if _is_size(value)]
    if len(sizes) == 2:
        return abs(math.log(sizes[0] / sizes[1]))
    return 0.0 if one == other else 1.0


def _is_size(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and value > 0


def _closest(pool: Pool, candidate: Candidate) -> int | None:
    """The row of the same variant whose values are nearest to the config's."""
    rows = pool.where(variant=candidate.variant).nonzero()[0]
    distance = np.zeros(len(rows))
    for column, name in enumerate(pool.names):
        if name in candidate.params:
            by_code = [_apart(value, candidate.params[name]) for value in pool.values[column]]
            distance += np.array([*by_code, 1.0])[pool.codes[rows, column]]
    return int(rows[distance.argmin()]) if len(rows) else None
