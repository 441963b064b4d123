"""The space's estimate of a time: it orders the search, and stands in for the simulator's clock."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.judge.records import StudyFacts
from autotune.ops.linear.calibration import Measurement, calibrate
from autotune.ops.linear.latency import estimate
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.replay import NO_PLAN, replay_plans
from autotune.space.outcome import ACCURATE, Outcome
from autotune.space.pool import Candidate
from autotune.store.schema import studies, trials
from autotune.tuning.context import StudyContext

MAX_STUDIES = 40  # the latest
MAX_TRIALS = 50  # the first of each, which are the estimate's favourites

Correction = Callable[[Candidate], float]


class Estimates:
    def __init__(self, context: StudyContext) -> None:
        self._context, self._plan = context, context.plan
        self._has_warned = False

    def in_place_of_sim_time(self, candidate: Candidate, outcome: Outcome) -> Outcome:
        """The simulator's clock means nothing, so its times give way to the estimate."""
        if self._plan.facts.device != "sim" or outcome.latency_us is None:
            return outcome
        return replace(outcome, latency_us=self._estimate(candidate), spread_us=None)

    def for_the_search(self, row: int) -> float | None:
        """The estimate as the matmuls that other studies measured correct it. It is never stored."""
        candidate = self._plan.pool[row]
        latency = self._estimate(candidate)
        return latency * self._correction(candidate) if latency and self._correction else latency

    @cached_property
    def _correction(self) -> Correction | None:
        """Worked out at the first pick, by when the spaces before this one have had their turns."""
        study = self._context.store.study
        return self._context.database.read(lambda connection: _read_correction(connection, study))

    def _estimate(self, candidate: Candidate) -> float | None:
        """Beside a device the estimate only guides, so one that fails for some configs ends nothing."""
        try:
            return self._plan.prior(candidate) if self._plan.prior else None
        except UsageError as error:
            if not self._plan.facts.ran_on_ttnn:
                raise
            if not self._has_warned:
                self._has_warned = True
                self._context.warn(f"Configs whose estimate fails are searched without one: {error}")
            return None


def _read_correction(connection: sa.Connection, facts: StudyFacts) -> Correction | None:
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
        except NO_PLAN:  # a variant of the user's own, beside the library's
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
        with contextlib.suppress(*NO_PLAN):
            plan = plan_of(Candidate(variant, config))
            if 0 < estimate(plan) < math.inf:
                found.append(Measurement(plan, latency_us))
    return found
