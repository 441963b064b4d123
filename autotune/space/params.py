"""Parameter values, and the functions that ask for fields and parameters by argument name."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from autotune.errors import unknown

Value = bool | int | float | str
Values = Iterable[Value] | Value | Callable[..., Any]

WHOLE_CONFIG = ("c", "config")


class Config(SimpleNamespace):
    """Problem fields and, inside a variant, its parameters, as attributes.

    Also `hw` (the chip), `problem` (the fields alone), `tuned` (fields that `--set` gave several
    values) and `modules` (those of the model's modules that were found).
    """

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(str(unknown("field or parameter", name, vars(self))))

    def replace(self, **values: Any) -> Config:
        return Config(**{**vars(self), **values})


@dataclass(frozen=True)
class OnRequest:
    """A parameter that takes `default` unless `--set` names it, and then any of `allowed`."""

    default: Values
    allowed: Values


class OneOf:
    """A problem field with a closed set of values; the first is its default."""

    def __init__(self, *choices: Value) -> None:
        self.choices = choices


@functools.lru_cache(maxsize=4096)
def divisors(number: int) -> tuple[int, ...]:
    """
    >>> divisors(12)
    (1, 2, 3, 4, 6, 12)
    """
    small = [d for d in range(1, math.isqrt(number) + 1) if number % d == 0]
    return tuple(sorted({*small, *(number // d for d in small)}))


@functools.lru_cache(maxsize=1024)
def arguments(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names that a function asks for: its arguments that have no default."""
    return tuple(
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    )


def lookup(config: Config, name: str) -> Any:
    if name in WHOLE_CONFIG:
        return config
    return config.problem if name == "p" else getattr(config, name)


def ask(function: Callable[..., Any], config: Config) -> Any:
    """Call `function` with the fields and parameters that its arguments name."""
    return function(*(lookup(config, name) for name in arguments(function)))
