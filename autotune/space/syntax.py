"""Questions about Python source that its syntax tree answers. Nothing is run."""

from __future__ import annotations

import ast
import copy
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType
from typing import TypeVar, cast

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Node = TypeVar("Node", bound=ast.AST)


def nodes_of(kind: type[Node], *trees: ast.AST) -> list[Node]:
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def parse(source: bytes) -> ast.Module:
    """A file's tree, without docstrings and without what runs only when it is a script."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source)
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
    found = []
    for node in named:
        if code.co_firstlineno in [node.lineno, *(item.lineno for item in node.decorator_list)]:
            node.decorator_list = []
            found.append(node)
    return found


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
    if code is None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code = compile(ast.Module([cast(ast.stmt, tree)], []), "", "exec", dont_inherit=True)
    return names_read(tree) & _outside_names(code)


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
