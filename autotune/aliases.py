"""Finds the shipped spaces' helpers for copies of those spaces."""

import importlib.util
from importlib.machinery import ModuleSpec
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the spaces inside the package; a clone keeps them beside it.
SHIPPED = PACKAGE / "spaces" if (PACKAGE / "spaces").is_dir() else PACKAGE.parent / "spaces"


class ShippedHelpers:
    """The last finder that an import asks, so a helper beside the user's copy comes first."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        helper = SHIPPED / f"{name}.py"
        is_shipped = name.startswith("_") and helper.is_file()
        return importlib.util.spec_from_file_location(name, helper) if is_shipped else None
