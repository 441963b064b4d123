"""The devices that a command runs on."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import ExitStack

from autotune.defaults import TTNN_DEVICES
from autotune.device.cards import present_cards
from autotune.device.job import Supervision
from autotune.device.slot import Slot, take_cards, take_folder
from autotune.errors import AutotuneError, UsageError
from autotune.tuning.options import Options
from autotune.tuning.progress import Progress


def choose_device(options: Options) -> str:
    if options.device != "auto":
        return options.device
    return "card" if options.cards or present_cards() else "estimate"


def check_device_options(options: Options, device: str) -> None:
    if options.cards and device != "card":
        raise UsageError(f"--cards needs --device card, not {device}.")
    for flag, given in (("--soak", options.soak), ("--compile-ahead", options.compile_ahead)):
        if given and device not in TTNN_DEVICES:
            raise UsageError(f"{flag} needs a card or the simulator, not {device}.")


def take_slots(device: str, wanted: Sequence[int], cleanup: ExitStack) -> list[Slot]:
    """Lock the cards, or a folder for the simulator, until `cleanup` closes."""
    try:
        slots = take_cards(wanted) if device == "card" else [take_folder(device)]
    except OSError as error:
        raise AutotuneError(f"Cannot lock the {device} device: {error}") from None
    for slot in slots:
        cleanup.callback(slot.release)
    return slots


def slots_of(options: Options, device: str, cleanup: ExitStack, most: int | None = None) -> list[Slot]:
    """Those that the caller lends, or else newly taken ones. They have no worker once `cleanup` closes."""
    slots = [*options.slots][:most] or take_slots(device, options.cards[:most], cleanup)
    for slot in slots:
        cleanup.callback(slot.close_worker)
    return slots


def supervision(
    options: Options, stop: threading.Event, progress: Progress, night_ends: float | None = None
) -> Supervision:
    return Supervision(
        stop,
        progress.say,
        compile_seconds=options.compile_timeout,
        run_seconds=options.run_timeout,
        reset=options.reset,
        cache_limit=options.cache_limit,
        min_free_disk=options.min_free_disk,
        night_ends=night_ends,
    )
