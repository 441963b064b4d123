"""Times what an exported table's `install` adds to a call, with real ttnn tensors on the mock device.

    python -m benchmarks.lookup

The native function behind each op is replaced by one that does nothing. The table has 500 entries, of
which only the last for each function matches. Exits with 1 if the median of nine runs of 1,000 calls adds
over 5 microseconds of CPU to a function that has no entry, or over 30 to one that has.
"""

from __future__ import annotations

import functools
import operator
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from autotune.device.environment import environment
from autotune.lookup import chip_of, key_of, meaning, plain
from autotune.recipe import const
from autotune.serving import Server, unabridged

TARGET_US, TARGET_WITHOUT_AN_ENTRY_US = 30, 5
ENTRIES = 500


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
        "matmul": {"input_tensor_a": tensor(64, 128), "input_tensor_b": tensor(128, 128)},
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


def median_us(call: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(call, timer=time.process_time, number=1000, repeat=9)) * 1e3


def placement(softmax: dict[str, Any]) -> Any:
    """An entry that keeps the result of this softmax in L1, and so stands around every op."""
    (arch, grid), keywords = chip_of(softmax), {"memory_config": const("L1_MEMORY_CONFIG")}
    call = plain(key_of("softmax", softmax))
    rule = {"call": call, "positional": [*softmax], "keywords": keywords, "placed": True}
    drop_in = {"rewrite": {}, "recipe": {"placement": [rule]}}
    return unabridged("placement", grid, [], {"arch": arch, "latency_source": "measured"}, drop_in=drop_in)


def measure() -> bool:
    import ttnn

    tuned, entries = calls(ttnn, ttnn.open_device(device_id=0)), []
    for name, arguments in tuned.items():
        arch, grid = chip_of(arguments)
        for other in (*range(1, ENTRIES // len(tuned)), None):
            given = meaning(key_of(name, {**arguments, "other": other}))
            values = {argument: [value] for argument, value in given.items()}
            pattern = {"function": name, "positional": [*arguments][:2], "arguments": values}
            facts, drop_in = (
                {"arch": arch, "latency_source": "measured"},
                {"rewrite": {"keywords": {"set": 1}}},
            )
            entries.append(unabridged(name, grid, [], facts, patterns=[pattern], drop_in=drop_in))
    x, w = tuned["matmul"].values()
    timed = {name: functools.partial(getattr(ttnn, name), **arguments) for name, arguments in tuned.items()}
    timed |= {"matmul": functools.partial(operator.matmul, x, w), "add": functools.partial(ttnn.add, x, x)}
    for name in timed:
        getattr(ttnn, name).function = lambda *args, **keywords: "set" in keywords
    met = True
    for name, call in timed.items():
        before = median_us(call)
        with Server(ttnn, entries).install():
            start = time.process_time()
            assert call() == (name in tuned)
            first = (time.process_time() - start) * 1e6
            added = median_us(call) - before
        print(f"\nLOOKUP {name}: adds {added:.1f} us a call; the first call takes {first:.0f}")
        met &= added <= (TARGET_US if name in tuned else TARGET_WITHOUT_AN_ENTRY_US)
    for name in ("softmax", "add"):
        before = median_us(timed[name])
        with Server(ttnn, [*entries, placement(tuned["softmax"])]).install():
            print(f"\nLOOKUP {name}, with a placement: adds {median_us(timed[name]) - before:.1f} us a call")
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
