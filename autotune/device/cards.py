"""What the driver tells of the host's cards, and of the processes that have them open."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from pathlib import Path

import psutil

from autotune.device.paths import host_path

PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


def present_cards() -> list[int]:
    """The numbers N of the device nodes /dev/tenstorrent/N."""
    return sorted(int(path.name) for path in host_path("dev/tenstorrent").glob("*") if path.name.isdigit())


def node(card: int) -> Path:
    return host_path(f"dev/tenstorrent/{card}")


def pci_address(card: int) -> str | None:
    address = (_sysfs(card) / "device").resolve().name
    return address if PCI_ADDRESS.fullmatch(address) else None


def in_logical_order() -> list[int]:
    """An integer in `TT_VISIBLE_DEVICES` is an index into this list, and so changes as cards come and go."""
    return sorted(present_cards(), key=lambda card: (pci_address(card) or "", card))


def clock_mhz(card: int) -> int | None:
    text = _attribute(card, "tt_aiclk")
    return int(text) if text.isdigit() else None


def board_type(card: int) -> str | None:
    text = _attribute(card, "tt_card_type").lower()
    return None if text in ("", "unknown") else text


def board(card: int) -> str | None:
    """The board's type and serial number, as far as the driver knows them."""
    return f"{board_type(card) or ''} {_attribute(card, 'tt_serial')}".strip() or None


def is_p300(card: int) -> bool:
    return "p300" in (board_type(card) or "")


def holders(card: int, but: int | None = None) -> list[int]:
    """The processes that have a card open. The driver lists those of other containers as 0."""
    found: set[int] = set()
    with contextlib.suppress(OSError):  # tt-kmd lists them from version 2.5
        found.update(map(int, host_path(f"proc/driver/tenstorrent/{card}/pids").read_text().split()))
    opened = os.path.realpath(node(card))
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(link) == opened:
                found.add(int(Path(link).parts[2]))
    return sorted(pid for pid in found if pid != but)


def describe_process(pid: int) -> str:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return f"process {pid} ({process.name()}, of {process.username()})"
    return f"process {pid}" if pid else "a process in another container"


def _sysfs(card: int) -> Path:
    return host_path(f"sys/class/tenstorrent/tenstorrent!{card}")


def _attribute(card: int, name: str) -> str:
    try:
        return (_sysfs(card) / name).read_text().strip()
    except OSError:
        return ""
