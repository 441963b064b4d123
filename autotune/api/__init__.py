"""What the commands do, for Python. Each function is imported on first use."""

from typing import TYPE_CHECKING

from autotune.lazy import lazy_exports

if TYPE_CHECKING:
    from autotune.api.models import check as check
    from autotune.api.models import discover as discover
    from autotune.api.models import optimize as optimize
    from autotune.api.queries import query as query
    from autotune.api.studies import tune as tune
    from autotune.tables.exporting import export as export
    from autotune.tables.verifying import verify as verify
else:
    __getattr__, __all__ = lazy_exports(__name__, __file__)
