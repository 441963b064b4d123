"""Tells the user's files from those of libraries and of the tuner."""

from __future__ import annotations

import functools
import itertools
import os
import re
import sysconfig
from collections.abc import Collection, Iterator
from pathlib import Path

from autotune.aliases import PACKAGE, SHIPPED

LIBRARIES = ("autotune", "torch", "ttnn")  # never the user's, even as a checkout
LIBRARY_FOLDERS = [
    PACKAGE,
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
]
MAX_FOLDERS = 2000  # that are searched below one folder


@functools.lru_cache(maxsize=4096)
def is_own(path: Path) -> bool:
    """Whether a resolved path is the user's or a shipped space's."""
    if path.parent == SHIPPED:
        return True
    installed = "site-packages" in path.parts or "dist-packages" in path.parts
    return not installed and not any(map(path.is_relative_to, LIBRARY_FOLDERS))


def is_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES


def is_exported(content: bytes) -> bool:
    """Whether this is a table that `export` wrote. It changes with each export, and no kernel does."""
    return bool(re.search(rb"written.by\W+ttnn-autotune", content[:2000], re.IGNORECASE))


def files_below(folder: Path, suffixes: tuple[str, ...], skipped: Collection[str]) -> Iterator[Path]:
    """The files with these suffixes, in order, outside hidden folders and those named in `skipped`."""
    for parent, folders, names in itertools.islice(os.walk(folder), MAX_FOLDERS):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in skipped)
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(suffixes))
