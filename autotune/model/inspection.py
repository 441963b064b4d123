"""Reads a running model's tensors and device, without changing what the model does."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from autotune.device.worker.opening import dispatch_name
from autotune.lazy import torch, ttnn
from autotune.ops.structs import parse
from autotune.recipe import Recipe
from autotune.space.call import TensorSpec, worst_padding

MAX_INTEGERS = 1 << 18  # of one tensor, since they go into the space file


@dataclass
class Graph:
    """What ttnn did during a call. It has no nodes if it could not be captured."""

    nodes: list[Mapping[str, Any]] = field(default_factory=list)

    @property
    def runs_a_program(self) -> bool:
        return any(
            node["node_type"].startswith(("circular_buffer", "dataflow_buffer"))
            or str((node.get("params") or {}).get("name")).endswith("DeviceOperation")
            for node in self.nodes
        )

    @property
    def compute_config(self) -> Recipe:
        """The one that its programs ran with, or None if they had none or several."""
        seen = set(re.findall(r"ComputeKernelConfig\([^()]*\)", str(self.nodes)))
        return parse(seen.pop()) if len(seen) == 1 else None


@contextlib.contextmanager
def captured(wanted: bool) -> Iterator[Graph]:
    """The block's graph, once it has ended. Nothing is captured where that would disturb the model."""
    graph, native = Graph(), None
    with contextlib.suppress(Exception):
        busy = ttnn.CONFIG.enable_logging or ttnn._ttnn.graph.is_graph_capture_active()
        if wanted and ttnn.CONFIG.enable_fast_runtime_mode and not busy:
            ttnn._ttnn.graph.begin_graph_capture(ttnn._ttnn.graph.RunMode.NORMAL)
            native = ttnn._ttnn.graph
    try:
        yield graph
    finally:
        if native:
            with contextlib.suppress(Exception):
                graph.nodes = native.end_graph_capture()


def values_of(tensor: ttnn.Tensor) -> torch.Tensor:
    """On the first chip."""
    values: torch.Tensor = ttnn.to_torch(ttnn.get_device_tensors(tensor)[0])
    return values


def is_usable(sample: Any) -> bool:
    """Whether an array of activations is finite, and not all zeros."""
    return bool(0 < abs(sample).max() < math.inf)


def with_contents(spec: TensorSpec, tensor: ttnn.Tensor) -> TensorSpec:
    """The spec with the tensor's integers if it lacks them, or with its padding if that is worse."""
    if spec.is_integer:
        if spec.values is None and spec.size <= MAX_INTEGERS:
            return replace(spec, values=values_of(tensor).flatten().tolist())
    elif spec.is_padded and spec.memory:
        padding = worst_padding(spec.padding, _padding(tensor))
        if repr(padding) != repr(spec.padding):  # NaN is not equal to itself.
            return replace(spec, padding=padding)
    return spec


def place_of(tensor: ttnn.Tensor) -> tuple[str, int] | None:
    """Its buffer type and address, if it is on the device."""
    if not tensor.is_allocated() or tensor.device() is None:
        return None
    return tensor.memory_config().buffer_type.name, tensor.buffer_address()


def opened_with(device: ttnn.Device, opening: Mapping[str, Any]) -> dict[str, object]:
    """How the device was opened, as keywords of `Space`. `opening` has the opener's arguments, if seen."""
    sizes, found = {}, {}
    with contextlib.suppress(Exception):  # The device knows this one, whoever opened it.
        sizes["l1_small_size"] = int(
            ttnn.get_memory_view(device, ttnn.BufferType.L1_SMALL).total_bytes_per_bank
        )
    with contextlib.suppress(Exception):
        if opening["worker_l1_size"] != ttnn._ttnn.device.DEFAULT_WORKER_L1_SIZE:
            sizes["worker_l1_size"] = int(opening["worker_l1_size"])
    with contextlib.suppress(Exception):
        if opening:
            config = opening.get("dispatch_core_config") or ttnn.DispatchCoreConfig()
            found["dispatch"] = dispatch_name(config)
    return {"opened_with": {name: size for name, size in sizes.items() if size}, **found}


def l1_held(device: ttnn.Device) -> int:
    """The bytes of each core's L1 that a kernel's buffers cannot use now. The host knows them."""
    view = ttnn.get_memory_view(device, ttnn.BufferType.L1)
    taken = [int(block["address"]) for block in view.block_table if block["allocated"] == "yes"]
    return int(view.total_bytes_per_bank) - min(taken) if taken else 0


def _padding(tensor: ttnn.Tensor) -> float:
    whole = ttnn.from_device(ttnn.get_device_tensors(tensor)[0]).to_torch_with_padded_shape().float().clone()
    height, width = (1, 1, *tensor.shape)[-2:]
    whole[..., :height, :width] = 0
    return float(whole.flatten()[whole.abs().argmax()]) + 0.0  # The sum turns -0.0 into 0.0.
