"""Times what an exported table's `tuned` adds to a call, with real ttnn tensors on the mock device.

    python -m benchmarks.lookup

The op itself is replaced by a function that does nothing, so only the lookup and the patch are timed.
The table has 500 other entries. Exits with 1 if the median of nine runs of 1,000 calls is over 50
microseconds of CPU a call.
"""

from __future__ import annotations

import functools
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

from autotune.device.environment import environment

TARGET_US = 50
OTHER_ENTRIES = 500


def calls(ttnn: Any, device: Any) -> dict[str, dict[str, Any]]:
    def tensor(*shape: int, memory: Any = ttnn.DRAM_MEMORY_CONFIG) -> Any:
        return ttnn.allocate_tensor_on_device(
            ttnn.Shape(shape), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, memory
        )

    sharded = ttnn.create_sharded_memory_config((64, 128), ttnn.CoreGrid(x=2, y=2), ttnn.ShardStrategy.BLOCK)
    compute = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi2)
    gelu = ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 1.0)
    blocks = dict.fromkeys(("in0_block_w", "out_subblock_h", "out_subblock_w", "per_core_M", "per_core_N"), 1)
    sizes = dict.fromkeys(("in_channels", "out_channels", "batch_size", "input_height", "input_width"), 8)
    return {
        "softmax": {"input_tensor": tensor(1, 2, 64, 128), "dim": -1},
        "linear": {
            "input_tensor_a": tensor(1, 1, 64, 128, memory=sharded),
            "input_tensor_b": tensor(128, 128),
            "bias": tensor(1, 128),
            "memory_config": sharded,
            "compute_kernel_config": compute,
            "program_config": ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
                compute_with_storage_grid_size=(2, 2), transpose_mcast=False, fused_activation=gelu, **blocks
            ),
        },
        "conv2d": {
            "input_tensor": tensor(1, 1, 64, 128, memory=sharded),
            "weight_tensor": tensor(1, 1, 1152, 128),
            "bias_tensor": tensor(1, 1, 1, 128),
            "device": device,
            **sizes,
            **dict.fromkeys(("kernel_size", "stride", "padding"), (3, 3)),
            "conv_config": ttnn.Conv2dConfig(activation=gelu),
            "compute_config": compute,
        },
    }


def measure() -> bool:
    import ttnn

    from autotune.lookup import chip_of, key_of
    from autotune.serving import Server

    device, met = ttnn.open_device(device_id=0), True
    for name, arguments in calls(ttnn, device).items():

        def op(**keywords: Any) -> Any:
            return keywords.get("patched")

        vars(op)["python_fully_qualified_name"] = f"ttnn.{name}"
        arch, grid = chip_of(arguments)
        entries = [
            {
                "grid": grid,
                "provenance": {"arch": arch, "latency_source": "measured"},
                "call": [{"key": key_of(name, {**arguments, "other": other}), "positional": []}],
                "baseline": {"recipe": {"keywords": {}}},
                "drop_in": {"recipe": {"keywords": {"patched": True}}},
            }
            for other in (*range(OTHER_ENTRIES), None)
        ]
        call = functools.partial(Server(ttnn, entries).tuned(op), **arguments)
        start = time.process_time()
        assert call()
        first = (time.process_time() - start) * 1e6
        runs = sorted(timeit.repeat(call, timer=time.process_time, number=1000, repeat=9))
        median, least = runs[4] * 1e3, runs[0] * 1e3
        print(
            f"\nLOOKUP {name}: median {median:.1f} us a call, least {least:.1f}; the first call {first:.0f}"
        )
        met = met and median <= TARGET_US
    return met


def main() -> None:
    if sys.argv[1:] == ["--on-device"]:
        sys.exit(not measure())
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-m", "benchmarks.lookup", "--on-device"]
        done = subprocess.run(words, env=environment("mock", Path(folder)), capture_output=True, text=True)
    lines = [line.removeprefix("LOOKUP ") for line in done.stdout.splitlines() if line.startswith("LOOKUP ")]
    print("\n".join(lines) or done.stderr[-2000:])
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
