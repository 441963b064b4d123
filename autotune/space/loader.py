"""Runs a space file, and reports what goes wrong in its code."""

from __future__ import annotations

import builtins
import functools
import linecache
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from autotune.errors import AutotuneError, UsageError
from autotune.lazy import LazyModule
from autotune.space import notebook
from autotune.space.declare import Space
from autotune.space.fingerprint import Code
from autotune.space.imports import Imports

LAZY = ("torch", "ttnn")

loading: list[Path] = []  # the space files whose top level is running now
_imports: dict[Path, Imports] = {}  # of each file's last load


def file_of(space: Space) -> Path:
    """The file from which workers load a space. For one from a notebook's cells, it is written now."""
    return notebook.store(space) if space.from_cells and space.code is None else space.path


def load_space(path: Path) -> Space:
    """Run a space file and return its `space`. Its `import torch` and `import ttnn` wait for first use."""
    path = path.resolve()
    imports = _imports[path] = Imports(path.parent)
    module = types.ModuleType(f"autotune_space_{path.stem}")
    hooked = {**vars(builtins), "__import__": functools.partial(_lazy_import, imports)}
    vars(module).update(__file__=str(path), __builtins__=hooked)
    sys.modules[module.__name__] = module
    linecache.checkcache(str(path))
    loading.append(path)
    try:
        with blame(path), imports.noting_folders():
            exec(compile(imports.read(path), str(path), "exec", dont_inherit=True), vars(module))
    finally:
        loading.pop()
    imports.activate()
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
    space.code = Code(space, vars(module), imports)
    return space


@contextmanager
def blame(path: Path) -> Iterator[None]:
    """Run a space's own code with its helpers, and turn an exception into one message that names its line."""
    if path in _imports:
        _imports[path].activate()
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


def _lazy_import(
    imports: Imports, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    if name in LAZY and not fromlist and not level:
        return LazyModule(name)
    return imports.import_(name, globals, locals, fromlist, level)
