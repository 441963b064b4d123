"""Keeps the host quiet while a card is timed, since the clock that times it is the host's."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Pausable(Protocol):
    def pause(self) -> None: ...

    def resume(self) -> None: ...


class Quiet:
    """Background processes are paused for as long as any of the run's workers is timing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timing: set[object] = set()
        self._background: set[Pausable] = set()

    @contextmanager
    def in_background(self, process: Pausable) -> Iterator[None]:
        with self._lock:
            self._background.add(process)
            if self._timing:
                process.pause()
        try:
            yield
        finally:
            with self._lock:
                self._background.remove(process)
                process.resume()

    def begin_timing(self, worker: object) -> None:
        with self._lock:
            if not self._timing:
                for process in self._background:
                    process.pause()
            self._timing.add(worker)

    def end_timing(self, worker: object) -> None:
        with self._lock:
            if self._timing == {worker}:
                for process in self._background:
                    process.resume()
            self._timing.discard(worker)


QUIET = Quiet()
