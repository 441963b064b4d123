"""The `estimate` device: a variant's latency model, and its emulation put through the same gates."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace

from autotune.device.base import Runner
from autotune.lazy import torch
from autotune.space.comparing import Checker
from autotune.space.gates import Limits, Rejected
from autotune.space.input_sets import input_sets, references
from autotune.space.inputs import as_list
from autotune.space.loader import blame
from autotune.space.outcome import Figures, Outcome
from autotune.space.params import Config, ask
from autotune.space.pool import Candidate
from autotune.space.rounding import stored
from autotune.space.task import Task


class EstimateRunner(Runner):
    def __init__(self, task: Task, real_inputs: Mapping[str, str]) -> None:
        self._task = task
        # Real activations have the full problem's shape.
        self._problem = task.problem_with({} if real_inputs else task.ask("miniature") or {})
        self._known: dict[Hashable, Outcome] = {}
        with blame(task.space.path):
            self._values = {
                name: Config(
                    **{
                        key: stored(
                            item.tensor, "float32" if item.unquantised or not item.upload else item.dtype
                        )
                        if item.tensor.is_floating_point()
                        else item.tensor
                        for key, item in inputs.items()
                    }
                )
                for name, inputs in input_sets(task.space, self._problem, real_inputs).items()
            }
            self._checker = Checker(
                {name: references(task.space, self._problem, values) for name, values in self._values.items()}
            )

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        rule = self._task.variant(candidate.variant).numerics
        key = (candidate.variant, ask(rule, self._task.config(candidate))) if rule else candidate
        if key not in self._known:
            self._known[key] = self._emulate(candidate)
        outcome = self._known[key]
        if outcome.failure or limits.breach(outcome.figures):
            return outcome
        return replace(outcome, complete=True, latency_us=self._task.estimate(candidate))

    def _emulate(self, candidate: Candidate) -> Outcome:
        """The first config to come here is the baseline."""
        emulate = self._task.variant(candidate.variant).emulate
        assert emulate is not None
        config = self._problem.replace(**candidate.params)
        results: dict[str, list[torch.Tensor]] = {}
        figures: list[Figures] = []
        try:
            for name, values in self._values.items():
                with blame(self._task.space.path):
                    outputs = as_list(emulate(values, config))
                results[name] = self._checker.meaningful(name, outputs)
                figures += self._checker.figures(name, results[name])
        except Rejected as rejection:
            return Outcome(rejection.status, str(rejection))
        self._checker.baseline = self._checker.baseline or results
        return Outcome(figures=figures)
