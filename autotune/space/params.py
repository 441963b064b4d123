"""Parameter values, and the functions that ask for fields and parameters by argument name."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeVar

from autotune.errors import UsageError, unknown

Function = TypeVar("Function", bound=Callable[..., Any])
Value = bool | int | float | str
Rule = Callable[..., Any]  # the user's function, whose arguments name what it needs and whose result varies
Values = Iterable[Value] | Value | Rule
Settings = Mapping[str, Sequence[object]]  # by field or parameter, as `--set` or Python gives them

MAX_FIELD = 2**31
WHOLE_CONFIG = ("c", "config")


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
def arguments(function: Rule) -> tuple[str, ...]:
    """The names that a function asks for: its arguments that have no default."""
    return tuple(
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    )


def lookup(config: Config, name: str) -> object:
    if name in WHOLE_CONFIG:
        return config
    return config.problem if name == "p" else getattr(config, name)


def ask(function: Rule, config: Config) -> Any:
    """Call `function` with the fields and parameters that its arguments name."""
    return function(*(lookup(config, name) for name in arguments(function)))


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
