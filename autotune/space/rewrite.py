"""`Rewrite`: what a config changes in the model's call."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from autotune.recipe import PASSED_BY_TABLE, Data, Recipe

RESULT = "result"  # among the moves, the one that follows the call


@dataclass(frozen=True, kw_only=True)
class Rewrite:
    """The empty one is the model's own call.

    keywords: those to set. None takes one out.
    other_precision: whether they hold a compute config that rounds otherwise than the model's.
    moves: for each tensor that has to be moved, a memory string that says where to.
    narrowed: for each weight that is held in another dtype, that dtype.
    function: the one to call in place of the model's.
    notes: whatever else the model has to do, in words that nothing but a person reads.
    """

    keywords: Mapping[str, Recipe] = field(default_factory=dict)
    other_precision: bool = False
    moves: Mapping[str, str] = field(default_factory=dict)
    narrowed: Mapping[str, str] = field(default_factory=dict)
    function: str | None = None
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
    def drop_in(self) -> bool:
        """Whether the model need only pass another config, of its own precision."""
        return self.sets_only_keywords and not self.other_precision

    @property
    def sentences(self) -> list[str]:
        """What the model must do beyond passing another config."""
        found = [
            f"move the {name} to {place} {'afterwards' if name == RESULT else 'first'}"
            for name, place in self.moves.items()
        ]
        if self.function:
            found.append(f"call {self.function} instead")
        found += [f"hold the {name} as {dtype}" for name, dtype in self.narrowed.items()]
        return [*found, *self.notes, *(["pass this compute config"] if self.other_precision else [])]

    def noting(self, note: str) -> Rewrite:
        return replace(self, notes=[*self.notes, note])

    def as_data(self) -> Data:
        """The edits that it has, as the keywords that make it again."""
        return {name: edit for name, edit in vars(self).items() if edit}
