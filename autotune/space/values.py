"""The values of one parameter: those that are declared, and those that `--set` asks for."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from autotune.aliases import SHIPPED
from autotune.errors import UsageError
from autotune.space.own_files import is_own
from autotune.space.params import (
    OnRequest,
    Value,
    Values,
    same_value,
)

MAX_VALUES = 100_000  # of one parameter; more are refused


def may_go_beyond(declared: Values | OnRequest) -> bool:
    """Whether `--set` may go beyond these values. Divisors and the shipped rules say what can run at all."""
    if not callable(declared):
        return not isinstance(declared, OnRequest)
    code = getattr(declared, "__code__", None)
    if code is None or "divisors" in code.co_names:
        return False
    path = Path(code.co_filename).resolve()
    return is_own(path) and path.parent != SHIPPED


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
