"""What a space's fields and parameters are declared with, and the `Config` that holds their values."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, SupportsIndex, TypeVar, overload

from autotune.errors import unknown

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Value = bool | int | float | str
Rule = Callable[..., Any]  # the user's function, whose arguments name what it needs and whose result varies
Values = Iterable[Value] | Value | Rule
Settings = Mapping[str, Sequence[object]]  # by field or parameter, as `--set` or Python gives them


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


def closed(parameters: Mapping[str, Values | OnRequest]) -> dict[str, OnRequest]:
    """The parameters, with no value allowed beyond those that they give."""
    return {
        name: item if isinstance(item, OnRequest) else OnRequest(item, item)
        for name, item in parameters.items()
    }


class OneOf:
    """A problem field with a closed set of values; the first is its default."""

    def __init__(self, *choices: Value) -> None:
        self.choices = choices


def setting(name: str, values: Iterable[object]) -> str:
    """As it is typed after `--set`.

    >>> setting("grid_x", [8, 10])
    'grid_x=8,10'
    """
    return f"{name}={','.join(map(str, values))}"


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
