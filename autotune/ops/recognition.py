"""Recognises the calls that a family's named fields express, and ties such a space to its calls."""

from __future__ import annotations

import functools
import importlib
import json
import struct
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import autotune.ops
from autotune.errors import UsageError
from autotune.hardware import TILE_BYTES, Hardware, hardware
from autotune.lookup import UNKEYED
from autotune.ops.engine import record_of
from autotune.ops.family import Fields, values_of
from autotune.ops.registry import op_of
from autotune.ops.structs import parse
from autotune.recipe import Data
from autotune.space.call import (
    COMPUTE,
    Call,
    Recipe,
    TensorSpec,
    Untunable,
    cores_of,
    shards_of,
    word,
    worst_padding,
)
from autotune.space.declare import Baseline, Space
from autotune.space.memory import memory, spell_sharded
from autotune.space.params import Config, Value, ask
from autotune.space.task import Task
from autotune.space.tokens import pinned

# What comes of a config that another version of ttnn holds in a form that we have not met.
UNREADABLE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Tensor:
    """`memory` is as `autotune.space.memory` spells it, or a bare kind if the shards are not known."""

    shape: tuple[int, ...]
    dtype: str
    layout: str
    memory: str

    def require_plain(self, name: str) -> None:
        """Raise unless a family's space can hold a tensor like this one."""
        if self.dtype not in TILE_BYTES or self.layout != "tile" or 0 in self.shape:
            raise Untunable(f"{name} is {list(self.shape)} of {self.dtype} in the layout {self.layout}")

    def placement(self, name: str) -> str:
        """`memory`, if a space can place a tensor so."""
        try:
            memory(self.memory)
        except UsageError:
            raise Untunable(f"{name} is sharded in a way that no field expresses: {self.memory}") from None
        return self.memory


class Spelled:
    """A call in the words of the families' fields: memory strings, names for constants, dicts for configs."""

    def __init__(self, call: Call, hw: Hardware) -> None:
        self.call, self.function, self.hw = call, call.function, hw
        self.sizes = {name: size for name, size in op_of(call).summarise(call).items() if name != "op"}
        self.tensors = {name: self._tensor(spec) for name, spec in call.tensors.items()}
        self.options = {
            name: self._plain(item) for name, item in call.keywords.items() if name not in UNKEYED
        }
        self.result = self._tensor(call.outputs[0]) if call.outputs else None

    def tensor(self, name: str) -> Tensor:
        return self._tensor(self.call.tensor(name))

    def require_only(self, names: Collection[str]) -> None:
        """Raise if an argument other than these is in use."""
        _refuse_others({**self.tensors, **self.options}, names, "it passes")

    def config(self, name: str, members: Collection[str]) -> dict[str, Any] | None:
        """The program config, which may set only these members."""
        given = self.options.get(name)
        if given is not None and not isinstance(given, dict):
            raise Untunable("its program config could not be read")
        if given and given.get("max_k_splits") == 1:  # the default of ttnn 0.81, which splits nothing
            given = {key: value for key, value in given.items() if key != "max_k_splits"}
        _refuse_others(given or {}, ("class", *members), "its program config sets")
        return given and dict(given)

    def compute(self, or_chosen: bool = False) -> dict[str, Value]:
        """The compute config as fields, or nothing if none is passed."""
        given = self._plain(self.call.compute if or_chosen else self.call.keywords.get(COMPUTE))
        if given is None:
            return {}
        flags = {"fp32_acc": "fp32_dest_acc_en", "packer_acc": "packer_l1_acc", "approx": "math_approx_mode"}
        if not isinstance(given, dict) or "math_fidelity" not in given:
            raise Untunable("its compute config could not be read")
        known = ["class", "math_fidelity", *flags.values()]
        known += ["throttle_level"] * (given.get("throttle_level") == "NO_THROTTLE")
        _refuse_others(given, known, "its compute config sets")
        return {"fidelity": given["math_fidelity"], **{key: bool(given.get(flags[key])) for key in flags}}

    def _tensor(self, spec: TensorSpec) -> Tensor:
        return Tensor(spec.shape, spec.dtype, spec.layout, str(self._plain(spec.memory)))

    def _plain(self, recipe: Recipe) -> Any:
        if isinstance(recipe, str):  # A ttnn that is written in Python may hold its constants as text.
            recipe = parse(recipe)
        if not isinstance(recipe, dict) or "ttnn" not in recipe:
            return recipe
        name, args = recipe["ttnn"], recipe.get("args")
        if name.endswith("_MEMORY_CONFIG"):
            return name.partition("_")[0].lower()
        match name:
            case _ if args is None:
                return word(recipe)
            case "CoreCoord":
                return tuple(args)
            case "CoreRangeSet":
                return set(cores_of(recipe))
            case "UnaryWithParam":
                return {"op_type": word(args[0]), "params": args[1:]}
            case "MemoryConfig":
                return self._memory(recipe)
        return {"class": name, **{key: self._plain(item) for key, item in recipe["kwargs"].items()}}

    def _memory(self, recipe: Data) -> str:
        if len(recipe["args"]) != 3:
            return "n-dimensional shards"
        layout, buffer = (word(item).lower() for item in recipe["args"][:2])
        kind = ("" if buffer == "l1" else f"{buffer}-") + layout.removesuffix("_sharded")
        if not (shards := shards_of(recipe)):
            return kind
        return spell_sharded(kind, set(shards.cores), shards.shape, shards.column_major, self.hw.grid_x)


class Reading(NamedTuple):
    """What a family makes of a call.

    inputs: the call's argument for each input of the space.
    from_recipe, fixed: how a drop-in recipe becomes keywords: from its parts of these names, and as is.
    inferred: the fields that are guesses.
    departs: whether the baseline does something that the call does not, such as a reshard or a repair.
    """

    fields: Mapping[str, Any]
    baseline: Baseline
    inputs: Mapping[str, str]
    from_recipe: Mapping[str, str]
    fixed: Mapping[str, Recipe] = {}
    inferred: tuple[str, ...] = ()
    departs: bool = False


@dataclass(frozen=True)
class Family:
    """A space builder with named fields, and how calls map onto them.

    table: its key in recipes.
    shown: the fields that a space file states even where they have their default.
    sizes: the fields that tell its problems from those of other spaces.
    read: raises `UsageError` unless the baseline gives the call's bits.
    respell: the op's own fields in one spelling.
    """

    builder: str
    table: str
    functions: tuple[str, ...]
    fields: Fields = field(repr=False)
    shown: Collection[str]
    sizes: Collection[str]
    read: Callable[[Spelled], Reading]
    respell: Callable[[Mapping[str, Any]], dict[str, Any]]

    def recognise(self, call: Call, hw: Hardware) -> Reading:
        reading, usual = self.read(Spelled(call, hw)), values_of(self.fields, {})
        given = {name: reading.fields[name] for name in self.fields if name in reading.fields}
        return reading._replace(
            fields={
                name: value for name, value in given.items() if name in self.shown or value != usual[name]
            }
        )

    def comparable(self, fields: Mapping[str, Any], hw: Hardware) -> dict[str, Any] | None:
        """None if these are not the fields of one such op."""
        is_ours = set(self.sizes) <= fields.keys() <= self.fields.keys()
        return self.respell({**fields, "hw": hw}) if is_ours else None

    def task(self, reading: Reading, name: str, hw: Hardware) -> Task:
        """The space as its file builds it. Raises `UsageError` if that file would not load."""
        space = getattr(autotune.ops, self.builder)(**reading.fields)
        space.path = Path(name)
        return Task(space, hw)

    def identity(self, reading: Reading) -> str:
        return json.dumps([reading.fields, reading.baseline.variant, reading.baseline.params], sort_keys=True)


@functools.cache
def families() -> list[Family]:
    names = ("attention", "layernorm", "linear")
    return [importlib.import_module(f"autotune.ops.{name}.recognise").FAMILY for name in names]


def family_of(function: str) -> Family | None:
    return next((family for family in families() if function in family.functions), None)


def stands_for(space: Space, *calls: Call) -> None:
    """Tie a family's space to the model's calls, so that `tuned` finds its entry and it has their padding.

    A call counts only while the space's fields and baseline still describe it.
    """
    family = family_of(calls[0].function) if calls else None
    if family is None:
        raise UsageError("stands_for takes one or more calls of a matmul, an attention or a norm.")

    def calls_key(p: Config) -> list[Data] | None:
        fields, baseline = {name: getattr(p, name) for name in space.fields}, ask(space.hooks["baseline"], p)
        records = []
        for call in calls:
            try:
                reading = family.recognise(call, p.hw)
            except UsageError:  # It does not suit another chip.
                continue
            same = family.comparable(reading.fields, p.hw) == family.comparable(fields, p.hw)
            if same and reading.baseline == baseline:
                records.append(record_of(call, from_recipe=reading.from_recipe, fixed=reading.fixed))
        return records or None

    space.hooks["calls_key"] = calls_key
    paddings: dict[str, float] = {}
    for call in calls:
        if any(tensor.padding for tensor in call.tensors.values()):
            for name, argument in family.recognise(call, hardware(space.arch, space.grid)).inputs.items():
                paddings[name] = worst_padding(paddings.get(name, 0.0), call.tensors[argument].padding)
    if paddings:
        space.inputs(_padded(space.hooks["inputs"], paddings))


def _padded(draw: Callable[..., Any], paddings: Mapping[str, float]) -> Callable[[Config], Any]:
    def padded_inputs(p: Config) -> dict[str, Any]:
        return {name: replace(item, padding=paddings.get(name, 0.0)) for name, item in ask(draw, p).items()}

    return pinned(padded_inputs, "padded", draw, sorted(paddings.items()))


def float32(value: float) -> float:
    """The shortest number that is the same to ttnn.

    >>> float32(9.99999974e-06)
    1e-05
    """
    exact = struct.pack("f", value)
    shorter = (float(f"{struct.unpack('f', exact)[0]:.{digits}g}") for digits in range(1, 10))
    return next(item for item in shorter if struct.pack("f", item) == exact)


def _refuse_others(given: Mapping[str, Any], known: Collection[str], words: str) -> None:
    """Whatever is set and that we do not know could change the result."""
    if others := [name for name, value in given.items() if value and name not in known]:
        raise Untunable(f"{words} {', '.join(others)}")
