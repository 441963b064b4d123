"""Runs the model's command under a worker's supervision: on a locked and healthy card, and with deadlines."""

import math
import os
import re
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from autotune.device import disk, environment, recovery
from autotune.device.failures import AWAITED_LOCK, DEVICE_TIMEOUT, FULL_DISK, Obstacle, obstacle_in
from autotune.device.job import Opening, Supervision
from autotune.device.process import TAIL_BYTES, Log, Process
from autotune.device.slot import Slot, allowed_cards, present_cards
from autotune.device.watchdog import family
from autotune.errors import AutotuneError
from autotune.hardware import Hardware
from autotune.model.checking.hook import PULSE, SEEN
from autotune.model.intercept import Journal
from autotune.model.launch import failure_of, start_command
from autotune.recipe import Data
from autotune.tuning.options import Options, Project
from autotune.tuning.resources import check_device_options, take_slots

TRIES = 3  # at a run that the host spoils
POLL_SECONDS = 0.2
LEAST_ROOM = 16 << 20  # below which a hook may have failed to write
COMPILERS = ("riscv", "cc1plus", "lto1")
LAST_LINES = 12
ERROR = re.compile(r"Error|Exception|FAILED|error:")
LOG_BYTES = 100_000  # of the end of its output that are kept


@dataclass(frozen=True)
class Durations:
    """In seconds, without compiling or awaiting a lock. `silence` is the longest between calls."""

    total: float = math.inf
    silence: float = math.inf


@dataclass(frozen=True)
class Ending:
    """How a run of the command ended. `failure` is None if it ended well."""

    failure: str | None
    hung: bool
    took: Durations
    log: str
    status: int = 0

    @property
    def last_lines(self) -> str:
        shown = "".join(f"\n  | {line}" for line in self._lines[-LAST_LINES:])
        return f" Its last lines:{shown}" if shown else " It printed nothing."

    @property
    def reason(self) -> str:
        """The failure, with the last line that names an error."""
        errors = [line for line in self._lines if ERROR.search(line)]
        return " ".join([str(self.failure), *errors[-1:]])

    @property
    def _lines(self) -> list[str]:
        """Of the command's output. A native backtrace and nanobind's list of leaks tell nothing."""
        noise = (" --- ", " - leaked", " - ... skipped", "nanobind:", "See https://nanobind")
        return [line[:200] for line in self.log.splitlines() if line.strip() and not line.startswith(noise)]


class ModelCommand:
    """Holds its `slots` until `cleanup` closes, and the studies of the same run borrow them.

    `chip` is the simulator's. With neither that nor a card, it opens what it would by itself.
    """

    def __init__(
        self, words: Sequence[str], chip: Hardware | None, options: Options, cleanup: ExitStack
    ) -> None:
        self.words, self._chip, self.stop = words, chip, threading.Event()
        self._options, self._cleanup = options, cleanup
        night_ends = time.monotonic() + options.time if options.time else None
        self._supervision = Supervision(self.stop, options=options, night_ends=night_ends)
        self.pause = self._supervision.pause
        device = "sim" if chip else "card"
        check_device_options(options, device)
        self._on_cards = not (chip or any(map(os.getenv, environment.SELECTORS))) and bool(present_cards())
        self.slots = take_slots(device, options.cards, cleanup) if chip or self._on_cards else []
        self._suspects: set[Slot] = set()  # the cards that a run may have left wedged
        self._others: list[Slot] = []  # the further cards of a model that needs several
        self._may_need_others = self._on_cards and not options.cards and len(allowed_cards()) > 1
        if self._may_need_others and os.environ.get("TT_VISIBLE_DEVICES"):
            self._take_others()

    def run(self, folder: Path, module: str, limits: Durations, **settings: object) -> Ending:
        """Each of its processes calls the hook in `module`, with the `folder` and the `settings`.

        A run that a full disk spoils, or that does not get its card, is made again.
        """
        hook, given = {"module": module, "folder": str(folder), **settings}, set(folder.rglob("*"))
        for tries_left in reversed(range(TRIES)):
            self._await_room(folder)
            slots = self._fit_slots()
            ending = self._run_once(slots, folder, hook, limits)
            end_of_log = ending.log[-TAIL_BYTES:] if ending.failure else ""
            card_failed = self._on_cards and obstacle_in(end_of_log) is not Obstacle.REFUSED
            if self._on_cards and (card_failed or ending.hung or ending.status < 0):
                self._suspects.update(slots)
            if FULL_DISK.search(end_of_log) or disk.free_bytes(folder) < LEAST_ROOM:
                if not tries_left:
                    cause = f"A disk filled up in {TRIES} runs of the model, whose files go to {folder}."
                    raise disk.LowDisk(cause + ending.last_lines)
                self._supervision.say("A disk filled up during that run, so it does not count.")
                self.pause(1.0)
            elif not ending.failure or any(_pulse(folder)):
                self._may_need_others = False
                break
            elif not tries_left or not (card_failed or (self._may_need_others and not ending.hung)):
                break
            elif tries_left == 1 and self._may_need_others:
                self._take_others()
            for path in set(folder.rglob("*")) - given:
                if path.is_file():
                    path.unlink()
        return ending

    def _take_others(self) -> None:
        """From now on the model sees every card that it would by itself, unless a study has one of them."""
        self._may_need_others = False
        with suppress(AutotuneError):
            rest = [card for card in allowed_cards() if card != self.slots[0].card]
            self._others = take_slots("card", rest, self._cleanup)
            self._supervision.say(f"The model may need several cards, so it gets all {len(rest) + 1}.")
        for slot in self._others:
            slot.peers = []  # none can stand in for another

    def _fit_slots(self) -> list[Slot]:
        """Those of the next run. Of the studies' cards it gets the first that works."""
        while self._on_cards:
            first = min(self.slots, key=lambda slot: (bool(slot.retired), not slot.worth_trying))
            slots = [first, *self._others]
            for slot in slots:
                if slot in self._suspects or slot.outage or not slot.selector:
                    self._check_health(slot)
            if lost := [slot.retired for slot in slots if slot.retired]:
                if self._others or all(slot.retired for slot in self.slots):
                    raise recovery.CardLost(lost[0])
            elif not first.outage:
                return slots
        return self.slots

    def _check_health(self, slot: Slot) -> None:
        project = Project.load(self._options.model_repo)
        opening = Opening("card", opener=project.opener, model_repo=project.root)
        self._suspects.discard(slot)
        with suppress(recovery.CardLost):  # The slot records that. A refused opener proves nothing.
            recovery.DeviceStarter(opening, slot, self._supervision).check_health()

    def _await_room(self, folder: Path) -> None:
        """For as long as for a card that is away."""
        end = max(self._supervision.night_ends or 0, time.monotonic() + recovery.LEAST_PATIENCE_SECONDS)
        if disk.free_bytes(folder) < LEAST_ROOM:
            self._supervision.say(f"Waiting for room on the disk that holds {folder}.")
        while disk.free_bytes(folder) < LEAST_ROOM and time.monotonic() < end:
            self.pause(POLL_SECONDS)
        disk.require_room(folder, LEAST_ROOM)

    def _environment(self, slots: Sequence[Slot]) -> Mapping[str, str]:
        if self._chip:
            return environment.environment("sim", slots[0].folder, arch=self._chip.arch, grid=self._chip.grid)
        env = environment.environment_without(*(environment.distorting_variables() if slots else ()))
        if len(slots) == 1:
            environment.select_one_chip(env, slots[0].selector, slots[0].p300)
        return env

    def _run_once(self, slots: Sequence[Slot], folder: Path, hook: Data, limits: Durations) -> Ending:
        log, locks = Log(folder / "log", LOG_BYTES), [slot.lock for slot in slots]
        process = start_command(self.words, self._environment(slots), hook, log=log, locks=locks)
        try:
            took, hang = self._watch(process, log, folder, limits)
        finally:
            process.kill()
        for slot in slots:
            slot.last_pid = process.pid
        failure = hang or failure_of(process.status or 0)
        device_hung = failure and DEVICE_TIMEOUT.search(log.tail)
        return Ending(failure, bool(hang or device_hung), took, log.tail, process.status or 0)

    def _watch(
        self, process: Process, log: Log, folder: Path, limits: Durations
    ) -> tuple[Durations, str | None]:
        """Between two calls, compiling and awaiting a lock are excused for as long as in a worker."""
        pulse, awaited_at = _pulse(folder), None  # the pulse at which it began to wait for a lock
        polled = total = silence = longest = excused = 0.0
        while process.status is None:
            self.pause(0)
            process.tick()
            if (step := process.clock.now - polled) < POLL_SECONDS:
                continue
            polled = process.clock.now
            if (latest := _pulse(folder)) != pulse:
                pulse, silence, excused = latest, 0.0, 0.0
            if not (awaited := AWAITED_LOCK.search(log.last_line)):
                awaited_at = None
            elif awaited_at is None:
                awaited_at = pulse
                self._supervision.say(f"The model is waiting for its card. {recovery.lock_holder(awaited)}")
            busy = awaited_at == pulse or _is_compiling(process)
            if busy and excused < self._options.compile_timeout:
                excused += step
                continue
            total, silence = total + step, silence + step
            longest = max(longest, silence)
            if silence > limits.silence:
                hang = f"The command hung: it made no ttnn call for {silence:.0f} s."
                return Durations(total, longest), hang
            if total > limits.total:
                return Durations(total, longest), f"The command did not end within {total:.0f} s."
        self.pause(0)
        return Durations(total, longest), None


def _pulse(folder: Path) -> tuple[int, ...]:
    """The sizes of the files that grow as the model makes ttnn calls."""
    files = Journal(folder).path, folder / SEEN / PULSE
    return tuple(file.stat().st_size if file.exists() else 0 for file in files)


def _is_compiling(process: Process) -> bool:
    with suppress(psutil.Error):
        return any(member.name().startswith(COMPILERS) for member in family(process.pid))
    return False
