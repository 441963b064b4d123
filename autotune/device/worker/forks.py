"""Clean processes, for what must not depend on anything that the worker has run or loaded."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from autotune.device.environment import select_mock
from autotune.lazy import torch

Returned = TypeVar("Returned")
_FORK = multiprocessing.get_context("fork")


class Forks:
    """Made before ttnn is imported. A fork of that state costs far less than importing torch again."""

    def __init__(self) -> None:
        self._parent = ProcessPoolExecutor(1, _FORK, signal.signal, (signal.SIGINT, signal.SIG_IGN))
        self._parent.submit(os.getpid).result()  # which starts it

    def call(self, function: Callable[[], Returned]) -> Returned:
        """Call a function in a new process, which has no device and has run none of the user's code."""
        return self._parent.submit(_in_a_fork, function).result()


def _in_a_fork(function: Callable[[], Returned]) -> Returned:
    with ProcessPoolExecutor(1, _FORK, initializer=_as_if_new) as fork:
        return fork.submit(function).result()


def _as_if_new() -> None:
    """Generators start from entropy, and ttnn, should the user's code use it, finds no card to wait for."""
    np.random.seed()
    torch.default_generator.seed()
    select_mock(os.environ, Path(os.environ["TT_METAL_LOGS_PATH"]))
