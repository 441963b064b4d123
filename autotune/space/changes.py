"""What a model must change to run a config. A config that needs no change is a drop-in."""

from __future__ import annotations

import functools
import json
from collections.abc import Collection, Iterable

import numpy as np

from autotune.recipe import TABLES, Data
from autotune.space.declare import Variant
from autotune.space.listing import rows_passing
from autotune.space.params import Config, Rule
from autotune.space.pool import Mask, Pool

PASSED_BY_TABLE = frozenset((*TABLES, "keywords"))  # the keys of a recipe that an exported table hands over


def as_changes(declared: str | Iterable[str] | None) -> list[str]:
    """What a variant's `changes` gave, as a list."""
    if not declared:
        return []
    return [declared] if isinstance(declared, str) else list(declared)


def implied_changes(variant: Variant, recipe: Data, replaced: Data) -> list[str]:
    """The changes that follow from a recipe that stands in for the baseline's, `replaced`."""
    tables = PASSED_BY_TABLE.intersection(recipe or ())
    if variant.view or not tables or tables != PASSED_BY_TABLE.intersection(replaced):
        return [f"call the {variant.name} variant with these parameters"]
    ours, theirs = recipe.get("compute"), replaced.get("compute")
    return [] if ours == theirs or json.loads(json.dumps(ours)) == theirs else ["pass this compute config"]


def drop_in_rows(
    variant: Variant, table: Pool, problem: Config, replaced: Data, allowed: Collection[str]
) -> Mask:
    """The rows that need no changes but the `allowed`, in the table of a variant that has a recipe."""
    assert variant.recipe

    def declares_none(declared: str | Iterable[str] | None) -> bool:
        return all(change in allowed for change in as_changes(declared))

    def implies_none(recipe: Data) -> bool:
        return declares_none(implied_changes(variant, recipe, replaced))

    rows = np.ones(len(table), bool)
    if variant.changes:
        rows = rows_passing(_or_else(variant.changes, "its rule raised"), table, problem, declares_none)
    rows[rows.copy()] = rows_passing(_or_else(variant.recipe, {}), table.subset(rows), problem, implies_none)
    return rows


def _or_else(rule: Rule, fallback: object) -> Rule:
    """A rule that raises for one config costs that config its trial, and no more."""

    @functools.wraps(rule)
    def guarded(*values: object) -> object:
        try:
            return rule(*values)
        except Exception:
            return fallback

    return guarded
