"""What an entry does to a model: the `Pattern` of the calls that it serves, and the `Rewrite` of each."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

from autotune.lookup import fits, keyed, meaning
from autotune.recipe import PASSED_BY_TABLE, Data, Recipe
from autotune.rewriter import RESULT
from autotune.space.call import Call, TensorSpec
from autotune.space.memory import Memory


@dataclass(frozen=True, kw_only=True)
class Rewrite:
    """The empty one is the model's own call.

    keywords: those to set, under the names of the function that is called. None takes one out.
    other_precision: whether they hold a compute config that rounds otherwise than the model's.
    moves: the memory config that an argument is copied to first, or that `RESULT` is moved to afterwards.
    narrowed: for each weight that is held in another dtype, that dtype.
    uploaded: each of those weights as the model puts it on the device, which is when a table narrows it.
    function: the one to call in place of the model's, named as in a `Call`.
    renamed: that function's name for each of the model's arguments that it takes. It gets no others.
    rank_of: the arguments whose highest rank the model's function gives its result, as the other then must.
    notes: whatever else the model has to do, in words that nothing but a person reads.
    """

    keywords: Mapping[str, Recipe] = field(default_factory=dict)
    other_precision: bool = False
    moves: Mapping[str, Recipe] = field(default_factory=dict)
    narrowed: Mapping[str, str] = field(default_factory=dict)
    uploaded: Mapping[str, Data] = field(default_factory=dict)
    function: str | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    rank_of: Sequence[str] = field(default_factory=list)
    notes: Sequence[str] = field(default_factory=list)

    @classmethod
    def declared(cls, changes: Rewrite | str | Iterable[str] | None) -> Rewrite:
        """What a variant's rule `changes` gave."""
        if isinstance(changes, Rewrite):
            return changes
        return cls(notes=[changes] if changes and isinstance(changes, str) else list(changes or ()))

    @classmethod
    def between(cls, baseline: Data, recipe: Data, variant: str) -> Rewrite:
        """What it takes to use a variant's recipe in place of the baseline's."""
        tables = PASSED_BY_TABLE.intersection(recipe or ())
        if not tables or tables != PASSED_BY_TABLE.intersection(baseline):
            return cls(notes=[f"call the {variant} variant with these parameters"])
        ours, theirs = recipe.get("compute"), baseline.get("compute")
        return cls(other_precision=ours != theirs and json.loads(json.dumps(ours)) != theirs)

    @property
    def sets_only_keywords(self) -> bool:
        return not (self.moves or self.narrowed or self.function or self.notes)

    @property
    def automatic(self) -> bool:
        """Whether a table does all of it, so that the model needs no edit."""
        return not self.notes

    @property
    def drop_in(self) -> bool:
        """Whether a table can give it to the unedited model, at the model's own precision."""
        return self.automatic and not (self.other_precision or self.narrowed)

    @property
    def sentences(self) -> list[str]:
        """What it takes beyond passing another config."""
        found = [
            f"move the {name} to {_spelled(place)} {'afterwards' if name == RESULT else 'first'}"
            for name, place in self.moves.items()
        ]
        if self.function:
            found.append(f"call {self.function.rpartition('.')[2]} instead")
        found += [f"hold the weights as {dtype}" for dtype in self.narrowed.values()]
        return [*found, *self.notes, *(["pass this compute config"] if self.other_precision else [])]

    def noting(self, note: str) -> Rewrite:
        return replace(self, notes=[*self.notes, note])

    def left_to_the_model(self) -> Rewrite:
        """With its moves and its function as notes, so that no table makes them."""
        notes = Rewrite(moves=self.moves, function=self.function).sentences
        return replace(self, moves={}, function=None, renamed={}, rank_of=[], notes=[*notes, *self.notes])

    def as_data(self) -> Data:
        """The edits that it has, as the keywords that make it again."""
        return {name: edit for name, edit in vars(self).items() if edit}


def _spelled(place: Recipe) -> Memory:
    """Cores that are no rectangle fill the rows of a grid that is as wide as they are."""
    read = Memory.of(place)
    return Memory.of(place, max(read.scattered)[0] + 1) if read.scattered else read


class Pattern(TypedDict):
    """Plain data, since a table holds it.

    arguments: the values that each may have, as `lookup.meaning` gives them. None is for leaving it out,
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
    """That of this call, and of those that mean the same."""
    arguments = {name: [value] for name, value in meaning(call.key).items()}
    names = list(call.positional)
    return Pattern(function=call.function, positional=names, arguments=arguments, loose=False, guessed=[])


def loose_pattern(call: Call, defaults: Data, spellings: Mapping[str, Sequence[Recipe]]) -> Pattern:
    """That of a call made from fields.

    defaults: what ttnn takes for a keyword that is left out, beyond `lookup.DEFAULTS`.
    spellings: for some arguments, all the values or `TensorSpec`s that mean the same.
    """
    exact = pattern_of(call)
    arguments = {name: list(values) for name, values in exact["arguments"].items()}
    for name, values in spellings.items():
        described = [item.key if isinstance(item, TensorSpec) else item for item in values]
        keys = [keyed(call.function, {**call.key["arguments"], name: item}) for item in described]
        arguments[name] = [meaning(key).get(name) for key in keys]
    for name, default in defaults.items():
        if meaning(call.patched({name: default}).key)[name] in arguments.get(name, ()):
            arguments[name].append(None)
    return {**exact, "arguments": arguments, "loose": True}


def share_a_call(one: Pattern, other: Pattern) -> bool:
    """Whether some call fits both."""

    def admits(pattern: Pattern, rival: Pattern, name: str) -> bool:
        return any(fits(pattern, name, value) for value in rival["arguments"].get(name, [None]))

    names = {*one["arguments"], *other["arguments"]}
    agree = (admits(one, other, name) or admits(other, one, name) for name in names)
    return one["function"] == other["function"] and all(agree)
