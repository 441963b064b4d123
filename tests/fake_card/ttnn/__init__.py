"""Enough of ttnn to stand for a card under a study or a model, with a clock whose times are known.

`launch` is what a test's variant calls in place of an op. Files in `AUTOTUNE_HOST_ROOT` steer card N:

    broken-N     it adds wrongly
    wedged-N     its firmware does not start
    away-N       it is not found, for as many seconds after the file was written as the file says
    held-N       another job has its lock, likewise
    slowdown-N   holds a factor for all of its times

Each opening adds its options to the file `openings`. A tensor's `data` is a torch tensor, or a numpy array
if it was made from one, so that a model that needs no torch starts quickly.

Some tests run this file with `exec` and add ops of their own, so it stays one file.
"""

import enum
import functools
import importlib
import itertools
import json
import os
import random
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np

__version__ = os.environ.get("FAKE_TTNN_VERSION", "0.0.fake")

HOST = Path(os.environ["AUTOTUNE_HOST_ROOT"])
NODES = sorted((node.name for node in HOST.glob("dev/tenstorrent/*")), key=int)
VISIBLE = os.environ.get("TT_VISIBLE_DEVICES", "0").split(",")[0]
CARD = dict(enumerate(NODES)).get(int(VISIBLE), VISIBLE)  # an integer is the Nth card that is present
NOISE = float(os.environ.get("FAKE_NOISE", "0"))

Arch = enum.Enum("Arch", "BLACKHOLE WORMHOLE_B0")
BufferType = enum.Enum("BufferType", "DRAM L1 L1_SMALL")
DataType = enum.Enum("DataType", "BFLOAT16 BFLOAT8_B BFLOAT4_B FLOAT32 INT32 UINT32")
DispatchCoreAxis = enum.Enum("DispatchCoreAxis", "ROW COL")
DispatchCoreType = enum.Enum("DispatchCoreType", "WORKER ETH")
Layout = enum.Enum("Layout", "TILE ROW_MAJOR")
MathFidelity = enum.Enum("MathFidelity", "LoFi HiFi2 HiFi3 HiFi4")
RunMode = enum.Enum("RunMode", "NORMAL NO_DISPATCH")
TensorMemoryLayout = enum.Enum("TensorMemoryLayout", "INTERLEAVED")
UnaryOpType = enum.Enum("UnaryOpType", "GELU RELU SILU")
bfloat16, bfloat8_b, bfloat4_b, float32, int32, uint32 = DataType
TILE_LAYOUT, ROW_MAJOR_LAYOUT = Layout
CONFIG = SimpleNamespace(enable_logging=False, enable_fast_runtime_mode=True)

state = SimpleNamespace(seconds=0.0, queued=0.0, capture=None, screening=False, graph=None, traces={})
state.trace_region, state.overflowed, state.l1_small = 0, False, 0
state.trace_bytes = 0  # what a variant's traces need of the trace region
state.l1_bytes = 0  # what a model holds of each core's L1, beside its tensors
_in_l1 = weakref.WeakSet()
_ids = itertools.count(1)
_noise = random.Random(0)
time.perf_counter = lambda: state.seconds


class _LazyTorch:
    def __getattr__(self, name):
        return getattr(importlib.import_module("torch"), name)


torch = _LazyTorch()


# Configs


class Struct(SimpleNamespace):
    def __repr__(self):
        return f"{type(self).__name__}({','.join(f'{name}={item}' for name, item in vars(self).items())})"


class CoreGrid(Struct):
    pass


class CoreCoord(Struct):
    def __init__(self, x, y):
        super().__init__(x=x, y=y)

    def __repr__(self):
        return f"{self.x}-{self.y}"


class UnaryWithParam(Struct):
    def __init__(self, op_type, *params):
        super().__init__(op_type=op_type, params=list(params))


class WormholeComputeKernelConfig(Struct):
    pass


class MemoryConfig(Struct):
    def __init__(self, memory_layout=TensorMemoryLayout.INTERLEAVED, buffer_type=BufferType.DRAM):
        super().__init__(memory_layout=memory_layout, buffer_type=buffer_type, shard_spec=None)

    def is_sharded(self):
        return False


DRAM_MEMORY_CONFIG, L1_MEMORY_CONFIG = MemoryConfig(), MemoryConfig(buffer_type=BufferType.L1)


def __getattr__(name):
    """Any program config exists, and takes any members."""
    if not name.endswith("ProgramConfig"):
        raise AttributeError(name)
    return globals().setdefault(name, type(name, (Struct,), {}))


# Tensors


class _AsTorch(np.ndarray):
    """What reading a numpy tensor gives: the few methods of torch's that a reader needs."""

    def float(self):
        return self.astype(np.float32)

    def is_floating_point(self):
        return self.dtype.kind == "f"

    def numpy(self):
        return np.asarray(self)


def _held(data, dtype):
    """A copy of the values, as a tensor of this type holds them. numpy has no bfloat16 to round to."""
    kind = "int32" if "INT" in dtype.name else "float32"
    if bits := {bfloat8_b: 7, bfloat4_b: 3}.get(dtype):  # Each value keeps an exponent of its own.
        mantissa, exponent = (np if isinstance(data, np.ndarray) else torch).frexp(data * 1.0)
        data = (mantissa * 2**bits).round() * 2.0 ** (exponent - bits)
    if isinstance(data, np.ndarray):
        return np.array(data, kind)
    return data.to(torch.bfloat16 if "BFLOAT" in dtype.name else getattr(torch, kind), copy=True)


class Tensor:
    """It is on the host if `memory` is None."""

    tile = SimpleNamespace(tile_shape=[32, 32], transpose_of_faces=False)

    def __init__(self, data, dtype=bfloat16, layout=TILE_LAYOUT, memory=DRAM_MEMORY_CONFIG):
        self.data, self.dtype, self.layout = _held(data, dtype), dtype, layout
        self.shape = self.padded_shape = data.shape
        self._memory, self._address = memory, next(_ids)
        self.tensor_id = self._address
        self.spec = SimpleNamespace(memory_config=self.memory_config())
        if memory == L1_MEMORY_CONFIG:
            _in_l1.add(self)

    def device(self):
        return DEVICE if self._memory else None

    def memory_config(self):
        return self._memory or DRAM_MEMORY_CONFIG

    def is_allocated(self):
        return True

    def buffer_address(self):
        return self._address

    def cpu(self, blocking=True, cq_id=None):
        if self._memory and state.capture is not None:
            os.abort()  # so that no caller can catch a read inside a trace capture
        return Tensor(self.data, self.dtype, self.layout, None)

    def to_torch(self):
        values = _held(self.data, self.dtype)
        return values.view(_AsTorch) if isinstance(values, np.ndarray) else values

    def to_numpy(self):
        values = self.to_torch()
        return (values.float() if values.is_floating_point() else values).numpy()


def from_torch(tensor, dtype=bfloat16, layout=ROW_MAJOR_LAYOUT, device=None, memory_config=None):
    return Tensor(tensor, dtype, layout, device and (memory_config or DRAM_MEMORY_CONFIG))


def tiled(*shape, value=1.0, dtype=bfloat16, memory=DRAM_MEMORY_CONFIG):
    """Not one of ttnn's names: a tensor on the device, made without torch."""
    return Tensor(np.full(shape, value), dtype, TILE_LAYOUT, memory)


def to_device(tensor, device, memory_config=DRAM_MEMORY_CONFIG):
    return Tensor(tensor.data, tensor.dtype, tensor.layout, memory_config)


def to_dtype(tensor, dtype):
    return Tensor(tensor.data, dtype, tensor.layout, None)


def allocate_tensor_on_device(spec, device):
    return None


def get_device_tensors(tensor):
    return [tensor]


def from_device(tensor, blocking=True, queue_id=None):
    return tensor.cpu(blocking, queue_id)


def to_torch(tensor, cq_id=None):
    return (from_device(tensor, queue_id=cq_id) if tensor.device() else tensor).to_torch()


def copy_host_to_device_tensor(source, target):
    _enqueue(lambda: _write(target, source.data))


def _write(tensor, values):
    tensor.data[...] = values


# Ops


def launch(compute, like, us=0.0, shape=None, pure=False, **options):
    """An op that takes `us` and writes `compute()` to a new tensor, now or whenever its trace is replayed.

    A `pure` one has no other effect, so it computes nothing in the thousands of replays that only time it.
    """
    zeros = np.zeros if isinstance(like.data, np.ndarray) else torch.zeros
    out = Tensor(zeros(shape or like.shape), **options)
    if state.graph is not None:
        state.graph.append({"node_type": "function_start", "params": {"name": "FakeDeviceOperation"}})
    written = weakref.ref(out.data)  # A trace keeps no tensor alive.

    def work():
        if (data := written()) is not None:
            data[...] = compute()
        elif not pure:
            compute()

    _enqueue(work, us)
    return out


def _enqueue(work, us=0.0):
    if state.capture is not None:
        state.capture.append((work, us))
    elif not state.screening:
        work()
        state.queued += us * 1e-6


decorators = SimpleNamespace(REGISTERED_OPERATIONS=[])


class Operation:
    """Makes a function one of ttnn's native ops."""

    is_cpp_operation = True

    def __init__(self, function):
        functools.update_wrapper(self, function)
        self.python_fully_qualified_name = f"ttnn.{function.__name__}"
        decorators.REGISTERED_OPERATIONS.append(self)

    def __call__(self, *args, **keywords):
        return self.__wrapped__(*args, **keywords)


@Operation
def copy(source, target):
    _enqueue(lambda: _write(target, source.data))


@Operation
def add(a, b):
    return launch(lambda: a.data + b.data + (HOST / f"broken-{CARD}").exists(), a, pure=True)


CLASH = "TT_THROW info: Statically allocated circular buffers clash with L1 buffers"
MATMUL_US = float(os.environ.get("FAKE_MATMUL_US", "0"))  # for each byte of an element of the weights
BYTES = {bfloat8_b: 1, bfloat4_b: 0.5}
state.matmuls = []  # the keywords of each that ran
state.refuse = lambda keywords: False  # whether a matmul with these keywords does not fit


def _multiply(a, b, keywords):
    if state.refuse(keywords):
        raise RuntimeError(CLASH)
    state.matmuls.append(keywords)
    weights = b.data.swapaxes(-1, -2) if keywords.get("transpose_b") else b.data
    shape = *a.shape[:-1], weights.shape[-1]
    return launch(lambda: a.data @ weights, a, MATMUL_US * BYTES.get(b.dtype, 2), shape, pure=True)


@Operation
def linear(input_tensor_a, input_tensor_b, **keywords):
    return _multiply(input_tensor_a, input_tensor_b, keywords)


@Operation
def matmul(input_tensor_a, input_tensor_b, **keywords):
    return _multiply(input_tensor_a, input_tensor_b, keywords)


COST = {"LoFi": 1, "HiFi2": 2, "HiFi3": 3, "HiFi4": 4}
ERROR = {"LoFi": 0.04, "HiFi2": 0.01, "HiFi3": 0.01, "HiFi4": 0.0}
state.crowded = False  # which only a model sets


@Operation
def scale(x, *, factor, cores=1, compute_kernel_config):
    """Faster on more cores and at a lower fidelity. On four cores it is wrong while `state.crowded`."""
    fidelity = compute_kernel_config.math_fidelity.name
    ripple = 1 + ERROR[fidelity] * torch.arange(x.data.numel()).sin().reshape(x.shape)
    wrong = state.crowded and cores == 4
    us = 40 * COST[fidelity] / cores
    return launch(lambda: x.data.float() * factor * ripple + 9 * wrong, x, us, pure=True)


# The device

L1_BYTES = 1_461_376
_arch, *_grid = os.environ.get("FAKE_CHIP", "BLACKHOLE 12 10").split()
DEVICE = SimpleNamespace(
    arch=lambda: Arch[_arch],
    compute_with_storage_grid_size=lambda: CoreCoord(*map(int, _grid)),
    clear_program_cache=lambda: None,
)


def lasts(mishap, card=CARD):
    file = HOST / f"{mishap}-{card}"
    return file.exists() and time.time() < file.stat().st_mtime + float(file.read_text() or 0)


def DispatchCoreConfig(type=None, axis=None):
    type = type or DispatchCoreType[os.environ.get("FAKE_DISPATCH", "WORKER")]
    return SimpleNamespace(type=type, axis=axis or DispatchCoreAxis.COL)


def open_device(device_id, trace_region_size=0, dispatch_core_config=None, l1_small_size=0):
    if lasts("held"):
        print(f"Waiting for lock 'CHIP_IN_USE_{CARD}_PCIe' which is currently held by thread TID: 1, PID: 1")
    while lasts("held"):
        time.sleep(0.1)
    if (HOST / f"wedged-{CARD}").exists():
        raise RuntimeError(
            "TT_THROW\ninfo:\nDevice 0 init: failed to initialize FW! Try resetting the board."
        )
    if lasts("away") or not (HOST / "dev/tenstorrent" / CARD).exists():
        raise RuntimeError(
            "TT_FATAL @ cluster.cpp:1: false\ninfo:\nNo chips detected in the cluster\nbacktrace:\n"
        )
    state.trace_region, state.overflowed, state.l1_small = trace_region_size, False, l1_small_size
    opening = {
        "card": CARD,
        "dispatch": (dispatch_core_config or DispatchCoreConfig()).type.name,
        "axis": (dispatch_core_config or DispatchCoreConfig()).axis.name,
        "trace_region_size": trace_region_size,
        "l1_small_size": l1_small_size,
        "mesh": os.environ.get("TT_MESH_GRAPH_DESC_PATH"),
    }
    with (HOST / "openings").open("a") as file:
        print(json.dumps(opening), file=file)
    return DEVICE


def close_device(device):
    assert state.capture is None and not state.traces, "a trace was left open"


def get_memory_view(device, buffer_type):
    """L1 fills downwards, and each tensor in it takes a tile of every bank."""
    small = buffer_type is BufferType.L1_SMALL
    total = state.l1_small if small else L1_BYTES - state.l1_small
    used = 0 if small else state.l1_bytes + 2048 * len(_in_l1)
    blocks = [{"allocated": "no", "address": "0"}, {"allocated": "yes", "address": str(total - used)}]
    return SimpleNamespace(
        total_bytes_per_bank=total, total_bytes_allocated_per_bank=used, block_table=blocks[: 1 + bool(used)]
    )


def synchronize_device(device, cq_id=None):
    slowdown = HOST / f"slowdown-{CARD}"
    factor = float(slowdown.read_text()) if slowdown.exists() else 1.0
    state.seconds += state.queued * factor * _noise.lognormvariate(0, NOISE)
    state.queued = 0.0


def begin_trace_capture(device, cq_id=0):
    trace = next(_ids)
    state.capture = state.traces[trace] = []
    return trace


def end_trace_capture(device, trace, cq_id=0):
    state.capture = None
    state.overflowed |= state.trace_bytes > state.trace_region  # which spoils every later trace
    ops = sum(us > 0 for _, us in state.traces[trace])
    if state.overflowed or ops > int(os.environ.get("FAKE_TRACE_OPS", "1000")):
        raise RuntimeError(
            "TT_FATAL\ninfo:\nCreating trace buffers of size 9B, but only 1B is allocated for trace region"
        )


def execute_trace(device, trace, cq_id=0, blocking=False):
    for work, us in state.traces[trace]:
        _enqueue(work, us)


def release_trace(device, trace):
    del state.traces[trace]


def _begin_graph_capture(mode):
    state.graph, state.screening = [], mode is RunMode.NO_DISPATCH


def _end_graph_capture():
    nodes, state.graph, state.screening = state.graph, None, False
    return nodes


cluster = SimpleNamespace(serialize_cluster_descriptor=lambda: os.devnull)
graph = SimpleNamespace(
    RunMode=RunMode,
    begin_graph_capture=_begin_graph_capture,
    end_graph_capture=_end_graph_capture,
    is_graph_capture_active=lambda: state.graph is not None,
    extract_resource_usage_per_core=lambda graph: SimpleNamespace(peak_cb=0),
)
_ttnn = SimpleNamespace(graph=graph, device=SimpleNamespace(DEFAULT_WORKER_L1_SIZE=0))
