"""Keeps the kernel cache under its cap, and notices a disk that is filling up."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from autotune.errors import AutotuneError


class LowDisk(AutotuneError):
    """The run must stop. What was measured is safe."""


def require_room(folder: Path, least: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < least:
        raise LowDisk(f"The disk that holds {folder} has {free >> 20:,} MiB free, and needs {least >> 20:,}.")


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
    return {path.name for path in cache.glob("*") if path.is_dir()}
