"""Corrects a matmul's estimate by the times that other studies of matmuls have measured."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping

import sqlalchemy as sa

from autotune.errors import UNREADABLE, UsageError
from autotune.judge.records import Study
from autotune.ops.linear.calibration import Measurement, calibrate
from autotune.ops.linear.latency import estimate
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.replay import replay_plans
from autotune.space.outcome import ACCURATE
from autotune.space.pool import Candidate
from autotune.store.schema import studies, trials

MAX_STUDIES = 40  # the latest
MAX_TRIALS = 50  # the first of each, which are the estimate's favourites

Correction = Callable[[Candidate], float]


def read_correction(connection: sa.Connection, facts: Study) -> Correction | None:
    """The factor for each config's estimate, or None if this is no matmul or none was measured before."""
    plan_of = _matmul_plans(facts.problem, facts.arch, facts.grid)
    if plan_of is None or facts.latency_source == "estimated":
        return None
    others = sa.select(studies.c.id, studies.c.problem, studies.c.grid).where(
        studies.c.name != facts.name,
        studies.c.latency_source == facts.latency_source,
        studies.c.arch == facts.arch,
    )
    measured: list[list[Measurement]] = []
    for study in connection.execute(others.order_by(studies.c.id.desc())).all():
        if len(measured) < MAX_STUDIES and (plans := _matmul_plans(study.problem, facts.arch, study.grid)):
            found = _measurements(connection, study.id, plans)
            if len(found) > 1:
                measured.append(found)
    if not measured:
        return None
    calibration = calibrate(measured)

    def factor(candidate: Candidate) -> float:
        try:
            plan = plan_of(candidate)
            return calibration.estimate(plan) / estimate(plan)
        except UNREADABLE:  # a variant of the user's own, beside the library's
            return 1.0

    return factor


def _matmul_plans(
    problem: Mapping[str, object], arch: str | None, grid: str | None
) -> Callable[[Candidate], Plan] | None:
    if problem.get("op") not in ("linear", "matmul", "minimal_matmul"):
        return None
    try:
        return replay_plans({**problem, "arch": arch, "device_grid": grid})
    except UsageError:
        return None


def _measurements(
    connection: sa.Connection, study_id: int, plan_of: Callable[[Candidate], Plan]
) -> list[Measurement]:
    """A config with other bits was timed like any other."""
    timed = sa.select(trials.c.variant, trials.c.config, trials.c.score_us).where(
        trials.c.study_id == study_id, trials.c.status.in_(ACCURATE), trials.c.score_us > 0
    )
    found = []
    for variant, config, latency_us in connection.execute(timed.order_by(trials.c.number).limit(MAX_TRIALS)):
        with contextlib.suppress(*UNREADABLE):
            plan = plan_of(Candidate(variant, config))
            if 0 < estimate(plan) < math.inf:
                found.append(Measurement(plan, latency_us))
    return found
