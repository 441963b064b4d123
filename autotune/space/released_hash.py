"""The first release's hash of a space's code. Studies are named by it, so it is frozen.

It misses many edits. `fingerprint` is the hash that says whether a result still holds.
"""

from __future__ import annotations

import ast
import copy
import functools
import hashlib
import os
import re
import types
from collections.abc import Iterable, Iterator
from pathlib import Path

from autotune.aliases import SHIPPED
from autotune.files import file_digest
from autotune.space.declare import Space
from autotune.space.model import module_file
from autotune.space.own_files import LIBRARY_FOLDERS, files_below
from autotune.space.syntax import functions_at
from autotune.space.tokens import ATTRIBUTE, tokens_of

KERNEL_SUFFIXES = (".cpp", ".cc", ".c", ".h", ".hpp", ".inl")


def released_hash(things: Iterable[object], modules: Iterable[str] = ()) -> str:
    hasher = _ReleasedHash()
    for thing in things:
        hasher.value(thing, Path.cwd())
    for name in modules:
        hasher.module(module_file(name))
    return hasher.hash.hexdigest()


class _ReleasedHash:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self._seen: dict[object, object] = {}

    def value(self, thing: object, folder: Path) -> None:
        if isinstance(thing, str | Path):
            self._text(thing, folder)
        elif thing is None or isinstance(thing, int | float | bytes | range):
            self._add(repr(thing))
        elif isinstance(thing, Space) or not self._first(id(thing), thing):
            return
        elif isinstance(thing, types.FunctionType):
            self._function(thing)
        elif isinstance(thing, types.ModuleType):
            self.module(_own(getattr(thing, "__file__", None)))
        else:
            for part in _parts(thing):
                self.value(part, folder)

    def module(self, path: Path | None) -> None:
        if path is None or not self._first(path):
            return
        try:
            self._code(ast.parse(path.read_bytes()), path.parent)
        except (SyntaxError, ValueError):
            self._add(file_digest(path))

    def _function(self, function: types.FunctionType) -> None:
        if (tokens := tokens_of(function)) is not None:
            self.value([tokens, None, None], Path.cwd())  # as if it had no defaults of either kind
            return
        path = _own(function.__code__.co_filename)
        folder = path.parent if path else Path.cwd()
        if path is None:
            self._add(function.__name__)
        else:
            self._source(function, path)
        attributes = {name: item for name, item in vars(function).items() if name != ATTRIBUTE}
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        self.value([cells, function.__defaults__, function.__kwdefaults__, attributes], folder)

    def _source(self, function: types.FunctionType, path: Path) -> None:
        for node in map(copy.deepcopy, functions_at(_parsed(path.read_bytes()), function.__code__)):
            self._code(node, path.parent)
            for name in sorted({item.id for item in ast.walk(node) if isinstance(item, ast.Name)}):
                if name in function.__globals__ and name != "__file__":
                    self.value(function.__globals__[name], path.parent)

    def _code(self, tree: ast.AST, folder: Path) -> None:
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Module) and ast.get_docstring(node):
                node.body = node.body[1:]
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                self._kernels_named(node.value, folder)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for path in _imported(node, folder):
                    self.module(path)
        self._add(ast.unparse(tree))

    def _text(self, text: str | Path, folder: Path) -> None:
        """A string or a path that the code refers to. An absolute one counts only by its content."""
        if not (os.path.isabs(text) and os.path.exists(text)):
            self._add(str(text))
            self._kernels_named(str(text), folder)
        elif os.path.isfile(text):
            self._kernel(Path(text))
        else:
            for path in _kernel_files(Path(text)):
                self._kernel(path)

    def _kernels_named(self, text: str, folder: Path) -> None:
        """The kernel files that a string, or an `#include` within it, may mean."""
        for name in [text, *re.findall(r'#\s*include\s*"([^"]+)"', text)]:
            if name.endswith(KERNEL_SUFFIXES):
                direct = [path for path in (folder / name, Path(name)) if os.path.isfile(path)]
                nearby = (
                    path for path in _kernel_files(folder) if path.name.endswith(name.rpartition("/")[2])
                )
                for path in direct or nearby:
                    self._kernel(path)

    def _kernel(self, path: Path) -> None:
        if self._first(path.resolve()):
            self._add(file_digest(path))
            if path.suffix in KERNEL_SUFFIXES:
                self._kernels_named(os.fsdecode(path.read_bytes()), path.parent)

    def _first(self, key: object, keep_alive: object = None) -> bool:
        if key in self._seen:
            return False
        self._seen[key] = keep_alive
        return True

    def _add(self, text: str) -> None:
        self.hash.update(text.encode(errors="replace") + b"\0")


def _own(file: str | None) -> Path | None:
    """The file, if it is the user's or a space, and not the tuner's or a library's."""
    path = Path(file or "").resolve()
    foreign = any(map(path.is_relative_to, LIBRARY_FOLDERS)) or "site-packages" in path.parts
    if not path.is_file() or _shipped_helper(path):
        return None
    return path if path.parent == SHIPPED or not foreign else None


def _shipped_helper(path: Path) -> bool:
    """Whether this is a shipped helper or an exact copy. They were released as a part of the tuner."""
    shipped = SHIPPED / path.name
    return path.name.startswith("_") and shipped.is_file() and shipped.read_bytes() == path.read_bytes()


def _parts(thing: object) -> list[object]:
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=str)
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, types.MethodType):
        return [thing.__func__, thing.__self__]
    if hasattr(thing, "__wrapped__"):
        return [thing.__wrapped__]
    if type(thing).__module__.partition(".")[0] in ("numpy", "torch"):
        return [repr(thing)]
    kind = thing if isinstance(thing, type) else type(thing)
    methods = [item for item in vars(kind).values() if isinstance(item, types.FunctionType)]
    own = [method for method in methods if _own(method.__code__.co_filename)]
    if own and kind is not thing:
        return [kind.__name__, *own, getattr(thing, "__dict__", None)]
    return [kind.__name__, *own]


_parsed = functools.lru_cache(maxsize=32)(ast.parse)


def _imported(node: ast.Import | ast.ImportFrom, folder: Path) -> Iterator[Path | None]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            found = module_file(alias.name)
        elif node.level:
            base = folder.joinpath(*[".."] * (node.level - 1), *(node.module or "").split("."))
            places = (base / f"{alias.name}.py", Path(f"{base}.py"), base / "__init__.py")
            found = next((place for place in places if place.is_file()), None)
        else:
            found = module_file(f"{node.module}.{alias.name}") or module_file(node.module or "")
        yield _own(str(found)) if found else None


def _kernel_files(folder: Path) -> Iterator[Path]:
    return files_below(folder, KERNEL_SUFFIXES, skipped=["generated"])
