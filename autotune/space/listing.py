"""Lists a variant's valid configs.

The table grows a parameter at a time. Each rule runs as soon as its arguments exist, once per
distinct combination of them, so a quarter of a million configs cost only thousands of calls.
"""

from __future__ import annotations

import ast
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autotune.aliases import SHIPPED
from autotune.errors import UsageError, unknown
from autotune.space.declare import Rule, Variant
from autotune.space.own_files import is_own
from autotune.space.params import (
    WHOLE_CONFIG,
    Config,
    OnRequest,
    Value,
    Values,
    arguments,
    ask,
    lookup,
    same_value,
)
from autotune.space.pool import ABSENT, Pool
from autotune.space.syntax import parse, source_of

MAX_CONFIGS = 300_000  # of one variant; a larger one is sampled
MAX_VALUES = 100_000  # of one parameter; more are refused


def list_variant(
    variant: Variant, problem: Config, chosen: Mapping[str, Sequence[Any]], limit: int = MAX_CONFIGS
) -> tuple[Pool, float]:
    """The valid configs among the `chosen` values, and the share of them that was kept."""
    share = 1.0
    for step in _steps(variant, problem, chosen, limit):
        share *= step.kept
    return step.table, share


def refusal(variant: Variant, problem: Config, chosen: Mapping[str, Sequence[Any]]) -> str | None:
    """What leaves the variant with no config among the `chosen` values."""
    for step in _steps(variant, problem, chosen, MAX_CONFIGS):
        if len(step.table):
            continue
        if not isinstance(step.cause, str):
            return f"{place(step.cause)} refuses it"
        declared = variant.params[step.cause]
        source = declared.allowed if isinstance(declared, OnRequest) else declared
        return f"{place(source) if callable(source) else 'its declaration'} allows no such {step.cause}"
    return None


class _Step(NamedTuple):
    table: Pool
    cause: str | Rule  # the parameter that was added, or the rule that was applied
    kept: float = 1.0


def _steps(
    variant: Variant, problem: Config, chosen: Mapping[str, Sequence[Any]], limit: int
) -> Iterator[_Step]:
    table = Pool(["variant"], [[variant.name]], np.zeros((1, 1), np.int32))
    waiting = list(variant.where)
    known = [*variant.params, *vars(problem), *WHOLE_CONFIG, "p"]
    for rule in (*waiting, variant.estimate, variant.numerics, variant.recipe, variant.changes):
        for argument in set(arguments(rule) if rule else ()).difference(known):
            raise unknown(f"argument of {place(rule)}:", argument, known)
    yield _Step(table, "variant")
    unlisted = set(variant.params)
    for name in [None, *variant.params]:
        if name is not None:
            table, kept = _add_column(table, variant, name, problem, chosen.get(name), limit)
            unlisted.remove(name)
            yield _Step(table, name, kept)
        for rule in [rule for rule in waiting if not reads(rule, unlisted)]:
            waiting.remove(rule)
            results, group = evaluate(rule, table, problem)
            keep = np.array([bool(result) for result in results], bool)[group]
            table = Pool(table.names, table.values, table.codes[keep])
            yield _Step(table, rule)


def evaluate(rule: Rule, table: Pool, problem: Config) -> tuple[list[Any], NDArray[np.intp]]:
    """A rule's distinct results over the rows of one variant, and which of them each row has."""
    names = arguments(rule)
    whole = any(name in WHOLE_CONFIG for name in names)
    if not len(table):
        return [], np.zeros(0, np.intp)
    columns = [
        column
        for column, name in enumerate(table.names)
        if column and (whole or name in names) and table.codes[0, column] != ABSENT
    ]
    rows, group = _group_rows(table, columns)
    cells = {
        table.names[c]: np.array(table.values[c], object)[table.codes[rows, c]].tolist() for c in columns
    }
    try:
        if whole:
            configs = (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))
            return [ask(rule, problem.replace(**config)) for config in (configs if cells else [{}])], group
        given = [cells[name] if name in cells else [lookup(problem, name)] * len(rows) for name in names]
        return (list(map(rule, *given)) if names else [rule()]), group
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"{place(rule)} raised {type(error).__name__}: {error}") from error


@functools.lru_cache(maxsize=256)
def place(rule: Rule | None) -> str:
    """A rule as its writer knows it: by its name or its text, and where it is."""
    code = getattr(rule, "__code__", None)
    if code is None:
        return f"the rule {rule!r}"
    name = getattr(rule, "__qualname__", "").rpartition(".")[2]
    if not is_own(Path(code.co_filename).resolve()) and name != "<lambda>":
        return f"the built-in rule `{name.strip('_')}`"
    if name == "<lambda>":
        with suppress(OSError, SyntaxError, IndexError):
            name = ast.unparse(source_of(parse(Path(code.co_filename).read_bytes()), code)[-1])
    return f"the rule `{name}` at {code.co_filename}:{code.co_firstlineno}"


def reads(rule: Rule, names: set[str]) -> bool:
    return bool(names) and any(name in names or name in WHOLE_CONFIG for name in arguments(rule))


def _group_rows(table: Pool, columns: list[int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """One row for each distinct combination of the columns, and each row's combination."""
    key, size = np.zeros(len(table), np.int64), 1
    for column in columns:
        if size > 2**40:
            distinct, key = np.unique(key, return_inverse=True)
            size = len(distinct)
        key = key * len(table.values[column]) + table.codes[:, column]
        size *= len(table.values[column])
    if size > 8 * len(table) + 1024:
        return np.unique(key, return_index=True, return_inverse=True)[1:]
    row_of = np.full(size, -1)
    row_of[key] = np.arange(len(table))
    return row_of[row_of >= 0], (np.cumsum(row_of >= 0) - 1)[key]


def _add_column(
    table: Pool, variant: Variant, name: str, problem: Config, chosen: Sequence[Any] | None, limit: int
) -> tuple[Pool, float]:
    declared = variant.params[name]
    extra = chosen if chosen and _is_open(declared) else ()
    if isinstance(declared, OnRequest):
        declared = declared.default if chosen is None else declared.allowed
    if callable(declared):
        results, group = evaluate(declared, table, problem)
    else:
        results, group = [declared], np.zeros(len(table), np.intp)
    if all(result is None for result in results):
        return table, 1.0

    code_of: dict[Value, int] = {}
    coded: dict[tuple[Value, ...], list[int]] = {}
    options = []
    for result in results:
        values = listed_values(result, f"{variant.name}.{name}")
        if values not in coded:
            plain = [_plain(value, f"{variant.name}.{name}") for value in values]
            # A rule that gives a single value, and no list, works it out from the others.
            derived = callable(declared) and isinstance(result, Value | np.generic)
            coded[values] = [
                code_of.setdefault(value, len(code_of))
                for value in dict.fromkeys([*plain, *([] if derived else _beyond(plain, extra))])
                if chosen is None or any(same_value(wanted, value) for wanted in chosen)
            ]
        options.append(coded[values])
    sizes = np.array([len(option) for option in options], np.int64)
    if sizes.sum() > 100 * MAX_VALUES:
        raise UsageError(f"{variant.name}.{name} has over {100 * MAX_VALUES:,} combinations. Narrow it.")
    flat = np.fromiter(itertools.chain.from_iterable(options), np.int32)
    ends = np.cumsum(sizes[group])
    total = int(ends[-1]) if len(ends) else 0
    if total > limit:
        picks = np.sort(np.random.default_rng(0).choice(total, limit, replace=False, shuffle=False))
        parent = ends.searchsorted(picks, "right")
    else:
        picks, parent = np.arange(total), np.repeat(np.arange(len(table)), sizes[group])
    column = flat[picks + (np.cumsum(sizes)[group] - ends)[parent]]
    codes = np.column_stack([table.codes[parent], column])
    return Pool([*table.names, name], [*table.values, list(code_of)], codes), min(1, limit / max(total, 1))


def _is_open(declared: Values | OnRequest) -> bool:
    """Whether `--set` may go beyond these values. Divisors and the shipped rules say what can run at all."""
    if not callable(declared):
        return not isinstance(declared, OnRequest)
    code = getattr(declared, "__code__", None)
    path = Path(code.co_filename).resolve() if code else SHIPPED
    return bool(code and "divisors" not in code.co_names and is_own(path) and path.parent != SHIPPED)


def _beyond(listed: Sequence[Value], wanted: Sequence[Any]) -> Iterator[Value]:
    """The wanted values that are not listed, as values of the listed kinds."""
    kinds = {type(value) for value in listed}
    for item in wanted:
        if any(same_value(item, value) for value in listed):
            continue
        readings: list[Value] = [True, False] if bool in kinds else []
        with suppress(ValueError):
            number = float(str(item))
            readings += [kind(number) for kind in (int, float) if kind in kinds and math.isfinite(number)]
        readings += [str(item).strip()] if str in kinds else []
        yield from [reading for reading in readings if same_value(item, reading)][:1]


def listed_values(declared: Any, name: str) -> tuple[Any, ...]:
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


def _plain(value: Any, name: str) -> Value:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
        raise UsageError(f"The values of {name} must be finite numbers, strings or booleans, not {value!r}.")
    return value
