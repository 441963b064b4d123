"""Locks that give a run the sole use of cards, or of a simulator's folder."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from autotune.device.cards import is_p300, present_cards, selector
from autotune.device.paths import cache_home, host_path
from autotune.device.slot import Slot
from autotune.errors import AutotuneError, UsageError

LOCK_WAIT_SECONDS = 6.0  # a killed study's worker takes a moment to go


def take_cards(wanted: Sequence[int]) -> list[Slot]:
    """Lock all the `wanted` cards, or the first free one if none is named."""
    present = present_cards()
    for card in wanted:
        if present and card not in present:
            raise UsageError(f"There is no card {card}. This host has: {', '.join(map(str, present))}.")
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    choices = list(wanted) or _visible(present) or [0]
    while True:
        slots = []
        for card in choices:
            if (lock := _try_lock(_lock_file(f"card-{card}"))) is not None:
                slots.append(Slot(f"card-{card}", card, lock, p300=is_p300(card)))
            if len(slots) == max(1, len(wanted)):
                for slot in slots:
                    slot.peers = [other for other in slots if other is not slot]
                return slots
        busy = [str(card) for card in choices if card not in [slot.card for slot in slots]]
        for slot in slots:
            slot.release()
        if time.monotonic() > deadline:
            raise AutotuneError(
                f"Card {', '.join(busy)} is in use by another study. Two studies never share a card."
            )
        time.sleep(0.1)


def take_folder(kind: str) -> Slot:
    """Lock the first of `KIND-0`, `KIND-1`... that no other process uses."""
    cache_home().mkdir(parents=True, exist_ok=True)
    locks = ((f"{kind}-{n}", _try_lock(cache_home() / f"{kind}-{n}.lock")) for n in itertools.count())
    return next(Slot(name, None, lock) for name, lock in locks if lock is not None)


def _visible(present: Sequence[int]) -> list[int]:
    """The cards that the user's own `TT_VISIBLE_DEVICES` allows. Logical ids count in PCI order."""
    items = [item.strip() for item in os.environ.get("TT_VISIBLE_DEVICES", "").split(",") if item.strip()]
    if not items or not present:
        return list(present)
    ordered = sorted(present, key=lambda card: selector(card).zfill(12))
    allowed = [
        card
        for index, card in enumerate(ordered)
        if any(int(item) == index if item.isdigit() else item in selector(card) for item in items)
    ]
    if not allowed:
        raise UsageError(f"TT_VISIBLE_DEVICES={','.join(items)} names none of this host's cards.")
    return allowed


def _lock_file(name: str) -> Path:
    return host_path(f"tmp/autotune-{name}.lock")


def _open_lock(path: Path) -> int:
    """Open a lock file that every user of the host can lock."""
    with contextlib.suppress(FileExistsError):
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDONLY)
        os.fchmod(descriptor, 0o444)
        return descriptor
    return os.open(path, os.O_RDONLY)


def _try_lock(path: Path) -> int | None:
    descriptor = _open_lock(path)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextlib.contextmanager
def _one_reset_at_a_time() -> Iterator[None]:
    descriptor = _open_lock(_lock_file("reset"))
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
