"""Guesses which objects a top-level statement changes as its file loads, erring towards too many."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator

from autotune.space.fingerprint.declarations import declaration
from autotune.space.syntax import Definition, Import, globals_read_by, names_bound


class Effects:
    """`statements` are all of a file's, and `spaces` the names that stand for a `Space` in it."""

    def __init__(self, statements: Iterable[ast.stmt], spaces: set[str]) -> None:
        self._spaces = spaces
        self._binders: dict[str, list[ast.stmt]] = defaultdict(list)
        self.imported: set[str] = set()
        for statement in statements:
            for name in names_bound(statement):
                self._binders[name].append(statement)
                if isinstance(statement, Import):
                    self.imported.add(name)

    def altered_by(self, statement: ast.stmt) -> set[str]:
        """The names of those objects. After `b = a`, to change `b` is to change `a` as well."""
        altered = self._altered_in([statement], set()) - self._spaces
        waiting = list(altered)
        while waiting:
            for binder in self._binders[waiting.pop()]:
                if not isinstance(binder, Definition):
                    aliased = globals_read_by(binder) - self.imported - self._spaces - altered
                    altered |= aliased
                    waiting += aliased
        return altered

    def _altered_in(self, statements: Iterable[ast.stmt], entered: set[str]) -> set[str]:
        """`entered` holds the names whose functions have been looked into already."""
        found: set[str] = set()
        for node in self._executed(statements):
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                found |= _base_name(node)
            elif isinstance(node, ast.Global):
                found.update(node.names)
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                found |= self._given_to(node.value)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                found |= _base_name(node.func) - self.imported
            elif isinstance(node, Definition):
                found.update(*map(self._registry_of, node.decorator_list))
            elif isinstance(node, ast.Name) and node.id not in entered:
                entered.add(node.id)
                for function in self._functions_named(node.id):
                    found |= self._altered_in(function.body, entered) - _local_names(function)
        return found

    def _executed(self, nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
        """The nodes that run with these, apart from functions' bodies and from declarations of the space."""
        for node in nodes:
            if isinstance(node, ast.Lambda) or self._declares(node):
                continue
            yield node
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                yield from self._executed(node.decorator_list)
            else:
                yield from self._executed(ast.iter_child_nodes(node))

    def _declares(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            given = {item.id for item in node.value.args if isinstance(item, ast.Name)}
            return bool(declaration(node.value, self._spaces) or given & self._spaces)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return any(declaration(item, self._spaces) for item in node.decorator_list)
        return False

    def _given_to(self, call: ast.Call) -> set[str]:
        """A call whose result is dropped is there to change its object or its arguments."""
        if _base_name(call.func) == {"print"}:
            return set()
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        return _base_name(call.func) | {
            name for item in arguments for name in _base_name(item) - self.imported
        }

    def _registry_of(self, decorator: ast.expr) -> set[str]:
        """What a decorator may note its function in. Those of libraries only wrap it."""
        names = _base_name(decorator)
        wraps = names & self.imported and "regist" not in ast.unparse(decorator).lower()
        return set() if wraps else names

    def _functions_named(self, name: str) -> Iterator[ast.FunctionDef]:
        """The function of that name, or the methods of the class."""
        for binder in self._binders[name]:
            members = binder.body if isinstance(binder, ast.ClassDef) else [binder]
            yield from (member for member in members if isinstance(member, ast.FunctionDef))


def _local_names(function: ast.FunctionDef) -> set[str]:
    nodes = list(ast.walk(function))
    declared_global = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    arguments = {node.arg for node in nodes if isinstance(node, ast.arg)}
    return arguments.union(*map(names_bound, function.body)) - declared_global


def _base_name(node: ast.AST) -> set[str]:
    """The `a` of `a.b[0].c()`, if there is one."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Starred):
        node = node.func if isinstance(node, ast.Call) else node.value
    return {node.id} if isinstance(node, ast.Name) else set()
