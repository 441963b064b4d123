"""What the commands do, for Python. Each function is imported on first use."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autotune.api.models import check as check
    from autotune.api.models import discover as discover
    from autotune.api.models import optimize as optimize
    from autotune.api.queries import query as query
    from autotune.api.studies import tune as tune
    from autotune.api.tables import export as export
    from autotune.api.tables import verify as verify

_HOMES = {
    "check": "models",
    "discover": "models",
    "optimize": "models",
    "export": "tables",
    "query": "queries",
    "tune": "studies",
    "verify": "tables",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'autotune.api' has no attribute {name!r}")
    return getattr(importlib.import_module(f"autotune.api.{_HOMES[name]}"), name)
