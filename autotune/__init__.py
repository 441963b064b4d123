"""Finds the fastest ttnn kernel config that is still correct.

The public API is the `__all__` of this module, of `autotune.recipe`, `autotune.lazy` and
`autotune.ops`, and of the families in `autotune.ops`.
"""

from __future__ import annotations

import importlib
import sys
from typing import TYPE_CHECKING, Any

from autotune.aliases import ShippedHelpers

if TYPE_CHECKING:
    from autotune.api.studies import tune as tune
    from autotune.errors import AutotuneError as AutotuneError
    from autotune.errors import UsageError as UsageError
    from autotune.hardware import TILE as TILE
    from autotune.hardware import TILE_BYTES as TILE_BYTES
    from autotune.hardware import tiles as tiles
    from autotune.model.substitution import applied as applied
    from autotune.ops.family import new_space as new_space
    from autotune.space.call import Call as Call
    from autotune.space.call import TensorSpec as TensorSpec
    from autotune.space.declare import Baseline as Baseline
    from autotune.space.declare import Space as Space
    from autotune.space.gates import Rejected as Rejected
    from autotune.space.inputs import Input as Input
    from autotune.space.inputs import Output as Output
    from autotune.space.memory import memory as memory
    from autotune.space.model import import_named as import_named
    from autotune.space.op import Op as Op
    from autotune.space.params import Config as Config
    from autotune.space.params import OneOf as OneOf
    from autotune.space.params import OnRequest as OnRequest
    from autotune.space.params import divisors as divisors
    from autotune.space.rounding import stored as stored
    from autotune.store.frame import load_results as load_results

__version__ = "0.1.0"

# Resolved on first use, so that `--help` does not wait for numpy, pandas or Optuna.
_HOMES = {
    "AutotuneError": "errors",
    "Baseline": "space.declare",
    "Call": "space.call",
    "Config": "space.params",
    "Input": "space.inputs",
    "OnRequest": "space.params",
    "OneOf": "space.params",
    "Op": "space.op",
    "Output": "space.inputs",
    "Rejected": "space.gates",
    "Space": "space.declare",
    "TILE": "hardware",
    "TILE_BYTES": "hardware",
    "TensorSpec": "space.call",
    "UsageError": "errors",
    "applied": "model.substitution",
    "divisors": "space.params",
    "import_named": "space.model",
    "load_results": "store.frame",
    "memory": "space.memory",
    "new_space": "ops.family",
    "stored": "space.rounding",
    "tiles": "hardware",
    "tune": "api.studies",
}
__all__ = list(_HOMES)

sys.meta_path.append(ShippedHelpers)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'autotune' has no attribute {name!r}")
    return getattr(importlib.import_module(f"autotune.{_HOMES[name]}"), name)
