"""The user's own modules: the model's kernels, and its table of configs."""

import ast
import functools
import importlib.util
import inspect
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from autotune.errors import UsageError
from autotune.space.declare import Baseline
from autotune.space.imports import file_of_spec, is_exported, specs_from
from autotune.space.loader import blame
from autotune.space.syntax import nodes_of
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
        specs = specs_from(importlib.util.find_spec(top), rest)
    except (ImportError, ValueError):
        return None
    return file_of_spec(specs[-1]) if len(specs) > len(rest) else None


def import_named(reference: str) -> Any:
    """The module "a.b", or the object "a.b:name". Only workers call this: the model imports ttnn."""
    module, _, name = reference.partition(":")
    try:
        found = importlib.import_module(module)
        return getattr(found, name) if name else found
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise UsageError(f"The model's {reference} failed to import: {reason}") from error


def model_baseline(task: Task, reference: str, device: Any) -> tuple[Baseline | None, list[str]]:
    """The baseline in the table "module:name", or else a note that says why there is none."""
    table = import_named(reference)
    file = Path(table.__code__.co_filename) if inspect.isfunction(table) else None
    exported = file and file.is_file() and is_exported(file.read_bytes())
    base = _base_in_model(reference) if exported else None
    if exported:
        table = functools.partial(table, base=base or {})
    with blame(task.space.path):
        baseline = task.space.hooks["model_baseline"](table, device, task.problem)
    if baseline:
        return replace(baseline, source="model"), []
    if exported and base is None:
        return None, [
            f"{reference} is the exported table, not the model's own, and has no entry for "
            f"{task.entry}. The baseline may not be what the model runs. Give the model's own function "
            "that name again, or name it as baseline-table under [tool.autotune]."
        ]
    return None, [
        f"The model's table {reference} has no entry for {task.entry} at this shape, so the baseline is the "
        "space's own. If the model has another name for it, give that with @space.entry."
    ]


def _base_in_model(reference: str) -> object:
    """What the module passes as `base=` to the exported function, if that is always one of its globals."""
    module_name, _, function = reference.partition(":")
    module = import_named(module_name)
    calls = nodes_of(ast.Call, ast.parse(Path(module.__file__).read_bytes()))
    keywords = [keyword for call in calls if ast.unparse(call.func) == function for keyword in call.keywords]
    bases = {ast.unparse(keyword.value) for keyword in keywords if keyword.arg == "base"}
    return vars(module).get(bases.pop()) if len(bases) == 1 and function not in bases else None
