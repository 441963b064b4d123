"""Finds the fastest ttnn configs that are still correct.

The public API is what the manual and the shipped spaces use.
"""

import sys
from typing import TYPE_CHECKING

from autotune.aliases import ShippedHelpers
from autotune.lazy import lazy_exports

# Each name is imported on first use, so that `--help` does not wait for numpy, pandas or Optuna.
if TYPE_CHECKING:
    from autotune.api.queries import load_results as load_results
    from autotune.api.studies import tune as tune
    from autotune.errors import AutotuneError as AutotuneError
    from autotune.errors import UsageError as UsageError
    from autotune.hardware import TILE as TILE
    from autotune.hardware import TILE_BYTES as TILE_BYTES
    from autotune.hardware import tiles as tiles
    from autotune.model.substitution import applied as applied
    from autotune.ops.fields import new_space as new_space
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
    from autotune.space.params import Exhaustive as Exhaustive
    from autotune.space.params import OneOf as OneOf
    from autotune.space.params import OnRequest as OnRequest
    from autotune.space.params import divisors as divisors
    from autotune.space.rounding import stored as stored
else:
    __getattr__, __all__ = lazy_exports(__name__, __file__)

__version__ = "0.1.0"

sys.meta_path.append(ShippedHelpers)
