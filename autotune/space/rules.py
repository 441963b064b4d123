"""Rules are the user's functions that ask for fields and parameters by the names of their arguments."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from autotune.errors import unknown
from autotune.space.declare import Variant
from autotune.space.own_files import is_own
from autotune.space.params import Config, OnRequest, Rule, Value, Values
from autotune.space.syntax import parse, source_of
from autotune.space.values import listed_values

WHOLE_CONFIG = ("c", "config")


@functools.lru_cache(maxsize=1024)
def arguments(function: Rule) -> tuple[str, ...]:
    """The names that a function asks for: its arguments that have no default."""
    return tuple(
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    )


def asking_for(names: Sequence[str], function: Rule, label: str = "") -> Rule:
    """Makes a function of `*values` a rule that asks for these names. Messages call it `label`."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    vars(function)["__signature__"] = inspect.Signature([inspect.Parameter(name, kind) for name in names])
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
    if not is_own(Path(code.co_filename).resolve()) and name != "<lambda>":
        return f"the built-in rule `{name.strip('_')}`"
    if name == "<lambda>":
        with suppress(OSError, SyntaxError, IndexError):
            name = ast.unparse(source_of(parse(Path(code.co_filename).read_bytes()), code)[-1])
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


def require_known_arguments(variant: Variant, problem: Config) -> None:
    known = [*variant.params, *vars(problem), *WHOLE_CONFIG, "p"]
    rules = (*variant.where, variant.estimate, variant.numerics, variant.recipe, variant.changes)
    for rule in filter(None, rules):
        for argument in set(arguments(rule)).difference(known):
            raise unknown(f"argument of {describe_rule(rule)}:", argument, known)


def broken_constraint(variant: Variant, params: Mapping[str, Value], problem: Config) -> str | None:
    """Why the variant refuses this one config, or None. No other config is listed for it."""
    for name in params:
        if name not in variant.params:
            return f"{variant.name} has no parameter {name}"
    config = problem.replace()
    for step in steps_of(variant):
        if not isinstance(step, str):
            if objection := _objection(step, config):
                return objection
        elif step in params:
            setattr(config, step, params[step])
        elif step not in vars(problem) and _offered(variant, step, config):
            return f"it lacks the parameter {step}"
    return None


def _objection(rule: Rule, config: Config) -> str | None:
    try:
        return None if ask(rule, config) else f"{describe_rule(rule)} refuses it"
    except Exception as error:
        return f"{describe_rule(rule)} raised {type(error).__name__}: {error}"


def unlisted(variant: Variant, params: Mapping[str, Value], problem: Config) -> list[str]:
    """The parameters whose values the variant offers neither by default nor on request."""
    config, found = problem.replace(), [name for name in params if name not in variant.params]
    for name in variant.params:
        if name in params:
            if params[name] not in _offered(variant, name, config):
                found.append(name)
            setattr(config, name, params[name])
    return found


def _offered(variant: Variant, name: str, config: Config) -> list[object]:
    """A parameter's values, given those before it. A rule that cannot work with these offers none."""
    declared = variant.params[name]
    sources: list[Values] = (
        [declared.default, declared.allowed] if isinstance(declared, OnRequest) else [declared]
    )
    values: list[object] = []
    for source in sources:
        try:
            result = ask(source, config) if callable(source) else source
        except Exception:
            continue
        if result is not None:
            values += listed_values(result, f"{variant.name}.{name}")
    return values
