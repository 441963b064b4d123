"""What a piece of code refers to outside its own file: modules, and strings that may name files."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from autotune.space.fingerprint.assets import KERNEL_SUFFIXES

# Code that uses one of these may import a module that a string names.
IMPORTERS = {"import_module", "import_named", "__import__", "run_module", "__all__"}
LISTERS = {"iter_modules", "walk_packages"}
# Methods of a path, and functions of one, that make or change the file.
WRITING_METHODS = {"write_text", "write_bytes", "touch", "unlink"}
WRITING_FUNCTIONS = re.compile(r"save\w*|dump|tofile|to_csv|to_json|remove|FileHandler|connect")


@dataclass(frozen=True)
class ImportOf:
    """`module` keeps the leading dots of a relative import. `name` is what `from` takes out of it."""

    module: str
    name: str | None = None

    def absolute(self, package: Sequence[str]) -> str:
        """The module's full name, for an import in that package.

        >>> ImportOf("..paths").absolute(["net", "kernels"])
        'net.paths'
        """
        rest = self.module.lstrip(".")
        dots = len(self.module) - len(rest)
        parents = package[: max(len(package) - dots + 1, 0)] if dots else []
        return ".".join(filter(None, [*parents, rest]))


@dataclass
class Mentions:
    imports: set[ImportOf] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # the names of variables and attributes

    def imports_by_string(self) -> Iterator[ImportOf]:
        """The modules that strings may name. A plain word counts only in code that imports by name."""
        by_name = IMPORTERS & self.words
        for text in self.strings:
            name = text.partition(":")[0]
            if not re.fullmatch(r"[\w.]{1,200}", name):
                continue
            if by_name and name.endswith("."):  # the rest is only known at run time
                yield ImportOf(name.rstrip(".") or name, "*")
            elif by_name:
                yield from (ImportOf(name), ImportOf(f".{name}"))
            elif "." in name.strip("."):
                yield ImportOf(name)
        if LISTERS & self.words:
            yield ImportOf(".", "*")


def mentions(*trees: ast.AST) -> Mentions:
    found = Mentions()
    for node in itertools.chain.from_iterable(map(ast.walk, trees)):
        if isinstance(node, ast.Import):
            found.imports |= {ImportOf(alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            found.imports |= {ImportOf(module, alias.name) for alias in node.names}
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.strings.add(node.value)
        elif isinstance(node, ast.Name):
            found.words.add(node.id)
        elif isinstance(node, ast.Attribute):
            found.words.add(node.attr)
    return found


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
