"""Finds the user's own modules, such as the model's kernels."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from autotune.errors import UsageError


def add_import_roots(model_repo: Path | None) -> None:
    """Let imports find the model repo first, then the working directory, then the environment."""
    for root in (Path.cwd(), model_repo):
        if root:
            sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    importlib.invalidate_caches()


def module_file(name: str) -> Path | None:
    """Where a module is, found without importing it or its package."""
    top, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in rest:
        if spec is None or not spec.submodule_search_locations:
            return None
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None


def import_named(reference: str) -> Any:
    """The module "a.b", or the object "a.b:name". Only workers call this: the model imports ttnn."""
    module, _, name = reference.partition(":")
    try:
        found = importlib.import_module(module)
        return getattr(found, name) if name else found
    except Exception as error:
        raise UsageError(
            f"The model's {reference} failed to import: {type(error).__name__}: {error}"
        ) from error
