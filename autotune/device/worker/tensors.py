"""The tensors that the worker puts on the device: a space's inputs, and those that show faults in memory."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from autotune.hardware import TILE, TILE_BYTES, Hardware, ceil_div
from autotune.lazy import torch, ttnn
from autotune.space.inputs import Input, InputSet, activations_among
from autotune.space.memory import memory_config
from autotune.space.params import Config

DECOY_SET = "outlier"


class Uploaded:
    """One input of one set, in DRAM, with the host tensor that it came from."""

    def __init__(self, device: Any, item: Input, place: Any) -> None:
        self.item, self.host = item, on_host(item)
        self.place = ttnn.DRAM_MEMORY_CONFIG if is_l1(place) else place
        self.tensor = ttnn.to_device(self.host, device, self.place)

    @cached_property
    def values(self) -> torch.Tensor:
        """What the device should hold."""
        return ttnn.to_torch(self.host)

    def changed_elements(self) -> int:
        now = ttnn.to_torch(self.tensor)
        if torch.equal(now, self.values):
            return 0
        same = torch.isclose(now.double(), self.values.double(), rtol=0, atol=0, equal_nan=True)
        return int((~same).sum())


class DeviceInputs:
    """Every input set, uploaded once.

    All sets wait in DRAM. An input that is an activation, lives in L1 or is overwritten has one working
    tensor, which `load` fills. So L1 is no fuller than in the model, and a call that was set up on one
    set's activations can be given another's.
    """

    def __init__(self, device: Any, sets: Mapping[str, InputSet], hw: Hardware, reserve_l1: int) -> None:
        self.sets = dict(sets)
        self._device = device
        if reserve_l1:  # This takes as much from every core as the model's resident tensors do.
            zeros = torch.zeros(hw.cores * TILE, ceil_div(reserve_l1, TILE_BYTES["bfloat16"]) * TILE)
            self._reserve = ttnn.to_device(on_host(Input(zeros)), device, ttnn.L1_MEMORY_CONFIG)
        items = {key: item for key, item in sets["normal"].items() if item.upload}
        self._places = {
            key: memory_config(item.memory, device, item.tensor.shape) for key, item in items.items()
        }
        in_l1 = [key for key, place in self._places.items() if is_l1(place)]
        self.activations = activations_among(items, in_l1)
        self.writable = {key for key, item in items.items() if item.in_place}
        self._uploaded = {
            name: {key: Uploaded(device, inputs[key], place) for key, place in self._places.items()}
            for name, inputs in sets.items()
        }
        working = {*in_l1, *self.activations, *self.writable}
        self._working = {key: self._new_working(key) for key in self._places if key in working}
        self._loaded: dict[str, Uploaded] = {}

    def add_padded(self, name: str, padding: Mapping[str, float]) -> None:
        """Add a set that is the normal one, but for these values in some inputs' tile padding."""
        changed = {key: replace(self.sets["normal"][key], padding=value) for key, value in padding.items()}
        uploaded = {key: Uploaded(self._device, item, self._places[key]) for key, item in changed.items()}
        self._uploaded[name] = self._uploaded["normal"] | uploaded
        self.sets[name] = self.sets["normal"] | changed

    def remove(self, name: str) -> None:
        self.sets.pop(name, None)
        self._uploaded.pop(name, None)

    def load(self, name: str, decoys: Collection[str] = ()) -> None:
        """Make a set current. The activations in `decoys` get another set's values."""
        for key, tensor in self._working.items():
            self._loaded[key] = self._uploaded[DECOY_SET if key in decoys else name][key]
            ttnn.copy(self._loaded[key].tensor, tensor)

    def write_back(self) -> None:
        """Copy the working tensors to where they came from, so that no later `load` hides damage."""
        for key, source in self._loaded.items():
            if key not in self.writable:
                ttnn.copy(self._working[key], source.tensor)

    def given(self, name: str, decoys: Collection[str] = ()) -> Config:
        """A set as a variant sees it. The host's tensors are copies, so that it cannot spoil them."""
        host = {key: self.sets[DECOY_SET if key in decoys else name][key].tensor for key in self.sets[name]}
        tensors = {key: uploaded.tensor for key, uploaded in self._uploaded[name].items()}
        copies = Config(**{key: tensor.clone() for key, tensor in host.items()})
        return Config(**(tensors | self._working), host=copies)

    def values(self, name: str) -> Config:
        """A set for the reference: float64, as the device holds it."""
        values = {}
        for key, item in self.sets[name].items():
            rounded = item.upload and not item.unquantised
            tensor = self._uploaded[name][key].values if rounded else item.tensor
            values[key] = tensor.to(torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)
        return Config(**values)

    def freed(self) -> list[str]:
        """The inputs that have been deallocated."""
        return sorted({key for key, tensor in self._tensors() if not _is_allocated(tensor)})

    def overwritten(self, names: Iterable[str]) -> dict[str, int]:
        """The inputs of these sets that changed and may not, with the number of elements."""
        uploads = {uploaded: key for name in names for key, uploaded in self._uploaded[name].items()}
        guarded = {uploaded: key for uploaded, key in uploads.items() if key not in self.writable}
        return {key: count for uploaded, key in guarded.items() if (count := uploaded.changed_elements())}

    def restore(self, damaged: bool) -> None:
        """Upload again all that is `damaged`, or else what may change unseen: padding and writable inputs."""
        for key, uploaded in self._each():
            if not _is_allocated(uploaded.tensor):
                uploaded.tensor = ttnn.to_device(uploaded.host, self._device, uploaded.place)
            elif damaged or uploaded.item.is_padded or key in self.writable:
                ttnn.copy_host_to_device_tensor(uploaded.host, uploaded.tensor)
        for key, tensor in self._working.items():
            if not _is_allocated(tensor):
                self._working[key] = self._new_working(key)

    def holds(self, tensor: Any) -> bool:
        """Whether this tensor is one of the inputs, as an in-place op's output is."""
        return any(_place(tensor) == _place(other) for _, other in self._tensors())

    def _new_working(self, key: str) -> Any:
        return ttnn.to_device(self._uploaded["normal"][key].host, self._device, self._places[key])

    def _each(self) -> list[tuple[str, Uploaded]]:
        return [item for named in self._uploaded.values() for item in named.items()]

    def _tensors(self) -> list[tuple[str, Any]]:
        return [*self._working.items(), *((key, uploaded.tensor) for key, uploaded in self._each())]


def spoiled_like(device: Any, tensor: Any) -> Any:
    """A tensor in DRAM of the same shape and type, full of a value that no right answer has."""
    value = 0x7BADBAD if "INT" in tensor.dtype.name else float("nan")
    host = torch.full(tuple(tensor.shape), value)
    return ttnn.from_torch(host, dtype=tensor.dtype, layout=tensor.layout, device=device)


class Stripe:
    """Random values that take one tile from every bank of L1, or of DRAM."""

    def __init__(self, device: Any, hw: Hardware, in_l1: bool) -> None:
        banks = hw.cores if in_l1 else hw.dram_banks
        place = ttnn.L1_MEMORY_CONFIG if in_l1 else ttnn.DRAM_MEMORY_CONFIG
        # Fresh values, since an overrun often copies stale memory, and so perhaps an earlier stripe.
        self._values = torch.randn(TILE, banks * TILE).bfloat16()
        self._tensor = ttnn.to_device(on_host(Input(self._values)), device, place)

    def intact(self) -> bool:
        return torch.equal(ttnn.to_torch(self._tensor), self._values)


def fences(device: Any, hw: Hardware, specs: Sequence[Any]) -> list[Stripe]:
    """Stripes right after where a call's outputs will probably go, to catch writes past their ends.

    Such a config gives the right answer here, and destroys whatever follows it in the model.
    """
    stripes = []
    holes = []  # freed on return, for the outputs to take
    for spec in specs:
        in_l1 = is_l1(spec.memory_config)
        # DRAM fills upwards and L1 downwards.
        if in_l1:
            stripes.append(Stripe(device, hw, in_l1))
        holes.append(ttnn.allocate_tensor_on_device(spec, device))
        if not in_l1:
            stripes.append(Stripe(device, hw, in_l1))
    return stripes


def on_host(item: Input) -> Any:
    layout = ttnn.ROW_MAJOR_LAYOUT if item.row_major else ttnn.TILE_LAYOUT
    padding = {"pad_value": item.padding} if item.padding and item.is_padded else {}
    return ttnn.from_torch(item.tensor, dtype=getattr(ttnn, item.dtype), layout=layout, **padding)


def is_l1(place: Any) -> bool:
    return bool(place.buffer_type != ttnn.DRAM_MEMORY_CONFIG.buffer_type)


def _place(tensor: Any) -> tuple[Any, int]:
    return tensor.memory_config().buffer_type, tensor.buffer_address()


def _is_allocated(tensor: Any) -> bool:
    try:
        tensor.buffer_address()
    except RuntimeError:
        return False
    return True
