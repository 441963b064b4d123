"""What only an edit of the model can gain, read from its untuned graph. In doubt it says nothing."""

import bisect
import functools
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from autotune.errors import UNREADABLE
from autotune.judge.entries import Entry
from autotune.lookup import POSITIONS
from autotune.model.graph.records import Buffer, Graph, Kind, Step
from autotune.ops.activations import ACTIVATIONS, as_unary
from autotune.ops.linear.problem import MINIMAL, NAMES
from autotune.ops.linear.rewriting import CLASSES
from autotune.recipe import source
from autotune.space.call import DRAM, TensorSpec
from autotune.store.whole_model import RESOLUTION_US

HOST_US = 20.0  # to dispatch an op. Warm ones take 10 to 47 on ttnn's mock device.
UPLOAD_BYTES_PER_US = 32e3  # the peak of PCIe 4.0 x16
LONGEST_TRIP = 4  # conversions
BINARY = ("add", "subtract", "multiply")
CONVERSION = re.compile("to_layout|to_memory_config|(un)?tilize.*|reshard|.*_to_(sharded|interleaved)")
UNREPEATABLE = re.compile("rand|uniform|bernoulli|dropout|sampling|empty")
WEIGHTS = ("weight", "bias", "weight_tensor", "bias_tensor")
FUSING_CONFIGS = (CLASSES["mcast2d"], CLASSES["mcast1d_in0"], CLASSES["dram_sharded"])
KEEPS_BITS, CHANGES_BITS = "The bits stay the same.", "The bits may change."


@dataclass(frozen=True)
class Advice:
    """`at_stake_us` is for one run of the command, and an estimate unless a card has `measured` it."""

    kind: str
    site: str
    text: str
    at_stake_us: float
    measured: bool = False


def advice_on(graph: Graph, entries: Sequence[Entry]) -> list[Advice]:
    """The costliest first, each with the sum of its calls. There is none if the graph cannot be followed."""
    totals: dict[Advice, float] = defaultdict(float)
    try:
        for item, runs in _found(graph, entries) if graph.whole else ():
            totals[replace(item, at_stake_us=0)] += item.at_stake_us * runs
    except UNREADABLE:
        return []
    merged = [replace(item, at_stake_us=us) for item, us in totals.items() if us >= RESOLUTION_US]
    return sorted(merged, key=lambda item: -item.at_stake_us)


def _found(graph: Graph, entries: Sequence[Entry]) -> Iterator[tuple[Advice, int]]:
    """An edit changes every call of its line, so a rule must hold for all the equal ones there."""
    lines: dict[object, list[Step]] = defaultdict(list)
    for step in graph.steps:
        # One helper often makes all uploads, so they are told apart by where they go.
        uses = step.made[0].uses[:1] if step.kind.transfer and step.made else []
        goal = [(use.site, name) for use in uses for name, item in use.inputs.items() if item.maker is step]
        lines[(step.site, step.kind, *goal)].append(step)
    rules: list[Callable[[Step], Advice | None]] = [_fuse_activation, _fuse_residual, _fuse_bias]
    rules += [_upload_back, dict(_round_trips(graph)).get, dict(_Repeats(graph).advice()).get]
    faster = [entry for entry in entries if entry.kernel and entry.counts_on(graph.release)]
    rules += [functools.partial(_needs_edit, entry) for entry in faster]
    for rule, steps in itertools.product(rules, lines.values()):
        if all(map(rule, steps)):
            yield from ((item, step.runs) for step in steps if (item := rule(step)))
    yield from _untraced(graph)


def _fuse_activation(step: Step) -> Advice | None:
    call = step.kind.call
    options = {name: value for name, value in call.keywords.items() if value and name != "memory_config"}
    named = [name for name, it in ACTIVATIONS.items() if (it.function, it.keywords) == (call.name, options)]
    if not named or len(step.inputs) != 1 or not (maker := _feeder(step, *step.inputs)):
        return None
    if call.outputs != maker.kind.call.outputs[:1] or not (edit := _fusing(maker.kind)):
        return None
    edit = edit.format(source(as_unary(named[0])))
    text = f"Fuse this {call.name} into the {_named(maker)}: {edit}. {CHANGES_BITS}"
    return Advice("fuse_activation", step.site, text, _copy_us(step.kind))


def _fusing(kind: Kind) -> str | None:
    """How a call takes an activation, with braces in its place. None if it has one, or cannot fuse any."""
    call, names = kind.call, NAMES.get(kind.call.function)
    if call.function in BINARY and not (call.keywords.get("activations") or call.outputs[0].is_integer):
        return "pass activations=[{}]"
    if call.function == "conv2d" and not call.members("conv_config").get("activation"):
        return "give its Conv2dConfig activation={}"
    if not names or call.keywords.get(names["activation"]) or call.keywords.get("fuse_swiglu"):
        return None
    weights, bias = call.tensors[names["w"]], call.tensors.get(names["bias"])
    # Where ttnn adds the bias in a second op, a fused activation would come before it.
    if len(kind.programs or ()) > 1 or (bias and not _spans(bias, 1)) or not _spans(weights, 2):
        return None
    if call.function == MINIMAL:
        return "pass fused_activation={}"
    if config := call.keywords.get("program_config"):
        free = config.get("ttnn") in FUSING_CONFIGS and not config["kwargs"].get("fused_activation")
        return "give its program config fused_activation={}" if free else None
    if "core_grid" in call.keywords:
        return "pass activation={}"
    if any(spec.place().sharded for spec in (*call.tensors.values(), *call.outputs)):
        return None
    edit = "pass activation={} and core_grid=device.core_grid, without which ttnn still runs two ops"
    return edit if call.compute else f"{edit}, and a compute_kernel_config, or the fidelity drops"


def _fuse_residual(step: Step) -> Advice | None:
    if not _is_a_plain_add(step) or len(uses := step.made[0].uses) != 1:
        return None
    norm, total = uses[0], step.kind.call.outputs[0]
    call = norm.kind.call
    if call.function not in ("layer_norm", "rms_norm") or "residual_input_tensor" in call.tensors:
        return None
    terms = step.kind.operands.values()
    sharded = any(spec.place().sharded for spec in (total, *terms))
    alike = all((spec if sharded else replace(spec, memory=total.memory)) == total for spec in terms)
    written = any(_is_written(buffer, step, norm) for buffer in step.inputs.values())
    if written or not alike or _feeder(norm, "input_tensor") is not step:
        return None
    text = f"Drop this add: the {_named(norm)} takes one term as its residual_input_tensor. {CHANGES_BITS}"
    return Advice("fuse_residual", step.site, text, _copy_us(step.kind))


def _fuse_bias(step: Step) -> Advice | None:
    for product, row in itertools.permutations(step.inputs) if _is_a_plain_add(step) else ():
        maker, bias, spec = _feeder(step, product), step.inputs[row], step.kind.operands[row]
        if not maker or maker.kind.call.function not in ("linear", "matmul") or not _fusing(maker.kind):
            continue
        call, total = maker.kind.call, step.kind.call.outputs[0]
        in_dram = all(item.memory == DRAM for item in (spec, total, *call.tensors.values()))
        ready = not bias.writes and (bias.maker is None or bias.maker.number < maker.number)
        fits = _spans(spec, 1) and spec.size == total.shape[-1] and spec.layout == "tile"
        if in_dram and ready and fits and len(call.tensors) == 2 and call.outputs == (total,):
            text = f"Drop this add: give the row to the {_named(maker)} as a linear's bias. {CHANGES_BITS}"
            return Advice("fuse_residual", step.site, text, _copy_us(step.kind))
    return None


def _round_trips(graph: Graph) -> Iterator[tuple[Step, Advice]]:
    taken: set[Step] = set()
    for first in graph.steps:
        if first in taken or not (trip := _trip_from(first)):
            continue
        ((name, origin),), last = first.inputs.items(), trip[-1]
        spec, result = first.kind.operands[name], last.made[0]
        forms = [step.kind.call.outputs[0] for step in trip]
        frees_l1 = spec.memory != DRAM and last.number - first.number >= len(trip)  # for the calls between
        clears_padding = spec.is_padded and any(form.layout != spec.layout for form in forms)
        is_a_copy = result.writes or _is_written(origin, first, [last, *result.readers][-1])
        if not (frees_l1 or clears_padding or is_a_copy or any(form.dtype != spec.dtype for form in forms)):
            taken.update(trip)
            text = f"The {_named(last)} undoes this {first.kind.call.name}. Use the original. {KEEPS_BITS}"
            yield first, Advice("layout_round_trip", first.site, text, sum(map(_us, trip)))


def _trip_from(step: Step) -> list[Step]:
    """The conversions, from this one on, that feed only each other and end in the form that it was given."""
    trip: list[Step] = []
    while len(trip) < LONGEST_TRIP and CONVERSION.fullmatch(step.kind.call.function):
        if len(step.inputs) != 1 or not step.made or (trip and _feeder(step, *step.inputs) is not trip[-1]):
            break
        trip.append(step)
        if len(trip) > 1 and step.kind.call.outputs[0] in trip[0].kind.operands.values():
            return trip
        step = [step, *step.made[0].uses][-1]
    return []


def _upload_back(step: Step) -> Advice | None:
    if not (read := step.returns) or not step.made:
        return None
    (origin,), result = read.inputs.values(), step.made[0]
    fleeting = origin.spec.memory != DRAM or (origin.maker and origin.maker.traced)
    if fleeting or result.writes or origin.writes or result.spec not in read.kind.operands.values():
        return None
    text = f"This uploads just what the {_named(read)} read. Keep that tensor on the device. {KEEPS_BITS}"
    return Advice("layout_round_trip", step.site, text, _us(step))


class _Repeats:
    """Finds equal work on equal values.

    A command may run one input many times, so that all of its work repeats. Work therefore counts only if it
    prepares a weight, or if whatever takes its result also takes something that varies.
    """

    def __init__(self, graph: Graph) -> None:
        self._work: dict[Step, int] = {}  # equal for equal calls on equal values
        self._constant: set[Step] = set()
        self._copies: dict[int, list[Step]] = defaultdict(list)  # the constant steps, by their work
        self._activations = _activations(graph)
        self._fed = {buffer for step in graph.steps if step.kind.transfer for buffer in step.written}
        numbers: dict[object, int] = {}
        values: dict[Buffer, object] = {}
        for step in graph.steps:
            operands = [values.get(buffer, buffer) for buffer in step.inputs.values()]
            work = self._work[step] = numbers.setdefault((step.kind, step.data, *operands), len(numbers))
            for index, buffer in enumerate(step.made + (step.written if step.kind.transfer else [])):
                values[buffer] = work, index
            if not self._fed.isdisjoint(step.inputs.values()):  # It follows from what the host writes.
                self._fed.update(step.made)
            if self._is_constant(step):
                self._constant.add(step)
                self._copies[work].append(step)

    def advice(self) -> Iterator[tuple[Step, Advice]]:
        needless: set[Step] = set()
        for copies in reversed(self._copies.values()):
            if sum(step.runs for step in copies) > 1 and self._one_would_do(copies, needless):
                needless.update(copies)
                kind = copies[0].kind
                what = f"This {kind.call.name} gives the same result"
                if kind.transfer:
                    what = f"This uploads the same {'x'.join(map(str, kind.call.outputs[0].shape))} tensor"
                text = f"{what} each time. If it does for any input, do it once and keep that. {KEEPS_BITS}"
                yield from ((step, Advice("repeated_work", step.site, text, _us(step))) for step in copies)

    def _is_constant(self, step: Step) -> bool:
        call, sources = step.kind.call, step.inputs.values()
        if not step.made or any(buffer.writes or buffer.exposed for buffer in (*sources, *step.results)):
            return False
        if step.kind.transfer:
            return bool(step.data)
        return (
            all(buffer.maker is None or buffer.maker in self._constant for buffer in sources)
            and len(sources) == len(step.kind.operands)  # The values of one on the host are not known.
            and call.keywords.keys().isdisjoint(POSITIONS)
            and "unreadable" not in json.dumps(call.keywords)
            and not UNREPEATABLE.search(call.name)
        )

    def _one_would_do(self, copies: Sequence[Step], needless: set[Step]) -> bool:
        """Copies that are in use at once, like equal weights of two layers, are no repetition."""
        uses = [[use for buffer in step.made for use in buffer.uses] for step in copies]
        successive = zip(uses, copies[1:], strict=False)
        if not all(uses) or any(use.number > later.number for own, later in successive for use in own):
            return False
        varies = len({tuple(self._work[use] for use in own) for own in uses}) > 1
        varies |= any(use.traced and not self._fed.isdisjoint(use.made) for own in uses for use in own)
        made = [buffer for step in copies for buffer in step.made]
        return all(use in needless or self._could_keep(one, use, varies) for one in made for use in one.uses)

    def _could_keep(self, buffer: Buffer, use: Step, varies: bool) -> bool:
        """L1 has no room to keep what a model fetches into it."""
        if buffer.spec.memory != DRAM or use.kind.transfer or use.written:
            return False
        is_secondary = use.kind.call.function in BINARY or next(iter(use.inputs.values())) is not buffer
        return buffer not in self._activations or (is_secondary and varies)


def _activations(graph: Graph) -> set[Buffer]:
    """All but the weights, which nothing takes but as a weight or to make one, and are made of weights."""

    def prepares(step: Step) -> bool:
        return bool(step.made) and (len(step.inputs) <= 1 or step.kind.call.function == "concat")

    found: set[Buffer] = set()
    for step in reversed(graph.steps):
        if not (step.is_idle or (prepares(step) and found.isdisjoint(step.made))):
            weights = (*WEIGHTS, NAMES.get(step.kind.call.function, {}).get("w"))
            found.update(buffer for name, buffer in step.inputs.items() if name not in weights)
    for step in graph.steps:
        if not (prepares(step) and found.isdisjoint(step.inputs.values())):
            found.update(step.made)
    return found


def _needs_edit(entry: Entry, step: Step) -> Advice | None:
    hw, faster = step.kind.hw, entry.kernel
    if not (faster and faster.latency_us and hw and entry.chip == f"{hw.arch} {hw.grid}"):
        return None
    today_us = (entry.drop_in and entry.drop_in.latency_us) or faster.baseline_us
    if not (today_us and step.kind.fits(entry.patterns) and faster.changes):
        return None
    edits, bits = ", and ".join(faster.changes), KEEPS_BITS if faster.bit_identical else CHANGES_BITS
    text = f"{entry.name} is faster with variant {faster.variant}, for which the model must {edits}. {bits}"
    return Advice("needs_edit", step.site, text, today_us - faster.latency_us, entry.provenance.measured)


def _untraced(graph: Graph) -> Iterator[tuple[Advice, int]]:
    """At stake is the device's mean wait for each op, if the host's times are exponentially distributed."""
    steps = [step for step in graph.steps if not step.kind.transfer and step.kind.estimate_us()]
    if steps and not graph.replays:
        text = (
            "The model replays no trace, so the host sends each op by itself. Capture an inference between "
            f"ttnn.begin_trace_capture and end_trace_capture, and run it with execute_trace. {KEEPS_BITS}"
        )
        for step in steps:
            yield Advice("untraced", steps[0].site, text, HOST_US * math.exp(-_us(step) / HOST_US)), step.runs


def _feeder(step: Step, operand: str) -> Step | None:
    """The call whose result is this operand, as it was made, and goes nowhere else."""
    buffer = step.inputs.get(operand)
    if not (buffer and buffer.maker) or buffer.exposed or buffer.read_back or buffer.uses != [step]:
        return None
    maker, once = buffer.maker, [*step.inputs.values()].count(buffer) == 1
    as_made = maker.results[0] is buffer and step.kind.operands[operand] == buffer.spec
    return maker if once and as_made and maker.traced == step.traced else None


def _is_a_plain_add(step: Step) -> bool:
    call = step.kind.call
    options = {name for name, value in call.keywords.items() if value} - {"memory_config", "dtype"}
    is_plain = call.function == "add" and len(step.inputs) == 2 and not options
    return is_plain and bool(step.made) and call.outputs[0].layout == "tile"


def _is_written(buffer: Buffer, after: Step, until: Step) -> bool:
    return bisect.bisect(buffer.writes, after.number) != bisect.bisect(buffer.writes, until.number)


def _spans(spec: TensorSpec, dimensions: int) -> bool:
    """Whether it has no more than its last so many dimensions: 1 for a row, and 2 for a matrix."""
    return len(spec.shape) >= dimensions and set(spec.shape[:-dimensions]) <= {1}


def _named(step: Step) -> str:
    return f"{step.kind.call.name} at {step.site}"


def _us(step: Step) -> float:
    """A tensor that no program makes comes from the host."""
    if step.kind.transfer or step.kind.programs == []:
        return HOST_US + sum(2 * buffer.spec.size for buffer in step.made) / UPLOAD_BYTES_PER_US
    return step.kind.estimate_us() or 0.0


@functools.lru_cache
def _copy_us(kind: Kind) -> float:
    """What fusing it saves: the arithmetic stays, but a result is written and read once less."""
    copy = Kind(replace(kind.call, function="clone"), {"tensor": kind.call.outputs[0]}, kind.hw, False)
    return copy.estimate_us() or 0.0
