"""A card in the test's own process, for rules that need no worker. A study on it holds no finals."""

from autotune.device.job import Device, Runner
from autotune.space.gates import Outcome
from autotune.tuning import planning, resources


class KnownCard(Runner):
    """A config takes its `us`, or is faster by its `in0_block_w` or `cores`. It hangs if it has `hangs`."""

    def __init__(self, monkeypatch, build="c7f856d4"):
        self.hangs, self.ran = {}, []
        opened = Device("blackhole", "12x10", "worker", "0.0.fake", build), [self]
        monkeypatch.setattr(
            resources.Resources, "runners", lambda its, job: [self] * (job.device != "estimate")
        )
        monkeypatch.setattr(planning, "open_all", lambda runners: opened)

    def evaluate(self, candidate, limits, best_us):
        self.ran.append(candidate)
        params = candidate.params
        if self.hangs.items() & params.items():
            return Outcome("hang", "it hung")
        speed = params.get("in0_block_w") or params.get("cores") or 1
        return Outcome(complete=True, latency_us=params.get("us", 100 / speed))
