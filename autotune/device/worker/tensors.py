"""A space's inputs on the device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from autotune.hardware import TILE, TILE_BYTES, Hardware, ceil_div
from autotune.lazy import torch, ttnn
from autotune.space.inputs import Input, InputSet, tensors_of
from autotune.space.memory import memory_config
from autotune.space.params import Config


class DeviceInputs:
    """Every input set, uploaded once.

    All sets wait in DRAM. An input that the model keeps in L1 has a single tensor there, which `load`
    fills, so that L1 is no fuller than it is in the model.
    """

    def __init__(self, device: Any, sets: Mapping[str, InputSet], hw: Hardware, reserve_l1: int) -> None:
        self.sets = sets
        self._reserve = _occupy_l1(device, hw, reserve_l1) if reserve_l1 else None
        self._on_host = {
            name: {key: _convert(item) for key, item in inputs.items() if item.upload}
            for name, inputs in sets.items()
        }
        places = {
            key: memory_config(item.memory, device, item.tensor.shape)
            for key, item in sets["normal"].items()
            if item.upload
        }
        in_l1 = [key for key, place in places.items() if _is_l1(place)]
        waiting = {**places, **dict.fromkeys(in_l1, ttnn.DRAM_MEMORY_CONFIG)}
        self._in_dram = {
            name: {key: ttnn.to_device(host, device, waiting[key]) for key, host in hosts.items()}
            for name, hosts in self._on_host.items()
        }
        self._in_l1 = {
            key: ttnn.to_device(self._on_host["normal"][key], device, places[key]) for key in in_l1
        }

    def load(self, name: str) -> Config:
        """Make a set current, and return it as a variant sees it."""
        for key, tensor in self._in_l1.items():
            ttnn.copy(self._in_dram[name][key], tensor)
        return Config(**{**self._in_dram[name], **self._in_l1}, host=tensors_of(self.sets[name]))

    def values(self, name: str) -> Config:
        """A set for the reference: float64, as the device holds it."""
        hosts = self._on_host[name]
        values = {
            key: ttnn.to_torch(hosts[key]) if item.upload and not item.unquantised else item.tensor
            for key, item in self.sets[name].items()
        }
        return Config(**{key: t.double() if t.is_floating_point() else t for key, t in values.items()})

    def restore(self) -> None:
        """Upload again, after a config that may have written where it should not."""
        for name, hosts in self._on_host.items():
            for key, host in hosts.items():
                ttnn.copy_host_to_device_tensor(host, self._in_dram[name][key])

    def holds(self, tensor: Any) -> bool:
        """Whether this tensor is one of the inputs, as an in-place op's output is."""
        inputs = [*self._in_l1.values(), *(t for named in self._in_dram.values() for t in named.values())]
        return any(_place(tensor) == _place(other) for other in inputs)


def spoiled_like(device: Any, tensor: Any) -> Any:
    """A tensor in DRAM of the same shape and type, full of a value that no right answer has."""
    value = 0x7BADBAD if "INT" in tensor.dtype.name else float("nan")
    host = torch.full(tuple(tensor.shape), value)
    return ttnn.from_torch(host, dtype=tensor.dtype, layout=tensor.layout, device=device)


class Fences:
    """Tensors placed right after where a call's outputs will probably go, to catch writes past their ends.

    Such a config gives the right answer here, and destroys whatever follows it in the model.
    """

    def __init__(self, device: Any, hw: Hardware, specs: Sequence[Any]) -> None:
        self._fences: list[Any] = []
        self._values: list[torch.Tensor] = []
        holes = []  # freed on return, for the outputs to take
        for spec in specs:
            in_l1 = _is_l1(spec.memory_config)
            banks, place = (
                (hw.cores, ttnn.L1_MEMORY_CONFIG) if in_l1 else (hw.dram_banks, ttnn.DRAM_MEMORY_CONFIG)
            )
            # Fresh values, since an overrun often copies stale memory, and so perhaps an earlier fence.
            self._values.append(torch.randn(TILE, banks * TILE).bfloat16())
            fence = _convert(Input(self._values[-1]))
            # DRAM fills upwards and L1 downwards.
            if in_l1:
                self._fences.append(ttnn.to_device(fence, device, place))
            holes.append(ttnn.allocate_tensor_on_device(spec, device))
            if not in_l1:
                self._fences.append(ttnn.to_device(fence, device, place))

    def intact(self) -> bool:
        return all(map(torch.equal, map(ttnn.to_torch, self._fences), self._values))


def _is_l1(place: Any) -> bool:
    return bool(place.buffer_type != ttnn.DRAM_MEMORY_CONFIG.buffer_type)


def _place(tensor: Any) -> tuple[Any, int]:
    return tensor.memory_config().buffer_type, tensor.buffer_address()


def _convert(item: Input) -> Any:
    layout = ttnn.ROW_MAJOR_LAYOUT if item.row_major else ttnn.TILE_LAYOUT
    padding = {"pad_value": item.padding} if item.padding and not item.row_major else {}
    return ttnn.from_torch(item.tensor, dtype=getattr(ttnn, item.dtype), layout=layout, **padding)


def _occupy_l1(device: Any, hw: Hardware, size: int) -> Any:
    """A tensor that takes `size` bytes from every core, standing for the model's resident ones."""
    shape = (hw.cores * TILE, ceil_div(size, TILE_BYTES["bfloat16"]) * TILE)
    return ttnn.to_device(_convert(Input(torch.zeros(shape))), device, ttnn.L1_MEMORY_CONFIG)
