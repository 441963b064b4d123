"""The cards of the host, and a hold on one: its lock, the worker that spaces share, and its resets."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import re
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import psutil

from autotune.device.environment import cache_home, environment_without, host_path
from autotune.device.job import Device, Opening
from autotune.device.process import WorkerProcess
from autotune.errors import AutotuneError, UsageError
from autotune.files import exclusive_lock

PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")

TRACE_REGION_BYTES = 64 << 20
MAX_RESETS = 20
RESET_SECONDS = 180.0
LOCK_WAIT_SECONDS = 6.0  # a killed study's worker takes a moment to go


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


def holders(card: int, but: int | None = None) -> str:
    """Names the processes that have a card open. The driver lists those of other containers as 0."""
    found: set[int] = set()
    with contextlib.suppress(OSError):  # tt-kmd lists them from version 2.5
        found.update(map(int, host_path(f"proc/driver/tenstorrent/{card}/pids").read_text().split()))
    opened = os.path.realpath(node(card))
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(link) == opened:
                found.add(int(Path(link).parts[2]))
    return ", ".join(describe_process(pid) for pid in sorted(found) if pid != but)


def describe_process(pid: int) -> str:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return f"process {pid} ({process.name()}, of {process.username()})"
    return f"process {pid}" if pid else "a process in another container"


@dataclass
class Worker:
    """A process that has the device open."""

    process: WorkerProcess
    opening: Opening
    device: Device
    cache_marks: list[Path]  # files of the kernel cache that were there when it opened
    loaded_by: object = None  # the runner whose space is loaded
    shared: bool = False  # whether it has held another space
    prepared: bool = False  # whether that space has its inputs, and its baseline's bits


@dataclass
class Outage:
    """A spell in which a card gives no healthy worker."""

    since: float
    retry_at: float = 0.0
    recoveries: int = 0
    outdated_faults: int = 0
    announced: bool = False


@dataclass(eq=False)
class Slot:
    """The sole use of a card, or of a simulator's private folder, until it is closed."""

    name: str
    card: int | None
    lock: int
    taken_at: float = field(default_factory=time.monotonic)
    peers: list[Slot] = field(default_factory=list, repr=False)  # the run's other cards
    worker: Worker | None = None
    last_pid: int | None = None  # of a worker, which a wedged card can keep alive through a kill
    trace_region: int = TRACE_REGION_BYTES
    address: str | None = None  # on the PCI bus, when the card was taken
    p300: bool = False  # whether the card is one chip of a p300
    opened_as: list[Opening] = field(default_factory=list)  # each way in which it has opened
    outage: Outage | None = None
    resets: int = 0
    retired: str | None = None  # why, once the card is lost to every study of the run

    def __post_init__(self) -> None:
        self.folder = cache_home() / self.name
        self.cache, self.log = self.folder / "kernels", self.folder / "worker.log"

    @property
    def worth_trying(self) -> bool:
        """Whether the device may give a worker now: it is not retired, and no retry is still ahead."""
        outage = self.outage
        return not self.retired and (outage is None or outage.retry_at <= time.monotonic())

    @property
    def selector(self) -> str | None:
        """The card for `TT_VISIBLE_DEVICES`, or None while it is gone and ttnn would find a neighbour."""
        if self.card is None:
            return None
        order = in_logical_order()
        if self.card in order and pci_address(self.card) == self.address:
            return self.address or str(order.index(self.card))
        return None if order else str(self.card)

    @property
    def held_by(self) -> str:
        return "" if self.card is None else holders(self.card, but=self.last_pid)

    @property
    def peer_is_free(self) -> bool:
        return any(peer.worth_trying for peer in self.peers)

    def reset(self) -> str | None:
        """Reset the card, and say what went wrong. No complaint is no proof that it worked."""
        assert self.card is not None
        self.resets += 1
        if self.resets > MAX_RESETS:
            return f"{MAX_RESETS} resets are the limit"
        # A wedged chip may not tell its type, and is then perhaps the twin of one that does.
        if self.p300 or (not board_type(self.card) and any(map(is_p300, present_cards()))):
            return "not reset, since the two chips of a p300 reset together"
        try:
            with exclusive_lock(_host_lock_file("reset")):
                if others := self.held_by:
                    return f"not reset, since {others} holds it"
                # Without a target tt-smi resets every card.
                done = _tt_smi("-r", f"/dev/tenstorrent/{self.card}")
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"the reset failed: {error}"
        words = " ".join(COLOUR.sub("", done.stdout).split())[-400:].rstrip(".")
        if done.returncode or re.search("error|fail", words, re.IGNORECASE):
            said = f", and said: {words}" if words else ""
            return f"tt-smi exited with status {done.returncode}{said}"
        return None

    def close_worker(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            worker.process.close()

    def close(self) -> None:
        self.close_worker()
        os.close(self.lock)


def take_cards(wanted: Sequence[int]) -> list[Slot]:
    """Lock all the `wanted` cards, or the first free one if none is named."""
    present = present_cards()
    for card in wanted:
        if present and card not in present:
            raise UsageError(f"There is no card {card}. This host has: {', '.join(map(str, present))}.")
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    choices, needed = list(wanted) or allowed_cards() or [0], len(wanted) or 1
    while len(slots := _take_free(choices, needed)) < needed:
        taken = [slot.card for slot in slots]
        for slot in slots:
            slot.close()
        if time.monotonic() > deadline:
            busy = ", ".join(str(card) for card in choices if card not in taken)
            raise AutotuneError(f"Card {busy} is in use by another study. Two studies never share a card.")
        time.sleep(0.1)
    for slot in slots:
        slot.peers = [other for other in slots if other is not slot]
    return slots


def take_folder(kind: str) -> Slot:
    """Lock the first of `KIND-0`, `KIND-1`... that no other process uses."""
    cache_home().mkdir(parents=True, exist_ok=True)
    number = 0
    while (lock := _try_lock(_shared_file(cache_home() / f"{kind}-{number}.lock"))) is None:
        number += 1
    return Slot(f"{kind}-{number}", None, lock)


def allowed_cards() -> list[int]:
    """The cards that the user's own `TT_VISIBLE_DEVICES` allows, by logical id or by PCI address."""
    items = [item.strip() for item in os.environ.get("TT_VISIBLE_DEVICES", "").split(",") if item.strip()]
    if not items or not present_cards():
        return present_cards()
    allowed = []
    for logical_id, card in enumerate(in_logical_order()):
        address = pci_address(card) or ""
        if any(int(item) == logical_id if item.isdigit() else item in address for item in items):
            allowed.append(card)
    if not allowed:
        raise UsageError(f"TT_VISIBLE_DEVICES={','.join(items)} names none of this host's cards.")
    return allowed


def _host_lock_file(name: str) -> Path:
    return _shared_file(host_path(f"tmp/autotune-{name}.lock"))


def tt_smi_version() -> tuple[int, ...] | None:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = _tt_smi("--version")
        if not done.returncode and (found := re.search(r"\d+(\.\d+)+", done.stdout)):
            return tuple(map(int, found[0].split(".")))
    return None


def _tt_smi(*arguments: str) -> subprocess.CompletedProcess[str]:
    words = ["tt-smi", *arguments]
    env = environment_without("TT_VISIBLE_DEVICES")  # which changes what a target means
    return subprocess.run(
        words, env=env, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, errors="replace", timeout=RESET_SECONDS
    )


def _take_free(cards: Sequence[int], most: int) -> list[Slot]:
    slots: list[Slot] = []
    for card in cards:
        if len(slots) < most and (lock := _try_lock(_host_lock_file(f"card-{card}"))) is not None:
            slots.append(Slot(f"card-{card}", card, lock, address=pci_address(card), p300=is_p300(card)))
    return slots


def _shared_file(path: Path) -> Path:
    """Create the file unless it is there, so that every user of the host can lock it."""
    with contextlib.suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o444)
    return path


def _try_lock(path: Path) -> int | None:
    """A descriptor that holds the lock for as long as it is open, here or in a worker that inherits it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _sysfs(card: int) -> Path:
    return host_path(f"sys/class/tenstorrent/tenstorrent!{card}")


def _attribute(card: int, name: str) -> str:
    with contextlib.suppress(OSError):
        return (_sysfs(card) / name).read_text().strip()
    return ""
