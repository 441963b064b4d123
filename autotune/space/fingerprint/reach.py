"""Follows a variant's roots through the source, to all the code and the files that it can reach."""

from __future__ import annotations

import ast
import functools
import hashlib
import os
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType

from autotune.aliases import SHIPPED
from autotune.space.fingerprint.assets import Assets, ImportOf, Mentions, Place, mentions
from autotune.space.fingerprint.excerpts import EVERYTHING, Excerpts, written_files
from autotune.space.fingerprint.roots import Roots
from autotune.space.imports import Imports, file_of_spec, is_exported, is_library, is_own
from autotune.space.syntax import Definition, globals_read, parse, source_of, text_of, without_folders

# The variables that differ between the supervisor and its workers, or between two logins.
_PER_PROCESS = re.compile(r"(TT|TTNN|AUTOTUNE|OMP|MKL|OPENBLAS|LD)_.*|PYTHON.*|PATH|PWD|TMPDIR|HOME|USER")


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    files: set[Path]


@dataclass(frozen=True)
class WholeFile:
    digest: str
    mentions: Mentions
    written: set[str]  # the strings that name the files which it writes


class Sources:
    """`space_names` stand for a `Space` in the file `path`. Its variants need the `model_modules`."""

    def __init__(
        self, path: Path, space_names: tuple[str, ...], model_modules: frozenset[str], imports: Imports
    ) -> None:
        self.path, self._space_names, self.imports = path, space_names, imports
        self.model_modules = model_modules
        self.model_packages = {name.partition(".")[0] for name in model_modules}
        self.environment = dict(os.environ)
        self.assets = Assets()
        self.locate = functools.cache(imports.locate)

    def excerpts(self, path: Path) -> Excerpts | None:
        """Of the space file and the helpers beside it, only what is used counts. None for any other file."""
        if path == self.path:
            return _excerpts(self.imports.read(path), self._space_names)
        beside = path.parent in (self.path.parent, SHIPPED) and path.suffix == ".py"
        if beside and path.stem not in ("__init__", *self.model_packages):
            with suppress(SyntaxError, ValueError, OSError):
                return _excerpts(self.imports.read(path), ())
        return None

    def whole(self, path: Path) -> WholeFile:
        return _whole(self.imports.read(path))


def hash_of(parts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()


_excerpts = functools.lru_cache(maxsize=64)(Excerpts)


@functools.lru_cache(maxsize=4096)
def _whole(source: bytes) -> WholeFile:
    try:
        tree = parse(source)
        return WholeFile(hash_of([text_of(tree)]), mentions(tree), written_files(tree))
    except (SyntaxError, ValueError, RecursionError):  # as for a compiled module
        return WholeFile(hashlib.sha256(source).hexdigest(), Mentions(), set())


class Reach:
    """Takes one fingerprint. The `absent` modules of the model were not found, and so do not count."""

    def __init__(self, sources: Sources, absent: Collection[str]) -> None:
        self._sources, self._absent, self._space_file = sources, absent, sources.path
        self._modules: dict[Path, str] = {}  # the digests of the files that count whole
        self._excerpts: dict[Path, str] = {}  # and of those that count in part
        self._wanted: dict[Path, set[str]] = {}  # the names for which each excerpt was cut
        self._imported: set[tuple[str, bool]] = set()
        self._unfollowed: deque[tuple[Mentions, Place]] = deque()
        self._strings: dict[Place, set[str]] = {}
        self._written: set[str] = set()

    def fingerprint(self, roots: Roots, needs: str | None = None) -> Fingerprint:
        home = Place.beside(self._space_file)
        self._follow(roots.mentions, home)
        if needs:
            self._add_import(ImportOf(needs), home)
        functions = [self._add_function(code) for code in roots.functions]
        for path, name in sorted(roots.globals):
            self._add_names(path, {name})
        if roots.unexplained or not all(functions):
            self._add_names(self._space_file, {EVERYTHING})

        files = self._follow_to_the_end()
        digest_of = self._sources.assets.digest
        assets = [f"{path.name} {digest_of(path)}" for path in files if path.suffix != ".py"]
        digests = [*sorted(self._excerpts.values()), *sorted(self._modules.values()), *sorted(assets)]
        digest = hash_of([*roots.tokens, *functions, *digests])[:16]
        return Fingerprint(digest, {self._space_file, *files, *self._excerpts, *self._modules})

    def _follow_to_the_end(self) -> set[Path]:
        """The files that the code names. Those that hold Python are followed in their turn."""
        while True:
            while self._unfollowed:
                self._follow(*self._unfollowed.popleft())
            files = self._sources.assets.named(self._strings, self._written)
            for path in sorted(files - {self._space_file}):
                if path.suffix == ".py":
                    self._add_module(path, Place.beside(path))
            if not self._unfollowed:
                return files

    def _follow(self, named: Mentions, place: Place) -> None:
        self._strings.setdefault(place, set()).update(named.strings)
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
        specs = self._sources.locate(name) or self._sources.locate(name, (place.root, *folders))
        if not specs or (name, bool(item.name)) in self._imported:
            return
        self._imported.add((name, bool(item.name)))
        of_the_model = name.partition(".")[0] in self._sources.model_packages
        for depth, spec in enumerate(specs):
            is_package = bool(spec.submodule_search_locations)
            for path in _files_of(spec, with_submodules=item.name == "*" and depth == module.count(".")):
                if not (is_own(path) or of_the_model or path.parent == self._space_file.parent):
                    return
                if item.name and item.name != "*" and depth == 0 and not is_package:
                    self._add_names(path, {item.name})
                elif path != self._space_file:
                    self._add_module(path, Place.below(path, packages=depth + 1 if is_package else depth))

    def _add_function(self, code: CodeType) -> str:
        """What stands for the function in the fingerprint, or "" if its source cannot be found."""
        path = Path(code.co_filename).resolve()
        if not path.is_file():
            return ""
        excerpts = self._sources.excerpts(path)
        if excerpts is None:
            self._add_module(path, Place.in_package(path))
            return code.co_name
        trees = source_of(excerpts.tree, code)
        self._add_names(path, {name for tree in trees for name in globals_read(tree, code)})
        if not trees:
            return ""
        self._add_part(path, mentions(*trees))
        return hash_of([text_of(*trees)])

    def _add_names(self, path: Path, names: set[str]) -> None:
        """Add what these names of a file depend on."""
        excerpts = self._sources.excerpts(path)
        if excerpts is None:
            self._add_module(path, Place.in_package(path))
            return
        known = path in self._wanted and names <= self._wanted[path]
        if known or is_exported(self._sources.imports.read(path)):
            return
        wanted = self._wanted.setdefault(path, set())
        wanted |= names
        if "space" in wanted and path != self._space_file:  # The space is declared in this helper.
            wanted.add(EVERYTHING)
        statements = excerpts.needed_for(wanted)
        variables = self._variables_read(statements) if path == self._space_file else {}
        settings = [f"{name}={without_folders(variables[name])}" for name in sorted(variables)]
        self._excerpts[path] = hash_of([text_of(*statements), *settings])
        named = mentions(*statements)
        named.strings.update(variables.values())
        self._unfollowed.append((mentions(*excerpts.idle_imports), Place.beside(path)))
        self._add_part(path, named)

    def _add_part(self, path: Path, named: Mentions) -> None:
        """Add what a part of a file mentions."""
        self._written |= self._sources.whole(path).written
        self._unfollowed.append((named, Place.beside(path)))
        if path == self._space_file and {"variants", "hooks"} & named.words:  # It may run any of them.
            self._add_names(path, {EVERYTHING})

    def _add_module(self, path: Path, place: Place) -> None:
        try:
            if path in self._modules or is_exported(self._sources.imports.read(path)):
                return
        except OSError:
            return
        whole = self._sources.whole(path)
        name = path.parent.name if path.stem == "__init__" else path.stem
        self._modules[path] = f"{name} {whole.digest}"
        self._written |= whole.written
        self._unfollowed.append((whole.mentions, place))

    def _variables_read(self, statements: Sequence[ast.stmt]) -> dict[str, str]:
        """The environment variables that these statements read as their file loads."""
        environment, names = self._sources.environment, set()
        for statement in statements:
            named = mentions(statement)
            if not isinstance(statement, Definition) and {"environ", "getenv"} & named.words:
                names |= named.strings & environment.keys()
        return {name: environment[name] for name in names if not _PER_PROCESS.fullmatch(name)}


def _files_of(spec: ModuleSpec, with_submodules: bool) -> Iterator[Path]:
    if path := file_of_spec(spec):
        yield path
    if with_submodules:
        for folder in spec.submodule_search_locations or ():
            yield from (path.resolve() for path in sorted(Path(folder).glob("*.py")))
