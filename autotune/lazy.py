"""`torch` and `ttnn`, imported on first use.

Importing torch takes seconds, and importing ttnn can take device locks. Code that both the
supervisor and the worker load takes them from here, so that only the side that uses them pays.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["torch", "ttnn"]


class LazyModule:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__file__", "__version__"):
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self.__name), attribute)


ttnn: Any = LazyModule("ttnn")
if TYPE_CHECKING:
    import torch as torch
else:
    torch = LazyModule("torch")
