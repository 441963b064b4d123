"""A ttnn call as plain data, and what an op family makes of it."""

from __future__ import annotations

import functools
import importlib
import json
import struct
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import autotune.ops
from autotune.errors import UsageError
from autotune.hardware import TILE_BYTES, Hardware
from autotune.ops.family import Fields, values_of
from autotune.recipe import Data
from autotune.space.declare import Baseline
from autotune.space.memory import memory
from autotune.space.params import Value
from autotune.space.task import Task

COMPUTE = "compute_kernel_config"
# What comes of a config that another version of ttnn prints in a form that we have not met.
UNREADABLE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_QUEUES = ("queue_id", "cq_id")


class Untunable(UsageError):
    """No space makes exactly this call. The message says why."""


@dataclass(frozen=True)
class Tensor:
    """`memory` is as `autotune.space.memory` spells it, or a bare kind if the shards are not known."""

    shape: tuple[int, ...]
    dtype: str
    layout: str
    memory: str

    def require_plain(self, name: str, layouts: Collection[str] = ("tile",)) -> None:
        """Raise unless a space can hold a tensor like this one."""
        if self.dtype not in TILE_BYTES:
            raise Untunable(f"{name} is {self.dtype}")
        if self.layout not in layouts:
            raise Untunable(f"{name} has the layout {self.layout}")
        if 0 in self.shape:
            raise Untunable(f"{name} is empty")

    def placement(self, name: str) -> str:
        """`memory`, if a space can place a tensor so."""
        try:
            memory(self.memory)
        except UsageError:
            raise Untunable(f"{name} is sharded in a way that no space expresses: {self.memory}") from None
        return self.memory


@dataclass(frozen=True)
class Call:
    """Arguments by ttnn's names. Those that are None are left out; objects are as `structs` reads them.

    A row of a profile comes as a call too: of its op code, with its attributes and with tensors named
    "0", "1" and so on. `result` is None before the call has run. `picked` is the compute config that
    ttnn was seen to take in place of a missing one.
    """

    function: str
    tensors: Mapping[str, Tensor]
    options: Mapping[str, Any]
    result: Tensor | None = None
    picked: Any = None

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise Untunable(f"its tensor {name} was not recorded")
        return self.tensors[name]

    def require_only(self, names: Collection[str]) -> None:
        """Raise if an argument other than these is in use."""
        refuse_others({**self.tensors, **self.options}, (*names, *_QUEUES), "it passes")

    def config(self, name: str) -> dict[str, Any] | None:
        given = self.options.get(name)
        if given is not None and not isinstance(given, dict):
            raise Untunable("its program config could not be read")
        return given and dict(given)

    def compute(self, or_picked: bool = False) -> dict[str, Value]:
        """The compute config as fields, or nothing if none is passed."""
        given = self.options.get(COMPUTE, self.picked if or_picked else None)
        if given is None:
            return {}
        flags = {"fp32_acc": "fp32_dest_acc_en", "packer_acc": "packer_l1_acc", "approx": "math_approx_mode"}
        if not isinstance(given, dict) or "math_fidelity" not in given:
            raise Untunable("its compute config could not be read")
        known = ["class", "math_fidelity", *flags.values()]
        known += ["throttle_level"] * (given.get("throttle_level") == "NO_THROTTLE")
        refuse_others(given, known, "its compute config sets")
        return {"fidelity": given["math_fidelity"], **{key: bool(given.get(flags[key])) for key in flags}}

    def profiled_options(self) -> dict[str, Any]:
        """A row's attributes, with those that all ops have under the names of their arguments."""
        names = {"output_dtype": "dtype", "output_mem_config": "memory_config"}
        return {names.get(name, name): value for name, value in self.options.items()}

    def profiled_result(self) -> Tensor | None:
        """A row's result. Only its attributes say how that is sharded."""
        asked = str(self.options.get("output_mem_config"))
        return self.result and replace(self.result, memory=asked if ":" in asked else self.result.memory)


def refuse_others(given: Mapping[str, Any], known: Collection[str], words: str) -> None:
    """Whatever is set and that we do not know could change the result."""
    if others := [name for name, value in given.items() if value and name not in known]:
        raise Untunable(f"{words} {', '.join(others)}")


def essentials(fields: Mapping[str, Value], declared: Fields, always: Collection[str]) -> dict[str, Value]:
    """The fields in their declared order, without the less telling ones that have their default."""
    usual = values_of(declared, {})
    return {n: fields[n] for n in declared if n in fields and (n in always or fields[n] != usual[n])}


def float32(value: float) -> float:
    """The shortest number that is the same to ttnn.

    >>> float32(9.99999974e-06)
    1e-05
    """
    exact = struct.pack("f", value)
    shorter = (float(f"{struct.unpack('f', exact)[0]:.{digits}g}") for digits in range(1, 10))
    return next(item for item in shorter if struct.pack("f", item) == exact)


@dataclass(frozen=True)
class Kernel:
    """The space whose baseline is a call.

    summary: the op and its sizes, which name the file.
    fields: the keywords of the family's builder.
    inferred: the fields that are guesses.
    activations: for each input of the space that is one, the call's argument.
    """

    summary: Mapping[str, Value]
    fields: Mapping[str, Value]
    baseline: Baseline
    inferred: tuple[str, ...] = ()
    activations: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return label(self.summary).replace(" ", "_")

    @property
    def identity(self) -> str:
        return json.dumps([self.fields, self.baseline.variant, self.baseline.params], sort_keys=True)


class Family(Protocol):
    """What the module `recognise` of an op family holds."""

    BUILDER: str  # its space builder in `autotune.ops`
    TABLE: str  # its key in recipes
    FUNCTIONS: Mapping[str, tuple[str, ...]]  # ttnn's functions, with their positional arguments
    ACTIVATIONS: Collection[str]  # the arguments that are worth a sample
    OP_CODES: Collection[str]  # the profiler's names

    def from_profile(self, row: Call) -> Call:
        """The call that makes this row."""

    def summary(self, call: Call) -> dict[str, Value]:
        """`op` and the sizes, even of a call that is not tunable."""

    def recognise(self, call: Call, hw: Hardware) -> Kernel:
        """Raises `UsageError` unless the kernel's baseline gives the call's bits."""

    def comparable(self, fields: Mapping[str, Any], hw: Hardware) -> dict[str, Any] | None:
        """The op's own fields in one spelling, or None if these are not the fields of one such op."""

    def chose_itself(self, kernel: Kernel) -> bool:
        """Whether the fields alone say that ttnn picks the config. A profile then shows its pick."""

    def keywords(self, call: Call, kernel: Kernel, recipe: Data, device: Any, hw: Hardware) -> dict[str, Any]:
        """The arguments to replace, so that the call runs a drop-in recipe, but for the compute config."""


@functools.cache
def families() -> list[Family]:
    found = sorted(Path(autotune.ops.__file__).parent.glob("*/recognise.py"))
    modules: list[Any] = [importlib.import_module(f"autotune.ops.{f.parent.name}.recognise") for f in found]
    return modules


def family_of(function: str) -> Family:
    return next(family for family in families() if function in family.FUNCTIONS)


def task_of(family: Family, kernel: Kernel, hw: Hardware) -> Task:
    """The space as its file builds it. Raises `UsageError` if that file would not load."""
    space = getattr(autotune.ops, family.BUILDER)(**kernel.fields)
    space.path = Path(kernel.name)
    return Task(space, hw)


def label(summary: Mapping[str, Value]) -> str:
    """
    >>> label({"op": "linear", "batch": 1, "m": 192, "k": 1280, "n": 5120})
    'linear 192x1280x5120'
    """
    sizes = (str(size) for name, size in summary.items() if name != "op" and (name, size) != ("batch", 1))
    return f"{summary['op']} {'x'.join(sizes)}".strip()


def reason_of(error: Exception) -> str:
    if isinstance(error, UsageError):
        return str(error).rstrip(".")
    return f"its arguments could not be read ({type(error).__name__}: {error})"
