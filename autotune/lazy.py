"""Imports that wait for their first use: `torch`, `ttnn`, and the names that our packages offer.

Importing torch takes seconds, and importing ttnn can take device locks. Code that both the
supervisor and the worker load takes them from here, so that only the side that uses them pays.
"""

import ast
import builtins
import importlib
from collections.abc import Callable, Container
from pathlib import Path
from typing import TYPE_CHECKING, Any

__all__ = ["torch", "ttnn"]


class LazyModule:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__file__", "__version__"):
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self.__name), attribute)


def lazy_builtins(lazy: Container[str] = ("torch", "ttnn"), before: Callable[[], None] = lambda: None) -> Any:
    """Builtins for a user's file, where `import ttnn` waits for first use. Other imports call `before`."""

    def load(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if name in lazy and not fromlist and not level:
            return LazyModule(name)
        before()
        return __import__(name, globals, locals, fromlist, level)

    return {**vars(builtins), "__import__": load}


def lazy_exports(package: str, file: str) -> tuple[Callable[[str], object], list[str]]:
    """A package's `__getattr__` and `__all__`, for the names that its `file` imports as `NAME as NAME`.

    No library does this for us, because a model's process imports these packages without our dependencies.
    """
    tree = ast.parse(Path(file).read_bytes())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: str(node.module) for node in imports for alias in node.names if alias.asname}

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes[name]), name)

    return find, sorted(homes)


ttnn: Any = LazyModule("ttnn")
if TYPE_CHECKING:
    import torch as torch
else:
    torch = LazyModule("torch")
