"""The devices that a command runs on."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import ExitStack

from autotune.device.cards import present_cards
from autotune.device.job import Supervision
from autotune.device.locks import take_cards, take_folder
from autotune.device.slot import Slot
from autotune.errors import AutotuneError
from autotune.tuning.options import Options
from autotune.tuning.progress import Progress


def choose_device(options: Options) -> str:
    if options.device != "auto":
        return options.device
    return "card" if options.cards or present_cards() else "estimate"


def take_slots(device: str, wanted: Sequence[int], cleanup: ExitStack) -> list[Slot]:
    try:
        slots = take_cards(wanted) if device == "card" else [take_folder(device)]
    except OSError as error:
        raise AutotuneError(f"Cannot lock the {device} device: {error}") from None
    for slot in slots:
        cleanup.callback(slot.release)
    return slots


def supervision(
    options: Options, stop: threading.Event, progress: Progress, night_ends: float | None = None
) -> Supervision:
    limits = (
        options.compile_timeout,
        options.run_timeout,
        options.reset,
        options.cache_limit,
        options.min_free_disk,
    )
    return Supervision(stop, progress.say, *limits, night_ends)
