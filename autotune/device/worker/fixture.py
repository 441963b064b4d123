"""What a loaded space keeps from one trial to the next, and holds each trial to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autotune.device.messages import EnterStage
from autotune.device.worker.tensors import DeviceInputs
from autotune.lookup import describe
from autotune.space.comparing import Checker
from autotune.space.gates import Rejected
from autotune.space.input_sets import references
from autotune.space.inputs import Output
from autotune.space.memory import Memory, memory_config
from autotune.space.pool import Candidate
from autotune.space.task import Task

Layout = dict[str, str]  # a tensor's dtype, layout and memory, in words


@dataclass
class Fixture:
    device: Any
    task: Task
    inputs: DeviceInputs
    checker: Checker
    stage: EnterStage
    baseline: Candidate | None = None
    layouts: Sequence[Layout] = ()  # of the baseline's outputs
    activations: Sequence[str] = ()  # those that the baseline reads in its call

    def damage(self, names: Iterable[str]) -> str | None:
        """What has been done to the inputs of these sets, if anything."""
        if freed := self.inputs.freed():
            return f"it deallocates its input {', '.join(freed)}"
        for key, count in self.inputs.overwritten(names).items():
            return (
                f"it overwrites {count:,} elements of its input {key}; if the model does not need "
                f"{key} afterwards, declare Space(in_place=[{key!r}])"
            )
        return None

    def references(self, name: str) -> dict[str, Output]:
        """The right outputs for an input set, computed from its values as the device holds them."""
        return references(self.task.space, self.task.problem, self.inputs.values(name), self.device)

    def layout_of(self, tensor: Any) -> Layout:
        return {
            "dtype": tensor.dtype.name.lower(),
            "layout": tensor.layout.name.lower(),
            "memory": self._spelled(tensor.memory_config()),
        }

    def _spelled(self, config: Any) -> str:
        return str(Memory.of(describe(config), self.task.hw.grid_x))

    def check_layouts(self, expected: Mapping[str, Output], tensors: Sequence[Any]) -> None:
        """Hold each output to the layout that the space declares for it, and otherwise to the baseline's."""
        for index, (name, output) in enumerate(expected.items()):
            wanted = dict(self.layouts[index]) if self.layouts else {}
            if output.dtype:
                wanted["dtype"] = output.dtype
            if output.memory:
                built = memory_config(output.memory, self.device, tuple(tensors[index].shape))
                wanted["memory"] = self._spelled(built)
            found = self.layout_of(tensors[index])
            for aspect, value in wanted.items():
                if found[aspect] != value:
                    raise Rejected("wrong_layout", f"{name} has {aspect} {found[aspect]}, not {value}")
