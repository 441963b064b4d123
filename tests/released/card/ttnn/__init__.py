"""Just enough of ttnn to stand for a card in tests of the supervisor, with a clock whose times are known.

Files in `AUTOTUNE_HOST_ROOT` steer it: `broken-N` makes card N add wrongly, and `slowdown-N` holds a
factor for all of its times. `launch` is what a test's variant calls in place of an op.
"""

import enum
import itertools
import os
import random
import time
from pathlib import Path
from types import SimpleNamespace

import torch

__version__ = os.environ.get("FAKE_TTNN_VERSION", "0.0.fake")

HOST = Path(os.environ["AUTOTUNE_HOST_ROOT"])
CARD = os.environ.get("TT_VISIBLE_DEVICES", "0")
NOISE = float(os.environ.get("FAKE_NOISE", "0"))

bfloat16, float32 = enum.Enum("DataType", "BFLOAT16 FLOAT32")
TILE_LAYOUT, ROW_MAJOR_LAYOUT = enum.Enum("Layout", "TILE ROW_MAJOR")
DRAM_MEMORY_CONFIG, L1_MEMORY_CONFIG = (
    SimpleNamespace(buffer_type=kind, is_sharded=lambda: False) for kind in enum.Enum("BufferType", "DRAM L1")
)

state = SimpleNamespace(seconds=0.0, queued=0.0, capture=None, screening=False, traces={})
_ids = itertools.count(1)
_noise = random.Random(0)
time.perf_counter = lambda: state.seconds


class Tensor:
    def __init__(self, data, dtype=bfloat16, layout=TILE_LAYOUT, memory=DRAM_MEMORY_CONFIG):
        self.data = data.to(torch.bfloat16 if dtype is bfloat16 else torch.float32).clone()
        self.dtype, self.layout, self.shape = dtype, layout, data.shape
        self._memory, self._address = memory, next(_ids)
        self.spec = SimpleNamespace(memory_config=memory)

    def memory_config(self):
        return self._memory

    def buffer_address(self):
        return self._address


def launch(compute, like, us=0.0, **options):
    """An op that takes `us` and writes `compute()` to a new tensor, now or whenever its trace is replayed."""
    out = Tensor(torch.zeros(like.shape), **options)
    _enqueue(lambda: out.data.copy_(compute()), us)
    return out


def _enqueue(work, us=0.0):
    if state.capture is not None:
        state.capture.append((work, us))
    elif not state.screening:
        work()
        state.queued += us * 1e-6


def DispatchCoreConfig(type=SimpleNamespace(name="WORKER")):
    return SimpleNamespace(type=type, axis=None)


def open_device(device_id, trace_region_size, dispatch_core_config):
    if not (HOST / "dev/tenstorrent" / CARD).exists():
        raise RuntimeError(
            "TT_FATAL @ cluster.cpp:1: false\ninfo:\nNo chips detected in the cluster\nbacktrace:\n"
        )
    return SimpleNamespace(
        arch=lambda: SimpleNamespace(name="BLACKHOLE"),
        compute_with_storage_grid_size=lambda: SimpleNamespace(x=12, y=10),
        clear_program_cache=lambda: None,
    )


def close_device(device):
    assert state.capture is None and not state.traces, "a trace was left open"


def from_torch(tensor, dtype, layout, device=None):
    return Tensor(tensor, dtype, layout)


def to_device(tensor, device, memory_config):
    return Tensor(tensor.data, tensor.dtype, tensor.layout, memory_config)


def allocate_tensor_on_device(spec, device):
    return None


def to_torch(tensor):
    return tensor.data.clone()


def copy(source, target):
    _enqueue(lambda: target.data.copy_(source.data))


copy_host_to_device_tensor = copy


def add(a, b):
    return launch(lambda: a.data + b.data + (HOST / f"broken-{CARD}").exists(), a)


def synchronize_device(device):
    slowdown = HOST / f"slowdown-{CARD}"
    factor = float(slowdown.read_text()) if slowdown.exists() else 1.0
    state.seconds += state.queued * factor * _noise.lognormvariate(0, NOISE)
    state.queued = 0.0


def begin_trace_capture(device, cq_id):
    trace = next(_ids)
    state.capture = state.traces[trace] = []
    return trace


def end_trace_capture(device, trace, cq_id):
    state.capture = None
    if sum(us > 0 for _, us in state.traces[trace]) > int(os.environ.get("FAKE_TRACE_OPS", "1000")):
        raise RuntimeError(
            "TT_FATAL\ninfo:\nCreating trace buffers of size 9B, but only 1B is allocated for trace region"
        )


def execute_trace(device, trace, cq_id, blocking):
    for work, us in state.traces[trace]:
        _enqueue(work, us)


def release_trace(device, trace):
    del state.traces[trace]


graph = SimpleNamespace(
    RunMode=SimpleNamespace(NO_DISPATCH=None),
    begin_graph_capture=lambda mode: setattr(state, "screening", True),
    end_graph_capture=lambda: setattr(state, "screening", False),
    extract_resource_usage_per_core=lambda graph: SimpleNamespace(peak_cb=0),
)
