"""Cuts from a Python file the top-level statements that some of its names depend on. Nothing runs."""

from __future__ import annotations

import ast
import copy
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from types import CodeType, UnionType

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom

# The methods of `Space`, and its keywords that decide what is searched or accepted but not what runs.
DECLARING = (
    *("variant", "probe", "inputs", "reference", "identity_inputs", "baseline", "model_baseline"),
    *("check", "roofline", "miniature", "entry"),
)
JUDGING = ("gate", "min_pcc", "error_factor", "calls", "inferred")
REFLECTIVE = {"globals", "eval", "exec"}


@dataclass(frozen=True)
class Excerpt:
    """Code without its comments, layout and folders, and what it refers to outside its file."""

    text: str
    trees: tuple[ast.AST, ...]

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for tree in self.trees for node in ast.walk(tree)]


def excerpt(trees: Iterable[ast.AST]) -> Excerpt:
    kept = tuple(trees)
    return Excerpt("\n".join(map(_text, kept)), kept)


def without_folders(text: str) -> str:
    """An absolute path counts by its last part, and by the content that it leads to."""
    return os.path.basename(text.rstrip("/")) if text.startswith("/") and len(text.split()) == 1 else text


def parse(source: bytes) -> ast.Module:
    """A file's tree, without docstrings and without what runs only when it is a script."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, Definition | ast.Module) and ast.get_docstring(node, clean=False) is not None:
            node.body = node.body[1:] or [ast.copy_location(ast.Pass(), node.body[0])]
    tree.body = [node for node in tree.body if not _is_main_block(node)]
    return tree


class Statements:
    """A space file or a helper. `spaces` are the names that stand for a `Space` in it."""

    def __init__(self, source: bytes, spaces: Iterable[str] = ()) -> None:
        self._tree = parse(source)
        self.spaces = {"space", *spaces}
        bare = _WithoutSearch(self.spaces).visit(parse(source))
        self._all = [part for node in bare.body for part in _split(node)]
        self._reads = [_globals_read(node) for node in self._all]
        self._binders: dict[str, list[int]] = {}
        for index, node in enumerate(self._all):
            for name in _bound(node):
                self._binders.setdefault(name, []).append(index)
        self._imported = {name for name in self._binders if self._bound_by(name, Import)}
        self._alters = [self._altered_by(node) for node in self._all]
        used = _names(self._tree)
        # Imports whose names the file never mentions are there for their effects.
        self.idle_imports = [
            node for node in self._all if isinstance(node, Import) and used.isdisjoint(_bound(node))
        ]

    def function(self, code: CodeType) -> tuple[list[ast.AST], set[str]]:
        """A function's tree without its decorators, and the global names that it reads."""
        found: list[ast.AST] = []
        for node in ast.walk(self._tree):
            if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                if code.co_firstlineno in [node.lineno, *(item.lineno for item in node.decorator_list)]:
                    bare = copy.copy(node)
                    bare.decorator_list = []
                    found.append(bare)
            elif isinstance(node, ast.Lambda) and _is_lambda(node, code):
                found.append(node)
        return found, {name for node in found for name in _names(node)} & _code_names(code)

    def needed_for(self, names: Iterable[str], everything: bool = False) -> Excerpt:
        """The statements that bind or alter these names, and so on for the names that those read.

        With `everything`, also all that goes into the declarations of the space.
        """
        chosen = {
            index
            for index, altered in enumerate(self._alters)
            if altered & self._imported or (everything and self._declares(index))
        }
        wanted = {*names, "*", "__getattr__"} - self.spaces
        while True:
            size = len(chosen), len(wanted)
            wanted |= {name for index in chosen for name in self._reads[index]} - self.spaces
            chosen |= {index for name in wanted for index in self._binders.get(name, ())}
            chosen |= {index for index, altered in enumerate(self._alters) if altered & wanted}
            if wanted & REFLECTIVE:
                chosen = set(range(len(self._all)))
            if size == (len(chosen), len(wanted)):
                return excerpt(sorted((self._all[index] for index in sorted(chosen)), key=_order))

    def _declares(self, index: int) -> bool:
        node = self._all[index]
        plain = isinstance(node, Definition | Import | ast.Assign | ast.AnnAssign)
        return not plain or not self.spaces.isdisjoint({*self._reads[index], *_bound(node)})

    def _bound_by(self, name: str, kind: UnionType) -> list[ast.stmt]:
        nodes = (self._all[index] for index in self._binders.get(name, ()))
        return [node for node in nodes if isinstance(node, kind)]

    def _altered_by(self, node: ast.stmt) -> set[str]:
        """The names whose objects a statement may change as the file loads, also through other names."""
        altered = self._targets(_executed([node], self.spaces), set()) - self.spaces
        waiting = list(altered)
        while waiting:
            for index in self._binders.get(waiting.pop(), ()):
                if not isinstance(self._all[index], Definition):
                    aliased = self._reads[index] - self._imported - self.spaces - altered
                    altered |= aliased
                    waiting += aliased
        return altered

    def _targets(self, nodes: Iterable[ast.AST], entered: set[str]) -> set[str]:
        found: set[str] = set()
        for node in nodes:
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                found |= _root(node)
            elif isinstance(node, ast.Global):
                found.update(node.names)
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                found |= self._given_to(node.value)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                found |= _root(node.func) - self._imported
            elif isinstance(node, Definition):
                found |= {name for item in node.decorator_list for name in self._registry(item)}
            elif isinstance(node, ast.Name) and node.id not in entered:
                entered.add(node.id)
                found |= self._altered_by_calling(node.id, entered)
        return found

    def _given_to(self, call: ast.Call) -> set[str]:
        """A call whose result is dropped is there to change its object or its arguments."""
        if _root(call.func) == {"print"}:
            return set()
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        return _root(call.func) | {name for item in arguments for name in _root(item) - self._imported}

    def _registry(self, decorator: ast.expr) -> set[str]:
        """What a decorator may note its function in. Those of libraries only wrap it."""
        names = _root(decorator)
        wraps = names & self._imported and "regist" not in ast.unparse(decorator).lower()
        return set() if wraps else names

    def _altered_by_calling(self, name: str, entered: set[str]) -> set[str]:
        found: set[str] = set()
        for definition in self._bound_by(name, Definition):
            for function in definition.body if isinstance(definition, ast.ClassDef) else [definition]:
                if isinstance(function, ast.FunctionDef):
                    targets = self._targets(_executed(function.body, self.spaces), entered)
                    found |= targets - _locals(function)
        return found


class _WithoutSearch(ast.NodeTransformer):
    """Drops parameter ranges, rules, gates and probes."""

    def __init__(self, spaces: set[str]) -> None:
        self._spaces = spaces

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if _declaration(node.func, self._spaces) == "variant" and isinstance(node.func, ast.Attribute):
            node.keywords = [item for item in node.keywords if item.arg in ("recipe", "view", None)]
        elif ast.unparse(node.func).lower().endswith("space"):
            node.keywords = [item for item in node.keywords if item.arg not in (*JUDGING, "first")]
        return self.generic_visit(node)

    def visit_Module(self, node: ast.Module) -> ast.AST:
        node.body = [item for item in node.body if not self._is_aside(item)]
        return self.generic_visit(node)

    def _is_aside(self, node: ast.stmt) -> bool:
        """Other code may call a probe, so its definition stays and is only no longer a declaration."""
        if isinstance(node, ast.FunctionDef):
            kept = [item for item in node.decorator_list if _declaration(item, self._spaces) != "probe"]
            node.decorator_list = kept
        return isinstance(node, ast.Expr) and _declaration(node.value, self._spaces) in ("probe", "baseline")


def _declaration(node: ast.AST, spaces: set[str]) -> str | None:
    """The method of a `Space` that an expression names or calls."""
    while isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in spaces:
        return node.attr if node.attr in DECLARING else None
    return None


def _executed(nodes: Iterable[ast.AST], spaces: set[str]) -> Iterator[ast.AST]:
    """The nodes that run with these, apart from functions' bodies and from declarations of the space."""
    for node in nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            given = {item.id for item in node.value.args if isinstance(item, ast.Name)}
            if _declaration(node.value, spaces) or given & spaces:
                continue
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if not any(_declaration(item, spaces) for item in node.decorator_list):
                yield node
                yield from _executed(node.decorator_list, spaces)
        elif not isinstance(node, ast.Lambda):
            yield node
            yield from _executed(ast.iter_child_nodes(node), spaces)


def _bound(node: ast.AST) -> Iterator[str]:
    """The names that a statement binds in the scope where it stands."""
    if isinstance(node, Definition):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif not isinstance(node, ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound(child)


def _locals(function: ast.FunctionDef) -> set[str]:
    nodes = list(ast.walk(function))
    declared_global = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    arguments = {node.arg for node in nodes if isinstance(node, ast.arg)}
    return (arguments | {name for node in function.body for name in _bound(node)}) - declared_global


def _split(node: ast.stmt) -> list[ast.stmt]:
    """An import of several names as one import each."""
    if not isinstance(node, Import):
        return [node]
    parts = [copy.copy(node) for _ in node.names]
    for part, alias in zip(parts, node.names, strict=True):
        part.names = [alias]
    return list(parts)


def _order(node: ast.stmt) -> tuple[int, str]:
    """Imports and definitions may move about. Other statements keep their order."""
    if isinstance(node, Import | Definition):
        return 0, next(_bound(node))
    return 1, ""


def _globals_read(node: ast.stmt) -> set[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        code = compile(ast.Module([node], []), "", "exec", dont_inherit=True)
    return _names(node) & _code_names(code)


def _names(tree: ast.AST) -> set[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Load)}


def _code_names(code: CodeType) -> set[str]:
    """The globals and attributes that code uses, which leaves out its local variables."""
    inner = (item for item in code.co_consts if isinstance(item, CodeType))
    return {*code.co_names}.union(*map(_code_names, inner))


def _root(node: ast.AST) -> set[str]:
    """The `a` of `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Starred):
        node = node.func if isinstance(node, ast.Call) else node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _is_lambda(node: ast.Lambda, code: CodeType) -> bool:
    """Before Python 3.11 code has no columns, and every lambda on its line counts."""
    if (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    positions: Iterable[tuple[int, int, int, int]] = getattr(code, "co_positions", list)()
    return all(start <= (line, column) <= end for line, _, column, last in positions if last)


def _is_main_block(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"


def _text(tree: ast.AST) -> str:
    paths = [
        (node, node.value)
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.startswith("/")
    ]
    for node, value in paths:
        node.value = without_folders(value)
    text = ast.unparse(tree)
    for node, value in paths:
        node.value = value
    return text
