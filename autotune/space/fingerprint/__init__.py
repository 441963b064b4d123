"""A hash of all that a variant's result depends on: its code, the user's modules and the files they name.

It is taken from the source as the space loads, and nothing is imported for it, so it is equal in every
process. When in doubt it changes. Comments, layout, folders, parameter ranges, rules, probes, gates and
other variants are no part of it.

It is made in three steps:

1. `roots` looks at the hooks as live objects, and finds the functions and values that they hold.
2. `reach` follows those through the source. Of the space file and its helpers it takes only the
   statements that are needed (`excerpts`), and it takes each other module whole.
3. `assets` finds the kernels and data files that the strings in all that code may name.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from autotune.space.declare import DATA_HOOKS, Space, Variant
from autotune.space.fingerprint.assets import KERNEL_SUFFIXES
from autotune.space.fingerprint.reach import Fingerprint, Reach, Sources
from autotune.space.fingerprint.roots import CellWalk, FileWalk, Namespace, Roots, without_built_ins
from autotune.space.imports import Imports


def fingerprints(space: Space, modules: Iterable[str] = ()) -> dict[str, str]:
    """Each variant's, for a space from `load_space`. `modules` are those of the model's that were found."""
    return {name: found.digest for name, found in code_of(space).variants(modules).items()}


def covered_files(space: Space, modules: Iterable[str] = ()) -> set[Path]:
    """The files that went into the fingerprints."""
    return {path for found in code_of(space).variants(modules).values() for path in found.files}


class SpaceCode:
    """A space's code as it was when the space had just loaded. `namespace` is that of its file."""

    def __init__(self, space: Space, namespace: Namespace, imports: Imports) -> None:
        space_names = tuple(name for name, item in namespace.items() if isinstance(item, Space))
        needs = frozenset(variant.needs for variant in space.variants.values() if variant.needs)
        self._sources = Sources(space.path, space_names, needs, imports)
        self._known: dict[frozenset[str], dict[str, Fingerprint]] = {}

        def roots_of(things: Iterable[object]) -> Roots:
            if space.built_on:
                things = without_built_ins([*space.built_on, *things])
            return (CellWalk if space.from_cells else FileWalk)(namespace).roots_of(things)

        data = [space.hooks.get(name) for name in DATA_HOOKS]
        settings = [tuple(sorted(space.in_place)), tuple(sorted(space.opened_with.items()))]
        shared = [*data, *_kernel_names(space.fields.values()), *settings]
        self._roots = {
            name: (roots_of([*shared, *_parts(variant)]), variant.needs)
            for name, variant in space.variants.items()
        }
        # That of the inputs and the reference alone, and that of what only the `estimate` device runs.
        self.data = Reach(self._sources, absent=needs).fingerprint(roots_of(data)).digest
        emulations = [variant.emulate for variant in space.variants.values()]
        self.emulation = Reach(self._sources, absent=needs).fingerprint(roots_of(emulations)).digest
        self.variants(needs)  # Every file is read now, before it can be edited.

    def variants(self, modules: Iterable[str]) -> dict[str, Fingerprint]:
        absent = self._sources.model_modules.difference(modules)
        if absent not in self._known:
            self._sources.imports.activate()
            self._known[absent] = {
                name: Reach(self._sources, absent).fingerprint(roots, needs)
                for name, (roots, needs) in self._roots.items()
            }
        return self._known[absent]


def code_of(space: Space) -> SpaceCode:
    assert isinstance(space.code, SpaceCode), "the space is not from load_space"
    return space.code


def _parts(variant: Variant) -> list[object]:
    """Its code, and the kernel files among which a parameter chooses."""
    lists = [values for values in variant.params.values() if isinstance(values, tuple | list)]
    kernels = {name for values in lists for name in _kernel_names(values)}
    return [variant.setup, variant.view, variant.recipe, *sorted(kernels)]


def _kernel_names(values: Iterable[object]) -> list[str]:
    return [value for value in values if isinstance(value, str) and value.endswith(KERNEL_SUFFIXES)]
