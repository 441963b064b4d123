"""The user's own modules: the model's kernels, and its table of configs."""

from __future__ import annotations

import ast
import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from autotune.errors import UsageError
from autotune.space.declare import Baseline
from autotune.space.imports import is_exported
from autotune.space.loader import blame
from autotune.space.task import Task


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


def model_baseline(task: Task, reference: str, device: Any) -> tuple[Baseline | None, list[str]]:
    """The baseline in the table "module:name", or else a note that says why there is none."""
    table = import_named(reference)
    imported = inspect.isfunction(table) and _is_ours(Path(table.__code__.co_filename))
    base = _base_in_model(reference) if imported else None
    if imported:
        table = functools.partial(table, base=base or {})
    with blame(task.space.path):
        baseline = task.space.hooks["model_baseline"](table, device, task.problem)
    if baseline:
        return replace(baseline, source="model"), []
    if imported and base is None:
        return None, [
            f"{reference} is the exported table, not the model's own, and has no entry for "
            f"{task.entry}. The baseline may not be what the model runs. Give the model's own function "
            "that name again, or name it as baseline-table under [tool.autotune]."
        ]
    return None, [
        f"The model's table {reference} has no entry for {task.entry} at this shape, so the baseline is the "
        "space's own. If the model has another name for it, give that with @space.entry."
    ]


def configs_in(table: Any, device: Any, fp32_acc: bool) -> Mapping[str, Any]:
    """The configs by name, of a table that is a function like the exported ones, or a dict."""
    if isinstance(table, Mapping):
        return table
    configs: Mapping[str, Any] = table(device.compute_with_storage_grid_size(), fp32_acc=fp32_acc)
    return configs


def _is_ours(path: Path) -> bool:
    return path.is_file() and is_exported(path.read_bytes())


def _base_in_model(reference: str) -> object:
    """What the module passes as `base=` to the exported function, if that is always one of its globals."""
    module_name, _, function = reference.partition(":")
    module = import_named(module_name)
    bases = {
        ast.unparse(keyword.value)
        for node in ast.walk(ast.parse(Path(module.__file__).read_bytes()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == function
        for keyword in node.keywords
        if keyword.arg == "base"
    }
    return vars(module).get(bases.pop()) if len(bases) == 1 and function not in bases else None
