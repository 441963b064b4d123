"""Tests one config against a variant as it is declared today, without listing the others."""

from __future__ import annotations

from collections.abc import Mapping

from autotune.space.declare import Variant
from autotune.space.listing import listed_values, place, reads
from autotune.space.params import Config, OnRequest, Value, Values, ask


def broken_constraint(variant: Variant, params: Mapping[str, Value], problem: Config) -> str | None:
    """Why the variant refuses the config, or None. Rules run in the order that listing runs them."""
    for name in params:
        if name not in variant.params:
            return f"{variant.name} has no parameter {name}"
    config, waiting, ahead = problem.replace(), list(variant.where), set(variant.params)
    for step in [None, *variant.params]:
        if step is not None:
            ahead.remove(step)
            if step in params:
                setattr(config, step, params[step])
            elif step not in vars(problem) and offered(variant, step, config):
                return f"it lacks the parameter {step}"
        for rule in [rule for rule in waiting if not reads(rule, ahead)]:
            waiting.remove(rule)
            try:
                if not ask(rule, config):
                    return f"{place(rule)} refuses it"
            except Exception as error:
                return f"{place(rule)} raised {type(error).__name__}: {error}"
    return None


def unlisted(variant: Variant, params: Mapping[str, Value], problem: Config) -> list[str]:
    """The parameters whose values the variant offers neither by default nor on request."""
    config, found = problem.replace(), [name for name in params if name not in variant.params]
    for name in variant.params:
        if name in params:
            if params[name] not in offered(variant, name, config):
                found.append(name)
            setattr(config, name, params[name])
    return found


def offered(variant: Variant, name: str, config: Config) -> list[Value]:
    """A parameter's values, given those before it. A rule that cannot work with these offers none."""
    declared = variant.params[name]
    sources: list[Values] = (
        [declared.default, declared.allowed] if isinstance(declared, OnRequest) else [declared]
    )
    values: list[Value] = []
    for source in sources:
        try:
            result = ask(source, config) if callable(source) else source
        except Exception:
            continue
        if result is not None:
            values += listed_values(result, f"{variant.name}.{name}")
    return values
