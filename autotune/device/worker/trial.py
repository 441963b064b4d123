"""Runs one config on the device: eagerly, in the checking trace, and in the timing trace."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autotune.device.worker.failures import OP_CHECK
from autotune.device.worker.tensors import DeviceInputs, Fences, spoiled_like
from autotune.device.worker.tracing import Repeats, time_call, traced
from autotune.lazy import torch, ttnn
from autotune.space.gates import Checker, Rejected, differing
from autotune.space.inputs import Output, as_list
from autotune.space.memory import describe, memory_config
from autotune.space.pool import Candidate
from autotune.space.task import Task

TRACED_SETS = ("normal", "outlier")
KEPT_ELEMENTS = 1 << 26  # the checking trace is shortened to keep no more than this in DRAM
LEAST_SOAK = 1000  # calls, however little time is left
Layout = dict[str, str]


@dataclass
class Bench:
    """What stays the same from one trial to the next."""

    device: Any
    task: Task
    inputs: DeviceInputs
    checker: Checker
    stage: Callable[[str], None]
    baseline: Candidate | None = None
    layouts: Sequence[Layout] = ()  # of the baseline's outputs


class Trial:
    """One config's set-ups and results. Dropping it frees all that it put on the device."""

    def __init__(self, bench: Bench, candidate: Candidate) -> None:
        self.bench = bench
        self.variant = bench.task.variant(candidate.variant)
        self.config = bench.task.config(candidate)
        self.results: dict[str, list[torch.Tensor]] = {}
        self.layouts: list[Layout] = []
        self.checked_calls = 0  # counts a call as soon as its replay starts
        self._calls: dict[str, Callable[[], Any]] = {}
        self._spoilers: list[Any] = []
        self._specs: list[Any] = []  # of the outputs to fence, known after the first call
        self._fenced = candidate != bench.baseline  # the model lives with what its baseline does
        self._call_seconds = float("inf")

    def set_up(self, name: str) -> Callable[[], Any]:
        self.bench.stage("set-up")
        call = self.variant.setup(self.bench.device, self.bench.inputs.load(name), self.config)
        if not callable(call):
            raise Rejected("invalid", f"the variant {self.variant.name} must return the function to call")
        self.bench.stage("compile")
        return call

    def screen(self, call: Callable[[], Any]) -> None:
        """Let ttnn check the arguments and size the buffers, without compiling or running anything."""
        self.bench.device.clear_program_cache()
        ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NO_DISPATCH)
        try:
            call()
        except Exception as error:
            # Anything but an op's own check may come from the capture, so the real call decides.
            if OP_CHECK.search(str(error)):
                raise
        finally:
            # The set-up must outlive the capture, which would swallow the freeing of its tensors.
            graph = ttnn.graph.end_graph_capture()
            self.bench.device.clear_program_cache()  # programs cached by such a capture are spoilt
        needed, room = ttnn.graph.extract_resource_usage_per_core(graph).peak_cb, self.bench.task.hw.l1_bytes
        if needed > room:
            raise Rejected(
                "l1_overflow", f"its circular buffers need {needed:,} B of L1, and a core has {room:,}"
            )

    def run(self, name: str) -> list[torch.Tensor]:
        """Set up and call once on an input set; check the layout; return the meaningful outputs."""
        bench = self.bench
        call = self.set_up(name)
        fences = Fences(bench.device, bench.task.hw, self._specs)
        start = time.perf_counter()
        outputs = as_list(call())
        bench.stage("run")
        ttnn.synchronize_device(bench.device)
        self._call_seconds = min(self._call_seconds, time.perf_counter() - start)
        if not all(isinstance(output, ttnn.Tensor) for output in outputs):
            raise Rejected("wrong_layout", "the call must return ttnn tensors")
        if not fences.intact():
            raise Rejected("wrong_layout", "it writes past the end of its output, into the next tensor")
        self._specs = [output.spec for output in outputs if self._fenced and not bench.inputs.holds(output)]
        self.layouts = [self._layout(output) for output in outputs]
        self.results[name] = self._read(name, outputs)
        if not self.variant.view:
            self._check_layouts(bench.checker.references[name], outputs)
        bench.stage("compile")
        self._spoilers = self._spoilers or [spoiled_like(bench.device, output) for output in outputs]
        # This also compiles the copies that the checking trace makes.
        self._move(outputs, [spoiled_like(bench.device, output) for output in outputs])
        bench.stage("check")
        if name in TRACED_SETS:
            self._calls[name] = call
        return self.results[name]

    def check_trace(self, length: int, calls: int, seconds: float = float("inf")) -> None:
        """Replay a trace that alternates two input sets, and hold each output to its eager bits.

        It checks `calls` calls or a few more, or as many as `seconds` allow.
        """
        bench = self.bench
        size = sum(torch.Size(tuple(spoiler.shape)).numel() for spoiler in self._spoilers)
        order = TRACED_SETS * max(1, min(length, KEPT_ELEMENTS // size) // 2)
        kept = [[spoiled_like(bench.device, spoiler) for spoiler in self._spoilers] for _ in order]

        def body() -> None:
            for name, places in zip(order, kept, strict=True):
                bench.inputs.load(name)
                self._move(as_list(self._calls[name]()), places)

        done, deadline = 0, time.monotonic() + seconds
        bench.stage("run")
        with traced(bench.device, body) as replay:
            while done < calls and (done < LEAST_SOAK or time.monotonic() < deadline):
                bench.stage("run")
                self.checked_calls += len(order)
                replay(1)
                for name, places in zip(order, kept, strict=True):
                    done += 1
                    if wrong := sum(map(differing, self._read(name, places), self.results[name])):
                        raise Rejected(
                            "unstable",
                            f"traced call {done:,} differs from the first call in {wrong:,} elements",
                        )
            bench.stage("run")

    def time(self, repeats: Repeats, best_us: float | None) -> tuple[float, float]:
        self.bench.stage("run")
        self._calls.pop("outlier", None)
        self.bench.inputs.load("normal")
        return time_call(self.bench.device, self._calls["normal"], repeats, self._call_seconds, best_us)

    def _move(self, outputs: Sequence[Any], places: Sequence[Any]) -> None:
        """Copy outputs away and spoil them, since a freed buffer would still hold the right answer."""
        for output, place, spoiler in zip(outputs, places, self._spoilers, strict=True):
            ttnn.copy(output, place)
            if not self.bench.inputs.holds(output):
                ttnn.copy(spoiler, output)

    def _read(self, name: str, outputs: Sequence[Any]) -> list[torch.Tensor]:
        results = [ttnn.to_torch(output) for output in outputs]
        if self.variant.view:
            results = as_list(self.variant.view(results[0] if len(results) == 1 else results, self.config))
        return self.bench.checker.meaningful(name, results)

    def _layout(self, tensor: Any) -> Layout:
        return {
            "dtype": tensor.dtype.name.lower(),
            "layout": tensor.layout.name.lower(),
            "memory": describe(tensor.memory_config(), self.bench.task.hw.grid_x),
        }

    def _check_layouts(self, expected: Mapping[str, Output], outputs: Sequence[Any]) -> None:
        bench = self.bench
        for index, (name, output) in enumerate(expected.items()):
            wanted = dict(bench.layouts[index]) if bench.layouts else {}
            if output.dtype:
                wanted["dtype"] = output.dtype
            if output.memory:
                built = memory_config(output.memory, bench.device, tuple(outputs[index].shape))
                wanted["memory"] = describe(built, bench.task.hw.grid_x)
            for aspect, value in wanted.items():
                if self.layouts[index][aspect] != value:
                    raise Rejected(
                        "wrong_layout", f"{name} has {aspect} {self.layouts[index][aspect]}, not {value}"
                    )
