"""The hook of `check`: applies entries, keeps what the model reads back, and may time its device work."""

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

from autotune.files import identity
from autotune.lookup import signature_of
from autotune.model.intercept import TRACES, Journal, TtnnFunction, site_name, trace_id
from autotune.model.substitution import Substitute
from autotune.space.call import tensors_in

_AS_VALUES = ("to_torch", "to_torch_with_padded_shape", "to_numpy", "to_list", "item")
VALUES = ("to_torch", *(f"Tensor.{method}" for method in _AS_VALUES))  # the reads that give numbers
_COPIES = ("from_device", "copy_device_to_host_tensor", "dump_tensor", "aggregate_tensor", "Tensor.cpu")
READS = (*VALUES, *_COPIES, "Tensor.__repr__", "Tensor.__str__")
QUEUE_POSITIONS = {"Tensor.cpu": 2, "copy_device_to_host_tensor": 3}  # the others take it by keyword
NEVER_AWAITED = ("dram_prefetcher",)  # it ends only once later ops have taken its data
STAND_INS = {"TT_METAL_SIMULATOR": "sim", "TT_METAL_MOCK_CLUSTER_DESC_PATH": "mock"}
PROGRAM = "ProgramDescriptor"  # the class of what `generic_op` runs
SEEN = "seen"  # the folder of our own journal, beside that of the substitution
PULSE = "pulse"  # grows as calls begin, so that silence shows a hang. It names the ttnn and the device.


def start(
    ttnn: Any, folder: str, tensors: str, functions: Sequence[str], dry_run: bool, timed: bool, spoil: bool
) -> None:
    """`functions` are those of the whole table, so that the model's own `tuned` passes them all through.

    What the model reads is kept in the folder `tensors`, unless an earlier run has left the same there.
    With `spoil` the model gets wrong values, which a test of them must notice.
    """
    substitute = Substitute(ttnn, folder, dry_run)
    watcher = Watcher(substitute, Journal(Path(folder) / SEEN), Path(tensors), timed)
    observer = substitute.observer
    substitute.functions += functions
    substitute.watch = watcher.operate
    # The later interception is the outer one, so the time to look an entry up is not counted.
    observer.intercept(watcher.operate, [*substitute.functions, *observer.operations()])
    observer.intercept(watcher.trace, TRACES)
    observer.intercept(watcher.read, READS)
    if spoil:
        observer.intercept(watcher.spoil, VALUES)
    substitute.install()


class Watcher:
    """Stands around ttnn's operations, traces and reads.

    Its journal counts equal eager calls and each trace's replays, with their nanoseconds if `timed`.
    """

    def __init__(self, substitute: Substitute, journal: Journal, tensors: Path, timed: bool) -> None:
        self._observer, self._ttnn = substitute.observer, substitute.observer.ttnn
        self._journal, self._tensors, self._timed = journal, tensors, timed
        self._numbers = itertools.count()
        self._eager: dict[object, str] = {}  # journal keys, by signature
        self._traces: dict[str, str] = {}  # journal keys, by ttnn's id
        self._captured: list[tuple[int | None, object]] | None = None  # entries and signatures
        self._warm: set[object] = set()
        self._next_pulse, self._has_read, self._release = 0.0, False, substitute.release

    def operate(
        self, name: str, function: TtnnFunction, args: Any, kwargs: Any, entry: int | None = None
    ) -> Any:
        self._pulse()
        call = functools.partial(function, *args, **kwargs)
        if entry is not None:
            self._journal.note(begun=entry)
        with self._observer.outermost("operating") as outermost:  # An op may call others, or have two names.
            if not outermost or name in NEVER_AWAITED or (entry is None and not self._timed):
                return call()
            try:
                programs = [item for item in (*args, *kwargs.values()) if type(item).__name__ == PROGRAM]
                hashes = [self._ttnn.compute_program_descriptor_hash(program) for program in programs]
                signature = entry, name, signature_of(self._observer.named(name, args, kwargs)), *hashes
                devices = [tensor.device() for tensor in tensors_in([*args, *kwargs.values()])]
            except Exception:  # ttnn says what is wrong with them.
                return call()
            if self._captured is not None:
                self._captured.append((entry, signature))
                return call()
            device = next((item for item in devices if item is not None), kwargs.get("device"))
            place = signature, self._observer.site()
            warm = place in self._warm
            self._warm.add(place)
            if signature not in self._eager:
                work = identity(repr(signature), [self._runtime_arguments(item) for item in programs])
                self._eager[signature] = self._define(eager=entry, work=work)
            # An entry's first call is always awaited, so that a hang shows whose it is.
            awaited = device if self._timed or not warm else None
            return self._count(self._eager[signature], call, awaited, warm)

    def trace(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        self._pulse()
        call = functools.partial(function, *args, **kwargs)
        trace = trace_id(args, kwargs)
        if name == "execute_trace":
            device = (args[0] if args else kwargs["mesh_device"]) if self._timed else None
            return self._count(self._traces.get(trace, ""), call, device, warm=True)
        captured, self._captured = self._captured or [], [] if name == "begin_trace_capture" else None
        if name == "end_trace_capture":
            warm_up = [self._eager.pop(signature) for _, signature in captured if signature in self._eager]
            entries = [entry for entry, _ in captured if entry is not None]
            self._traces[trace] = self._define(trace=entries, warm_up=warm_up, work=identity(repr(captured)))
        return call()

    def read(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        self._pulse()
        with self._observer.outermost("reading") as outermost:  # One way of reading calls another.
            result = function(*args, **kwargs)
            for tensor in tensors_in([*args, *kwargs.values()]) if outermost else ():
                if tensor.device() is not None:
                    self._has_read = True
                    self._keep(tensor, name, result, _queue(name, args, kwargs))
            return result

    def spoil(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        with self._observer.outermost("spoiling") as outermost:
            result = function(*args, **kwargs)
            return _spoilt(result) if outermost and self._has_read else result

    def _runtime_arguments(self, program: Any) -> list[list[int]]:
        """Those of a kernel of the model's own, which its hash leaves out."""
        found = []
        for kernel in program.kernels:
            found.append(list(kernel.common_runtime_args))
            for core in self._ttnn.corerange_to_cores(kernel.core_ranges):
                with contextlib.suppress(IndexError):  # This core has none.
                    found.append(list(kernel.runtime_args[core.x][core.y]))
        return found

    def _keep(self, tensor: Any, name: str, result: Any, queue: dict[str, Any]) -> None:
        facts = {"read": site_name(*self._observer.site())}
        try:
            values = _array(result) if name == "to_torch" else self._values(tensor, queue)
            digest = hashlib.sha256(f"{values.shape} {values.dtype}".encode() + values.tobytes()).hexdigest()
            if not (file := self._tensors / f"{digest}.npy").exists():
                part = file.with_name(f"{os.getpid()}-{threading.get_ident()}.npy")
                np.save(part, values, allow_pickle=False)
                part.replace(file)
            facts["file"] = str(file)
        except OSError:
            return self._journal.note_gap()
        except Exception as error:
            if name.endswith("__"):  # Any tensor can be printed, even one that was freed.
                return
            facts["error"] = f"{type(error).__name__}: {error}"[:200]
        self._journal.count(self._define(**facts))

    def _values(self, tensor: Any, queue: dict[str, Any]) -> NDArray[np.number]:
        chips = self._ttnn.get_device_tensors(tensor)
        return np.concatenate([_array(self._ttnn.to_torch(chip, **queue)).reshape(-1) for chip in chips])

    def _count(self, key: str, call: TtnnFunction, awaited: Any, warm: bool) -> Any:
        result, ns = self._observer.timed(call, awaited, warm)
        self._journal.count(key, ns)
        return result

    def _define(self, **facts: object) -> str:
        """Its `id` is the process and the thread, and a number that keeps equal events apart."""
        reader = f"{os.getpid()} {threading.get_ident()}"
        return self._journal.define({**facts, "id": [reader, next(self._numbers)]})

    def _pulse(self) -> None:
        if time.monotonic() > self._next_pulse:
            self._next_pulse = time.monotonic() + 0.2
            kind = next((kind for variable, kind in STAND_INS.items() if os.environ.get(variable)), "card")
            with contextlib.suppress(OSError), (self._journal.folder / PULSE).open("a") as pulse:
                print(self._release, kind, file=pulse)


def _queue(name: str, args: Any, kwargs: Any) -> dict[str, Any]:
    """The keyword that reads on the same queue. Another may still see the tensor's old values."""
    given = [*args[QUEUE_POSITIONS.get(name, len(args)) :], kwargs.get("cq_id"), kwargs.get("queue_id")]
    return next(({"cq_id": queue} for queue in given if queue is not None), {})


def _spoilt(values: Any) -> Any:
    """Each element moves on by one place and changes. An index stays among those that the model can take."""
    if hasattr(values, "new_tensor"):
        return values.new_tensor(_spoilt(_array(values)))
    if not isinstance(values, np.ndarray):  # A list or a number.
        return _spoilt(np.array(values)).tolist()
    moved, wrong = np.roll(values, 1), values.copy()
    wrong[...] = 1 - 2 * moved if values.dtype.kind == "f" else np.where(moved == values, values ^ 1, moved)
    return wrong


def _array(values: Any) -> NDArray[np.number]:
    """numpy has no bfloat16, and float32 holds each of its values."""
    return np.array((values.float() if values.is_floating_point() else values).numpy(), order="C")
