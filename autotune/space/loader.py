"""Finds space files and runs them."""

from __future__ import annotations

import ast
import builtins
import linecache
import sys
import traceback
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from autotune.aliases import PACKAGE as PACKAGE
from autotune.aliases import SHIPPED as SHIPPED
from autotune.errors import AutotuneError, UsageError, unknown
from autotune.lazy import LazyModule
from autotune.space.declare import Space

LAZY = ("torch", "ttnn")

loading: list[Path] = []  # the space files whose top level is running now


def space_files(folder: Path) -> list[Path]:
    """A folder's spaces. Files that begin with `_` are helpers."""
    return sorted(path for path in folder.glob("*.py") if not path.name.startswith(("_", ".")))


def named_spaces(own: Path | None = None) -> dict[str, Path]:
    """The shipped spaces, and over them the user's `own` folder."""
    return {path.stem: path for folder in (SHIPPED, own) if folder for path in space_files(folder)}


def find_spaces(names: Iterable[str], own: Path | None = None) -> list[Path]:
    """The files that names, files and folders stand for."""
    known = named_spaces(own)
    found = []
    for name in names:
        path = Path(name).expanduser()
        if name in known:
            found.append(known[name])
        elif path.is_dir():
            if not space_files(path):
                raise UsageError(f"The folder {name} holds no space files.")
            found += space_files(path)
        elif path.is_file():
            found.append(path)
        elif path.suffix or len(path.parts) > 1:
            raise UsageError(f"There is no space file or folder {name}.")
        else:
            raise unknown("space", name, known)
    return list(dict.fromkeys(path.resolve() for path in found))


def headline(path: Path) -> str:
    """The first line of a space's docstring, without running the file."""
    try:
        return (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
    except (SyntaxError, ValueError, OSError):
        return "(does not parse)"


def load_space(path: Path) -> Space:
    """Run a space file and return its `space`. Its `import torch` and `import ttnn` wait for first use."""
    path = path.resolve()
    module = types.ModuleType(f"autotune_space_{path.stem}")
    vars(module).update(__file__=str(path), __builtins__={**vars(builtins), "__import__": _lazy_import})
    sys.modules[module.__name__] = module
    if path.parent != SHIPPED and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    linecache.checkcache(str(path))
    loading.append(path)
    try:
        with blame(path):
            exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    finally:
        loading.pop()
    spaces = {id(item): item for item in vars(module).values() if isinstance(item, Space)}
    space = vars(module).get("space", next(iter(spaces.values())) if len(spaces) == 1 else None)
    if not isinstance(space, Space):
        raise UsageError(f"{path} must assign one Space to the name `space`.")
    for part in ("inputs", "reference"):
        if part not in space.hooks:
            raise UsageError(f"{path} declares no @space.{part}.")
    if not space.variants:
        raise UsageError(f"{path} declares no @space.variant.")
    space.path = path
    return space


@contextmanager
def blame(path: Path) -> Iterator[None]:
    """Turn an exception from a space's own code into one message that names its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        if isinstance(error, AutotuneError) and not lines:
            raise
        line = lines[-1] if lines else getattr(error, "lineno", None)
        text = error.msg if isinstance(error, SyntaxError) else str(error)
        kind = "" if isinstance(error, AutotuneError) else f"{type(error).__name__}: "
        raise UsageError(f"{path}{f', line {line}' if line else ''}: {kind}{text}") from error


def _lazy_import(name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0) -> Any:
    if name in LAZY and not names and not level:
        return LazyModule(name)
    return builtins.__import__(name, scope, local, names, level)
