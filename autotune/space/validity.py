"""Tests one config against a variant as it is declared today, without listing the others."""

from __future__ import annotations

from collections.abc import Mapping

from autotune.space.declare import Variant
from autotune.space.params import Config, OnRequest, Rule, Value, Values
from autotune.space.rules import ask, describe_rule, steps_of
from autotune.space.values import listed_values


def broken_constraint(variant: Variant, params: Mapping[str, Value], problem: Config) -> str | None:
    """Why the variant refuses the config, or None. Rules run in the order that listing runs them."""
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
