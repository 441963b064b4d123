"""Finds the fastest ttnn kernel config that is still correct.

The public API is the `__all__` of this module, of `autotune.ops` and of `autotune.recipe`.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autotune.errors import AutotuneError as AutotuneError
    from autotune.errors import UsageError as UsageError
    from autotune.model.substitution import applied as applied
    from autotune.space.declare import Baseline as Baseline
    from autotune.space.declare import Space as Space
    from autotune.space.inputs import Input as Input
    from autotune.space.inputs import Output as Output
    from autotune.space.params import OneOf as OneOf
    from autotune.space.params import OnRequest as OnRequest
    from autotune.space.params import divisors as divisors
    from autotune.store.frame import load_results as load_results
    from autotune.tuning.api import tune as tune

__version__ = "0.1.0"

# Resolved on first use, so that `--help` does not wait for numpy, pandas or Optuna.
_HOMES = {
    "AutotuneError": "errors",
    "Baseline": "space.declare",
    "Input": "space.inputs",
    "OnRequest": "space.params",
    "OneOf": "space.params",
    "Output": "space.inputs",
    "Space": "space.declare",
    "UsageError": "errors",
    "applied": "model.substitution",
    "divisors": "space.params",
    "load_results": "store.frame",
    "tune": "tuning.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'autotune' has no attribute {name!r}")
    return getattr(importlib.import_module(f"autotune.{_HOMES[name]}"), name)
