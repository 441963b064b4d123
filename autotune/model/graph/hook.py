"""The hook that records the graph. `records.py` reads its journal.

A tensor takes no weak reference. So the hook holds each one, and lets go before the next call once nobody
else does. That frees it in time for every allocation, and tells when it was freed.
"""

import atexit
import contextlib
import hashlib
import inspect
import itertools
import os
import sys
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from autotune.lazy import torch
from autotune.lookup import chip_of, device_of, is_tensor, signature_of
from autotune.model.capture import Capture, captured
from autotune.model.checking.hook import READS, SEEN
from autotune.model.intercept import TRACES, Journal, Observer, TtnnFunction, site_name, spec_of, trace_id
from autotune.model.recording import UNREGISTERED, l1_held, place_of
from autotune.model.substitution import Substitute
from autotune.rewriter import UPLOADS
from autotune.serving import release_of, shared_state
from autotune.space.call import tensors_in

FILLERS = ("allocate_tensor_on_device", "copy_host_to_device_tensor")
_ADDRESSES = ("buffer_address", "buffer_aligned_page_size", "experimental_per_core_buffer_address")
# With these the model learns where a tensor lives, or gets at its buffer in a way that is not followed.
EXPOSERS = ["get_memory_config", "get_device_tensors", "Tensor.memory_config"]
EXPOSERS += [f"Tensor.{method}" for method in _ADDRESSES]
CLOSERS = ("close_device", "close_mesh_device", "CloseDevice", "CloseDevices")
OURS = 2  # references to a tensor that only the hook holds: its list's, and the argument of `getrefcount`


def start(ttnn: Any, folder: str) -> None:
    """The entries beside the journal are served, and the graph has the calls as the model makes them."""
    substitute = Substitute(ttnn, folder, dry_run=False)
    observer = substitute.observer
    tracker = Tracker(observer, Journal(Path(folder) / SEEN))
    natives = [*observer.operations(), *UNREGISTERED]
    with observer.silencing_tables(natives):  # That learns their parameters, which any patch hides.
        substitute.install()
    observer.intercept(tracker.operate, natives)
    observer.intercept(tracker.upload, [*UPLOADS, *FILLERS])
    observer.intercept(tracker.read, READS)
    observer.intercept(tracker.expose, EXPOSERS)
    observer.intercept(tracker.trace, TRACES)
    observer.intercept(tracker.close, CLOSERS)
    if spec := vars(ttnn.Tensor).get("spec"):  # It holds the memory config.
        ttnn.Tensor.spec = property(lambda tensor: tracker.expose("spec", spec.__get__, [tensor], {}))
    atexit.register(tracker.end)


class Tracker:
    """Numbers each buffer on the device. A view, or a result written in place, is the same buffer."""

    def __init__(self, observer: Observer, journal: Journal) -> None:
        self._observer, self._journal = observer, journal
        self._numbers = itertools.count()
        self._live: dict[object, tuple[int, list[Any]]] = {}  # each buffer's number and tensors, by place
        self._kinds: dict[object, str] = {}  # journal keys, by signature
        self._lasting: set[int] = set()
        self._passing: set[object] = set()  # the places of ops' results, and those in L1
        self._last_read: tuple[Any, str] = None, ""  # what it gave, and the `_data` of that
        self._closings = 0
        self._trace_is_open = self._inference_ended = False

    def operate(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        with self._observer.outermost("following") as outermost:  # An op may have two names, or be rewritten.
            if not outermost:
                return function(*args, **kwargs)
            self._settle(all_of_them=self._inference_ended)
            try:
                arguments = self._observer.named(name, args, kwargs)
                operands, signature = _operands(arguments), (name, signature_of(arguments))
                device = device_of({**arguments, **operands})
                facts = None if signature in self._kinds else self._facts(name, arguments)
                inputs, held = self._buffers(operands), l1_held(device) if device is not None else 0
            except Exception:  # ttnn says what is wrong with the arguments.
                self._note(exposed=[number for number, _ in self._live.values()])
                return function(*args, **kwargs)
            if name == "generic_op" or kwargs.get("cq_id") or kwargs.get("queue_id"):
                self._note(exposed=list(inputs.values()))
            result, capture = None, Capture()
            try:
                with captured(facts is not None and not self._trace_is_open) as seen:
                    result = function(*args, **kwargs)
                capture = seen  # That of a call which failed is not whole.
                return result
            finally:
                if facts:
                    self._kinds[signature] = self._define(facts, result, capture)
                self._note_step(self._kinds[signature], result, computed=True, inputs=inputs, held=held)

    def upload(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        """The native ops that it calls are steps of their own, since a table would see them too."""
        with self._observer.outermost("uploading") as outermost:
            self._quietly(self._settle)
            result = function(*args, **kwargs)
        if outermost:
            self._quietly(self._note_upload, name, args, kwargs, result)
        return result

    def read(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        with self._observer.outermost("reading") as outermost:
            result = function(*args, **kwargs)
        self._quietly(self._note_read, name, args, kwargs, result, outermost)
        return result

    def expose(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        self._quietly(self._note_exposed, [*args, *kwargs.values()])
        return function(*args, **kwargs)

    def trace(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        """A replay would overwrite what lies where the trace's own results did, so it ends an inference."""
        self._trace_is_open = name == "begin_trace_capture"
        self._inference_ended |= not self._trace_is_open
        self._quietly(self._settle)
        self._note(event=name, trace=trace_id(args, kwargs))
        return function(*args, **kwargs)

    def close(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        self.end()
        return function(*args, **kwargs)

    def end(self) -> None:
        self._quietly(self._settle)
        self._live.clear()  # ttnn reports a tensor that outlives it as a leak.
        self._last_read, self._closings = (None, ""), self._closings + 1

    def _quietly(self, work: Any, *args: object) -> None:
        """Unless the hook itself, or an op that it follows, has made the call."""
        with self._observer.outermost("following") as outermost, contextlib.suppress(Exception):
            if outermost:
                work(*args)

    def _settle(self, all_of_them: bool = True) -> None:
        """Let go of what the model has dropped. Weights are many, and so are not looked at for every op."""
        for place in list(self._live if all_of_them else self._passing):
            _, tensors = self._live.get(place, (0, []))
            tensors[:] = [tensors[at] for at in range(len(tensors)) if sys.getrefcount(tensors[at]) > OURS]
            self._forget_if_freed(place)
        if self._inference_ended:
            self._note_lasting(but=set())
            self._inference_ended = False

    def _forget_if_freed(self, place: object) -> None:
        if place in self._live and not any(tensor.is_allocated() for tensor in self._live[place][1]):
            self._note(freed=self._live.pop(place)[0])
            self._passing.discard(place)

    def _note_lasting(self, but: set[int]) -> None:
        alive = {number for number, tensors in self._live.values() if not but.issuperset(map(id, tensors))}
        self._note(lasting=list(alive - self._lasting))
        self._lasting |= alive

    def _buffers(self, tensors: Mapping[str, Any], computed: bool = False) -> dict[str, int]:
        found = {}
        for name, tensor in tensors.items():
            if address := place_of(tensor):
                self._forget_if_freed(place := (id(tensor.device()), address))  # as by the op that made this
                found[name], known = self._live.setdefault(place, (next(self._numbers), []))
                if not any(item is tensor for item in known):
                    known.append(tensor)
                if computed or address[0] != "DRAM":
                    self._passing.add(place)
        return found

    def _facts(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        operands, tables = _operands(arguments), shared_state(self._observer.ttnn)
        return {
            "table": "install" if tables.installed else "tuned" if tables.used else None,
            "call": asdict(self._observer.call(name, arguments)),
            "operands": {key: asdict(spec_of(tensor)) for key, tensor in operands.items()},
            "chip": chip_of({**arguments, **operands}),
            "takes_memory": self._observer.takes(name, "memory_config"),
            "ttnn": release_of(self._observer.ttnn),
        }

    def _define(self, facts: dict[str, Any], result: Any, capture: Capture) -> str:
        outputs = [tensor for tensor in tensors_in(result) if place_of(tensor)]
        facts["call"]["outputs"] = [asdict(spec_of(tensor)) for tensor in outputs]
        if outputs:
            view = self._observer.ttnn.get_memory_view(outputs[0].device(), self._observer.ttnn.BufferType.L1)
            facts |= {"chip": chip_of({"": outputs[0]}), "capacity": int(view.total_bytes_per_bank)}
        if capture.made:
            facts |= {"programs": capture.programs, "allocated": capture.allocated}
            facts["compute"] = capture.compute_config
        return self._journal.note(**facts)

    def _note_step(self, kind: str, result: Any, computed: bool = False, **step: object) -> None:
        results = self._buffers({str(at): tensor for at, tensor in enumerate(tensors_in(result))}, computed)
        self._note(kind=kind, site=site_name(*self._observer.site()), results=[*results.values()], **step)

    def _note_upload(self, name: str, args: Any, kwargs: Any, result: Any) -> None:
        host, (read, as_read) = args[0] if args else kwargs.get("tensor"), self._last_read
        data = self._data(host, device_of({"": result}))
        returns = host is read and bool(data) and data == as_read
        self._note_transfer(name, args, kwargs, result, data=data, returns=returns)

    def _data(self, host: Any, device: Any) -> str:
        """Equal for equal values on the host, while one device is open. It is empty for anything else."""
        if device is not None and device_of({"": host}) is None:
            with contextlib.suppress(Exception):
                values = host.to_torch() if is_tensor(host) else host
                scope = f"{os.getpid()} {self._closings} {id(device)} {values.dtype}"
                if not isinstance(values, np.ndarray):
                    values = values.detach().contiguous().view(-1).view(torch.uint8).numpy()
                return f"{scope} {hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()}"
        return ""

    def _note_transfer(self, name: str, args: Any, kwargs: Any, result: Any, **step: Any) -> None:
        arguments = self._observer.named(name, args, kwargs)
        inputs = self._buffers(_operands(arguments))
        if inputs or any(map(place_of, tensors_in(result))):
            kind = self._define({**self._facts(name, arguments), "transfer": True}, result, Capture())
            self._note_step(kind, result, inputs=inputs, held=0, **step)

    def _note_read(self, name: str, args: Any, kwargs: Any, result: Any, outermost: bool) -> None:
        """A read ends an inference. Only the local variables of functions that are about to return may go."""
        if read := self._buffers(_operands(dict(enumerate([*args, *kwargs.values()])))):
            self._note(read_back=list(read.values()))
        if read and outermost:
            self._settle()
            self._note_transfer(name, args, kwargs, None, read=True)
            self._last_read = result, self._data(result, device_of(dict(enumerate(args))))
            self._note_lasting(but=_ids_of_locals())
            self._inference_ended = True

    def _note_exposed(self, values: Iterable[Any]) -> None:
        if exposed := self._buffers(_operands(dict(enumerate(values)))):
            self._note(exposed=list(exposed.values()))

    def _note(self, **facts: object) -> None:
        self._journal.note(id=[os.getpid(), next(self._numbers)], **facts)


def _operands(arguments: Mapping[Any, Any]) -> dict[str, Any]:
    """The tensors among the arguments, those in lists too."""
    return {
        str(name) if is_tensor(value) else f"{name}[{at}]": tensor
        for name, value in arguments.items()
        for at, tensor in enumerate(tensors_in(value))
    }


def _ids_of_locals() -> set[int]:
    found: set[int] = set()
    for frame, _ in traceback.walk_stack(sys._getframe(1)):
        if frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # a function's
            snapshot = frame.f_locals
            found.update(map(id, snapshot.values()))
            snapshot.clear()  # It would keep them alive.
    return found
