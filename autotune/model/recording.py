"""The hook of `discover`: writes a model's ttnn calls to the journal as they return."""

from __future__ import annotations

import contextlib
import json
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from autotune.lookup import chip_of, describe, device_of, signature_of
from autotune.model.inspection import captured, l1_held, opened_with, place_of, values_of, with_contents
from autotune.model.intercept import Observer, TtnnFunction, spec_of
from autotune.model.journal import Journal
from autotune.ops.running import Arguments
from autotune.recipe import build
from autotune.space.call import COMPUTE_KEYWORDS, Call, Recipe, tensors_in

OPENERS = ("open_device", "open_mesh_device", "CreateDevice", "CreateDevices")
UNREGISTERED = ("reallocate", "Tensor.reshape")  # these run programs, and are not among ttnn's native ops
PADDING_READS = 8  # how many equal calls are looked at, since a model's first layer may differ
MAX_CAPTURES = 200  # of one op that is not tunable; later calls are taken to run on the device


def start(ttnn: Any, folder: str, activations: Mapping[str, Sequence[str]], samples: bool, l1: bool) -> None:
    """`activations` has each function that an `Op` knows, with the arguments that are worth a sample."""
    observer = Observer(ttnn)
    recorder = Recorder(observer, Journal(Path(folder)), activations, samples, l1)
    recorder.journal.begin()
    observer.intercept(recorder.record, [*activations, *observer.operations(), *UNREGISTERED])
    observer.intercept(recorder.follow_trace, ["begin_trace_capture", "end_trace_capture"])
    observer.intercept(recorder.follow_opening, OPENERS)


def sample_file(folder: Path, key: str, argument: str) -> Path:
    return folder / f"{key}-{argument}.npy"


@dataclass
class _EqualCalls:
    """`call` is None for an op that takes no config, or whose arguments could not be read."""

    facts: dict[str, object]  # for the journal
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
        self.observer, self.journal = observer, journal
        self._activations, self._samples, self._l1 = activations, samples, l1
        self._open_traces = 0
        self._opening: dict[str, Any] = {}
        self._by_signature: dict[object, _EqualCalls] = {}
        self._captures: Counter[str] = Counter()
        self._thread = threading.local()

    def follow_trace(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        self._open_traces += 1 if name.startswith("begin") else -1
        return result

    def follow_opening(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        self._opening = self.observer.named(name, args, kwargs)
        return function(*args, **kwargs)

    def record(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        if getattr(self._thread, "busy", False):  # Reading a tensor calls ops too.
            return function(*args, **kwargs)
        self._thread.busy = True
        try:
            return self._record(
                name, self.observer.named(name, args, kwargs), lambda: function(*args, **kwargs)
            )
        finally:
            self._thread.busy = False

    def _record(self, name: str, arguments: Arguments, run: TtnnFunction) -> Any:
        try:
            signature = name, signature_of(arguments)
        except Exception:
            signature = name, ()
        equal = self._by_signature.get(signature) or self._meet(name, arguments)
        # Reading a tensor is illegal in a trace capture. An op has always run once before one.
        if equal.call and equal.count < PADDING_READS and self._open_traces <= 0:
            self._read_tensors(equal, arguments)
        held = 0
        if self._l1 and equal.call:
            with contextlib.suppress(Exception):
                held = l1_held(device_of(arguments))
        result = run() if equal.count else self._run_first(equal, name, arguments, run)
        equal.count += 1
        self._by_signature[signature] = equal
        if equal.on_device:
            site = self.observer.site()
            if site not in equal.keys:
                call = {"call": asdict(equal.call)} if equal.call else {}
                equal.keys[site] = self.journal.define({**equal.facts, **call, "site": site})
            self.journal.count(equal.keys[site], held)
        return result

    def _meet(self, name: str, arguments: Arguments) -> _EqualCalls:
        equal = _EqualCalls({"function": name})
        computes = [keyword for keyword in COMPUTE_KEYWORDS if self.observer.takes(name, keyword)]
        if computes or name in self._activations:
            try:
                call = self.observer.call(name, arguments)
                opened = opened_with(device_of(arguments), self._opening)
                equal.facts |= {"chip": chip_of(arguments), "opened": opened}
                equal.call = replace(call, chosen=dict.fromkeys(computes - call.keywords.keys()))
            except Exception as error:
                equal.facts["reason"] = f"its arguments could not be read ({type(error).__name__})"
        elif self.observer.takes(name, "program_config"):
            equal.facts["reason"] = "no op knows its program config; declare an `autotune.Op` for it"
        return equal

    def _run_first(self, equal: _EqualCalls, name: str, arguments: Arguments, run: TtnnFunction) -> Any:
        """Also learn whether it runs on the device, what it returns, and which compute config ttnn picks."""
        self._captures[name] += 1
        wanted = bool(equal.call) or self._captures[name] <= MAX_CAPTURES
        with captured(wanted and self._open_traces <= 0) as graph:
            result = run()
        if graph.nodes:
            equal.on_device = graph.runs_a_program
        if equal.call:
            outputs = tensors_in(result)
            chosen = dict.fromkeys(equal.call.chosen, graph.compute_config)
            with contextlib.suppress(Exception):
                equal.call = replace(equal.call, outputs=tuple(map(spec_of, outputs)), chosen=chosen)
                results = outputs[:1] if arguments.get("return_weights_and_bias") else outputs
                written = {place_of(tensor) for tensor in results} - {None}
                in_place = [name for name in equal.call.tensors if place_of(arguments[name]) in written]
                equal.call = replace(equal.call, in_place=tuple(in_place))
            if lost := [name for name, item in equal.call.keywords.items() if not _rebuilds(item)]:
                equal.facts["lost"] = lost
        return result

    def _read_tensors(self, equal: _EqualCalls, arguments: Arguments) -> None:
        """The padding each time; the first time also the integers and the samples."""
        assert equal.call
        tensors = dict(equal.call.tensors)
        for name, spec in equal.call.tensors.items():
            with contextlib.suppress(Exception):  # The report says which integers and samples are missing.
                tensors[name] = with_contents(spec, arguments[name])
        if tensors != equal.call.tensors:
            equal.call, equal.keys = replace(equal.call, tensors=tensors), {}
        if self._samples and not equal.count:
            equal.facts["samples"] = self._keep_samples(equal.call, arguments)

    def _keep_samples(self, call: Call, arguments: Arguments) -> str:
        import numpy as np

        key = self.journal.define({"samples": call.key})
        for name in call.activations(self._activations.get(call.function, ())):
            with contextlib.suppress(Exception):
                np.save(
                    sample_file(self.journal.folder, key, name), values_of(arguments[name]).float().numpy()
                )
        return key


def _rebuilds(recipe: Recipe) -> bool:
    try:
        return json.dumps(describe(build(recipe))) == json.dumps(recipe)
    except Exception:
        return False
