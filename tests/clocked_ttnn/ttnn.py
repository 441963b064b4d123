"""Just enough of ttnn to check tables against, in numpy and with a clock whose times are known.

`softmax` does what its `program_config` says, which is a dict: `us`, `gain`, `noise`, `fill`, `mishap`, and
`marks`, by which two calls can be wrong only together. Opening the device takes a second by that clock.
"""

import os
import random
import time
from types import SimpleNamespace

import numpy as np

state = SimpleNamespace(seconds=0.0, queued=0.0, capture=None, traces=[], resident=False, marks=[])
time.perf_counter = lambda: state.seconds
DEVICE = SimpleNamespace(
    arch=lambda: "Arch.BLACKHOLE", compute_with_storage_grid_size=lambda: SimpleNamespace(x=12, y=10)
)


class Tensor:
    layout, dtype = "Layout.ROW_MAJOR", "DataType.FLOAT32"
    tile = SimpleNamespace(tile_shape=[32, 32], transpose_of_faces=False)

    def __init__(self, data, on=DEVICE):
        self.data, self._on = np.array(data), on
        self.shape = self.padded_shape = self.data.shape

    def device(self):
        return self._on

    def memory_config(self):
        return "dram"

    def cpu(self):
        return Tensor(self.data, None)

    def to_numpy(self):
        return self.data.copy()


class Operation:
    python_fully_qualified_name = "ttnn.softmax"

    def __call__(self, x, **keywords):
        config = keywords.get("program_config", {})
        if config.get("mishap") == "large" and state.resident:
            raise RuntimeError("TT_THROW info: Statically allocated circular buffers clash with L1 buffers")
        if config.get("mishap") == "hang":
            time.sleep(600)
        if config.get("mishap") == "crash":
            os._exit(9)
        clashes = any(mark in state.marks for mark in config.get("marks", ()))
        state.marks += config.get("marks", ())
        noise = config.get("noise", 0) * np.sin(np.arange(x.data.size) * keywords["dim"]).reshape(x.shape)
        values = x.data * config.get("gain", 1) + noise + clashes
        out = Tensor(np.zeros(x.shape, np.float32))
        work = (out, config.get("fill", values), config.get("us", 100))
        state.capture.append(work) if state.capture is not None else _do(*work)
        return out


def _do(out, values, us):
    out.data[...] = values
    state.queued += us * 1e-6 * random.gauss(1, 0.01)


softmax = Operation()


def open_device(device_id):
    state.seconds += 1 + random.random()
    return DEVICE


def synchronize_device(device):
    state.seconds, state.queued = state.seconds + state.queued, 0.0


def get_device_tensors(tensor):
    return [tensor]


def from_device(tensor):
    return tensor.cpu()


def to_torch(tensor):
    assert state.capture is None
    return (from_device(tensor) if tensor.device() else tensor).to_numpy()


def begin_trace_capture(device):
    state.capture = []
    state.traces.append(state.capture)
    return len(state.traces) - 1


def end_trace_capture(device, trace):
    state.capture = None


def execute_trace(device, trace):
    for work in state.traces[trace]:
        _do(*work)
