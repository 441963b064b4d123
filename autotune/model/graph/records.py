"""The graph as records: the steps of a run, and the buffers that they make and read."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from autotune.errors import UNREADABLE
from autotune.hardware import Hardware, hardware
from autotune.lookup import meaning, misfits, plain
from autotune.model.capture import Program
from autotune.model.intercept import Journal
from autotune.ops.cost import device_us
from autotune.placed import in_dram, rule_key
from autotune.recipe import Data, Recipe, const
from autotune.space.call import Call, TensorSpec
from autotune.space.rewrite import Pattern

L1 = const("L1_MEMORY_CONFIG")
RESULTS = "results"  # beside the names of a call's operands


@dataclass(eq=False)
class Kind:
    """Equal calls.

    operands: their tensors, with those in lists under names like `tensors[0]`.
    programs: None where ttnn could not be asked, or the call failed.
    buffers, allocated: the most of a core's L1 that its circular buffers take, and its own tensors.
    compute: the compute config that it ran with.
    transfer: whether it is an upload or a read back, and no native op.
    """

    call: Call
    operands: Mapping[str, TensorSpec]
    hw: Hardware | None
    takes_memory: bool
    programs: list[Program] | None = None
    buffers: int = 0
    allocated: int = 0
    compute: Recipe = None
    transfer: bool = False
    _estimates: dict[frozenset[str], float | None] = field(default_factory=dict)

    @functools.cached_property
    def untuned(self) -> Data:
        """The call as a placement's rule names it: with every interleaved tensor in DRAM."""
        return dict(plain(in_dram(self.call.key)))

    @functools.cached_property
    def group(self) -> str:
        """Equal for the calls that one rule serves."""
        return str(rule_key(self.untuned, self.hw and [self.hw.arch, self.hw.grid]))

    def fits(self, patterns: Collection[Pattern]) -> bool:
        ours = (pattern for pattern in patterns if pattern["function"] == self.call.function)
        return any(not misfits(pattern, meaning(self.call.key)) for pattern in ours)

    def estimate_us(self, in_l1: Collection[str] = ()) -> float | None:
        """With these operands, or the `RESULTS`, in L1. It is 0 for a call that runs no program."""
        if self.programs == [] or not self.hw:
            return 0.0
        if (moved := frozenset(in_l1)) not in self._estimates:
            tensors = {name: _in_l1(spec, name in moved) for name, spec in self.operands.items()}
            outputs = tuple(_in_l1(spec, RESULTS in moved) for spec in self.call.outputs)
            self._estimates[moved] = None
            with suppress(*UNREADABLE):
                found = device_us(replace(self.call, tensors=tensors, outputs=outputs), self.hw)
                self._estimates[moved] = found and found + self.hw.op_gap_us
        return self._estimates[moved]


@dataclass(eq=False, repr=False)
class Buffer:
    """Memory on the device, which a tensor shares with its views.

    maker: None if it was first seen as an operand.
    freed: the number of the first step that ran without it.
    uses: its readers, but for those that only view or free it.
    writes: the numbers of the steps that may have changed it.
    lasting: it outlives an inference. One ends with a read back, a trace's capture or replay, or the run.
    exposed: the model reads where it lives, or gives it to a kernel of its own or to a second queue.
    """

    spec: TensorSpec
    maker: Step | None
    freed: int | None = None
    readers: list[Step] = field(default_factory=list)
    uses: list[Step] = field(default_factory=list)
    writes: list[int] = field(default_factory=list)
    lasting: bool = False
    exposed: bool = False
    read_back: bool = False

    @property
    def life(self) -> slice:
        """The numbers of the steps during which it takes room."""
        return slice(self.maker.number if self.maker else 0, self.freed)


@dataclass(eq=False, repr=False)
class Step:
    """One call.

    inputs: by the names of its kind's operands, without those on the host.
    results: they may be among its inputs, as for a view or for an op that works in place.
    held: the bytes of a core's L1 that tensors held before it.
    runs: how often the device runs it: once for each replay in a trace, and never for a trace's warm-up.
    data: for an upload, a digest of its values and its device, if they are known.
    returns: the read back whose result it uploads unchanged.
    """

    number: int
    kind: Kind
    site: str
    held: int
    traced: bool
    runs: int
    captures: int = 0  # of traces, that had ended before it
    inputs: dict[str, Buffer] = field(default_factory=dict)
    results: list[Buffer] = field(default_factory=list)
    data: str = ""
    returns: Step | None = None

    @property
    def made(self) -> list[Buffer]:
        return [buffer for buffer in self.results if buffer.maker is self]

    @property
    def l1_bytes(self) -> int:
        """The most of a core's L1 that is in use during it."""
        return self.held + self.kind.allocated + self.kind.buffers

    @property
    def is_idle(self) -> bool:
        """Whether it only views or frees a tensor."""
        is_a_view = self.kind.programs == [] and bool(self.results) and not self.made
        return is_a_view or self.kind.call.function == "deallocate"

    @property
    def written(self) -> list[Buffer]:
        """The inputs that it may change: those that it returns, or all where that does not tell."""
        function = self.kind.call.function
        if self.is_idle or (self.kind.transfer and not function.startswith("copy_host")):
            return []
        tells = self.results and function != "generic_op"
        return [buffer for buffer in self.inputs.values() if not tells or buffer in self.results]


@dataclass
class Graph:
    """The steps of one process follow those of another. `capacity` is a core's L1, in bytes."""

    steps: list[Step] = field(default_factory=list)
    whole: bool = True  # The run ended well, and nothing of it was lost.
    capacity: int = 0
    replays: int = 0
    release: str = ""
    uses: set[str | None] = field(default_factory=set)  # how the model uses a table: `install` or `tuned`

    @classmethod
    def read(cls, journal: Journal) -> Graph:
        graph, kinds = cls(), {}
        by_process: dict[int, list[Data]] = defaultdict(list)
        known: dict[str, list[int]] = {}
        for key, tally in journal.read().items():
            if "id" in (facts := tally.facts):
                by_process[facts["id"][0]].append(facts)
            else:
                kinds[key] = _kind(facts, known)
                graph.capacity, graph.release = facts.get("capacity", graph.capacity), facts["ttnn"]
                graph.uses.add(facts["table"])
        for events in by_process.values():
            graph._follow(events, kinds)
        return graph

    def makes_the_calls_of(self, other: Graph) -> bool:
        ours, theirs = ([step.kind.call.function for step in graph.steps] for graph in (self, other))
        return ours == theirs

    def _follow(self, events: list[Data], kinds: Mapping[str, Kind]) -> None:
        buffers: dict[int, Buffer] = {}
        traces: dict[str, list[Step]] = defaultdict(list)
        eager: dict[str, list[Step]] = defaultdict(list)  # by group, since the last trace
        capturing: list[Step] | None = None
        read: Step | None = None  # the latest
        captures = 0
        for event in events:
            match event:
                case {"kind": key, "site": site, "held": held}:
                    traced = capturing is not None
                    step = Step(len(self.steps), kinds[key], site, held, traced, runs=int(not traced))
                    step.captures = captures
                    _connect(step, event, buffers)
                    step.data, step.returns = event.get("data", ""), read if event.get("returns") else None
                    read = step if event.get("read") else read
                    self.steps.append(step)
                    (eager[step.kind.group] if capturing is None else capturing).append(step)
                case {"event": "begin_trace_capture"}:
                    capturing = []
                case {"event": "end_trace_capture", "trace": trace}:
                    traces[trace], capturing, captures = capturing or [], None, captures + 1
                    for warm_up in (old for step in traces[trace] for old in eager.pop(step.kind.group, ())):
                        warm_up.runs = 0
                case {"event": "execute_trace", "trace": trace}:
                    self.replays += 1
                    for step in traces[trace]:
                        step.runs += 1
                case {"freed": number} if number in buffers:
                    buffers[number].freed = len(self.steps)
            for flag in ("lasting", "exposed", "read_back"):
                for number in filter(buffers.__contains__, event.get(flag, ())):
                    setattr(buffers[number], flag, True)
        for buffer in buffers.values():
            buffer.lasting |= buffer.freed is None or buffer.read_back


def _connect(step: Step, event: Data, buffers: dict[int, Buffer]) -> None:
    for name, number in event["inputs"].items():
        buffer = step.inputs[name] = buffers.setdefault(number, Buffer(step.kind.operands[name], None))
        if buffer.readers[-1:] != [step] and step.kind.call.function != "deallocate":
            buffer.readers.append(step)
    for spec, number in zip(step.kind.call.outputs, event["results"], strict=False):
        step.results.append(buffers.setdefault(number, Buffer(spec, step)))
    for buffer in () if step.is_idle else dict.fromkeys(step.inputs.values()):
        buffer.uses.append(step)
    for buffer in step.written:
        buffer.writes.append(step.number)


def _kind(facts: Data, known: dict[str, list[int]]) -> Kind:
    """`known` has the circular buffers of the programs so far, by their operands and by their name."""
    operands = {name: TensorSpec(**spec) for name, spec in facts["operands"].items()}
    call = Call.from_data(facts["call"])
    kind = Kind(call, operands, None, facts["takes_memory"], transfer="transfer" in facts)
    with suppress(*UNREADABLE):
        kind.hw = hardware(*facts["chip"]) if all(facts["chip"]) else None
    if "programs" in facts:
        kind.programs, kind.allocated, kind.compute = [], facts["allocated"], facts["compute"]
        for program in map(Program._make, facts["programs"]):
            if program.buffers:
                known[program.name] = known[program.name + program.operands] = program.buffers
            kind.programs.append(program._replace(buffers=known.get(program.name + program.operands, [])))
            kind.buffers = max(kind.buffers, sum(kind.programs[-1].buffers or known.get(program.name, [])))
    return kind


def _in_l1(spec: TensorSpec, moved: bool) -> TensorSpec:
    return replace(spec, memory=L1) if moved else spec
