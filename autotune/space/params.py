"""Fields and parameters: what they are declared with, what `--set` may ask of them, and their `Config`."""

from __future__ import annotations

import functools
import itertools
import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, SupportsIndex, TypeVar, overload

import numpy as np

from autotune.errors import UsageError, unknown

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Value = bool | int | float | str
Rule = Callable[..., Any]  # the user's function, whose arguments name what it needs and whose result varies
Values = Iterable[Value] | Value | Rule
Settings = Mapping[str, Sequence[object]]  # by field or parameter, as `--set` or Python gives them
TYPED_VALUE = re.compile(r'("(?:\\["\\bfnrt]|\\u[0-9a-f]{4}|[^"\\])*")\s*(?:,|$)|([^,\s](?:[^,]*[^,\s])?)')
MAX_FIELD = 2**31
MAX_VALUES = 100_000  # of one parameter; more are refused


class Config(SimpleNamespace):
    """Problem fields and, inside a variant, its parameters, as attributes.

    Also `hw` (the chip), `problem` (the fields alone), `tuned` (fields that `--set` gave several
    values) and `modules` (those of the model's modules that were found).
    """

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(str(unknown("field or parameter", name, vars(self))))

    def replace(self, **values: object) -> Config:
        return Config(**{**vars(self), **values})


@dataclass(frozen=True)
class OnRequest:
    """A parameter that takes `default` unless `--set` names it, and then any of `allowed`."""

    default: Values
    allowed: Values


class Exhaustive(tuple[Item, ...]):
    """All the values that can run, so that `--set` may not go beyond them. So is a slice of them."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Exhaustive[Item]: ...
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Exhaustive(found) if isinstance(index, slice) else found


def closed(params: Mapping[str, Values | OnRequest]) -> dict[str, OnRequest]:
    """The parameters, with no value allowed beyond those that they give."""
    return {
        name: item if isinstance(item, OnRequest) else OnRequest(item, item) for name, item in params.items()
    }


class OneOf:
    """A problem field with a closed set of values; the first is its default."""

    def __init__(self, *choices: Value) -> None:
        self.choices = choices


def defaults_of(fields: Mapping[str, Value | OneOf]) -> dict[str, Value]:
    return {name: item.choices[0] if isinstance(item, OneOf) else item for name, item in fields.items()}


def setting(name: str, values: Iterable[object]) -> str:
    """As it is typed after `--set`. A value that would be misread is quoted, as in JSON.

    >>> setting("grid_x", [8, "2,4"])
    'grid_x=8,"2,4"'
    """
    texts = [str(value) for value in values]
    quoted = (json.dumps(text) if '"' in text or split_values(text) != [text] else text for text in texts)
    return f"{name}={','.join(quoted)}"


def split_values(typed: str) -> list[str]:
    """The values that `setting` joins."""
    values = TYPED_VALUE.findall(typed)
    return [json.loads(quoted, strict=False) if quoted else bare for quoted, bare in values]


@functools.lru_cache(maxsize=4096)
def divisors(number: int) -> Exhaustive[int]:
    """
    >>> divisors(12)
    (1, 2, 3, 4, 6, 12)
    """
    small = [d for d in range(1, math.isqrt(number) + 1) if number % d == 0]
    return Exhaustive(sorted({*small, *(number // d for d in small)}))


def largest_divisor(number: int, limit: int) -> int:
    return max(divisor for divisor in divisors(number) if divisor <= limit)


def same_value(wanted: object, value: Value) -> bool:
    """Whether `wanted`, as typed after `--set` or given from Python, means `value`."""
    text = str(wanted).strip().lower()
    if isinstance(value, bool):
        return text in (("true", "1", "yes", "on") if value else ("false", "0", "no", "off"))
    if isinstance(value, str):
        return text == value.strip().lower()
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
    exact, spellings = set(map(str, wanted)), set(map(str, listed))
    loose = [item for item in wanted if str(item) not in spellings]  # "a" means "A" only where no "a" is
    found = [each for each in listed if str(each) in exact or any(same_value(item, each) for item in loose)]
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
