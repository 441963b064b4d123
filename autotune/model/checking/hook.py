"""The hook of `check`: applies entries, and keeps what the model reads back or times its device work."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotune.lookup import device_of, signature_of
from autotune.model.intercept import Observer, TtnnFunction
from autotune.model.journal import Journal, site_name
from autotune.model.substitution import Substitute
from autotune.ops.registry import shipped

METHODS = (
    "cpu",
    "to_torch",
    "to_torch_with_padded_shape",
    "to_numpy",
    "to_list",
    "item",
    "__repr__",
    "__str__",
)
READS = (
    *("to_torch", "from_device", "copy_device_to_host_tensor", "dump_tensor", "aggregate_tensor"),
    *(f"Tensor.{method}" for method in METHODS),
)
TRACES = ("begin_trace_capture", "end_trace_capture", "execute_trace")
STAND_INS = {"TT_METAL_SIMULATOR": "sim", "TT_METAL_MOCK_CLUSTER_DESC_PATH": "mock"}
SEEN = "seen"  # the folder of our own journal, beside that of the substitution
PULSE = "pulse"  # touched as calls begin, so that silence shows a hang. It holds the kind of device.


def start(ttnn: Any, folder: str, functions: Sequence[str], dry_run: bool, timed: bool) -> None:
    """`functions` are those of the whole table, so that the model's own `tuned` passes them all through."""
    observer, applied = Observer(ttnn), _Applied(Path(folder))
    applied.begin()
    watcher = Watcher(observer, applied, timed)
    tunable = [*(name for op in shipped() for name in op.functions), *functions]
    # The later interception is the outer one, so the time to look an entry up is not counted.
    observer.intercept(watcher.operate, [*tunable, *observer.operations()])
    observer.intercept(watcher.trace, TRACES)
    observer.intercept(watcher.read, READS)
    observer.intercept(Substitute(observer, applied, dry_run), tunable)


class _Applied(Journal):
    """Also knows the calls of the trace that is being captured."""

    captured: list[str] | None = None

    def count(self, key: str, figure: int = 0) -> None:
        super().count(key, figure)
        if self.captured is not None:
            self.captured.append(key)


class Watcher:
    """Stands around ttnn's operations, traces and reads. It times the first two, or else keeps the reads."""

    def __init__(self, observer: Observer, applied: _Applied, timed: bool) -> None:
        self._observer, self._ttnn, self._applied, self._timed = observer, observer.ttnn, applied, timed
        self._journal = Journal(applied.folder / SEEN)
        self._thread, self._numbers = threading.local(), itertools.count()
        self._traces: dict[str, str] = {}
        self._warm: set[object] = set()
        self._next_pulse = 0.0

    def operate(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        self._pulse()
        call = functools.partial(function, *args, **kwargs)
        if not self._timed or self._applied.captured is not None:
            return call()
        arguments = self._observer.named(name, args, kwargs)
        try:
            device, signature = device_of(arguments), (name, signature_of(arguments))
        except Exception:  # ttnn says what is wrong with them.
            return call()
        warm = signature in self._warm
        self._warm.add(signature)
        return call() if device is None else self._time(call, device, warm)

    def trace(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        self._pulse()
        call = functools.partial(function, *args, **kwargs)
        arguments = self._observer.named(name, args, kwargs)
        trace = str(args[1] if len(args) > 1 else arguments.get("trace_id"))
        if name == "begin_trace_capture":
            self._applied.captured = []
        elif name == "end_trace_capture":
            self._traces[trace] = self._journal.define({"trace": self._applied.captured, "id": self._id()})
            self._applied.captured = None
        else:
            self._journal.count(self._traces.get(trace, ""))
            if self._timed:
                return self._time(call, args[0] if args else arguments["mesh_device"], warm=True)
        return call()

    def read(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        if self._timed or getattr(self._thread, "reading", False):  # One way of reading calls another.
            return function(*args, **kwargs)
        self._pulse()
        self._thread.reading = True
        try:
            result = function(*args, **kwargs)
            for value in (*args, *kwargs.values()):
                if isinstance(value, self._ttnn.Tensor) and _is_on_device(value):
                    self._keep(value, result if name == "to_torch" else None, name)
            return result
        finally:
            self._thread.reading = False

    def _keep(self, tensor: Any, converted: Any, name: str) -> None:
        facts: dict[str, object] = {"read": site_name(*self._observer.site()), "id": self._id()}
        try:
            values = self._values(tensor) if converted is None else _array(converted)
            digest = hashlib.sha256(f"{values.shape} {values.dtype}".encode() + values.tobytes()).hexdigest()
            np.save(self._journal.folder / f"{digest}.npy", values, allow_pickle=False)
            facts["digest"] = digest
        except Exception as error:
            if name.endswith("__"):  # Any tensor can be printed, even one that was freed.
                return
            facts["error"] = f"{type(error).__name__}: {error}"[:200]
        self._journal.count(self._journal.define(facts))

    def _values(self, tensor: Any) -> NDArray[np.number]:
        chips = self._ttnn.get_device_tensors(tensor)
        return np.concatenate([_array(self._ttnn.to_torch(chip)).reshape(-1) for chip in chips])

    def _time(self, call: TtnnFunction, device: Any, warm: bool) -> Any:
        """A first call builds its program on the host, so of that only the wait for the device counts."""
        self._ttnn.synchronize_device(device)
        begun = time.perf_counter()
        result = call()
        if not warm:
            begun = time.perf_counter()
        self._ttnn.synchronize_device(device)
        nanoseconds = round((time.perf_counter() - begun) * 1e9)
        self._journal.count(self._journal.define({"timed": self._id()}), nanoseconds)
        return result

    def _id(self) -> tuple[str, int]:
        """The process and the thread, and a number that keeps equal events apart."""
        return f"{os.getpid()} {threading.get_ident()}", next(self._numbers)

    def _pulse(self) -> None:
        if time.monotonic() > self._next_pulse:
            self._next_pulse = time.monotonic() + 0.2
            kind = next((kind for variable, kind in STAND_INS.items() if os.environ.get(variable)), "card")
            with contextlib.suppress(OSError), (self._journal.folder / PULSE).open("a") as pulse:
                print(kind, file=pulse)


def _is_on_device(tensor: Any) -> bool:
    return not hasattr(tensor, "device") or tensor.device() is not None


def _array(values: Any) -> NDArray[np.number]:
    """numpy has no bfloat16, and float32 holds each of its values."""
    is_torch_float = hasattr(values, "float") and "int" not in str(getattr(values, "dtype", ""))
    return np.array(values.float().numpy() if is_torch_float else values, order="C")
