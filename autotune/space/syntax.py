"""Questions about Python source that its syntax tree answers. Nothing is run."""

import ast
import copy
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, TypeVar, cast

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Node = TypeVar("Node", bound=ast.AST)
# Code that uses one of these may import a module that a string names.
IMPORTERS = {"import_module", "import_named", "__import__", "run_module", "__all__"}
LISTERS = {"iter_modules", "walk_packages"}


def nodes_of(kind: type[Node], *trees: ast.AST) -> list[Node]:
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def parse(source: bytes) -> ast.Module:
    """A file's tree, without docstrings and without what runs only when it is a script."""
    tree: ast.Module = _compiled(source, ast.PyCF_ONLY_AST)
    for node in ast.walk(tree):
        if isinstance(node, Definition | ast.Module) and ast.get_docstring(node, clean=False) is not None:
            node.body = node.body[1:] or [ast.copy_location(ast.Pass(), node.body[0])]
    conditional = [node for node in tree.body if isinstance(node, ast.If) and not node.orelse]
    main_blocks = [node for node in conditional if ast.unparse(node.test) == "__name__ == '__main__'"]
    tree.body = [node for node in tree.body if node not in main_blocks]
    return tree


def source_of(tree: ast.Module, code: CodeType) -> Sequence[ast.FunctionDef | ast.Lambda]:
    """The function with this code, without decorators. Python 3.10 cannot tell lambdas on one line apart."""
    if code.co_name == "<lambda>":
        return [node for node in nodes_of(ast.Lambda, tree) if _is_lambda_of(node, code)]
    named = [copy.copy(node) for node in nodes_of(ast.FunctionDef, tree) if node.name == code.co_name]
    starts = {node: [node.lineno, *(item.lineno for item in node.decorator_list)] for node in named}
    for node in named:
        node.decorator_list = []
    return [node for node in named if code.co_firstlineno in starts[node]]


def names_bound(node: ast.AST) -> Iterator[str]:
    """The names that a statement binds in the scope where it stands."""
    if isinstance(node, Definition):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif not isinstance(node, ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from names_bound(child)


def names_read(tree: ast.AST) -> set[str]:
    return {node.id for node in nodes_of(ast.Name, tree) if isinstance(node.ctx, ast.Load)}


def globals_read(tree: ast.stmt | ast.Lambda, code: CodeType | None = None) -> set[str]:
    """The names that it reads, but for its local variables. A function comes with the `code` that it has."""
    return names_read(tree) & _outside_names(code or _compiled(ast.Module([cast(ast.stmt, tree)], [])))


def _compiled(source: bytes | ast.Module, flags: int = 0) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(source, "<unknown>", "exec", flags, dont_inherit=True)


def _outside_names(code: CodeType) -> set[str]:
    inner = (item for item in code.co_consts if isinstance(item, CodeType))
    return set(code.co_names).union(*map(_outside_names, inner))


def _is_lambda_of(node: ast.Lambda, code: CodeType) -> bool:
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    positions: Iterable[tuple[int, int, int, int]] = getattr(code, "co_positions", list)()
    inside = all(start <= (line, column) <= end for line, _, column, last in positions if last)
    return code.co_firstlineno == node.lineno and inside


def without_folders(text: str) -> str:
    """An absolute path counts by its last part, and by the content that it leads to."""
    is_path = text.startswith("/") and len(text.split()) == 1
    return os.path.basename(text.rstrip("/")) if is_path else text


def text_of(*trees: ast.AST) -> str:
    """The code without its comments, layout and folders."""
    strings = {node: node.value for node in nodes_of(ast.Constant, *trees) if isinstance(node.value, str)}
    # Changing the strings and putting them back is much faster than copying the trees.
    for node, text in strings.items():
        node.value = without_folders(text)
    code = "\n".join(map(ast.unparse, trees))
    for node, text in strings.items():
        node.value = text
    return code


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
    written: set[str] = field(default_factory=set)  # the strings that name the files which its file writes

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
    for node in nodes_of(ast.AST, *trees):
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
