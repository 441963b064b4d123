"""What the commands and the Python API both assume when the user does not say."""

from __future__ import annotations

DEFAULT_DB = "results.db"
DEFAULT_TABLE = "tuned_configs.py"
DEFAULT_MIN_PCC = 0.999
DEFAULT_PAIRS = 5  # of timed runs of a model, without and with a table
DEFAULT_TOLERANCE = 0.1  # the share by which `verify` lets an entry be slower than it was
DEFAULT_COMPILE_TIMEOUT = "5m"
DEFAULT_CACHE_LIMIT = "10GB"
DEFAULT_MIN_FREE_DISK = "1GB"
TTNN_DEVICES = ("card", "sim")  # those on which ttnn itself runs, and so a whole model can


def db_words(db: str) -> list[str]:
    """What a suggested command needs in order to use this database."""
    return [] if db == DEFAULT_DB else ["--db", db]
