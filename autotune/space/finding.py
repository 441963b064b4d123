"""Finds space files by name or by folder, without running them."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from pathlib import Path

from autotune.aliases import SHIPPED
from autotune.errors import UsageError, unknown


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
