"""A family's named fields: how they are declared, and the space that has them."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

from autotune.errors import UsageError, unknown
from autotune.recipe import Data
from autotune.space.declare import Space
from autotune.space.params import Config, OneOf, Value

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
    """The members of a problem's dataclass that have a default, in the order of its arguments."""
    return {
        item.name: item.metadata.get("declared", item.default)
        for item in dataclasses.fields(problem)
        if item.default is not dataclasses.MISSING
    }


def values_of(fields: Fields, given: Config | FieldValues) -> Data:
    """Each field's value, or its default where `given` has none."""
    values = vars(given) if isinstance(given, Config) else given
    return {
        name: values.get(name, item.choices[0] if isinstance(item, OneOf) else item)
        for name, item in fields.items()
    }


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
