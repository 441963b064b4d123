"""Runs one config on the device, eagerly and in traces, and holds it to what its space keeps."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from autotune.device.failures import OP_CHECK, TRACE_REGION
from autotune.device.job import Job, Stage
from autotune.device.worker.tensors import DeviceInputs, Stripe, fences, is_l1, spoiled_like
from autotune.lazy import torch, ttnn
from autotune.lookup import describe
from autotune.ops.running import own_programs
from autotune.space.comparing import Checker, CoreMap, changed_bits, core_map_of, differing, locate
from autotune.space.gates import Figures, Outcome, Rejected
from autotune.space.inputs import Output, as_list, references
from autotune.space.memory import Memory, memory_config
from autotune.space.pool import Candidate
from autotune.space.task import Task

Layout = dict[str, str]  # a tensor's dtype, layout and memory, in words
Replay = Callable[[int], None]

TRACED_SETS = ("normal", "outlier")
KEPT_ELEMENTS = 1 << 26  # the checking trace is shortened to keep no more than this in DRAM
LEAST_SOAK = 1000  # calls, however little time is left
LEAST_UNTRACED = 100  # likewise
CLEARLY_SLOW = 1.3  # times the best so far
SAMPLES_IF_SLOW = 3
SAMPLE_SECONDS = 0.25  # a slow op gets fewer calls in its trace, so that a sample takes about this


@dataclass(frozen=True)
class Repeats:
    calls: int  # in the timing trace
    replays: int  # of it between two readings of the clock
    samples: int
    checked_calls: int  # in the checking trace
    checked_replays: int


ON_A_CARD = Repeats(calls=32, replays=4, samples=15, checked_calls=8, checked_replays=8)
SIMULATED = Repeats(calls=1, replays=1, samples=1, checked_calls=2, checked_replays=1)


class Fixture:
    """What a space keeps on the device for all its configs. `stage` says which deadline applies now."""

    inputs: DeviceInputs
    checker: Checker
    baseline: Candidate | None = None
    layouts: Sequence[Layout] = ()  # of the baseline's outputs
    activations: Sequence[str] = ()  # those that the baseline reads in its call

    def __init__(self, device: Any, task: Task, job: Job, stage: Callable[[Stage], None]) -> None:
        self.device, self.task, self.job, self.stage = device, task, job, stage
        self.repeats = ON_A_CARD if job.device == "card" else SIMULATED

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
        with own_programs(self.device):
            return references(self.task.space, self.task.problem, self.inputs.values(name), self.device)

    def layout_of(self, tensor: Any) -> Layout:
        memory = self._spelled(tensor.memory_config())
        return {"dtype": tensor.dtype.name.lower(), "layout": tensor.layout.name.lower(), "memory": memory}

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

    def time_call(self, call: Callable[[], object], seconds: float, best_us: float | None) -> Outcome:
        """A warm call's time inside a trace. Outside one it took so many `seconds`."""
        repeats = self.repeats
        calls = max(1, min(repeats.calls, int(SAMPLE_SECONDS / repeats.replays / max(seconds, 1e-9))))

        def body() -> None:
            for _ in range(calls):
                call()  # dropping the outputs frees them

        while True:
            try:
                with traced(self.device, body) as replay:
                    latency, spread = time_replays(replay, calls, repeats, best_us)
                return Outcome(complete=True, latency_us=latency, spread_us=spread)
            except RuntimeError as error:
                if calls == 1 or not TRACE_REGION.search(str(error)):
                    raise
                calls //= 2

    def run_own_check(self, call: Callable[[], Any]) -> None:
        """Run the `check` that a call may have as an attribute. It raises `Rejected` to fail its config."""
        if check := getattr(call, "check", None):
            self.stage("compile")
            with own_programs(self.device):
                check()
            call()  # A trace can capture only a program that is cached.


class Execution:
    """One config's set-ups and results. Dropping it frees all that it put on the device."""

    def __init__(self, fixture: Fixture, candidate: Candidate) -> None:
        self.fixture = fixture
        self.variant = fixture.task.variant(candidate.variant)
        self.config = fixture.task.config(candidate)
        self.is_baseline = candidate == fixture.baseline
        self.results: dict[str, list[torch.Tensor]] = {}
        self.layouts: list[Layout] = []
        self.checked_calls = 0  # counts a call as soon as its replay starts
        self._shards: dict[str, CoreMap | None] = {}
        self._writes_l1 = False
        self._calls: dict[str, Callable[[], Any]] = {}  # by input set, those that the traces use
        self._spoilers: list[Any] = []  # for each output, wrong values that overwrite it once it is read
        self._specs: list[Any] = []  # of the outputs to fence, known after the first call
        self._call_seconds = float("inf")

    def set_up(self, name: str, decoys: Collection[str] = ()) -> Callable[[], Any]:
        """The function to call on an input set. The activations in `decoys` hold other values for now."""
        fixture = self.fixture
        fixture.stage("set-up")
        fixture.inputs.load(name, decoys)
        call = self.variant.setup(fixture.device, fixture.inputs.given(name, decoys), self.config)
        if not callable(call):
            raise Rejected("invalid", f"the variant {self.variant.name} must return the function to call")
        fixture.stage("compile")
        return call

    def compile(self) -> None:
        """Call it once, for the kernel cache's sake."""
        self.set_up("normal")()

    def screen(self) -> None:
        """Let ttnn check the arguments and size the buffers, without compiling or running anything."""
        call = self.set_up("normal")
        self.fixture.device.clear_program_cache()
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
            self.fixture.device.clear_program_cache()  # programs cached by such a capture are spoilt
        usage, room = ttnn.graph.extract_resource_usage_per_core(graph), self.fixture.task.hw.l1_bytes
        # From ttnn 0.81 some ops have dataflow buffers in place of circular ones.
        needed = max(usage.peak_cb, getattr(usage, "peak_dataflow_buffer", 0))
        if needed > room:
            reason = f"its circular buffers need {needed:,} B of L1, and a core has {room:,}"
            raise Rejected("l1_overflow", reason)

    def run(self, name: str) -> list[torch.Tensor]:
        """Set up and call once on an input set; check the layout; return the meaningful outputs."""
        fixture = self.fixture
        call = self.set_up(name)
        stripes = fences(fixture.device, fixture.task.hw, self._specs)
        start = time.perf_counter()
        outputs = as_list(call())
        fixture.stage("run")
        ttnn.synchronize_device(fixture.device)
        self._call_seconds = min(self._call_seconds, time.perf_counter() - start)
        if not all(isinstance(output, ttnn.Tensor) for output in outputs):
            raise Rejected("wrong_layout", "the call must return ttnn tensors")
        if not all(stripe.intact() for stripe in stripes):
            raise Rejected("wrong_layout", "it writes past the end of its output, into the next tensor")
        fixture.stage("compile")
        fixture.inputs.write_back()
        if damage := fixture.damage([name]):
            raise Rejected("unstable", damage)
        self._writes_l1 = any(is_l1(output.memory_config()) for output in outputs)
        if not self.is_baseline:  # the model lives with what its baseline does
            self._specs = [output.spec for output in outputs if not fixture.inputs.holds(output)]
        self.layouts = [fixture.layout_of(output) for output in outputs]
        self.results[name] = self._read(name, outputs)
        if not self.variant.view:
            expected = fixture.checker.references[name]
            fixture.check_layouts(expected, outputs)
            named = zip(expected, outputs, strict=True)
            self._shards = {key: core_map_of(tensor) for key, tensor in named if not expected[key].part}
        self._spoilers = self._spoilers or [spoiled_like(fixture.device, output) for output in outputs]
        # This also compiles the copies that the checking trace makes.
        self._move(outputs, [spoiled_like(fixture.device, output) for output in outputs])
        fixture.stage("check")
        if name in TRACED_SETS:
            self._calls[name] = call
        return self.results[name]

    def figures(self, name: str) -> list[Figures]:
        return self.fixture.checker.figures(name, self.results[name], self._shards)

    def follows(self, activations: Sequence[str]) -> bool:
        """Whether it gives its usual bits although its set-up and first call saw other activations."""
        fixture = self.fixture
        self._calls.pop("outlier", None)  # no more than two set-ups share L1
        call = self.set_up("normal", activations)
        fixture.stage("run")
        self._call_again(call, "normal")
        fixture.inputs.load("normal")
        return not any(map(differing, self._call_again(call, "normal"), self.results["normal"]))

    def check_activations(self) -> None:
        """Refuse work on activations that is done once, and so is not timed.

        A variant with a view is exempt: it is timed on tensors that it has laid out in its own way.
        """
        activations = self.fixture.activations
        if self.variant.view or not activations or self.follows(activations):
            return
        named = ", ".join([key for key in activations if not self.follows([key])] or activations)
        raise Rejected(
            "inaccurate",
            f"its result depends on what {named} held during its set-up or first call, which are not "
            "timed. Read activations in every call; mark a constant with Input(activation=False)",
        )

    def check_own(self) -> None:
        self.fixture.inputs.load("normal")
        self.fixture.run_own_check(self._calls["normal"])

    def check_untraced(self, calls: int, seconds: float) -> None:
        """Call it eagerly, with tensors allocated and freed in between so that its outputs move."""
        fixture, hw = self.fixture, self.fixture.task.hw
        memories = {False, self._writes_l1}  # DRAM, and L1 too if an output lies there
        deadline = time.monotonic() + seconds
        for done, name in zip(range(calls), itertools.cycle(TRACED_SETS)):
            if done >= LEAST_UNTRACED and time.monotonic() > deadline:
                break
            fixture.stage("run")
            stripes = [] if done % 3 == 1 else [Stripe(fixture.device, hw, in_l1) for in_l1 in memories]
            fixture.inputs.load(name)
            self._require_same(f"untraced call {done + 1:,}", name, self._call_again(self._calls[name], name))
            if not all(stripe.intact() for stripe in stripes):
                raise Rejected("unstable", f"untraced call {done + 1:,} writes into another tensor")
            stripes.clear()

    def check_trace(self, calls: int, seconds: float = float("inf")) -> None:
        """Replay a trace that alternates two input sets, and hold each output to its eager bits.

        It checks `calls` calls or a few more, or as many as `seconds` allow.
        """
        fixture = self.fixture
        size = sum(torch.Size(tuple(spoiler.shape)).numel() for spoiler in self._spoilers)
        length = min(fixture.repeats.checked_calls, KEPT_ELEMENTS // size)
        order = TRACED_SETS * max(1, length // len(TRACED_SETS))
        kept = [[spoiled_like(fixture.device, spoiler) for spoiler in self._spoilers] for _ in order]

        def body() -> None:
            for name, places in zip(order, kept, strict=True):
                fixture.inputs.load(name)
                self._move(as_list(self._calls[name]()), places)
                fixture.inputs.write_back()

        done, deadline = 0, time.monotonic() + seconds
        fixture.stage("run")
        with traced(fixture.device, body) as replay:
            while done < calls and (done < LEAST_SOAK or time.monotonic() < deadline):
                fixture.stage("run")
                self.checked_calls += len(order)
                replay(1)
                for name, places in zip(order, kept, strict=True):
                    done += 1
                    self._require_same(f"traced call {done:,}", name, self._read(name, places))
            fixture.stage("run")

    def time(self, best_us: float | None) -> Outcome:
        self.fixture.stage("time")
        self._calls.pop("outlier", None)
        self.fixture.inputs.load("normal")
        timing = self.fixture.time_call(self._calls["normal"], self._call_seconds, best_us)
        self.fixture.inputs.write_back()
        return timing

    def _call_again(self, call: Callable[[], Any], name: str) -> list[torch.Tensor]:
        """The results of a call whose kernels are compiled. Its outputs are left spoiled."""
        outputs = as_list(call())
        self.fixture.inputs.write_back()
        results = self._read(name, outputs)
        self._spoil(outputs)
        return results

    def _require_same(self, call: str, name: str, results: Sequence[torch.Tensor]) -> None:
        outputs = self.fixture.checker.references[name]
        for output, result, first in zip(outputs, results, self.results[name], strict=True):
            if (changed := changed_bits(result, first)).any():
                tiles = locate(changed, self._shards.get(output))
                where = f"{int(changed.sum()):,} elements of {output}, in {tiles}"
                raise Rejected("unstable", f"{call} differs from the first call in {where}")

    def _move(self, outputs: Sequence[Any], places: Sequence[Any]) -> None:
        """Copy outputs away and spoil them, since a freed buffer would still hold the right answer."""
        for output, place in zip(outputs, places, strict=True):
            ttnn.copy(output, place)
        self._spoil(outputs)

    def _spoil(self, outputs: Sequence[Any]) -> None:
        for output, spoiler in zip(outputs, self._spoilers, strict=True):
            if not self.fixture.inputs.holds(output):
                ttnn.copy(spoiler, output)

    def _read(self, name: str, outputs: Sequence[Any]) -> list[torch.Tensor]:
        results = [ttnn.to_torch(output) for output in outputs]
        if self.variant.view:
            results = as_list(self.variant.view(results[0] if len(results) == 1 else results, self.config))
        return self.fixture.checker.meaningful(name, results)


@contextmanager
def traced(device: Any, body: Callable[[], object]) -> Iterator[Replay]:
    """Capture `body`, and yield a function that replays it and waits. The trace never stays open."""
    trace = ttnn.begin_trace_capture(device, cq_id=0)

    def replay(times: int) -> None:
        for _ in range(times):
            ttnn.execute_trace(device, trace, cq_id=0, blocking=False)
        ttnn.synchronize_device(device)

    try:
        try:
            body()
        except BaseException:
            with suppress(RuntimeError):  # the body's error is the one to report
                ttnn.end_trace_capture(device, trace, cq_id=0)
            raise
        ttnn.end_trace_capture(device, trace, cq_id=0)
        yield replay
    finally:
        ttnn.release_trace(device, trace)


def time_replays(replay: Replay, calls: int, repeats: Repeats, best_us: float | None) -> tuple[float, float]:
    """The median time of a call, and its interquartile range, in microseconds."""
    if repeats.samples > 1:
        replay(1)  # a warm-up
    samples: list[float] = []
    while len(samples) < repeats.samples:
        start = time.perf_counter()
        replay(repeats.replays)
        samples.append((time.perf_counter() - start) * 1e6 / (calls * repeats.replays))
        if best_us and len(samples) >= SAMPLES_IF_SLOW and min(samples) > CLEARLY_SLOW * best_us:
            break
    if len(samples) == 1:
        return samples[0], 0.0
    low, median, high = statistics.quantiles(samples, method="inclusive")
    return median, high - low
