"""The `estimate` device: a variant's latency model, and its emulation put through the same gates."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

from autotune.device.job import Runner
from autotune.lazy import torch
from autotune.space.comparing import Checker
from autotune.space.gates import Figures, Limits, Outcome, Rejected
from autotune.space.inputs import InputSet, as_list, input_sets, references
from autotune.space.loader import blame
from autotune.space.params import Config
from autotune.space.pool import Candidate
from autotune.space.rounding import stored
from autotune.space.rules import ask
from autotune.space.task import Task


class EstimateRunner(Runner):
    """Emulates one config of each class of equal numerics, and gives the others its figures."""

    def __init__(self, task: Task, real_inputs: Mapping[str, str]) -> None:
        miniature = None if real_inputs else task.ask("miniature")  # real activations have the full shape
        self._task, self._problem = task, task.problem_with(miniature or {})
        self._known: dict[Hashable, Outcome] = {}
        with blame(task.space.path):
            sets = input_sets(task.space, self._problem, real_inputs)
            self._values = {name: _as_stored(inputs) for name, inputs in sets.items()}
            expected = {name: references(task.space, self._problem, self._values[name]) for name in sets}
        self._checker = Checker(expected)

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


def _as_stored(inputs: InputSet) -> Config:
    """The tensors of an input set, rounded as a device would hold them."""
    values = {}
    for key, item in inputs.items():
        dtype = item.dtype if item.upload and not item.unquantised else "float32"
        values[key] = stored(item.tensor, dtype) if item.tensor.is_floating_point() else item.tensor
    return Config(**values)
