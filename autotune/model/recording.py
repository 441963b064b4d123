"""The hook of `discover`: writes a model's ttnn calls to the journal as they return."""

from __future__ import annotations

import contextlib
import json
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from autotune.lookup import chip_of, describe, device_of, signature_of
from autotune.model.intercept import Function, Observer, spec_of
from autotune.model.journal import Journal
from autotune.ops.structs import parse
from autotune.recipe import build
from autotune.space.call import COMPUTE_KEYWORDS, Call, tensors_in, worst_padding

OPENERS = ("open_device", "open_mesh_device", "CreateDevice", "CreateDevices")
MAX_INTEGERS = 1 << 18  # of one tensor, since they go into the space file
PADDING_READS = 8  # how many equal calls are looked at, since a model's first layer may differ
MAX_CAPTURES = 200  # of one op that is not tunable; later calls are taken to run on the device
Arguments = Mapping[str, Any]


def start(ttnn: Any, folder: str, activations: Mapping[str, Sequence[str]], samples: bool, l1: bool) -> None:
    """`activations` has each function that an `Op` knows, with the arguments that are worth a sample."""
    observer = Observer(ttnn)
    recorder = Recorder(observer, Journal(Path(folder)), activations, samples, l1)
    recorder.journal.begin()
    observer.intercept(recorder.record, [*activations, *observer.operations(), "reallocate"])
    observer.intercept(recorder.follow_trace, ["begin_trace_capture", "end_trace_capture"])
    observer.intercept(recorder.follow_opening, OPENERS)


def sample_file(folder: Path, key: str, argument: str) -> Path:
    return folder / f"{key}-{argument}.npy"


@dataclass
class _Seen:
    """Equal calls. `call` is None for an op that takes no config, or whose arguments could not be read."""

    facts: dict[str, Any]
    call: Call | None = None
    on_device: bool = True
    count: int = 0
    keys: dict[tuple[str, int], str] = field(default_factory=dict)  # in the journal, by call site


class Recorder:
    def __init__(
        self,
        observer: Observer,
        journal: Journal,
        activations: Mapping[str, Sequence[str]],
        samples: bool,
        l1: bool,
    ) -> None:
        self.observer, self.journal, self._ttnn = observer, journal, observer.ttnn
        self._activations, self._samples, self._l1 = activations, samples, l1
        self._open_traces = 0
        self._opening: dict[str, Any] = {}
        self._seen: dict[Any, _Seen] = {}
        self._captures: Counter[str] = Counter()
        self._thread = threading.local()

    def follow_trace(self, name: str, function: Function, args: Any, kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        self._open_traces += 1 if name.startswith("begin") else -1
        return result

    def follow_opening(self, name: str, function: Function, args: Any, kwargs: Any) -> Any:
        self._opening = self.observer.named(name, args, kwargs)
        return function(*args, **kwargs)

    def record(self, name: str, function: Function, args: Any, kwargs: Any) -> Any:
        if getattr(self._thread, "busy", False):  # Reading a tensor calls ops too.
            return function(*args, **kwargs)
        self._thread.busy = True
        try:
            return self._record(
                name, self.observer.named(name, args, kwargs), lambda: function(*args, **kwargs)
            )
        finally:
            self._thread.busy = False

    def _record(self, name: str, arguments: Arguments, run: Function) -> Any:
        try:
            signature = name, signature_of(arguments)
        except Exception:
            signature = name, ()
        seen = self._seen.get(signature) or self._meet(name, arguments)
        # Reading a tensor is illegal in a trace capture. An op has always run once before one.
        if seen.call and seen.count < PADDING_READS and self._open_traces <= 0:
            self._read_tensors(seen, arguments)
        held = self._l1_held(arguments) if self._l1 and seen.call else 0
        result = run() if seen.count else self._run_first(seen, name, arguments, run)
        seen.count += 1
        self._seen[signature] = seen
        if seen.on_device:
            site = self.observer.site()
            if site not in seen.keys:
                call = {"call": asdict(seen.call)} if seen.call else {}
                seen.keys[site] = self.journal.define({**seen.facts, **call, "site": site})
            self.journal.count(seen.keys[site], held)
        return result

    def _meet(self, name: str, arguments: Arguments) -> _Seen:
        seen = _Seen({"function": name})
        computes = [keyword for keyword in COMPUTE_KEYWORDS if self.observer.takes(name, keyword)]
        if computes or name in self._activations:
            try:
                call = self.observer.call(name, arguments)
                seen.facts |= {"chip": chip_of(arguments), "opened": self._opened(device_of(arguments))}
                seen.call = replace(call, chosen=dict.fromkeys(computes - call.keywords.keys()))
            except Exception as error:
                seen.facts["reason"] = f"its arguments could not be read ({type(error).__name__})"
        elif self.observer.takes(name, "program_config"):
            seen.facts["reason"] = "no op knows its program config; declare an `autotune.Op` for it"
        return seen

    def _run_first(self, seen: _Seen, name: str, arguments: Arguments, run: Function) -> Any:
        """Also learn whether it runs on the device, what it returns, and which compute config ttnn picks."""
        self._captures[name] += 1
        with self._capture(bool(seen.call) or self._captures[name] <= MAX_CAPTURES) as nodes:
            result = run()
        if nodes:
            seen.on_device = any(map(_is_program, nodes))
        if seen.call:
            outputs = tensors_in(result)
            picked = set(re.findall(r"ComputeKernelConfig\([^()]*\)", str(nodes)))
            chosen = dict.fromkeys(seen.call.chosen, parse(picked.pop()) if len(picked) == 1 else None)
            with contextlib.suppress(Exception):
                seen.call = replace(seen.call, outputs=tuple(map(spec_of, outputs)), chosen=chosen)
                results = outputs[:1] if arguments.get("return_weights_and_bias") else outputs
                written = {_place(tensor) for tensor in results} - {None}
                in_place = [name for name in seen.call.tensors if _place(arguments[name]) in written]
                seen.call = replace(seen.call, in_place=tuple(in_place))
            if lost := [name for name, item in seen.call.keywords.items() if not _rebuilds(item)]:
                seen.facts["lost"] = lost
        return result

    @contextlib.contextmanager
    def _capture(self, wanted: bool) -> Iterator[list[Any]]:
        """The block's graph, once it has ended. It stays empty where a capture would disturb the model."""
        graph = None
        nodes: list[Any] = []
        with contextlib.suppress(Exception):
            native, config = self._ttnn._ttnn.graph, self._ttnn.CONFIG
            own_capture = config.enable_logging or native.is_graph_capture_active()
            if wanted and self._open_traces <= 0 and config.enable_fast_runtime_mode and not own_capture:
                native.begin_graph_capture(native.RunMode.NORMAL)
                graph = native
        try:
            yield nodes
        finally:
            with contextlib.suppress(Exception):
                nodes += graph.end_graph_capture() if graph else []

    def _read_tensors(self, seen: _Seen, arguments: Arguments) -> None:
        """The padding each time; the first time also the integers and the samples."""
        assert seen.call
        tensors = dict(seen.call.tensors)
        for name, spec in seen.call.tensors.items():
            with contextlib.suppress(Exception):  # The report says which integers and samples are missing.
                if spec.is_integer and spec.values is None and spec.size <= MAX_INTEGERS:
                    values = self._ttnn.to_torch(self._first_chip(arguments[name])).flatten().tolist()
                    tensors[name] = replace(spec, values=values)
                elif spec.is_padded and spec.memory and not spec.is_integer:
                    padding = worst_padding(spec.padding, self._padding(arguments[name]))
                    if repr(padding) != repr(spec.padding):
                        tensors[name] = replace(spec, padding=padding)
        if tensors != seen.call.tensors:
            seen.call, seen.keys = replace(seen.call, tensors=tensors), {}
        if self._samples and not seen.count:
            seen.facts["samples"] = self._keep_samples(seen.call, arguments)

    def _padding(self, tensor: Any) -> float:
        whole = self._ttnn.from_device(self._first_chip(tensor)).to_torch_with_padded_shape().float().clone()
        height, width = (1, 1, *tensor.shape)[-2:]
        whole[..., :height, :width] = 0
        return float(whole.flatten()[whole.abs().argmax()]) + 0.0

    def _keep_samples(self, call: Call, arguments: Arguments) -> str:
        import numpy as np

        key = self.journal.define({"samples": call.key})
        for name in call.activations(self._activations.get(call.function, ())):
            with contextlib.suppress(Exception):
                values = self._ttnn.to_torch(self._first_chip(arguments[name])).float().numpy()
                np.save(sample_file(self.journal.folder, key, name), values)
        return key

    def _first_chip(self, tensor: Any) -> Any:
        return self._ttnn.get_device_tensors(tensor)[0]

    def _opened(self, device: Any) -> dict[str, Any]:
        """How the device was opened, as keywords of `Space`."""
        sizes, found = {}, {}
        with contextlib.suppress(Exception):  # The device knows this one, whoever opened it.
            view = self._ttnn.get_memory_view(device, self._ttnn.BufferType.L1_SMALL)
            sizes["l1_small_size"] = int(view.total_bytes_per_bank)
        with contextlib.suppress(Exception):
            if self._opening["worker_l1_size"] != self._ttnn._ttnn.device.DEFAULT_WORKER_L1_SIZE:
                sizes["worker_l1_size"] = int(self._opening["worker_l1_size"])
        with contextlib.suppress(Exception):
            if self._opening:
                config = self._opening.get("dispatch_core_config") or self._ttnn.DispatchCoreConfig()
                found["dispatch"] = config.type.name.lower()
        return {"opened_with": {name: size for name, size in sizes.items() if size}, **found}

    def _l1_held(self, arguments: Arguments) -> int:
        """The bytes of each core's L1 that a kernel's buffers cannot use now. The host knows them."""
        try:
            view = self._ttnn.get_memory_view(device_of(arguments), self._ttnn.BufferType.L1)
            taken = [int(block["address"]) for block in view.block_table if block["allocated"] == "yes"]
            return int(view.total_bytes_per_bank) - min(taken) if taken else 0
        except Exception:
            return 0


def _is_program(node: Mapping[str, Any]) -> bool:
    """Whether a node of a captured graph shows that a program ran."""
    buffers = node["node_type"].startswith(("circular_buffer", "dataflow_buffer"))
    return buffers or str((node.get("params") or {}).get("name")).endswith("DeviceOperation")


def _place(tensor: Any) -> tuple[str, int] | None:
    if not tensor.is_allocated() or tensor.device() is None:
        return None
    return tensor.memory_config().buffer_type.name, tensor.buffer_address()


def _rebuilds(recipe: Any) -> bool:
    try:
        return json.dumps(describe(build(recipe))) == json.dumps(recipe)
    except Exception:
        return False
