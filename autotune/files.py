"""Files that are written whole, locks on them, and the digests by which files and plain data are compared."""

import fcntl
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from autotune.errors import UsageError

Stamp = tuple[int, int, int]

_NOT_JSON = {"Infinity": "1e999", "-Infinity": "-1e999", "NaN": "null"}


def write_atomically(files: Mapping[Path, str | bytes]) -> None:
    """Replace each file that differs, and none until all have been written out."""
    wanted = {path.resolve(): content for path, content in files.items()}
    partial: dict[Path, Path] = {}
    try:
        for path, content in wanted.items():
            data = content.encode() if isinstance(content, str) else content
            if path.exists() and path.read_bytes() == data:
                continue
            partial[path] = path.with_name(f".{path.name}.{os.getpid()}")
            with partial[path].open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                partial[path].chmod(path.stat().st_mode)
        for path, written in partial.items():
            written.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        for leftover in filter(Path.exists, partial.values()):
            leftover.unlink()


@contextmanager
def exclusive_lock(path: Path) -> Iterator[None]:
    """Makes those who lock this folder or file take turns. It leaves no lock file behind."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def strict_json(data: object, indent: int | None = None) -> str:
    """JSON that any parser takes. It has no word for infinity, but every parser overflows to it.

    >>> strict_json([float("inf"), "Infinity"])
    '[1e999, "Infinity"]'
    """
    token = r'"(?:[^"\\]|\\.)*"|-?Infinity|NaN'
    return re.sub(token, lambda match: _NOT_JSON.get(match[0], match[0]), json.dumps(data, indent=indent))


def file_digest(path: Path) -> str:
    summary = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            summary.update(block)
    return summary.hexdigest()


def stamp(path: Path) -> Stamp | None:
    """What changes whenever a file is written, replaced or deleted."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_ctime_ns, status.st_size
    return None


def identity(*parts: object) -> str:
    """Users' databases hold its results, so it may never come out differently."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]
