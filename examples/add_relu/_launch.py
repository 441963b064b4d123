"""The host side of `kernel.cpp`, as a model would hold it. It knows nothing of the tuner."""

import math
from pathlib import Path
from typing import Any

import ttnn

SOURCE = Path(__file__).with_name("kernel.cpp").read_text()
TILE_BYTES = 2048


def add_relu(a: Any, b: Any, batch: int, strided: bool, depth: int) -> Any:
    """`relu(a + b)` for interleaved bfloat16 tiles. Each circular buffer holds `depth` batches of tiles."""
    device = a.device()
    out = ttnn.allocate_tensor_on_device(a.spec, device)
    grid = device.compute_with_storage_grid_size()
    batches = math.prod(a.padded_shape) // (32 * 32 * batch)
    count = min(batches, grid.x * grid.y)
    cores = ttnn.num_cores_to_corerangeset(count, grid, row_wise=True)

    arguments = ttnn.RuntimeArgs()
    addresses = [tensor.buffer_address() for tensor in (a, b, out)]
    for core in range(count):
        arguments[core % grid.x][core // grid.x] = [core, count, batches, *addresses]
    layouts = [
        word for tensor in (a, b, out) for word in ttnn.TensorAccessorArgs(tensor).get_compile_time_args()
    ]
    roles = {
        "READER": ttnn.ReaderConfigDescriptor(),
        "COMPUTE": ttnn.ComputeConfigDescriptor(),
        "WRITER": ttnn.WriterConfigDescriptor(),
    }
    kernels = [
        ttnn.KernelDescriptor(
            kernel_source=SOURCE,
            source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
            core_ranges=cores,
            compile_time_args=layouts,
            defines=[(f"ROLE_{role}", "1"), ("BATCH", str(batch)), ("STRIDED", str(int(strided)))],
            runtime_args=arguments,
            config=config,
        )
        for role, config in roles.items()
    ]
    buffers = [
        ttnn.CBDescriptor(
            total_size=depth * batch * TILE_BYTES,
            core_ranges=cores,
            format_descriptors=[ttnn.CBFormatDescriptor(index, ttnn.bfloat16, TILE_BYTES)],
        )
        for index in range(3)
    ]
    return ttnn.generic_op([a, b, out], ttnn.ProgramDescriptor(kernels=kernels, semaphores=[], cbs=buffers))
