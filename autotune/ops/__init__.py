"""The op families. Each folder holds all there is to know about one of them."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autotune.ops.attention import attention_space
    from autotune.ops.layernorm import layernorm_space
    from autotune.ops.linear import linear_space

__all__ = ["attention_space", "layernorm_space", "linear_space"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'autotune.ops' has no attribute {name!r}")
    return getattr(importlib.import_module(f"autotune.ops.{name.removesuffix('_space')}"), name)
