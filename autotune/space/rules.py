"""Rules ask for fields and parameters by the names of their arguments, and list a variant's valid configs.

The table grows a parameter at a time. Each rule runs as soon as its arguments exist, once per
distinct combination of them, so a quarter of a million configs cost only thousands of calls.
"""

import ast
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autotune.errors import UsageError, unknown
from autotune.space import params
from autotune.space.declare import Variant
from autotune.space.imports import is_own
from autotune.space.params import Config, Exhaustive, OnRequest, Rule, Settings, Value, listed_values
from autotune.space.pool import ABSENT, Codes, Mask, Pool, Rows
from autotune.space.syntax import parse, source_of

WHOLE_CONFIG = ("c", "config")
BY_NAME = inspect.Parameter.POSITIONAL_OR_KEYWORD
MAX_CONFIGS = 300_000  # of one variant; a larger one is sampled
MAX_COMBINATIONS = 10_000_000  # of one parameter's values with those that its rule reads


@functools.lru_cache(maxsize=1024)
def arguments(function: Rule) -> tuple[str, ...]:
    """The names that a function asks for: its arguments that have no default."""
    named = [item for item in inspect.signature(function).parameters.values() if item.kind is BY_NAME]
    return tuple(item.name for item in named if item.default is item.empty)


def asking_for(names: Sequence[str], function: Rule, label: str = "") -> Rule:
    """Makes a function of `*values` a rule that asks for these names. Messages call it `label`."""
    vars(function)["__signature__"] = inspect.Signature([inspect.Parameter(name, BY_NAME) for name in names])
    function.__qualname__ = label or function.__qualname__
    return function


def lookup(config: Config, name: str) -> object:
    if name in WHOLE_CONFIG:
        return config
    return config.problem if name == "p" else getattr(config, name)


def ask(function: Rule, config: Config) -> Any:
    """Call `function` with the fields and parameters that its arguments name."""
    return function(*(lookup(config, name) for name in arguments(function)))


@functools.lru_cache(maxsize=256)
def describe_rule(rule: Rule) -> str:
    """A rule as its writer knows it: by its name or its text, and where it is."""
    rule = rule.func if isinstance(rule, functools.partial) else rule
    code = getattr(rule, "__code__", None)
    if code is None:
        return f"the rule {rule!r}"
    name = getattr(rule, "__qualname__", "").rpartition(".")[2]
    if name == "<lambda>":
        with suppress(OSError, SyntaxError, IndexError):
            name = ast.unparse(source_of(parse(Path(code.co_filename).read_bytes()), code)[-1])
    elif not is_own(Path(code.co_filename).resolve()):
        return f"the built-in rule `{name.strip('_')}`"
    return f"the rule `{name}` at {code.co_filename}:{code.co_firstlineno}"


def steps_of(variant: Variant) -> Iterator[str | Rule]:
    """The variant's parameters in order, and each rule of `where` as soon as all that it reads is known."""
    waiting, ahead = list(variant.where), list(variant.params)
    while True:
        ready = [rule for rule in waiting if not ahead or {*ahead, *WHOLE_CONFIG}.isdisjoint(arguments(rule))]
        waiting = [rule for rule in waiting if rule not in ready]
        yield from ready
        if not ahead:
            return
        yield ahead.pop(0)


def offered(variant: Variant, name: str, config: Config) -> list[object]:
    """A parameter's values, given those before it. A rule that cannot work with these offers none."""
    declared = variant.params[name]
    values: list[object] = []
    for source in [declared.default, declared.allowed] if isinstance(declared, OnRequest) else [declared]:
        result = None
        with suppress(Exception):
            result = ask(source, config) if callable(source) else source
        if result is not None:
            values += listed_values(result, f"{variant.name}.{name}")
    return values


class Listing(NamedTuple):
    table: Pool
    share: float = 1.0  # of the valid configs that were kept
    refusal: str | None = None  # what left the table empty


def list_variant(variant: Variant, problem: Config, chosen: Settings, limit: int = MAX_CONFIGS) -> Listing:
    """The valid configs among the `chosen` values."""
    known = [*variant.params, *vars(problem), *WHOLE_CONFIG, "p"]
    rules = (*variant.where, variant.estimate, variant.numerics, variant.recipe, variant.changes)
    for rule in filter(None, rules):
        for argument in set(arguments(rule)).difference(known):
            raise unknown(f"argument of {describe_rule(rule)}:", argument, known)
    table, share = Pool(["variant"], [[variant.name]], np.zeros((1, 1), np.int32)), 1.0
    for step in steps_of(variant):
        if isinstance(step, str):
            table, kept = _add_column(table, variant, step, problem, chosen.get(step), limit)
            share *= kept
        else:
            table = table.subset(rows_passing(step, table, problem))
        if not len(table):
            return Listing(table, share, _refusal(variant, step))
    return Listing(table, share)


def _refusal(variant: Variant, step: str | Rule) -> str:
    if not isinstance(step, str):
        return f"{describe_rule(step)} refuses it"
    declared = variant.params[step]
    source = declared.allowed if isinstance(declared, OnRequest) else declared
    return f"{describe_rule(source) if callable(source) else 'its declaration'} allows no such {step}"


def rows_passing(rule: Rule, table: Pool, problem: Config, test: Callable[[Any], bool] = bool) -> Mask:
    """The rows of one variant for which the rule's result passes the test."""
    results, group = evaluate(rule, table, problem)
    return np.array(list(map(test, results)), bool)[group]


def evaluate(rule: Rule, table: Pool, problem: Config) -> tuple[list[Any], Rows]:
    """A rule's distinct results over the rows of one variant, and which of them each row has."""
    names = arguments(rule)
    whole = any(name in WHOLE_CONFIG for name in names)
    if not len(table):
        return [], np.zeros(0, np.intp)
    read = [column for column, name in enumerate(table.names) if column and (whole or name in names)]
    columns = [column for column in read if (table.codes[:, column] != ABSENT).any()]
    rows, group = _group_rows(table, columns)
    cells = {}
    for column in columns:  # A row that leaves out a parameter has the field of that name.
        values = [*table.values[column], vars(problem).get(table.names[column])]
        cells[table.names[column]] = np.array(values, object)[table.codes[rows, column]].tolist()
    try:
        if whole:
            configs = ({name: cells[name][row] for name in cells} for row in range(len(rows)))
            return [ask(rule, problem.replace(**config)) for config in configs], group
        if not names:
            return [rule()], group
        given = [cells[name] if name in cells else [lookup(problem, name)] * len(rows) for name in names]
        return list(map(rule, *given)), group
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"{describe_rule(rule)} raised {type(error).__name__}: {error}") from error


def _group_rows(table: Pool, columns: list[int]) -> tuple[Rows, Rows]:
    """One row for each distinct combination of the columns, and each row's combination."""
    key, size = np.zeros(len(table), np.int64), 1
    for column in columns:
        if size > 2**40:  # The keys are numbered anew before they can overflow.
            distinct, key = np.unique(key, return_inverse=True)
            size = len(distinct)
        codes = table.codes[:, column]
        count = len(table.values[column]) + int((codes == ABSENT).any())
        key, size = key * count + np.where(codes == ABSENT, count - 1, codes), size * count
    if size > 8 * len(table) + 1024:  # Otherwise a table of all keys is faster than sorting.
        return np.unique(key, return_index=True, return_inverse=True)[1:]
    row_of = np.full(size, -1)
    row_of[key] = np.arange(len(table))
    return row_of[row_of >= 0], (np.cumsum(row_of >= 0) - 1)[key]


def _add_column(
    table: Pool, variant: Variant, name: str, problem: Config, chosen: Sequence[object] | None, limit: int
) -> tuple[Pool, float]:
    declared = variant.params[name]
    is_open = not isinstance(declared, OnRequest)
    if isinstance(declared, OnRequest):
        declared = declared.default if chosen is None else declared.allowed
    results, group = evaluate(declared if callable(declared) else lambda: declared, table, problem)
    if all(result is None for result in results):
        return table, 1.0

    code_of: dict[Value, int] = {}
    coded: dict[tuple[object, ...], list[int]] = {}
    options = []
    label = f"{variant.name}.{name}"
    for result in results:
        listed = listed_values(result, label)
        if listed not in coded:
            values = [params.plain_value(value, label) for value in listed]
            if chosen is not None:
                # A rule that gives a single value, and no list, works it out from the others.
                derived = callable(declared) and isinstance(result, Value | np.generic)
                is_whole = derived or isinstance(result, Exhaustive)
                values = params.narrowed(values, chosen, beyond=is_open and not is_whole)
            coded[listed] = [code_of.setdefault(value, len(code_of)) for value in dict.fromkeys(values)]
        options.append(coded[listed])
    if sum(map(len, options)) > MAX_COMBINATIONS:
        raise UsageError(f"{label} has over {MAX_COMBINATIONS:,} combinations. Narrow it.")
    parents, column, kept = _expand(options, group, limit)
    codes = np.column_stack([table.codes[parents], column])
    return Pool([*table.names, name], [*table.values, list(code_of)], codes), kept


def _expand(options: Sequence[list[int]], group: Rows, limit: int) -> tuple[Rows, Codes, float]:
    """Pairs each row with each option of its group, or takes a sample of `limit` such pairs.

    It gives the pairs' rows, their options, and the share of all pairs that they are.
    """
    sizes = np.array([len(option) for option in options], np.int64)
    ends = np.cumsum(sizes[group])
    total = int(ends[-1])
    if total > limit:
        picks = np.sort(np.random.default_rng(0).choice(total, limit, replace=False, shuffle=False))
        rows = ends.searchsorted(picks, "right")
    else:
        picks, rows = np.arange(total), np.repeat(np.arange(len(group)), sizes[group])
    flat = np.fromiter(itertools.chain.from_iterable(options), np.int32)
    return rows, flat[picks + (np.cumsum(sizes)[group] - ends)[rows]], min(1, limit / max(total, 1))
