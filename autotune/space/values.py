"""The values of one field or parameter: those that are declared, and those that `--set` asks for."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from autotune.errors import UsageError, unknown
from autotune.space.params import OneOf, Value

MAX_FIELD = 2**31
MAX_VALUES = 100_000  # of one parameter; more are refused


def same_value(wanted: object, value: Value) -> bool:
    """Whether `wanted`, as typed after `--set` or given from Python, means `value`."""
    text = str(wanted).strip().lower()
    if isinstance(value, bool):
        return text in (("true", "1", "yes", "on") if value else ("false", "0", "no", "off"))
    if isinstance(value, str):
        return text == value.lower()
    try:
        return float(text) == value
    except ValueError:
        return False


def field_value(name: str, given: object, declared: Value | OneOf) -> Value:
    """What was given for a field, as a value of the kind that it is declared with."""
    if isinstance(declared, OneOf | bool):
        choices = declared.choices if isinstance(declared, OneOf) else (True, False)
        for choice in choices:
            if same_value(given, choice):
                return choice
        raise unknown(f"value of {name}:", given, choices)
    if isinstance(declared, str):
        return str(given).strip()
    kind = "whole number" if isinstance(declared, int) else "number"
    try:
        number = float(given if isinstance(given, int | float) else str(given))
    except ValueError:
        raise UsageError(f"{name} must be a {kind}, not {given!r}.") from None
    if not abs(number) < MAX_FIELD or (isinstance(declared, int) and not number.is_integer()):
        raise UsageError(f"{name} must be a {kind} below {MAX_FIELD:,}, not {given!r}.")
    if declared > 0 and number <= 0:
        raise UsageError(f"{name} must be above 0, not {given}.")
    return type(declared)(number)


def narrowed(listed: Sequence[Value], wanted: Sequence[object], beyond: bool) -> list[Value]:
    """The listed values that are wanted. With `beyond`, also the other wanted ones, as the listed kinds."""
    found = [value for value in listed if any(same_value(item, value) for item in wanted)]
    if beyond:
        kinds = {type(value) for value in listed}
        missing = [item for item in wanted if not any(same_value(item, value) for value in listed)]
        for item in missing:
            found += [reading for reading in _readings(item, kinds) if same_value(item, reading)][:1]
    return found


def _readings(item: object, kinds: Collection[type]) -> Iterator[Value]:
    """The values of these kinds that the item might mean."""
    if bool in kinds:
        yield from (True, False)
    with suppress(ValueError):
        if math.isfinite(number := float(str(item))):
            yield from (kind(number) for kind in (int, float) if kind in kinds)
    if str in kinds:
        yield str(item).strip()


def listed_values(declared: object, name: str) -> tuple[object, ...]:
    if isinstance(declared, str) or not isinstance(declared, Iterable):
        return (declared,)
    if isinstance(declared, set | frozenset):
        declared = sorted(declared, key=str)
    values = tuple(itertools.islice(declared, MAX_VALUES + 1))
    if len(values) > MAX_VALUES:
        raise UsageError(f"{name} has more than {MAX_VALUES:,} values, the limit for one parameter.")
    try:
        hash(values)
    except TypeError:
        raise UsageError(f"The values of {name} must be numbers, strings or booleans.") from None
    return values


def plain_value(value: object, name: str) -> Value:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
        raise UsageError(f"The values of {name} must be finite numbers, strings or booleans, not {value!r}.")
    return value
