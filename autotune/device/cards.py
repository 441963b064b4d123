"""The host's cards: finding, locking and resetting them, and what their driver tells of them."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import itertools
import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from autotune.device.environment import cache_home, host_path
from autotune.device.slot import Slot
from autotune.errors import AutotuneError, UsageError

LOCK_WAIT_SECONDS = 6.0  # a killed study's worker takes a moment to go
RESET_SECONDS = 180.0
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


def present_cards() -> list[int]:
    """The numbers N of the device nodes /dev/tenstorrent/N."""
    return sorted(int(node.name) for node in host_path("dev/tenstorrent").glob("*") if node.name.isdigit())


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


def selector(card: int) -> str:
    """The card for `TT_VISIBLE_DEVICES`: its PCI address if known, as an integer there is a logical id."""
    address = (_sysfs(card) / "device").resolve().name
    return address if PCI_ADDRESS.fullmatch(address) else str(card)


def clock_mhz(card: int) -> int | None:
    text = _attribute(card, "tt_aiclk")
    return int(text) if text.isdigit() else None


def board_type(card: int) -> str | None:
    text = _attribute(card, "tt_card_type").lower()
    return None if text in ("", "unknown") else text


def board(card: int | None) -> str | None:
    """The board's type and serial number, as far as the driver knows them."""
    parts = [] if card is None else [board_type(card), _attribute(card, "tt_serial")]
    return " ".join(filter(None, parts)) or None


def is_p300(card: int) -> bool:
    return "p300" in (board_type(card) or "")


def holders(card: int | None, but: int | None = None) -> list[int]:
    """The processes that have a card open. The driver lists those of other containers as 0."""
    found: set[int] = set()
    with contextlib.suppress(OSError):  # tt-kmd lists them from version 2.5
        found.update(map(int, host_path(f"proc/driver/tenstorrent/{card}/pids").read_text().split()))
    node = os.path.realpath(host_path(f"dev/tenstorrent/{card}"))
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(link) == node:
                found.add(int(Path(link).parts[2]))
    return sorted(pid for pid in found if pid != but)


def describe_process(pid: int) -> str:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return f"process {pid} ({process.name()}, of {process.username()})"
    return f"process {pid}" if pid else "a process in another container"


def reset(slot: Slot) -> str | None:
    """Reset one card, and say what went wrong. No complaint is no proof that it worked."""
    assert slot.card is not None
    # A wedged chip may not tell its type, and is then perhaps the twin of one that does.
    if slot.p300 or (not board_type(slot.card) and any(map(is_p300, present_cards()))):
        return "not reset, since the two chips of a p300 reset together"
    try:
        with _one_reset_at_a_time():
            if others := holders(slot.card, but=slot.last_pid):
                return f"not reset, since {describe_process(others[0])} holds it"
            # Without a target tt-smi resets every card.
            done = _tt_smi("-r", f"/dev/tenstorrent/{slot.card}")
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"the reset failed: {error}"
    words = " ".join(COLOUR.sub("", done.stdout).split())[-400:].rstrip(".")
    if done.returncode or re.search("error|fail", words, re.IGNORECASE):
        return f"tt-smi exited with status {done.returncode}" + (f", and said: {words}" if words else "")
    return None


def tt_smi_version() -> tuple[int, ...] | None:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = _tt_smi("--version")
        if not done.returncode and (found := re.search(r"\d+(\.\d+)+", done.stdout)):
            return tuple(map(int, found[0].split(".")))
    return None


def _tt_smi(*arguments: str) -> subprocess.CompletedProcess[str]:
    # TT_VISIBLE_DEVICES changes what a target means.
    env = {name: value for name, value in os.environ.items() if name != "TT_VISIBLE_DEVICES"}
    return subprocess.run(
        ["tt-smi", *arguments],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=RESET_SECONDS,
    )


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


def _sysfs(card: int) -> Path:
    return host_path(f"sys/class/tenstorrent/tenstorrent!{card}")


def _attribute(card: int, name: str) -> str:
    try:
        return (_sysfs(card) / name).read_text().strip()
    except OSError:
        return ""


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
