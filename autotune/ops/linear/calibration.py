"""Corrects the estimate by matmuls that were measured on the user's own card.

The pipeline's constants belong to the chip and not to a shape, so what one space shows holds for the next.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from autotune.ops.linear.default import likely_default
from autotune.ops.linear.latency import estimate, work_of
from autotune.ops.linear.pipeline import FITTED, Constants, Stream, Work, microseconds
from autotune.ops.linear.plan import PARAMETERS, Plan

# Standard deviations of logarithms: of a time about the estimate, and of a constant or a variant's
# factor about what is shipped.
MISFIT = 0.15
DOUBT = 0.25


class Measurement(NamedTuple):
    plan: Plan
    latency_us: float


@dataclass(frozen=True)
class Calibration:
    constants: Constants
    factors: Mapping[str, float]  # by variant, for what the pipeline leaves out

    def estimate(self, plan: Plan) -> float:
        """On no particular scale: it orders the configs of one problem, and is never shown."""
        return estimate(plan, self.constants) * self.factors[plan.variant]


def calibrate(studies: Sequence[Sequence[Measurement]]) -> Calibration:
    """Fits times relative to others of the same study, all on one kind of chip."""
    plans = [item.plan for study in studies for item in study]
    measured = np.log([item.latency_us for study in studies for item in study])
    group = np.repeat(np.arange(len(studies)), [len(study) for study in studies])
    variant = np.array([list(PARAMETERS).index(plan.variant) for plan in plans])
    work, hw = stack([work_of(likely_default(plan)) for plan in plans]), plans[0].op.hw
    other_ops = np.array([estimate(plan) for plan in plans]) - microseconds(work, hw)
    # A study's trials share their errors, so many of them count for less than as many studies.
    sizes = np.bincount(group)
    weight = np.minimum(1, np.sqrt(10 / sizes))[group]

    def corrected(shifts: NDArray[np.float64]) -> Constants:
        return Constants._make(value * math.exp(shift) for value, shift in zip(FITTED, shifts, strict=False))

    def residuals(shifts: NDArray[np.float64]) -> NDArray[np.float64]:
        predicted = np.log(other_ops + microseconds(work, hw, corrected(shifts)))
        error = predicted + shifts[len(FITTED) :][variant] - measured
        error -= (np.bincount(group, error) / sizes)[group]
        return np.hstack([weight * error / MISFIT, shifts / DOUBT])

    start = np.zeros(len(FITTED) + len(PARAMETERS))
    shifts = least_squares(residuals, start, bounds=(-2.5, 2.5), loss="soft_l1", max_nfev=25, ftol=1e-3).x
    factors = np.exp(shifts[len(FITTED) :]).tolist()
    return Calibration(corrected(shifts), dict(zip(PARAMETERS, factors, strict=True)))


def stack(works: Sequence[Work]) -> Work:
    """One `Work` whose fields are arrays, with a row for each of `works`."""

    def joined(parts: Sequence[Any]) -> Any:
        if isinstance(parts[0], Stream):
            return Stream._make(map(joined, zip(*parts, strict=True)))
        return np.hstack(parts).astype(float)

    return Work._make(map(joined, zip(*works, strict=True)))
