"""`Pattern`: which calls an entry serves. `autotune.lookup` matches a call against one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from autotune.lookup import fits, is_unset, plain
from autotune.recipe import Recipe
from autotune.space.call import Call, TensorSpec


class Pattern(TypedDict):
    """Plain data, since a table holds it.

    arguments: the values that each may have, as `lookup.plain` spells them. None is for leaving it out,
        and any other argument must be left out.
    positional: the names of the arguments that the function takes by position.
    loose: it was made from a space's fields, which say neither how a batch is split among the leading
        dimensions nor whether a flag that is off is spelled out.
    guessed: the arguments of which only a guess is known. `apply` and `check` do not compare them.
    """

    function: str
    positional: Sequence[str]
    arguments: Mapping[str, Sequence[Recipe]]
    loose: bool
    guessed: Sequence[str]


def pattern_of(call: Call) -> Pattern:
    """That of exactly this call."""
    arguments = {name: [value] for name, value in plain(call.key["arguments"]).items()}
    return Pattern(
        function=call.function, positional=list(call.positional), arguments=arguments, loose=False, guessed=[]
    )


def loose_pattern(
    call: Call,
    defaults: Mapping[str, Recipe],
    spellings: Mapping[str, Sequence[Recipe | TensorSpec]],
) -> Pattern:
    """That of a call made from fields.

    defaults: what ttnn takes for a keyword that is left out.
    spellings: for some arguments, all the values that mean the same.
    """
    exact = pattern_of(call)
    arguments = {name: list(values) for name, values in exact["arguments"].items()}
    for name, values in spellings.items():
        arguments[name] = [plain(item.key if isinstance(item, TensorSpec) else item) for item in values]
    for name, default in defaults.items():
        if plain(default) in arguments.get(name, ()):
            arguments[name].append(None)
    return {**exact, "arguments": arguments, "loose": True}


def guessing_its_config(pattern: Pattern) -> Pattern:
    return {**pattern, "guessed": ["program_config", "config"]}


def overlap(one: Pattern, other: Pattern) -> bool:
    """Whether some call fits both."""
    if one["function"] != other["function"]:
        return False
    return all(
        _admits(one, other, name) or _admits(other, one, name)
        for name in {*one["arguments"], *other["arguments"]}
    )


def _admits(one: Pattern, other: Pattern, name: str) -> bool:
    return any(fits(one, name, value) for value in other["arguments"].get(name, [None]))


def difference(pattern: Pattern, name: str, value: Recipe) -> str:
    """How an argument misses a pattern, in words.

    >>> pattern = pattern_of(Call("softmax", {"x": TensorSpec((32, 8))}, {"dim": -1}))
    >>> difference(pattern, "x", plain(TensorSpec((32, 8), "float32").key)), difference(pattern, "dim", None)
    ('x.dtype=bfloat16, not float32', 'dim=-1, not None')
    """
    wanted = pattern["arguments"].get(name, [None])[0]
    if not (isinstance(wanted, dict) and isinstance(value, dict)):
        return f"{name}={_brief(wanted)}, not {_brief(value)}"
    members = [key for key in {**wanted, **value} if wanted.get(key) != value.get(key)]
    telling = [
        key for key in members if not (is_unset(key, wanted.get(key)) and is_unset(key, value.get(key)))
    ]
    return ", ".join(
        f"{name}.{key}={_brief(wanted.get(key))}, not {_brief(value.get(key))}" for key in telling[:2]
    )


def _brief(value: Recipe) -> object:
    return (
        value.get("class") or value.get("math_fidelity") or "a tensor" if isinstance(value, dict) else value
    )
