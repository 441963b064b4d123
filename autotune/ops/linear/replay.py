"""The estimate as the prior for a recorded sweep."""

from __future__ import annotations

import math
from collections.abc import Callable

from autotune.errors import UNREADABLE, UsageError
from autotune.hardware import hardware
from autotune.ops.fields import FieldValues
from autotune.ops.linear.l1 import fits
from autotune.ops.linear.latency import estimate
from autotune.ops.linear.plan import Plan
from autotune.ops.linear.problem import FIELDS, linear_of
from autotune.space.pool import Candidate
from autotune.space.values import field_value

# A space never lists a config that overflows L1, but a sweep may hold one, and it often looks fastest.
OVERFLOW_PENALTY = 4


def replay_plans(fields: FieldValues) -> Callable[[Candidate], Plan]:
    """Reads a recorded sweep's rows as plans, given its constant columns."""
    if missing := [size for size in "mkn" if size not in fields]:
        raise UsageError(f"A sweep of linear needs one value for each of {', '.join(missing)}.")
    hw = hardware(fields.get("arch"), fields.get("device_grid"))
    typed = {name: field_value(name, value, FIELDS[name]) for name, value in fields.items() if name in FIELDS}
    op = linear_of({**typed, "hw": hw})
    if not (op.source.fits(hw) and op.target.fits(hw)):
        raise UsageError(f"The sweep's layouts need more cores than the {hw.grid} grid has.")
    defaults = {
        "grid_x": hw.grid_x,
        "grid_y": hw.grid_y,
        "out_subblock_h": 1,
        "out_subblock_w": 1,
        "transpose_mcast": False,
        "fuse_batch": op.weight_batch == 1,
        "shard_in": op.source.sharded,
        "reshard": False,
        **op.precision,
        "fuse_activation": op.activation != "none",
        **{name: value for name, value in fields.items() if name not in FIELDS},
    }

    def plan(candidate: Candidate) -> Plan:
        params = candidate.params
        whole = {"out_block_h": params.get("per_core_M"), "out_block_w": params.get("per_core_N")}
        return Plan(candidate.variant, op, {**whole, **defaults, **params})

    return plan


def replay_prior(fields: FieldValues) -> Callable[[Candidate], float | None]:
    """The estimate for the rows of a recorded sweep, or None for a row that it cannot read."""
    plan = replay_plans(fields)

    def prior(candidate: Candidate) -> float | None:
        try:
            planned = plan(candidate)
            latency = estimate(planned) * (1 if fits(planned) else OVERFLOW_PENALTY)
        except UNREADABLE:  # Its variant or parameters are not those of `linear_space`.
            return None
        return latency if isinstance(latency, float) and 0 < latency < math.inf else None

    return prior
