"""Holds `linear_space`'s constraints to ttnn's own checks, on the mock device.

For each shape it draws configs twice. Those from our lists must be accepted, fit L1 and give the
space's layout. The others are drawn from the ranges of ttnn's arguments, knowing none of our rules;
those that ttnn accepts should be offered.
"""

from __future__ import annotations

import json
import random
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import hardware
from autotune.lazy import torch, ttnn
from autotune.lookup import describe
from autotune.ops.linear import baseline_from, linear_of, linear_space
from autotune.ops.linear.problem import Linear
from autotune.ops.linear.rewriting import CLASSES
from autotune.space.memory import Memory
from autotune.space.params import Config, OnRequest, divisors
from autotune.space.pool import Candidate
from autotune.space.rules import list_variant
from autotune.space.task import Task

BF16 = {"weight_dtype": "bfloat16"}
L1 = {"in_memory": "l1", "out_memory": "l1"}
SHAPES: list[dict[str, Any]] = [
    {"m": 192, "k": 5120, "n": 1280, "bias": True, "gelu_before": True, **L1, "out_memory": "block"},
    {"m": 192, "k": 1280, "n": 4608, "bias": True, **L1},
    {"m": 192, "k": 1536, "n": 1280, "in_memory": "block", "out_memory": "block"},
    {"m": 64, "k": 256, "n": 256, "activation": "gelu", "bias": True},
    {"m": 1, "k": 1024, "n": 512, "bias": True, "in_memory": "width:8", "out_memory": "width:8"},
    {"m": 32, "k": 4096, "n": 4096, "activation": "silu"},
    {"m": 20, "k": 70, "n": 8, **BF16},
    {"m": 500, "k": 1000, "n": 333, "bias": True, "out_dtype": "bfloat8_b"},
    {"m": 1024, "k": 1024, "n": 1024, "in_dtype": "bfloat8_b", "weight_dtype": "bfloat4_b", **L1},
    {"m": 640, "k": 2048, "n": 768, "in_dtype": "float32", "weight_dtype": "float32", "out_dtype": "float32"},
    {"m": 3200, "k": 1792, "n": 576, "out_memory": "l1", "fp32_acc": False},
    {"m": 9600, "k": 256, "n": 256, **BF16},
    {"m": 1536, "k": 256, "n": 128, "in_memory": "height:24", "out_memory": "height:24"},
    {"m": 64, "k": 768, "n": 1536, "in_memory": "width:4x2", "out_memory": "width:4x3"},
    {"m": 256, "k": 512, "n": 512, "in_memory": "block:4x8:col", "out_memory": "block:4x8:col", "bias": True},
    {"m": 320, "k": 256, "n": 1024, "batch": 8, "activation": "relu", **BF16, **L1},
    {"m": 50, "k": 96, "n": 200, "batch": 3, "bias": True, "weight_memory": "l1"},
    {"m": 320, "k": 320, "n": 320, "batch": 16, "weight_batch": 16, **BF16, **L1},
    {"m": 192, "k": 96, "n": 192, "batch": 4, "weight_batch": 4, "out_dtype": "bfloat8_b"},
    {"m": 640, "k": 512, "n": 128, "weight_batch": 8},
    {"m": 96, "k": 8192, "n": 96, **BF16},
    {"m": 2048, "k": 32, "n": 2048, "bias": True, "out_memory": "block:8x8"},
]  # fmt: skip


class Mock:
    """One problem's operands on the mock device."""

    def __init__(self, device: Any, task: Task) -> None:
        self.device, self.task, self.op = device, task, linear_of(task.problem)
        op = self.op
        batch = (1, op.weight_batch) if op.weight_batch > 1 else ()
        host = Config(w=torch.zeros(*batch, op.k, op.n), bias=torch.zeros(1, 1, 1, op.n))
        held = ttnn.L1_MEMORY_CONFIG if op.weight_memory == "l1" else ttnn.DRAM_MEMORY_CONFIG
        self.inputs = Config(
            x=self._empty(op.in_shape, op.in_dtype, op.source.build(device, op.in_shape)),
            w=self._empty(host.w.shape, op.weight_dtype, held),
            bias=self._empty(host.bias.shape, "bfloat16", ttnn.DRAM_MEMORY_CONFIG) if op.bias else None,
            host=host,
        )
        self.resident = ttnn.get_memory_view(device, ttnn.BufferType.L1).total_bytes_allocated_per_bank

    def _empty(self, shape: Any, dtype: str, memory_config: Any) -> Any:
        return ttnn.empty(list(shape), getattr(ttnn, dtype), ttnn.TILE_LAYOUT, self.device, memory_config)

    def refusal(self, call: Callable[[], Any]) -> str | None:
        """Why ttnn cannot make this call and give the space's layout, if it cannot."""
        self.device.clear_program_cache()
        ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NO_DISPATCH)
        try:
            layout = str(Memory.of(describe(call().memory_config()), self.op.hw.grid_x))
        except RuntimeError as error:
            return str(error).partition("info:")[2].strip().partition("\n")[0] or str(error)[:200]
        finally:
            graph = ttnn.graph.end_graph_capture()
        needed = self.resident + ttnn.graph.extract_resource_usage_per_core(graph).peak_total
        if needed > self.op.hw.l1_bytes:
            return f"needs {needed} bytes of L1"
        return None if layout == str(self.op.target) else f"gives {layout}"

    def ours(self, candidate: Candidate) -> Callable[[], Any]:
        return self.task.variant(candidate.variant).setup(
            self.device, self.inputs, self.task.config(candidate)
        )

    def direct(self, drawn: dict[str, Any], fp32: bool, packer: bool) -> Callable[[], Any]:
        """The model's own call with this program config; none of the space's code is in it."""
        op, inputs = self.op, self.inputs
        arguments = {name: value for name, value in drawn.items() if name != "class"}
        arguments["compute_with_storage_grid_size"] = ttnn.CoreCoord(*drawn["compute_with_storage_grid_size"])
        config = getattr(ttnn, drawn["class"])(**arguments)
        shared = {
            "memory_config": op.target.build(self.device, op.out_shape),
            "dtype": getattr(ttnn, op.out_dtype),
            "compute_kernel_config": ttnn.WormholeComputeKernelConfig(
                math_fidelity=ttnn.MathFidelity.HiFi2, fp32_dest_acc_en=fp32, packer_l1_acc=packer
            ),
        }

        def call() -> Any:
            x = ttnn.gelu(inputs.x) if op.gelu_before else inputs.x
            if drawn["class"] == CLASSES["minimal"]:
                return ttnn.experimental.minimal_matmul(
                    x, inputs.w, bias_tensor=inputs.bias, config=config, **shared
                )
            return ttnn.linear(x, inputs.w, bias=inputs.bias, program_config=config, **shared)

        return call


def draw(rng: random.Random, op: Linear) -> dict[str, Any]:
    """A program config. Mostly its sizes divide each other, or ttnn would accept almost none."""

    def part(whole: int, most: int = 10**9) -> int:
        fitting = [size for size in divisors(whole) if size <= most]
        return rng.choice(fitting) if rng.random() < 0.95 else rng.randint(1, min(whole, most))

    def share(total: int, cores: int) -> int:
        return rng.choice([total, part(total), -(-total // rng.randint(1, cores)), rng.randint(1, total + 1)])

    hw = op.hw
    x, y = (rng.choice([side, rng.randint(1, side + 1)]) for side in (hw.grid_x, hw.grid_y))
    variant = rng.choice(["mcast2d", "mcast2d", "mcast1d_in0", "mcast1d_in1", "reuse", "minimal"])
    drawn: dict[str, Any] = {"class": CLASSES[variant], "compute_with_storage_grid_size": (x, y)}
    if variant == "minimal":
        sizes = {f"{side}_block_size": rng.randint(1, 16) for side in "MKN"}
        subblock = {
            "subblock_h": part(sizes["M_block_size"], 8),
            "subblock_w": part(sizes["N_block_size"], 8),
        }
        return {**drawn, **sizes, **subblock}
    fuse = rng.random() < 0.5
    rows = op.mt * (op.batch if fuse else 1)
    height, width = share(rows, x * y), share(op.nt, x * y)
    if op.target.sharded and rng.random() < 0.7:
        height, width = op.target.shard_tiles()
    drawn.update(in0_block_w=part(op.kt), per_core_M=height, per_core_N=width)
    if variant != "reuse":
        height, width = part(height), part(width)
        drawn.update(out_block_h=height, out_block_w=width, fuse_batch=fuse)
        if variant == "mcast2d":
            drawn["transpose_mcast"] = rng.random() < 0.5
        else:
            drawn["mcast_in0"] = variant == "mcast1d_in0"
    return {**drawn, "out_subblock_h": part(height, 8), "out_subblock_w": part(width, 8)}


def goes_wrong(drawn: dict[str, Any], packer: bool, op: Linear) -> bool:
    """The kinds of config that ttnn accepts and the simulator shows to be wrong; see docs/ops.md."""
    if drawn["class"] == CLASSES["minimal"]:
        return False
    height, width = drawn["per_core_M"], drawn["per_core_N"]
    if drawn["class"] == CLASSES["reuse"]:
        x, y = drawn["compute_with_storage_grid_size"]
        crowded = height < op.mt and op.batch * op.mt // height > x * y
        return crowded or (height > op.mt and packer and op.kt // drawn["in0_block_w"] > 2)
    if drawn.get("mcast_in0"):
        return False
    if op.batch < op.weight_batch and (drawn["out_block_h"], drawn["out_block_w"]) != (height, width):
        return True
    rows = op.mt * (op.batch if drawn["fuse_batch"] else 1)
    return height > rows or ("mcast_in0" in drawn and width != op.nt)


def offered(task: Task, drawn: dict[str, Any], fp32: bool, packer: bool) -> bool:
    """Whether `--set` with each of these values lists exactly this call."""
    fields = {**task.fields, "fp32_acc": fp32, "packer_acc": packer, "activation_fused": False}
    try:
        baseline = baseline_from(drawn, fields, task.hw)
    except UsageError:
        return False
    chosen = {name: [value] for name, value in baseline.params.items()}
    return len(list_variant(task.variant(baseline.variant), task.problem, chosen)[0]) == 1


def sample(task: Task, rng: random.Random, count: int) -> list[Candidate]:
    """Our configs, evenly by variant: half from the default lists, and half from all that `--set` reaches."""
    pools = []
    for variant in task.space.variants.values():
        if variant.name == "default":  # ttnn's own choice, which now and then overflows L1
            continue
        widened = {
            name: values.allowed if isinstance(values, OnRequest) else values
            for name, values in variant.params.items()
        }
        for listed in (variant, replace(variant, params=widened)):
            pools.append(list_variant(listed, task.problem, {}, limit=count * 2)[0])
    pools = [pool for pool in pools if len(pool)]
    picks = (pools[index % len(pools)] for index in range(count))
    return list(dict.fromkeys(pool[rng.randrange(len(pool))] for pool in picks))


def compare(configs: int, seed: int) -> dict[str, Any]:
    device = ttnn.open_device(device_id=0)
    size = device.compute_with_storage_grid_size()
    hw = hardware(device.arch().name, f"{size.x}x{size.y}")
    counts: Counter[str] = Counter(shapes=len(SHAPES), unsound=0, unsound_offered=0)
    refused, missed = [], []
    for index, fields in enumerate(SHAPES):
        rng = random.Random(seed * 1000 + index)
        task = Task(linear_space(**fields), hw)
        mock = Mock(device, task)
        for candidate in sample(task, rng, configs):
            counts["ours"] += 1
            if reason := mock.refusal(mock.ours(candidate)):
                refused.append(f"{fields} {candidate}: {reason}")
        for _ in range(configs):
            drawn, fp32, packer = draw(rng, mock.op), rng.random() < 0.5, rng.random() < 0.5
            counts["drawn"] += 1
            if mock.refusal(mock.direct(drawn, fp32, packer)) is None:
                counts["accepted"] += 1
                if goes_wrong(drawn, packer, mock.op):
                    counts["unsound"] += 1
                    counts["unsound_offered"] += offered(task, drawn, fp32, packer)
                elif not offered(task, drawn, fp32, packer):
                    missed.append(f"{fields} {drawn} fp32={fp32} packer={packer}")
        del mock
    ttnn.close_device(device)
    return {**counts, "refused": refused, "missed": missed}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(compare(configs=105, seed=1)))
