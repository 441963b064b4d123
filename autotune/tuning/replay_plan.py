"""Plans a study of a recorded sweep."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from autotune.device.base import Runner
from autotune.judge.records import LastRun, StudyFacts
from autotune.ops.registry import shipped
from autotune.replay_file import Sweep
from autotune.space.gates import Limits
from autotune.space.identity import identity
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate
from autotune.store.study import trial_key
from autotune.tuning.plan import StudyPlan


class ReplayRunner(Runner):
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        row = self._sweep.pool.find(candidate)
        assert row is not None
        status, latency, reason = self._sweep.results[row]
        if status == "ok":
            return Outcome(complete=True, latency_us=latency)
        return Outcome(status, f"recorded as {reason or status}", latency_us=latency)


def plan_sweep(sweep: Sweep, path: Path) -> StudyPlan:
    name = path.name.removesuffix(".gz").rpartition(".")[0] or path.stem
    arch, grid = sweep.fields.get("arch"), sweep.fields.get("device_grid")
    baseline = None if sweep.baseline is None else sweep.pool[sweep.baseline]
    facts = StudyFacts(
        inputs={"sweep": identity(sweep.digest)},
        code={},
        space=name,
        entry=name,
        device="replay",
        arch=str(arch) if arch else None,
        grid=str(grid) if grid else None,
        problem=sweep.fields,
        command=["--replay", str(path)],
        last_run=LastRun(options=[], configs=len(sweep.pool), space_rules=("accurate", 0.0, 0.0)),
        baseline_key=trial_key(baseline) if baseline else None,
        baseline_source="declared" if baseline else None,
        latency_source="replayed",
        calls=sweep.calls,
        gate="accurate",
        min_pcc=0.0,
        error_factor=0.0,
    )
    size = len(sweep.pool)
    priors = (op.sweep_prior for op in shipped() if sweep.fields.get("op") in op.functions)
    prior_for = next(priors, None)
    return StudyPlan(
        facts=facts,
        runners=[ReplayRunner(sweep)],
        pool=sweep.pool,
        listed=size,
        baseline=baseline,
        prior=prior_for(sweep.fields) if prior_for else None,
        drop_in=np.zeros(size, bool),
        numerics=np.full(size, -1),
    )
