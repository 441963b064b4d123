"""What ttnn did during one call: its programs, their circular buffers, and the L1 that it allocated."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autotune.lazy import ttnn
from autotune.ops.profile_rows import parse
from autotune.recipe import Recipe

_PLACE = re.compile(r"BufferType::(L1|DRAM)\b|0x[0-9a-f]+")


class Program(NamedTuple):
    """One op on the device. ttnn lists its `buffers`, by size, only the first time that it runs."""

    name: str
    attributes: str  # without where tensors live
    operands: str
    buffers: list[int]


@dataclass
class Capture:
    nodes: list[Mapping[str, Any]] = field(default_factory=list)
    made: bool = False

    @property
    def programs(self) -> list[Program]:
        found: list[Program] = []
        for node in self.nodes:
            kind, params = node["node_type"], node.get("params") or {}
            if kind == "function_start" and re.fullmatch(r"\w+Operation", str(params.get("name"))):
                attributes, *operands = node.get("arguments") or [""]
                anywhere = _PLACE.sub("", attributes)
                found.append(Program(params["name"], anywhere, attributes + str(operands), []))
            elif kind.startswith(("circular_buffer", "dataflow_buffer")):
                found = found or [Program("", "", "", [])]
                if "size" in params and not int(params.get("globally_allocated", 0)):  # not a tensor's shard
                    found[-1].buffers.append(int(params["size"]))
        return found

    @property
    def allocated(self) -> int:
        """The most that the call's result and temporaries took of a core's L1 at once."""
        signs = {"buffer_allocate": 1, "buffer_deallocate": -1}
        changes = (
            signs[node["node_type"]] * int(node["params"]["max_size_per_bank"])
            for node in self.nodes
            if node["node_type"] in signs and node["params"]["type"] == "L1"
        )
        return max(itertools.accumulate(changes, initial=0))

    @property
    def compute_config(self) -> Recipe:
        """The one that its programs ran with, or None if they had none or several."""
        seen = set(re.findall(r"ComputeKernelConfig\([^()]*\)", str(self.nodes)))
        return parse(seen.pop()) if len(seen) == 1 else None


@contextlib.contextmanager
def captured(wanted: bool) -> Iterator[Capture]:
    """The block's capture, once it has ended. Nothing is captured where that would disturb the model."""
    capture, native = Capture(), ttnn._ttnn.graph
    busy = ttnn.CONFIG.enable_logging or native.is_graph_capture_active()
    if busy or not (wanted and ttnn.CONFIG.enable_fast_runtime_mode):
        yield capture
        return
    native.begin_graph_capture(native.RunMode.NORMAL)
    try:
        yield capture
    finally:
        with contextlib.suppress(Exception):  # It must not hide what the model's call raised.
            capture.nodes, capture.made = native.end_graph_capture(), True
