"""Cuts from a Python file the top-level statements that some of its names depend on."""

from __future__ import annotations

import ast
import copy
from collections.abc import Collection, Iterable, Iterator

from autotune.space.fingerprint.declarations import WithoutSearch
from autotune.space.fingerprint.effects import Effects
from autotune.space.syntax import Definition, Import, globals_read_by, names_bound, names_read, parse

EVERYTHING = "*"  # as a name, it asks for all that goes into the declarations of the space
ANY_NAME = {"*", "__getattr__"}  # what binds one of these may give the file any name
REFLECTIVE = {"globals", "eval", "exec"}  # what uses one of these may read any name


class Excerpts:
    """A space file or a helper. `space_names` stand for a `Space` in it."""

    def __init__(self, source: bytes, space_names: Iterable[str]) -> None:
        self.tree = parse(source)
        self._spaces = {"space", *space_names}
        bare = WithoutSearch(self._spaces).visit(parse(source))
        self._statements = [part for statement in bare.body for part in _split_imports(statement)]
        effects = Effects(self._statements, self._spaces)
        self._imported = effects.imported
        self._reads = {node: globals_read_by(node) for node in self._statements}
        self._binds = {node: set(names_bound(node)) for node in self._statements}
        self._alters = {node: effects.altered_by(node) for node in self._statements}
        used = names_read(self.tree)
        # An import whose name the file never mentions is there for its effects.
        self.idle_imports = [
            node for node in self._statements if isinstance(node, Import) and not used & self._binds[node]
        ]

    def needed_for(self, names: Collection[str]) -> list[ast.stmt]:
        """The statements that bind or alter these names, and so on for the names that those read.

        A statement that alters something imported is always needed, since any code may see that.
        """
        chosen = {node for node in self._statements if self._alters[node] & self._imported}
        if EVERYTHING in names:
            chosen.update(filter(self._may_declare, self._statements))
        while True:
            wanted = ANY_NAME.union(names, *(self._reads[node] for node in chosen)) - self._spaces
            needed = {
                node
                for node in self._statements
                if wanted & (self._binds[node] | self._alters[node] | REFLECTIVE)
            }
            if needed <= chosen:
                return sorted((node for node in self._statements if node in chosen), key=_order)
            chosen |= needed

    def _may_declare(self, node: ast.stmt) -> bool:
        plain = isinstance(node, Definition | Import | ast.Assign | ast.AnnAssign)
        return not plain or bool(self._spaces & (self._reads[node] | self._binds[node]))


def _split_imports(node: ast.stmt) -> Iterator[ast.stmt]:
    """An import of several names becomes an import of each."""
    if not isinstance(node, Import):
        yield node
        return
    for alias in node.names:
        part = copy.copy(node)
        part.names = [alias]
        yield part


def _order(node: ast.stmt) -> tuple[int, str]:
    """Imports and definitions may move about. Other statements keep their order."""
    if isinstance(node, Import | Definition):
        return 0, next(names_bound(node))
    return 1, ""
