"""Runs a space file, and reports what goes wrong in its code."""

from __future__ import annotations

import linecache
import sys
import traceback
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from autotune.errors import AutotuneError, UsageError
from autotune.lazy import lazy_builtins
from autotune.space import notebook
from autotune.space.declare import Space
from autotune.space.fingerprint import SpaceCode
from autotune.space.imports import Imports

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
    vars(module).update(__file__=str(path), __builtins__=lazy_builtins(before=imports.activate))
    sys.modules[module.__name__] = module
    linecache.checkcache(str(path))
    loading.append(path)
    try:
        with blame(path), imports.noting_folders():
            exec(compile(imports.read(path), str(path), "exec", dont_inherit=True), vars(module))
    finally:
        loading.pop()
    imports.activate()
    space = _declared_space(path, vars(module))
    space.path = path
    space.code = SpaceCode(space, vars(module), imports)
    return space


def _declared_space(path: Path, namespace: Mapping[str, object]) -> Space:
    space = namespace.get("space")
    spaces = {item for item in namespace.values() if isinstance(item, Space)}
    if "space" not in namespace and len(spaces) == 1:
        space = spaces.pop()
    if not isinstance(space, Space):
        raise UsageError(f"{path} must assign one Space to the name `space`.")
    for part in ("inputs", "reference"):
        if part not in space.hooks:
            raise UsageError(f"{path} declares no @space.{part}.")
    if not space.variants:
        raise UsageError(f"{path} declares no @space.variant.")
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
        where = f"{path}, line {line}" if line else path
        raise UsageError(f"{where}: {kind}{text}") from error
