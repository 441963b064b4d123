"""Turns Ctrl-C into a request to stop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


def stopping_on_signals(stop: threading.Event) -> AbstractContextManager[None]:
    """Ctrl-C and SIGTERM set `stop`, so that the run ends in good order. A closed terminal ends nothing."""

    def request_stop(number: int, frame: object) -> None:
        if number != signal.SIGHUP:
            stop.set()

    return handling_signals(request_stop)


@contextmanager
def handling_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Within the block, the signals that would end this process go to `handler`. Only the main thread can."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
