"""What the engine's benchmarks share. They drive real worker processes on the tests' fake card."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
support: Any = importlib.import_module("support")


@contextmanager
def commands(fake_cards: int = 0) -> Iterator[Any]:
    """The product's commands, in a scratch folder."""
    with TemporaryDirectory() as folder:
        yield support.Commands(folder, fake_cards)
