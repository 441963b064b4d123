"""The ops. A file holds all there is to know about one; a folder is a family with named fields."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autotune.ops.attention import attention_space as attention_space
    from autotune.ops.engine import call_space as call_space
    from autotune.ops.layernorm import layernorm_space as layernorm_space
    from autotune.ops.linear import linear_space as linear_space
    from autotune.ops.named import stands_for as stands_for

_HOMES = {
    "attention_space": "attention",
    "call_space": "engine",
    "layernorm_space": "layernorm",
    "linear_space": "linear",
    "stands_for": "named",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'autotune.ops' has no attribute {name!r}")
    return getattr(importlib.import_module(f"autotune.ops.{_HOMES[name]}"), name)
