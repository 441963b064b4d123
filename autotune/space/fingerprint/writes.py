"""Finds the files that a piece of code writes, which are no input to it."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable

from autotune.space.fingerprint.assets import KERNEL_SUFFIXES
from autotune.space.fingerprint.mentions import mentions

# Methods of a path, and functions of one, that make or change the file.
WRITING_METHODS = {"write_text", "write_bytes", "touch", "unlink"}
WRITING_FUNCTIONS = re.compile(r"save\w*|dump|tofile|to_csv|to_json|remove|FileHandler|connect")


def written_files(tree: ast.Module) -> set[str]:
    """The strings that name what the code writes, such as logs and caches. Those are no input to it."""
    if not any(map(_write_targets, _calls(tree))):
        return set()
    writers = {
        node.name for node in tree.body if isinstance(node, ast.FunctionDef) and _writes_to_argument(node)
    }

    def targets(call: ast.Call) -> list[ast.expr]:
        return call.args[:1] if _name(call) in writers else _write_targets(call)

    # A kernel's source that is read too is a template, and what is written has only its name.
    templates = {name for name in _paths(tree, _read_targets) if name.endswith(KERNEL_SUFFIXES)}
    return _paths(tree, targets) - templates


def _paths(tree: ast.Module, targets: Callable[[ast.Call], list[ast.expr]]) -> set[str]:
    """The strings in the targets of the file's calls, also by way of variables."""
    found: set[str] = set()
    shared = _assignments(node for node in tree.body if not isinstance(node, ast.FunctionDef | ast.ClassDef))
    for statement in tree.body:
        waiting = [target for call in _calls(statement) for target in targets(call)]
        values = {**shared, **_assignments([statement])} if waiting else {}
        while waiting:
            named = mentions(waiting.pop())
            found |= named.strings
            waiting += [values.pop(word) for word in named.words if word in values]
    return found


def _writes_to_argument(function: ast.FunctionDef) -> bool:
    targets = [target for call in _calls(function) for target in _write_targets(call)]
    words = mentions(*targets).words
    return any(argument.arg in words for argument in function.args.args[:1])


def _assignments(statements: Iterable[ast.stmt]) -> dict[str, ast.expr]:
    values = {}
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    values[target.id] = node.value
    return values


def _write_targets(call: ast.Call) -> list[ast.expr]:
    name = _name(call)
    if name in WRITING_METHODS:
        return _receiver(call)
    if name == "open" and _opens_to_write(call):
        return [*_receiver(call), *call.args[:1]]
    if WRITING_FUNCTIONS.fullmatch(name):
        # torch and safetensors take the data first, and numpy the path.
        return call.args[:1] if ast.unparse(call.func).startswith(("np.", "numpy.")) else call.args[-1:]
    return []


def _read_targets(call: ast.Call) -> list[ast.expr]:
    reads = _name(call) in ("read_text", "read_bytes", "open") and not _opens_to_write(call)
    return [*_receiver(call), *call.args[:1]] if reads else []


def _opens_to_write(call: ast.Call) -> bool:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    modes = [str(item.value) for item in arguments if isinstance(item, ast.Constant)]
    return any(re.fullmatch(r"([wax]|rb?\+)[bt+]*", mode) for mode in modes)


def _calls(tree: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def _name(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def _receiver(call: ast.Call) -> list[ast.expr]:
    return [call.func.value] if isinstance(call.func, ast.Attribute) else []
