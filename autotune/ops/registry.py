"""Finds the `Op` for a call: the user's own, one that ships, or the one for any compute config."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import runpy
from collections.abc import Iterable, Mapping
from pathlib import Path

import autotune.ops
from autotune.errors import UsageError, unknown
from autotune.lazy import lazy_builtins
from autotune.ops import compute
from autotune.space.call import Call, Untunable
from autotune.space.loader import blame
from autotune.space.op import Op

NO_CONFIG = "it takes no program, conv or compute config"
_RANDOM = ("bernoulli", "randn", "uniform")
_COLLECTIVE = ("all_gather_", "all_reduce", "reduce_scatter", "ring_", "distributed", "llama_rs_")


@functools.cache
def shipped() -> list[Op]:
    """The `OP` of each module in this package, and of the module `op` in each of its folders."""
    names = [
        f"{item.name}.op" if item.ispkg else item.name for item in pkgutil.iter_modules(autotune.ops.__path__)
    ]
    modules = (importlib.import_module(f"autotune.ops.{name}") for name in names)
    return [module.OP for module in modules if hasattr(module, "OP")]


def op_of(call: Call, own: Iterable[Op] = ()) -> Op:
    for op in (*own, *shipped()):
        if call.function in op.functions:
            return op
    if not call.compute_keyword:
        raise Untunable(NO_CONFIG)
    if call.name in _RANDOM:
        raise Untunable("its result is random")
    if any(part in call.name for part in _COLLECTIVE):
        raise Untunable("it runs across chips")
    return compute.OP


def own_ops(places: Iterable[str]) -> dict[str, Op]:
    """The ops that these files and modules declare, by `place:name`."""
    found: dict[str, Op] = {}
    for place in places:
        ops = {name: item for name, item in _namespace(place).items() if isinstance(item, Op)}
        if not ops:
            raise UsageError(f"{place} declares no autotune.Op.")
        found |= {f"{place}:{name}": op for name, op in ops.items()}
    return found


def load_op(reference: str, folder: Path) -> Op:
    place, _, name = reference.rpartition(":")
    place = str(folder / place) if place.endswith(".py") else place
    found = {key.rpartition(":")[2]: op for key, op in own_ops([place]).items()}
    if name not in found:
        raise unknown(f"op in {place}:", name, found)
    return found[name]


def _namespace(place: str) -> Mapping[str, object]:
    if not place.endswith(".py"):
        try:
            return vars(importlib.import_module(place))
        except Exception as error:
            raise UsageError(
                f"The ops in {place} failed to import: {type(error).__name__}: {error}"
            ) from error
    path = Path(place).resolve()
    if not path.is_file():
        raise UsageError(f"There is no file of ops {place}.")
    with blame(path):
        return runpy.run_path(str(path), {"__builtins__": lazy_builtins()})
