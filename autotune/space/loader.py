"""Finds space files, runs one, and reports what goes wrong in its code."""

import ast
import linecache
import sys
import traceback
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from autotune.aliases import SHIPPED
from autotune.errors import AutotuneError, UsageError, unknown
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
    namespace = vars(module)
    namespace.update(__file__=str(path), __builtins__=lazy_builtins(before=imports.activate))
    sys.modules[module.__name__] = module
    linecache.checkcache(str(path))
    loading.append(path)
    try:
        with blame(path):
            exec(compile(imports.read(path), str(path), "exec", dont_inherit=True), namespace)
    finally:
        loading.pop()
        imports.finish_loading()
    imports.activate()
    space = namespace.get("space")
    spaces = {item for item in namespace.values() if isinstance(item, Space)}
    if "space" not in namespace and len(spaces) == 1:
        space = spaces.pop()
    if not isinstance(space, Space):
        raise UsageError(f"{path} must assign one Space to the name `space`.")
    declared = {**space.hooks, "variant": space.variants}
    if missing := [part for part in ("inputs", "reference", "variant") if not declared.get(part)]:
        raise UsageError(f"{path} declares no @space.{missing[0]}.")
    space.path = path
    space.code = SpaceCode(space, namespace, imports)
    return space


@contextmanager
def blame(path: Path) -> Iterator[None]:
    """Run a space's own code with its helpers, and turn an exception into one message that names its line."""
    if path in _imports:
        _imports[path].activate()
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        if isinstance(error, AutotuneError) and not lines:
            raise
        line = lines[-1] if lines else getattr(error, "lineno", None)
        text = error.msg if isinstance(error, SyntaxError) else str(error)
        kind = "" if isinstance(error, AutotuneError) else f"{type(error).__name__}: "
        where = f"{path}, line {line}" if line else path
        raise UsageError(f"{where}: {kind}{text}") from error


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
        elif path.is_file():
            found.append(path)
        elif inside := space_files(path):
            found += inside
        elif path.is_dir():
            raise UsageError(f"The folder {name} holds no space files.")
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
