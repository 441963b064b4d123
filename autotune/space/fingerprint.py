"""A hash of all that a variant's result depends on."""

from __future__ import annotations

from collections.abc import Iterable

from autotune.space.declare import Space
from autotune.space.released_hash import released_hash


def fingerprints(space: Space, modules: Iterable[str] = ()) -> dict[str, str]:
    """Each variant's fingerprint. `modules` are those of the model's modules that were found."""
    data = [space.hooks.get(name) for name in ("inputs", "reference", "identity_inputs")]
    found = list(modules)
    return {
        name: released_hash(
            [data, variant.setup, variant.view, variant.recipe],
            [module for module in found if module == variant.needs],
        )[:16]
        for name, variant in space.variants.items()
    }
