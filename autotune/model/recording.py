"""The hook of `discover`: writes a model's ttnn calls to the journal as they return."""

from __future__ import annotations

import atexit
import contextlib
import functools
import json
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from autotune.device.environment import SELECTORS
from autotune.device.worker.session import dispatch_name
from autotune.lazy import torch, ttnn
from autotune.lookup import chip_of, describe, device_of, is_tensor, signature_of
from autotune.model.capture import captured
from autotune.model.intercept import TRACES, Journal, Observer, Replays, TtnnFunction, spec_of, trace_id
from autotune.ops import conv2d
from autotune.ops.attention.calls import POSITION_ARGUMENTS
from autotune.ops.running import Arguments
from autotune.recipe import Recipe, build
from autotune.space.call import COMPUTE_KEYWORDS, Call, TensorSpec, tensors_in, worst_padding

OPENERS = ("open_device", "open_mesh_device", "CreateDevice", "CreateDevices")
UNREGISTERED = ("reallocate", "Tensor.reshape")  # these run programs, and are not among ttnn's native ops
PADDING_READS = 8  # how many equal calls are looked at, since a model's first layer may differ
MAX_CAPTURES = 200  # of one op that is not tunable; later calls are taken to run on the device
MAX_SAMPLED = 1 << 28  # elements of one op's samples, which wait in a temporary folder
MAX_INTEGERS = 1 << 18  # of one tensor, since they go into the space file
# A trace's equal calls by their key in the journal: their positions, which replays change, and their time.
_Trace = dict[str, tuple[Arguments, int]]


def values_of(tensor: ttnn.Tensor) -> torch.Tensor:
    """On the first chip."""
    values: torch.Tensor = ttnn.to_torch(ttnn.get_device_tensors(tensor)[0])
    return values


def is_usable(sample: Any) -> bool:
    """Whether an array of activations is finite, and not all zeros."""
    return bool(0 < abs(sample).max() < math.inf)


def with_contents(spec: TensorSpec, tensor: ttnn.Tensor) -> TensorSpec:
    """The spec with the tensor's integers if it lacks them, or with its padding if that is worse."""
    if spec.is_integer:
        if spec.values is None and spec.size <= MAX_INTEGERS:
            return replace(spec, values=values_of(tensor).flatten().tolist())
    elif spec.is_padded and spec.memory:
        padding = worst_padding(spec.padding, _padding(tensor))
        if repr(padding) != repr(spec.padding):  # NaN is not equal to itself.
            return replace(spec, padding=padding)
    return spec


def place_of(tensor: ttnn.Tensor) -> tuple[str, int] | None:
    """Its buffer type and address, if it is on the device."""
    if not tensor.is_allocated() or tensor.device() is None:
        return None
    return tensor.memory_config().buffer_type.name, tensor.buffer_address()


def _identity(tensor: ttnn.Tensor) -> object:
    """Equal for a device tensor and its views of the same shape. One on the host is only itself."""
    return place_of(tensor) or tensor.tensor_id, tuple(tensor.shape)


def opened_with(device: ttnn.Device, opening: Mapping[str, Any]) -> dict[str, object]:
    """How the device was opened, as keywords of `Space`. `opening` has the opener's arguments, if seen."""
    sizes, found = {}, {}
    if device is not None:  # It knows this one, whoever opened it.
        small = ttnn.get_memory_view(device, ttnn.BufferType.L1_SMALL)
        sizes["l1_small_size"] = int(small.total_bytes_per_bank)
    if opening.get("worker_l1_size") not in (None, ttnn._ttnn.device.DEFAULT_WORKER_L1_SIZE):
        sizes["worker_l1_size"] = int(opening["worker_l1_size"])
    if opening:
        found["dispatch"] = dispatch_name(opening.get("dispatch_core_config") or ttnn.DispatchCoreConfig())
    return {"opened_with": {name: size for name, size in sizes.items() if size}, **found}


def l1_held(device: ttnn.Device) -> int:
    """The bytes of each core's L1 that a kernel's buffers cannot use now. The host knows them."""
    view = ttnn.get_memory_view(device, ttnn.BufferType.L1)
    taken = [int(block["address"]) for block in view.block_table if block["allocated"] == "yes"]
    return int(view.total_bytes_per_bank) - min(taken) if taken else 0


def _padding(tensor: ttnn.Tensor) -> float:
    whole = ttnn.from_device(ttnn.get_device_tensors(tensor)[0]).to_torch_with_padded_shape().float().clone()
    height, width = (1, 1, *tensor.shape)[-2:]
    whole[..., :height, :width] = 0
    return float(whole.flatten()[whole.abs().argmax()]) + 0.0  # The sum turns -0.0 into 0.0.


def sample_file(folder: Path, key: str, argument: str) -> Path:
    return folder / f"{key}-{argument}.npy"


@dataclass
class _EqualCalls:
    """`call` is None for an op that takes no config, or whose arguments could not be read."""

    facts: dict[str, Any]  # for the journal. Its `operands` stand in for a call in the general estimate.
    call: Call | None = None
    on_device: bool = True
    count: int = 0
    keys: dict[tuple[str, int], str] = field(default_factory=dict)  # in the journal, by call site
    waited_ns: int = 0  # for the card, after the last of them outside a trace


def start(ttnn: Any, folder: str, activations: Mapping[str, Sequence[str]], samples: bool, l1: bool) -> None:
    recorder = Recorder(observer := Observer(ttnn), Journal.begin(folder), activations, samples, l1)
    observer.intercept(recorder.record, [*activations, *observer.operations(), *UNREGISTERED])
    observer.intercept(recorder.follow_weights, [*conv2d.FUNCTIONS, *conv2d.PREPARERS])
    observer.intercept(recorder.follow_trace, TRACES)
    observer.intercept(recorder.follow_opening, OPENERS)


@dataclass
class Recorder:
    """`activations` has each function that an `Op` knows, with the arguments that are worth a sample."""

    observer: Observer
    journal: Journal
    activations: Mapping[str, Sequence[str]]
    samples: bool
    l1: bool

    def __post_init__(self) -> None:
        self.replays = Replays(self.journal)
        self._on_a_card = not any(map(os.environ.get, SELECTORS))
        self._open_traces = 0
        self._captured: _Trace = {}
        self._traces: dict[str, _Trace] = {}
        atexit.register(self._traces.clear)  # ttnn reports a tensor that outlives it as a leak.
        self._opening: dict[str, Any] = {}
        self._by_signature: dict[object, _EqualCalls] = {}
        self._makers: dict[object, Call] = {}  # the calls that prepared weights, by `_identity`
        self._captures: Counter[str] = Counter()
        self._sampled: Counter[str] = Counter()

    def follow_trace(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        result, trace = self.replays.follow(name, function, args, kwargs), trace_id(args, kwargs)
        if name == "begin_trace_capture":
            self._open_traces += 1
        elif name == "end_trace_capture":
            self._open_traces -= 1
            self._traces[trace], self._captured = self._captured, {}
        else:
            with self.observer.outermost("recording"):
                for key, (positions, waited_ns) in self._traces.get(trace, {}).items():
                    with contextlib.suppress(Exception):  # The model may have freed them.
                        if (device := device_of(positions)) is not None:
                            self.observer.ttnn.synchronize_device(device)
                    self._count_run(key, positions, waited_ns)
        return result

    def follow_opening(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        self._opening = self.observer.named(name, args, kwargs)
        return function(*args, **kwargs)

    def follow_weights(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        maker = None
        with contextlib.suppress(Exception):  # ttnn says what is wrong with the arguments.
            arguments = self.observer.named(name, args, kwargs)
            if device_of({key: arguments.get(key) for key in conv2d.OP.prepares}) is None:
                maker = self.observer.call(name, arguments)
        result = function(*args, **kwargs)
        if maker:
            self._makers |= {_identity(item): maker for item in conv2d.weights_made(maker, result).values()}
        return result

    def record(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        run = functools.partial(function, *args, **kwargs)
        with self.observer.outermost("recording") as outermost:  # Reading a tensor calls ops too.
            return self._record(name, self.observer.named(name, args, kwargs), run) if outermost else run()

    def _record(self, name: str, arguments: Arguments, run: TtnnFunction) -> Any:
        try:
            makers = self._makers_of(name, arguments)
            signature, device = (name, signature_of(arguments), *makers.items()), device_of(arguments)
        except Exception:  # ttnn says what is wrong with them.
            signature, device, makers = (name, ()), None, {}
        equal = self._by_signature.get(signature) or self._meet(name, arguments, makers)
        # Reading a tensor is illegal in a trace capture. An op has always run once before one.
        tracing = self._open_traces > 0
        if equal.call and not tracing:
            if equal.count < PADDING_READS:
                self._read_tensors(equal, arguments)
            if self.samples:
                self._keep_samples(equal, arguments)
            if self._on_a_card:
                run = functools.partial(self._timed, equal, device, run)
        held = l1_held(device) if self.l1 and equal.call and device is not None else 0
        result = run() if equal.count else self._run_first(equal, name, arguments, run)
        equal.count += 1
        self._by_signature[signature] = equal
        if equal.on_device:
            site = self.observer.site()
            if site not in equal.keys:
                call = {"call": asdict(equal.call)} if equal.call else {}
                equal.keys[site] = self.journal.define({**equal.facts, **call, "site": site})
            self.journal.count(key := equal.keys[site], held)
            self.replays.note(signature, key)
            positions = {name: at for name in POSITION_ARGUMENTS if (at := arguments.get(name)) is not None}
            if equal.call and tracing:
                positions, waited_ns = self._captured.get(key, (positions, 0))
                self._captured[key] = positions, waited_ns + equal.waited_ns
            elif equal.call:
                self._count_run(key, positions, equal.waited_ns)
        return result

    def _makers_of(self, name: str, arguments: Arguments) -> dict[str, Call]:
        """The calls that prepared a convolution's weights and bias, where they were seen."""
        keys = conv2d.OP.prepares if name in conv2d.FUNCTIONS else ()
        given = (key for key in keys if is_tensor(arguments.get(key)))
        return {key: maker for key in given if (maker := self._makers.get(_identity(arguments[key])))}

    def _meet(self, name: str, arguments: Arguments, makers: Mapping[str, Call]) -> _EqualCalls:
        equal = _EqualCalls({"function": name})
        computes = [keyword for keyword in COMPUTE_KEYWORDS if self.observer.takes(name, keyword)]
        if computes or name in self.activations:
            try:
                call = self.observer.call(name, arguments)
                opened = opened_with(device_of(arguments), self._opening)
                equal.facts |= {"chip": chip_of(arguments), "opened": opened}
                chosen, same = dict.fromkeys(computes - call.keywords.keys()), conv2d.same_but_for_weights
                others = {key: maker for key, maker in makers.items() if not same(maker, call)}
                equal.call = replace(call, chosen=chosen, prepared=others)
            except Exception as error:
                equal.facts["reason"] = f"its arguments could not be read ({type(error).__name__})"
        elif self.observer.takes(name, "program_config"):
            equal.facts["reason"] = "no op knows its program config; declare an `autotune.Op` for it"
        if not equal.call:
            with contextlib.suppress(Exception):  # It then has no estimate.
                tensors = {str(index): item for index, item in enumerate(tensors_in([*arguments.values()]))}
                equal.facts["chip"] = chip_of({**arguments, **tensors})
                equal.facts["operands"] = asdict(Call(name, {at: spec_of(it) for at, it in tensors.items()}))
        return equal

    def _run_first(self, equal: _EqualCalls, name: str, arguments: Arguments, run: TtnnFunction) -> Any:
        """Also learn whether it runs on the device, what it returns, and which compute config ttnn picks."""
        self._captures[name] += 1
        wanted = bool(equal.call) or self._captures[name] <= MAX_CAPTURES
        with captured(wanted and self._open_traces <= 0) as capture:
            result = run()
        if capture.nodes:
            equal.on_device = bool(capture.programs)
        outputs = tensors_in(result)
        if "operands" in equal.facts and equal.on_device:
            with contextlib.suppress(Exception):
                equal.facts["operands"]["outputs"] = [asdict(spec_of(tensor)) for tensor in outputs]
        if equal.call:
            chosen = dict.fromkeys(equal.call.chosen, capture.compute_config)
            with contextlib.suppress(Exception):
                equal.call = replace(equal.call, outputs=tuple(map(spec_of, outputs)), chosen=chosen)
                results = outputs[:1] if arguments.get("return_weights_and_bias") else outputs
                written = {place_of(tensor) for tensor in results} - {None}
                in_place = [name for name in equal.call.tensors if place_of(arguments[name]) in written]
                equal.call = replace(equal.call, in_place=tuple(in_place))
            makers = {name: [*maker.keywords.values()] for name, maker in equal.call.prepared.items()}
            recipes = {**equal.call.keywords, **makers}
            if lost := [name for name, item in recipes.items() if not _rebuilds(item)]:
                equal.facts["lost"] = lost
        return result

    def _timed(self, equal: _EqualCalls, device: Any, run: TtnnFunction) -> Any:
        result, equal.waited_ns = self.observer.timed(run, device, warm=False)
        return result

    def _count_run(self, key: str, positions: Arguments, waited_ns: int) -> None:
        """Its positions and its time, whenever the device makes it, as in each replay of a trace."""
        run = self.journal.define({"runs": key, "positions": _read_positions(positions)})
        self.journal.count(run, waited_ns)

    def _read_tensors(self, equal: _EqualCalls, arguments: Arguments) -> None:
        """The padding each time, and the first time also the integers."""
        assert equal.call
        tensors = dict(equal.call.tensors)
        for name, spec in equal.call.tensors.items():
            with contextlib.suppress(Exception):  # The report says which integers and samples are missing.
                tensors[name] = with_contents(spec, arguments[name])
        if tensors != equal.call.tensors:
            equal.call, equal.keys = replace(equal.call, tensors=tensors), {}

    def _keep_samples(self, equal: _EqualCalls, arguments: Arguments) -> None:
        """A later sample replaces an earlier one, since a model warms up on zeros or on noise."""
        call, number = equal.call, equal.count + 1
        assert call
        names = call.activations(self.activations.get(call.function, ()))
        if number == 1 and self._sampled[call.function] < MAX_SAMPLED:
            self._sampled[call.function] += sum(call.tensors[name].size for name in names)
            equal.facts["samples"] = self.journal.define({"samples": call.key})
        if "samples" not in equal.facts or (number > PADDING_READS and number.bit_count() > 1):
            return
        for name in names:
            with contextlib.suppress(Exception):
                file = sample_file(self.journal.folder, equal.facts["samples"], name)
                values = values_of(arguments[name]).float().numpy()
                if is_usable(values) or not file.exists():
                    np.save(file, values)


def _read_positions(positions: Arguments) -> Arguments:
    with contextlib.suppress(Exception):
        return {
            name: np.array(values_of(item).flatten().tolist() if is_tensor(item) else item, int).tolist()
            for name, item in positions.items()
            if is_tensor(item) or item not in ([], ())
        }
    return {}


def _rebuilds(recipe: Recipe) -> bool:
    try:
        return json.dumps(describe(build(recipe))) == json.dumps(recipe)
    except Exception:
        return False
