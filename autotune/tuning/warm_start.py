"""Warm starts: times from the most similar earlier study, to seed the search and for nothing else."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import sqlalchemy as sa

from autotune.judge.records import StudyFacts
from autotune.space.pool import Candidate, Pool
from autotune.store.schema import studies, trials
from autotune.tuning.plan import StudyPlan

MAX_HINTS = 500
APPROXIMATED = 20  # of the best, which are carried over even where the pool lacks them


def warm_start(
    connection: sa.Connection, plan: StudyPlan, facts: StudyFacts
) -> tuple[str | None, dict[int, float]]:
    """The earlier study's name, and its times by row of this pool. Estimates add nothing to a prior."""
    timed = (trials.c.status == "ok", trials.c.score_us.is_not(None))
    earlier = connection.execute(
        sa.select(studies.c.id, studies.c.name, studies.c.problem, studies.c.arch, studies.c.grid).where(
            studies.c.space == facts.space,
            studies.c.name != facts.name,
            studies.c.latency_source != "estimated",
            sa.exists().where(trials.c.study_id == studies.c.id, ~trials.c.is_baseline, *timed),
        )
    ).all()
    if not earlier:
        return None, {}
    nearest = min(earlier, key=lambda study: (_distance(study, facts), -study.id))
    query = sa.select(trials.c.variant, trials.c.config, trials.c.score_us).where(
        trials.c.study_id == nearest.id, *timed
    )
    hints: dict[int, float] = {}
    for rank, (variant, config, score) in enumerate(
        connection.execute(query.order_by("score_us").limit(MAX_HINTS))
    ):
        candidate = Candidate(variant, config)
        row = plan.pool.find(candidate)
        if row is None and rank < APPROXIMATED:
            row = _closest(plan.pool, candidate)
        if row is not None:
            hints.setdefault(row, score)
    return nearest.name, hints


def _distance(study: Any, facts: StudyFacts) -> float:
    fields = sum(_apart(value, study.problem.get(name)) for name, value in facts.problem.items())
    return fields + 2 * (study.arch != facts.arch) + 0.5 * (study.grid != facts.grid)


def _apart(a: Any, b: Any) -> float:
    numbers = all(type(value) in (int, float) and value > 0 for value in (a, b))
    return abs(math.log(a / b)) if numbers else float(a != b)


def _closest(pool: Pool, candidate: Candidate) -> int | None:
    rows = pool.where(variant=candidate.variant).nonzero()[0]
    distance = np.zeros(len(rows))
    for column, name in enumerate(pool.names):
        if name in candidate.params:
            by_code = [_apart(value, candidate.params[name]) for value in pool.values[column]]
            distance += np.array([*by_code, 1.0])[pool.codes[rows, column]]
    return int(rows[distance.argmin()]) if len(rows) else None
