"""An op's named fields: how they are declared, the space that has them, and how a call is read into them."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from autotune.errors import UsageError, unknown
from autotune.hardware import Hardware
from autotune.lookup import describe, is_unset, plain
from autotune.ops.activations import activation_name
from autotune.recipe import Data, Recipe
from autotune.space.call import GRID, Call, Untunable
from autotune.space.declare import Space
from autotune.space.memory import Memory, memory
from autotune.space.params import Config, OneOf, Value, defaults_of

Fields = Mapping[str, Value | OneOf]
FieldValues = Mapping[str, Any]  # by name, each of its own field's type, and perhaps the chip as `hw`

SPACE_OPTIONS = tuple(
    name for name, item in inspect.signature(Space).parameters.items() if item.kind is item.KEYWORD_ONLY
)
_KINDS = {bool: "True or False", int: "a whole number", float: "a number", str: "a string"}


def one_of(*choices: str) -> str:
    """Declares a field of a problem's dataclass that has a closed set of values. The first is the default."""
    return dataclasses.field(default=choices[0], metadata={"declared": OneOf(*choices)})


def fields_of(problem: type) -> dict[str, Value | OneOf]:
    """The members of a problem's dataclass that have a value as their default."""
    return {
        item.name: item.metadata.get("declared", item.default)
        for item in dataclasses.fields(problem)
        if isinstance(item.default, Value)
    }


def values_of(defaults: FieldValues, given: Config | FieldValues) -> Data:
    """The members of a problem's dataclass: each field's value or else its default, the chip and any call."""
    values = vars(given) if isinstance(given, Config) else given
    fields = {name: values.get(name, default) for name, default in defaults.items()}
    return {**fields, "hw": values["hw"], "recorded": values.get("recorded_call")}


def new_space(kind: str, fields: Fields, options: FieldValues) -> Space:
    """A space with these fields. `options` gives some of them other defaults, and the keywords of `Space`."""
    for name in options.keys() - {*fields, *SPACE_OPTIONS}:
        raise unknown(f"field of {kind}:", name, [*fields, *SPACE_OPTIONS])
    keywords: Data = {name: _field(name, item, options.get(name)) for name, item in fields.items()}
    return Space(**keywords, **{name: options[name] for name in SPACE_OPTIONS if name in options})


def _field(name: str, declared: Value | OneOf, value: Value | None) -> Value | OneOf:
    if value is None:
        return declared
    if isinstance(declared, OneOf):
        if value not in declared.choices:
            raise unknown(f"value of {name}:", value, declared.choices)
        return OneOf(value, *(choice for choice in declared.choices if choice != value))
    if isinstance(declared, bool) and value in (0, 1):
        return bool(value)
    if isinstance(declared, float) and type(value) is int:
        return float(value)
    if type(value) is not type(declared):
        raise UsageError(f"{name} must be {_KINDS[type(declared)]}, not {value!r}.")
    if isinstance(declared, int) and isinstance(value, int) and declared > 0 >= value:
        raise UsageError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return value


def stated(fields: Fields, read: FieldValues, always: Collection[str]) -> Data:
    """The values that were read from a call, without those at their default, unless `always` stated."""
    for name, value in read.items():
        declared = fields[name]
        if isinstance(declared, OneOf) and value not in declared.choices:
            raise Untunable(f"no space has {name}={value}")
        if not isinstance(declared, OneOf) and name.endswith("_memory") and value != declared:
            try:
                memory(value)
            except UsageError:
                raise Untunable(f"no space has {name}={value}") from None
    usual = defaults_of(fields)
    return {
        name: read[name] for name in fields if name in read and (name in always or read[name] != usual[name])
    }


def require_tiled(call: Call, names: Mapping[str, str], or_row_major: Collection[str] = ()) -> dict[str, str]:
    """`names` for the tensors that the call has, which must all be among them, on the device and in tiles."""
    for name, tensor in {**call.tensors, **dict(zip(["result"], call.outputs, strict=False))}.items():
        layouts = ("tile", "row_major") if name in or_row_major else ("tile",)
        if name not in (*names, "result") or tensor.layout not in layouts or not tensor.memory:
            raise Untunable(f"no field holds its {name}")
    return {argument: names[argument] for argument in call.tensors}


def result_memory(call: Call, default: Recipe, hw: Hardware) -> str:
    """Where the result lies. Of a call that has not run yet, where it is asked for."""
    asked = call.keywords.get("memory_config", default)
    return str(Memory.of(call.outputs[0].memory if call.outputs else asked, hw.grid_x))


def float32(value: float) -> float:
    """The shortest number that is the same to ttnn.

    >>> float32(9.99999974e-06)
    1e-05
    """
    return float(str(np.float32(value)))


def plain_config(program_config: object) -> Data | None:
    """A ttnn program config as the plain data that an op's `baseline_from` takes."""
    return config_data(describe(program_config))


def config_data(program_config: Recipe) -> Data | None:
    """The same for a recorded one: the name of its `class`, and its members."""
    if program_config is None:
        return None
    config = plain(program_config)
    if not isinstance(config, dict) or "class" not in config:
        raise Untunable("its program config could not be read")
    if GRID in config:
        config[GRID] = tuple(config[GRID])
    if config.pop("fused_activation", None):
        config["fused_activation"] = activation_name(program_config["kwargs"]["fused_activation"])
    return config


def require_members(config: Data, *names: str) -> None:
    if missing := [name for name in names if config.get(name) is None]:
        raise UsageError(f"The {config.get('class', 'program config')} lacks {', '.join(missing)}.")


def refuse_other_members(config: Data, *known: str) -> None:
    """A member that is set, and that no parameter stands for, would be lost in every config."""
    for name, value in config.items():
        if name not in ("class", GRID, *known) and not is_unset(name, value):
            raise Untunable(f"No variant uses {name}.")
