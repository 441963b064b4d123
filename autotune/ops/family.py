"""A family: an op whose call is described by named fields, so that it lists and estimates without ttnn.

The fields and a config's recipe give a `Call`. That call is what a trial runs, what the op's reference
is asked about, and what a model's call must equal for a tuned config to be passed to it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from autotune.hardware import Hardware
from autotune.lookup import plain
from autotune.ops.fields import Fields, FieldValues
from autotune.ops.running import function_of
from autotune.recipe import Data, Recipe, build
from autotune.space.call import Call, TensorSpec
from autotune.space.declare import Baseline, Space
from autotune.space.params import Config, Value


@dataclass(frozen=True)
class Described:
    """The call that a family's fields describe, and how a config enters it.

    call: without its configs.
    inputs: the call's argument for each input of the space.
    from_recipe: for each keyword that a config replaces, the part of its recipe that goes there.
    fixed: further keywords that are passed beside a tuned config.
    spellings: for some arguments, all the values that mean the same.
    defaults: what ttnn takes for a keyword that is left out.
    synonyms: other functions that take the same arguments and do the same.
    """

    call: Call
    inputs: Mapping[str, str]
    from_recipe: Mapping[str, str]
    fixed: Mapping[str, Recipe] = field(default_factory=dict)
    spellings: Mapping[str, Sequence[Recipe | TensorSpec]] = field(default_factory=dict)
    defaults: Mapping[str, Recipe] = field(default_factory=dict)
    synonyms: tuple[str, ...] = ()

    def accepted(self, recipe: Data) -> Data:
        """For each argument of the call with this config, the values that `lookup.misfits` accepts."""
        arguments = configured(self.call, recipe, self.from_recipe).key["arguments"]
        accepted = {name: [plain(value)] for name, value in arguments.items()}
        for name, values in self.spellings.items():
            accepted[name] = [plain(item.key if isinstance(item, TensorSpec) else item) for item in values]
        for name, default in self.defaults.items():
            if plain(default) in accepted[name]:
                accepted[name].append(None)
        return accepted


class Reading(NamedTuple):
    """A model's call as a family's fields.

    config: its program config, as `baseline_from` takes it.
    inferred: the fields that are guesses.
    departs: whether the space would do something that the call does not, such as a reshard or a repair.
    left_out: the arguments that the space leaves out, since they ask for an op of their own.
    """

    fields: Mapping[str, Value]
    config: Data | None
    inferred: tuple[str, ...] = ()
    departs: bool = False
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class Family:
    """A space builder with named fields, and how those fields and ttnn's calls map onto each other.

    table: its key in recipes.
    shown: the fields that a space file states even where they have their default.
    sizes: the fields that tell its problems from those of other spaces.
    recipe: of a variant's config.
    describe: the call for these fields and this baseline's recipe.
    respell: the op's own fields in one spelling.
    """

    builder: Callable[..., Space]
    table: str
    functions: tuple[str, ...]
    fields: Fields = field(repr=False)
    shown: Collection[str]
    sizes: Collection[str]
    recipe: Callable[[str, Config], Data]
    describe: Callable[[FieldValues, Data], Described]
    read: Callable[[Call, Hardware], Reading]
    baseline_from: Callable[[Data | None, FieldValues, Hardware], Baseline]
    respell: Callable[[FieldValues], dict[str, Value]]

    def comparable(self, fields: FieldValues, hw: Hardware) -> dict[str, Value] | None:
        """None if these are not the fields of one such op."""
        is_ours = set(self.sizes) <= fields.keys() <= self.fields.keys()
        return self.respell({**fields, "hw": hw}) if is_ours else None


def patched(call: Call, patch: Mapping[str, Recipe]) -> Call:
    """The call with these keywords replaced. None takes one out."""
    keywords = {**call.keywords, **patch}
    return replace(call, keywords={name: value for name, value in keywords.items() if value is not None})


def configured(call: Call, recipe: Data, from_recipe: Mapping[str, str]) -> Call:
    return patched(call, {keyword: recipe.get(part) for keyword, part in from_recipe.items()})


def bound(call: Call) -> Callable[..., Any]:
    """The call with its keywords built, as a function of its tensors."""
    return functools.partial(function_of(call), **build(dict(call.keywords)))
