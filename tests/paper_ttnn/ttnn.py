"""Just enough of ttnn for a script to call `linear`, printing its objects as ttnn does. It starts quickly."""

import os
from types import SimpleNamespace

RAN = []  # the keywords of each call that reached the op
state = SimpleNamespace(tracing=False, l1_bytes=0, refuse=lambda keywords: False)
BufferType = SimpleNamespace(L1="L1")
MathFidelity = SimpleNamespace(
    **{name: f"MathFidelity.{name}" for name in ("LoFi", "HiFi2", "HiFi3", "HiFi4")}
)
UnaryOpType = SimpleNamespace(GELU="UnaryOpType::GELU")
WormholeComputeKernelConfig = SimpleNamespace


class Struct(SimpleNamespace):
    def __repr__(self):
        return f"{type(self).__name__}({','.join(f'{name}={item}' for name, item in vars(self).items())})"


class CoreCoord(Struct):
    def __init__(self, x, y):
        super().__init__(x=x, y=y)

    def __repr__(self):
        return f"{self.x}-{self.y}"


def UnaryWithParam(op_type, *params):
    return f"UnaryWithParam(op_type={op_type}, params={list(params)})"


def __getattr__(name):
    if not name.endswith(("ProgramConfig", "CoreGrid")):
        raise AttributeError(name)
    return type(name, (Struct,), {})


class Tensor:
    layout, tile = "Layout.TILE", SimpleNamespace(tile_shape=[32, 32], transpose_of_faces=False)

    def __init__(self, *shape, dtype="BFLOAT16", buffer="DRAM", value=1.0):
        self.shape = self.padded_shape = shape
        self.dtype, self.buffer, self.value = f"DataType.{dtype}", buffer, value

    def memory_config(self):
        layout = "TensorMemoryLayout::INTERLEAVED"
        return f"MemoryConfig(memory_layout={layout},buffer_type=BufferType::{self.buffer})"

    def device(self):
        arch, x, y = os.environ.get("PAPER_CHIP", "BLACKHOLE 12 10").split()
        return SimpleNamespace(
            arch=lambda: f"Arch.{arch}", compute_with_storage_grid_size=lambda: CoreCoord(x, y)
        )


class Operation:
    python_fully_qualified_name = "ttnn.linear"

    def __call__(self, input_tensor_a, input_tensor_b, **keywords):
        if state.refuse(keywords):
            raise RuntimeError("TT_THROW info: Statically allocated circular buffers clash with L1 buffers")
        RAN.append(keywords)
        return Tensor(*input_tensor_a.shape[:-1], input_tensor_b.shape[-1])


linear, matmul = Operation(), Operation()


def begin_trace_capture(device):
    state.tracing = True


def end_trace_capture(device, trace):
    state.tracing = False


def get_device_tensors(tensor):
    return [tensor]


def to_torch(tensor):
    import numpy as np

    if state.tracing:
        os.abort()
    values = np.full(tensor.shape, tensor.value, np.float32)
    return SimpleNamespace(float=lambda: SimpleNamespace(numpy=lambda: values))


def get_memory_view(device, buffer):
    blocks = [
        {"allocated": "yes", "address": str(10**6 - state.l1_bytes)},
        {"allocated": "no", "address": "0"},
    ]
    return SimpleNamespace(total_bytes_per_bank=10**6, block_table=blocks)
