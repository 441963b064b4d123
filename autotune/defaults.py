"""The files that commands use when the user names none."""

from __future__ import annotations

DEFAULT_DB = "results.db"
DEFAULT_TABLE = "tuned_configs.py"


def db_words(db: str) -> list[str]:
    """What a suggested command needs in order to use this database."""
    return [] if db == DEFAULT_DB else ["--db", db]
