"""What a worker prints. It comes through a pipe, so that no kernel can fill the disk with it."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

LOG_LIMIT_BYTES = 10 << 20
TAIL_BYTES = 4000
READ_BYTES = 1 << 16  # a pipe holds no more


class WorkerLog:
    """Copies a pipe to `path`, which moves to `.old` when it is full, and remembers the end of it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tail = b""
        self._source, self.sink = os.pipe()
        os.set_blocking(self._source, False)

    def fileno(self) -> int:
        return self._source

    @property
    def tail(self) -> str:
        """The end of what was printed since `clear_tail`."""
        return self._tail.decode(errors="replace").replace("\0", "")

    @property
    def last_line(self) -> str:
        return self.tail.strip().rpartition("\n")[2]

    def clear_tail(self) -> None:
        self.copy()
        self._tail = b""

    def copy(self) -> bool:
        """Take what is in the pipe, and say whether there was anything."""
        try:
            printed = os.read(self._source, READ_BYTES)
        except BlockingIOError:
            return False
        self._tail = (self._tail + printed)[-TAIL_BYTES:]
        with contextlib.suppress(OSError):  # a full disk or a deleted folder costs only the log
            with self._path.open("ab") as file:
                file.write(printed)
                full = file.tell() > LOG_LIMIT_BYTES
            if full:
                self._path.replace(self._path.with_suffix(".old"))
        return True

    def close(self) -> None:
        self.copy()
        os.close(self._source)
        os.close(self.sink)
