"""Notices a disk that is filling up."""

from __future__ import annotations

import shutil
from pathlib import Path

from autotune.errors import AutotuneError


class LowDisk(AutotuneError):
    """The run must stop. What was measured is safe."""


def free_bytes(folder: Path) -> int:
    """The room on the disk that holds a folder, or that would if the folder were there."""
    existing = [path for path in (folder, *folder.parents) if path.exists()]
    return shutil.disk_usage(existing[0]).free


def require_room(folder: Path, least: int) -> None:
    if (free := free_bytes(folder)) < least:
        raise LowDisk(f"The disk that holds {folder} has {free >> 20:,} MiB free, and needs {least >> 20:,}.")
