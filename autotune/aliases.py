"""Finds the shipped spaces' helpers for copies of those spaces, under today's names and released ones."""

from __future__ import annotations

import importlib.util
from importlib.machinery import ModuleSpec
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the spaces inside the package; a clone keeps them beside it.
SHIPPED = PACKAGE / "spaces" if (PACKAGE / "spaces").is_dir() else PACKAGE.parent / "spaces"

RELEASED_NAMES = {
    "autotune.ops.attention.query": "_hamer_query",
    "autotune.ops.layernorm.chain": "_hamer_chain",
    "autotune.ops.layernorm.fused": "_hamer_addln",
    "autotune.ops.linear.prefetch": "_hamer_cmm",
}


class ShippedHelpers:
    """The last finder that an import asks, so a helper beside the user's copy comes first."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        helper = RELEASED_NAMES.get(name, name)
        if helper not in RELEASED_NAMES.values():
            return None
        return importlib.util.spec_from_file_location(name, SHIPPED / f"{helper}.py")
