"""What a piece of code refers to outside its own file: modules, and strings that may name files."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

# Code that uses one of these may import a module that a string names.
IMPORTERS = {"import_module", "import_named", "__import__", "run_module", "__all__"}
LISTERS = {"iter_modules", "walk_packages"}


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
