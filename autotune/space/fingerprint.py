"""A hash of all that a variant's result depends on: its code, the user's modules and the files they name.

It is taken from the source as the space loads, and nothing is imported for it, so it is equal in every
process. When in doubt it changes. Comments, layout, folders, parameter ranges, rules, probes, gates and
other variants are no part of it.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from autotune.aliases import SHIPPED
from autotune.space import excerpts
from autotune.space.assets import KERNEL_SUFFIXES, Assets, Place, is_exported
from autotune.space.declare import Space, Variant
from autotune.space.imports import LIBRARIES, Imports, file_of_spec, is_own
from autotune.space.mentions import ImportOf, Mentions, mentions, named_modules, written
from autotune.space.roots import Roots, roots_of

DATA_HOOKS = ("inputs", "reference", "identity_inputs")
# The variables that differ between the supervisor and its workers, or between two logins.
_PER_PROCESS = re.compile(r"(TT|TTNN|AUTOTUNE|OMP|MKL|OPENBLAS|LD)_.*|PYTHON.*|PATH|PWD|TMPDIR|HOME|USER")


def fingerprints(space: Space, modules: Iterable[str] = ()) -> dict[str, str]:
    """Each variant's, for a space from `load_space`. `modules` are those of the model's that were found."""
    return {name: found.digest for name, found in _code_of(space).variants(frozenset(modules)).items()}


def data_fingerprint(space: Space) -> str:
    """That of the inputs and the reference alone."""
    return _code_of(space).data.digest


def covered_files(space: Space, modules: Iterable[str] = ()) -> set[Path]:
    """The files that went into the fingerprints."""
    return {path for found in _code_of(space).variants(frozenset(modules)).values() for path in found.files}


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    files: set[Path]


@dataclass(frozen=True)
class Piece:
    """Some code, or a whole module."""

    digest: str
    mentions: Mentions


class Code:
    """A space's code as it was when the space had just loaded."""

    def __init__(self, space: Space, namespace: dict[str, Any], imports: Imports) -> None:
        self.path, self.imports, self.assets = space.path, imports, Assets()
        self.needs = {variant.needs for variant in space.variants.values() if variant.needs}
        self.locate = functools.cache(imports.locate)
        self.statements = functools.cache(self._statements)
        self.variants = functools.cache(self._variants)
        self._spaces = [name for name, item in namespace.items() if isinstance(item, Space)]
        self.environment = dict(os.environ)

        data = [space.hooks.get(name) for name in DATA_HOOKS]
        files = [
            item for item in space.fields.values() if isinstance(item, str) and item.endswith(KERNEL_SUFFIXES)
        ]
        shared = [*data, *files, tuple(sorted(space.in_place)), tuple(sorted(space.opened_with.items()))]
        self._roots = {
            name: (roots_of([*shared, *_parts(variant)], namespace, space.from_cells), variant.needs)
            for name, variant in space.variants.items()
        }
        self.data = _Reach(self, ()).fingerprint(roots_of(data, namespace, space.from_cells), None)
        self.variants(frozenset(self.needs))  # reads every file now

    def _variants(self, modules: frozenset[str]) -> dict[str, Fingerprint]:
        self.imports.activate()
        return {name: _Reach(self, modules).fingerprint(*parts) for name, parts in self._roots.items()}

    def _statements(self, path: Path) -> excerpts.Statements:
        return _statements(self.imports.read(path), tuple(self._spaces if path == self.path else ()))


class _Reach:
    """Collects what one variant can reach. The model's modules count only where they were found."""

    def __init__(self, code: Code, modules: Iterable[str]) -> None:
        self._code = code
        self._absent = code.needs.difference(modules)
        self._model_packages = {name.partition(".")[0] for name in code.needs}
        self._home = Place(code.path.parent, code.path.parent)
        self._modules: dict[Path, str] = {}
        self._wanted: dict[Path, set[str]] = {}
        self._excerpts: dict[Path, str] = {}
        self._strings: dict[Place, set[str]] = {}
        self._outputs: set[str] = set()
        self._unfollowed: list[tuple[Mentions, Place]] = []
        self._imported: set[tuple[str, bool]] = set()

    def fingerprint(self, roots: Roots, needs: str | None) -> Fingerprint:
        code, parts = self._code, list(roots.tokens)
        self._follow(roots.mentions, self._home)
        if needs:
            self._import(ImportOf(needs), self._home)
        unexplained = roots.unexplained
        for function in roots.functions:
            digest = self._function(Path(function.co_filename).resolve(), function)
            parts.append(digest or "")
            unexplained |= digest is None
        for path, name in sorted(roots.globals):
            self._use(path, {name})
        if unexplained:
            self._use(code.path, {"*"})

        files = self._named_files()
        assets = [f"{path.name} {code.assets.digest(path)}" for path in files if path.suffix != ".py"]
        for group in (self._excerpts.values(), self._modules.values(), assets):
            parts += sorted(filter(None, group))
        read = {code.path, *files, *self._excerpts, *(path for path, text in self._modules.items() if text)}
        return Fingerprint(_hash(parts)[:16], read)

    def _named_files(self) -> set[Path]:
        """Follow the modules to their end, and on through the Python files that they name by path."""
        while True:
            while self._unfollowed:
                self._follow(*self._unfollowed.pop())
            files = self._code.assets.named(self._strings, self._outputs)
            for path in sorted(files - {self._code.path}):
                if path.suffix == ".py":
                    self._module(path, Place(path.parent, path.parent))
            if not self._unfollowed:
                return files

    def _function(self, path: Path, function: Any) -> str | None:
        """None if its source cannot be found."""
        if not path.is_file():
            return None
        if not self._is_cut(path):
            self._module(path, _place_of(path))
            return function.co_name
        trees, names = self._code.statements(path).function(function)
        self._use(path, names)
        return self._excerpt(path, excerpts.excerpt(trees)) if trees else None

    def _is_cut(self, path: Path) -> bool:
        """Of the space file and of the helpers beside it, only the parts that are used count."""
        beside = path.parent in (self._home.folder, SHIPPED) and path.stem not in self._model_packages
        return path == self._code.path or (beside and path.name != "__init__.py" and self._parses(path))

    def _parses(self, path: Path) -> bool:
        try:
            return path.suffix == ".py" and bool(self._code.statements(path))
        except (SyntaxError, ValueError, OSError):
            return False

    def _use(self, path: Path, names: set[str]) -> None:
        if not self._is_cut(path):
            self._module(path, _place_of(path))
        elif not is_exported(self._code.imports.read(path)) and (
            path not in self._wanted or names - self._wanted[path]
        ):
            wanted = self._wanted[path] = self._wanted.get(path, set()) | names
            statements = self._code.statements(path)
            self._follow(mentions(statements.idle_imports), Place(path.parent, path.parent))
            borrowed = "space" in wanted and path != self._code.path  # the space is declared in a helper
            found = statements.needed_for(wanted, everything="*" in wanted or borrowed)
            digest = self._excerpt(path, found, at_load=True)
            if self._wanted[path] is wanted:  # else a cycle of imports has asked for more meanwhile
                self._excerpts[path] = digest

    def _excerpt(self, path: Path, found: excerpts.Excerpt, at_load: bool = False) -> str:
        named = mentions(found.nodes)
        settings = dict(self._environment(found)) if at_load and path == self._code.path else {}
        named.strings.update(settings.values())
        self._outputs |= _whole(self._code.imports.read(path))[1]
        self._follow(named, Place(path.parent, path.parent))
        if {"variants", "hooks"} & named.words and path == self._code.path:
            self._use(path, {"*"})
        return _hash(
            [found.text, *(f"{name}={excerpts.without_folders(settings[name])}" for name in sorted(settings))]
        )

    def _environment(self, found: excerpts.Excerpt) -> Iterator[tuple[str, str]]:
        """The variables that the space file reads as it loads."""
        for tree in found.trees:
            named = mentions(ast.walk(tree))
            if not isinstance(tree, excerpts.Definition) and {"environ", "getenv"} & named.words:
                for name in named.strings & self._code.environment.keys():
                    if not _PER_PROCESS.fullmatch(name):
                        yield name, self._code.environment[name]

    def _module(self, path: Path, place: Place) -> None:
        if path in self._modules:
            return
        self._modules[path] = ""
        try:
            source = self._code.imports.read(path)
        except OSError:
            return
        if not is_exported(source):
            piece, outputs = _whole(source)
            self._modules[path] = (
                f"{path.parent.name if path.stem == '__init__' else path.stem} {piece.digest}"
            )
            self._outputs |= outputs
            self._unfollowed.append((piece.mentions, place))

    def _follow(self, named: Mentions, place: Place) -> None:
        self._strings.setdefault(place, set()).update(named.strings)
        # Code that edits `sys.path` may import from any folder near it that it names.
        folders: tuple[Path, ...] = ()
        if {"sys", "path"} <= named.words:
            paths = {base / text for base in place.bases for text in ("", *named.strings)}
            folders = tuple(sorted(path for path in paths if os.path.isdir(path)))
        for item in sorted({*named.imports, *named_modules(named)}, key=str):
            self._import(item, place, folders)

    def _import(self, item: ImportOf, place: Place, folders: tuple[Path, ...] = ()) -> None:
        module = item.module.lstrip(".")
        if dots := len(item.module) - len(module):
            package = place.folder.relative_to(place.root).parts
            module = ".".join([*package[: max(len(package) - dots + 1, 0)], *filter(None, [module])])
        name = f"{module}.{item.name}" if item.name else module
        top = name.partition(".")[0]
        if top in LIBRARIES or module in self._absent or name in self._absent:
            return
        specs = self._code.locate(name) or self._code.locate(name, (place.root, *folders))
        if not specs or (name, bool(item.name)) in self._imported:
            return
        self._imported.add((name, bool(item.name)))
        for depth, spec in enumerate(specs):
            for path in _files_of(spec, every=item.name == "*" and depth == module.count(".")):
                if not (is_own(path) or top in self._model_packages or path.parent == self._home.folder):
                    return
                if item.name not in (None, "*") and not spec.submodule_search_locations and not depth:
                    self._use(path, {str(item.name)})
                elif path != self._code.path:
                    levels = depth + bool(spec.submodule_search_locations)
                    self._module(path, Place(path.parent, path.parents[min(levels, len(path.parents) - 1)]))


def _code_of(space: Space) -> Code:
    assert isinstance(space.code, Code), "the space is not from load_space"
    return space.code


def _parts(variant: Variant) -> list[object]:
    """Its code, and the kernel files among which a parameter chooses."""
    lists = [values for values in variant.params.values() if isinstance(values, tuple | list)]
    names = {value for values in lists for value in values if isinstance(value, str)}
    return [
        variant.setup,
        variant.view,
        variant.recipe,
        *sorted(n for n in names if n.endswith(KERNEL_SUFFIXES)),
    ]


def _files_of(spec: ModuleSpec, every: bool) -> Iterator[Path]:
    """A module's file, and with `every` those of all the modules in a package."""
    if path := file_of_spec(spec):
        yield path
    for folder in spec.submodule_search_locations or () if every else ():
        yield from (path.resolve() for path in sorted(Path(folder).glob("*.py")))


def _place_of(path: Path) -> Place:
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    return Place(path.parent, root)


_statements = functools.lru_cache(maxsize=64)(excerpts.Statements)


@functools.lru_cache(maxsize=4096)
def _whole(source: bytes) -> tuple[Piece, set[str]]:
    """A module, and the strings that name the files which it writes."""
    try:
        tree = excerpts.parse(source)
        found = excerpts.excerpt([tree])
        return Piece(_hash([found.text]), mentions(found.nodes)), written(tree)
    except (SyntaxError, ValueError, RecursionError):  # also a compiled module
        return Piece(hashlib.sha256(source).hexdigest(), Mentions()), set()


def _hash(parts: Sequence[str]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()
