"""Times a space's probes, which explain a result and never condemn a config."""

from __future__ import annotations

from autotune.device.runner import DeviceRunner
from autotune.judge.records import Trial
from autotune.judge.results import ProbeTiming
from autotune.store.finals import record_probes
from autotune.tuning.context import StudyContext


def time_probes(context: StudyContext, runner: DeviceRunner, by_hand: Trial | None) -> None:
    """Each probe runs with the baseline's config, the winner's, and the one that the user set."""
    plan, store = context.plan, context.store
    store.announce(None)  # No trial is to blame if the host goes down now.
    results, timings = store.results(), []
    probed = {trial.id: trial for trial in (results.baseline, results.winners.best, by_hand) if trial}
    for name in plan.probes:
        for trial in probed.values():
            outcome = runner.probe(name, trial.candidate)
            if outcome.failure or outcome.complete:  # Otherwise the probe does not apply to this config.
                latency = outcome.latency_us if plan.facts.measured else None
                timings.append(ProbeTiming(trial.id, name, latency, outcome.reason or None))
    record_probes(store, timings)
