"""The fake card, with what it takes to record a model's calls, and one op to tune.

`scale` is faster on more cores and at a lower fidelity. On four cores it is wrong while `state.crowded`,
which only a model sets.
"""

# ruff: noqa: F821
import enum
from pathlib import Path
from types import SimpleNamespace

import torch

exec((Path(__file__).parents[1] / "fake_card/ttnn/__init__.py").read_text())

MathFidelity = enum.Enum("MathFidelity", "LoFi HiFi2 HiFi3 HiFi4")
COST = {"LoFi": 1, "HiFi2": 2, "HiFi3": 3, "HiFi4": 4}
ERROR = {"LoFi": 0.04, "HiFi2": 0.01, "HiFi3": 0.01, "HiFi4": 0.0}
state.crowded = False


class WormholeComputeKernelConfig(SimpleNamespace):
    pass


class MemoryConfig(SimpleNamespace):
    def is_sharded(self):
        return False


DRAM_MEMORY_CONFIG, L1_MEMORY_CONFIG = (MemoryConfig(buffer_type=kind) for kind in BufferType)
DEVICE = SimpleNamespace(
    arch=lambda: "Arch.BLACKHOLE", compute_with_storage_grid_size=lambda: SimpleNamespace(x=12, y=10)
)


class Tensor(Tensor):
    tile = SimpleNamespace(tile_shape=[32, 32], transpose_of_faces=False)

    def __init__(self, data, dtype=bfloat16, layout=TILE_LAYOUT, memory=DRAM_MEMORY_CONFIG):
        super().__init__(data, dtype, layout, memory)
        self.padded_shape = self.shape

    def device(self):
        return DEVICE

    def is_allocated(self):
        return True


class Scale:
    python_fully_qualified_name = "ttnn.scale"

    def __call__(self, x, *, factor, cores=1, compute_kernel_config):
        fidelity = compute_kernel_config.math_fidelity.name
        ripple = 1 + ERROR[fidelity] * torch.arange(x.data.numel()).sin().reshape(x.shape)
        wrong = state.crowded and cores == 4
        return launch(lambda: x.data.float() * factor * ripple + 9 * wrong, x, us=40 * COST[fidelity] / cores)


scale = Scale()


def get_device_tensors(tensor):
    return [tensor]
