"""A hash of all that a variant's result depends on: its code, the user's modules and the files they name.

It is taken from the source as the space loads, and nothing is imported for it, so it is equal in every
process. When in doubt it changes. Comments, layout, folders, parameter ranges, rules, probes, gates and
other variants are no part of it.

It is made in three steps:

1. `roots` looks at the hooks as live objects, and finds the functions and values that they hold.
2. `Fingerprint` follows those through the source. Of the space file and its helpers it takes only the
   statements that are needed (`excerpts`), and it takes each other module whole.
3. `assets` finds the kernels and data files that the strings in all that code may name.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType

from autotune.aliases import SHIPPED
from autotune.space import syntax
from autotune.space.declare import DATA_HOOKS, Space, Variant
from autotune.space.fingerprint.assets import KERNEL_SUFFIXES, Assets, Place
from autotune.space.fingerprint.excerpts import EVERYTHING, Excerpts, written_files
from autotune.space.fingerprint.roots import Namespace, Roots, without_built_ins
from autotune.space.imports import Imports, file_of_spec, is_exported, is_library, is_own
from autotune.space.syntax import Definition, ImportOf, Mentions, mentions, text_of

# The variables that differ between the supervisor and its workers, or between two logins.
_PER_PROCESS = re.compile(r"(TT|TTNN|AUTOTUNE|OMP|MKL|OPENBLAS|LD)_.*|PYTHON.*|PATH|PWD|TMPDIR|HOME|USER")
_excerpts = functools.lru_cache(maxsize=64)(Excerpts)


def fingerprints(space: Space, modules: Iterable[str] = ()) -> dict[str, str]:
    """Each variant's, for a space from `load_space`. `modules` are those of the model's that were found."""
    return {name: found.digest for name, found in code_of(space).variants(modules).items()}


def covered_files(space: Space, modules: Iterable[str] = ()) -> set[Path]:
    """The files that went into the fingerprints."""
    return {path for found in code_of(space).variants(modules).values() for path in found.files}


class SpaceCode:
    """A space's code as it was when the space had just loaded. `namespace` is that of its file."""

    def __init__(self, space: Space, namespace: Namespace, imports: Imports) -> None:
        self.path, self.imports = space.path, imports
        self.needs = frozenset(variant.needs for variant in space.variants.values() if variant.needs)
        self.model_packages = {name.partition(".")[0] for name in self.needs}
        self.environment = dict(os.environ)
        self.assets = Assets()
        self.locate = functools.cache(imports.locate)
        self._space_names = tuple(name for name, item in namespace.items() if isinstance(item, Space))
        self._known: dict[frozenset[str], dict[str, Fingerprint]] = {}

        def roots_of(things: Iterable[object]) -> Roots:
            if space.built_on:
                things = without_built_ins([*space.built_on, *things])
            return Roots(things, namespace, space.from_cells)

        data = [space.hooks.get(name) for name in DATA_HOOKS]
        settings = [tuple(sorted(space.in_place)), tuple(sorted(space.opened_with.items()))]
        shared = [*data, *_kernel_names(space.fields.values()), *settings]
        self._roots = {
            name: (roots_of([*shared, *_parts(variant)]), variant.needs)
            for name, variant in space.variants.items()
        }
        # That of the inputs and the reference alone, and that of what only the `estimate` device runs.
        self.data = Fingerprint(self, self.needs, roots_of(data)).digest
        emulations = [variant.emulate for variant in space.variants.values()]
        self.emulation = Fingerprint(self, self.needs, roots_of(emulations)).digest
        self.variants(self.needs)  # Every file is read now, before it can be edited.

    def variants(self, modules: Iterable[str]) -> dict[str, Fingerprint]:
        absent = self.needs.difference(modules)
        if absent not in self._known:
            self.imports.activate()
            self._known[absent] = {
                name: Fingerprint(self, absent, roots, needs) for name, (roots, needs) in self._roots.items()
            }
        return self._known[absent]

    def excerpts(self, path: Path) -> Excerpts | None:
        """Of the space file and the helpers beside it, only what is used counts. None for any other file."""
        if path == self.path:
            return _excerpts(self.imports.read(path), self._space_names)
        beside = path.parent in (self.path.parent, SHIPPED) and path.suffix == ".py"
        if beside and path.stem not in ("__init__", *self.model_packages):
            with suppress(SyntaxError, ValueError, OSError):
                return _excerpts(self.imports.read(path), ())
        return None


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


class Fingerprint:
    """The `digest` of all that the roots reach, and the `files` in it. `absent` modules do not count."""

    def __init__(self, code: SpaceCode, absent: Set[str], roots: Roots, needs: str | None = None) -> None:
        self._code, self._absent, self._space_file = code, absent, code.path
        self._modules: dict[Path, str] = {}  # the digests of the files that count whole
        self._excerpts: dict[Path, str] = {}  # and of those that count in part
        self._wanted: dict[Path, set[str]] = {}  # the names for which each excerpt was cut
        self._imported: set[tuple[str, bool]] = set()
        self._unfollowed: deque[tuple[Mentions, Place]] = deque()
        self._strings: dict[Place, set[str]] = defaultdict(set)
        self._written: set[str] = set()

        home = Place.of(self._space_file)
        self._follow(roots.mentions, home)
        if needs:
            self._add_import(ImportOf(needs), home)
        functions = [self._add_function(function) for function in roots.functions]
        for path, name in sorted(roots.globals):
            self._add_names(path, {name})
        if roots.unexplained or not all(functions):
            self._add_names(self._space_file, {EVERYTHING})

        files = self._follow_to_the_end()
        assets = [f"{path.name} {code.assets.digest(path)}" for path in files if path.suffix != ".py"]
        digests = [*sorted(self._excerpts.values()), *sorted(self._modules.values()), *sorted(assets)]
        self.digest = _hash_of([*roots.tokens, *functions, *digests])[:16]
        self.files = {self._space_file, *files, *self._excerpts, *self._modules}

    def _follow_to_the_end(self) -> set[Path]:
        """The files that the code names. Those that hold Python are followed in their turn."""
        while True:
            while self._unfollowed:
                self._follow(*self._unfollowed.popleft())
            files = self._code.assets.named(self._strings, self._written)
            for path in sorted(files - {self._space_file}):
                if path.suffix == ".py":
                    self._add_module(path, Place.of(path))
            if not self._unfollowed:
                return files

    def _follow(self, named: Mentions, place: Place) -> None:
        self._strings[place] |= named.strings
        self._written |= named.written
        folders: list[Path] = []
        if {"sys", "path"} <= named.words:  # It may then import from any folder near it that it names.
            paths = {base / text for base in place.bases for text in ("", *named.strings)}
            folders = sorted(filter(os.path.isdir, paths))
        for item in sorted({*named.imports, *named.imports_by_string()}, key=str):
            self._add_import(item, place, folders)

    def _add_import(self, item: ImportOf, place: Place, folders: Sequence[Path] = ()) -> None:
        module = item.absolute(package=place.folder.relative_to(place.root).parts)
        name = f"{module}.{item.name}" if item.name else module
        if is_library(name) or module in self._absent or name in self._absent:
            return
        specs = self._code.locate(name) or self._code.locate(name, (place.root, *folders))
        if not specs or (name, bool(item.name)) in self._imported:
            return
        self._imported.add((name, bool(item.name)))
        of_the_model = name.partition(".")[0] in self._code.model_packages
        for depth, spec in enumerate(specs):
            is_package = bool(spec.submodule_search_locations)
            for path in _files_of(spec, with_submodules=item.name == "*" and depth == module.count(".")):
                if not (is_own(path) or of_the_model or path.parent == self._space_file.parent):
                    return
                if item.name and item.name != "*" and depth == 0 and not is_package:
                    self._add_names(path, {item.name})
                elif path != self._space_file:
                    self._add_module(path, Place.of(path, packages=depth + 1 if is_package else depth))

    def _add_function(self, code: CodeType) -> str:
        """What stands for the function in the fingerprint, or "" if its source cannot be found."""
        path = Path(code.co_filename).resolve()
        if not path.is_file():
            return ""
        excerpts = self._code.excerpts(path)
        if excerpts is None:
            self._add_module(path, Place.in_package(path))
            return code.co_name
        trees = syntax.source_of(excerpts.tree, code)
        self._add_names(path, {name for tree in trees for name in syntax.globals_read(tree, code)})
        if not trees:
            return ""
        self._add_part(path, mentions(*trees))
        return _hash_of([text_of(*trees)])

    def _add_names(self, path: Path, names: set[str]) -> None:
        """Add what these names of a file depend on."""
        excerpts = self._code.excerpts(path)
        if excerpts is None:
            self._add_module(path, Place.in_package(path))
            return
        known = path in self._wanted and names <= self._wanted[path]
        if known or is_exported(self._code.imports.read(path)):
            return
        wanted = self._wanted.setdefault(path, set())
        wanted |= names
        if "space" in wanted and path != self._space_file:  # The space is declared in this helper.
            wanted.add(EVERYTHING)
        statements = excerpts.needed_for(wanted)
        variables = self._variables_read(statements) if path == self._space_file else {}
        settings = [f"{name}={syntax.without_folders(value)}" for name, value in sorted(variables.items())]
        self._excerpts[path] = _hash_of([text_of(*statements), *settings])
        named = mentions(*statements)
        named.strings.update(variables.values())
        self._unfollowed.append((mentions(*excerpts.idle_imports), Place.of(path)))
        self._add_part(path, named)

    def _add_part(self, path: Path, named: Mentions) -> None:
        """Add what a part of a file mentions."""
        named.written = _whole(self._code.imports.read(path))[1].written
        self._unfollowed.append((named, Place.of(path)))
        if path == self._space_file and {"variants", "hooks"} & named.words:  # It may run any of them.
            self._add_names(path, {EVERYTHING})

    def _add_module(self, path: Path, place: Place) -> None:
        with suppress(OSError):
            if path not in self._modules and not is_exported(source := self._code.imports.read(path)):
                digest, named = _whole(source)
                self._modules[path] = f"{path.parent.name if path.stem == '__init__' else path.stem} {digest}"
                self._unfollowed.append((named, place))

    def _variables_read(self, statements: Sequence[ast.stmt]) -> dict[str, str]:
        """The environment variables that these statements read as their file loads."""
        environment, names = self._code.environment, set()
        for statement in statements:
            named = mentions(statement)
            if not isinstance(statement, Definition) and {"environ", "getenv"} & named.words:
                names |= named.strings & environment.keys()
        return {name: environment[name] for name in names if not _PER_PROCESS.fullmatch(name)}


def _files_of(spec: ModuleSpec, with_submodules: bool) -> list[Path]:
    folders = spec.submodule_search_locations if with_submodules else None
    inside = [path.resolve() for folder in folders or () for path in sorted(Path(folder).glob("*.py"))]
    return [file, *inside] if (file := file_of_spec(spec)) else inside


@functools.lru_cache(maxsize=4096)
def _whole(source: bytes) -> tuple[str, Mentions]:
    """A file's digest, and all that it mentions."""
    try:
        tree = syntax.parse(source)
        return _hash_of([text_of(tree)]), replace(mentions(tree), written=written_files(tree))
    except (SyntaxError, ValueError, RecursionError):  # as for a compiled module
        return hashlib.sha256(source).hexdigest(), Mentions()


def _hash_of(parts: list[str]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
