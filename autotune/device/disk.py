"""Keeps the disk from filling, by cutting back ttnn's cache of compiled kernels or by stopping the run."""

import contextlib
import os
import shutil
from pathlib import Path

from autotune.errors import AutotuneError

# ttnn 0.81 keeps precompiled headers in `pch`, or in `tt-metal-cache/pch`.
NO_BUILD_KEYS = {"pch", "tt-metal-cache"}


class LowDisk(AutotuneError):
    """The run must stop. What was measured is safe."""


def free_bytes(folder: Path) -> int:
    """The room on the disk that holds a folder, or that would if the folder were there."""
    return shutil.disk_usage(next(filter(Path.exists, (folder, *folder.parents)))).free


def require_room(folder: Path, least: int) -> None:
    if (free := free_bytes(folder)) < least:
        raise LowDisk(f"The disk that holds {folder} has {free >> 20:,} MiB free, and needs {least >> 20:,}.")


def make_room(cache: Path, limit: int, least_free: int) -> None:
    """Halve a cache that is over its limit, and empty it if the disk is nearly full."""
    if cache_bytes(cache) > limit:
        prune(cache, limit // 2)
    if free_bytes(cache) < least_free:
        prune(cache, 0)
    require_room(cache, least_free)


def mark(cache: Path) -> list[Path]:
    """Leave a file at each level of the cache, by which the deletion of any can be seen."""
    cache.mkdir(parents=True, exist_ok=True)
    marks = [folder / "in-use" for folder in (cache, *cache.glob("*/kernels"))]
    for path in marks:
        path.touch()
    return marks


def cache_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def prune(cache: Path, keep: int) -> None:
    """Delete the oldest compiled kernels until `keep` bytes remain. No worker may be using the cache."""
    excess = cache_bytes(cache) - keep
    for kernel in sorted(cache.glob("*/kernels/*/*"), key=lambda path: path.stat().st_mtime):
        if excess <= 0:
            break
        excess -= cache_bytes(kernel)
        shutil.rmtree(kernel, ignore_errors=True)


def build_keys(cache: Path) -> set[str]:
    """ttnn names a folder in its cache after each build key that it has compiled for."""
    return {path.name for path in cache.glob("*") if path.is_dir()} - NO_BUILD_KEYS
