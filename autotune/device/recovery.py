"""Starts a worker. Where a card gives no healthy one: tries again, resets it, waits or gives it up."""

import math
import re
import time
from collections.abc import Callable

from autotune.device import disk
from autotune.device.environment import environment, select_one_chip
from autotune.device.failures import AWAITED_LOCK, Obstacle, WorkerLost, obstacle_in
from autotune.device.job import Answer, Device, Opening, Request, Stage, Supervision
from autotune.device.process import WorkerProcess
from autotune.device.slot import Outage, Slot, Worker, describe_process, node, present_cards
from autotune.device.worker.session import Session
from autotune.errors import AutotuneError, CodeChanged, UsageError
from autotune.files import Stamp, stamp

CARD_RUN_SECONDS = 30.0
HOST_SECONDS = 1800.0
NEEDS_A_MESH = "mesh graph descriptor path must be specified"

RECOVERIES = 2
MAX_OUTDATED_FAULTS = 5  # beyond which coming and going is itself the card's fault
LEAST_PATIENCE_SECONDS = 5.0
PATIENCE_SHARE = 0.1  # of the time that a run with no --time has lasted
LONGEST_PAUSE_SECONDS = 30.0


class CardLost(AutotuneError):
    """The card could not be brought back for this space. If it is retired, it is lost to all."""


class CardAway(CardLost):
    """The card is busy or absent, and another card of the run may be free. Ask again later."""


class StartFailed(AutotuneError):
    """One attempt to get a healthy worker failed."""

    def __init__(self, obstacle: Obstacle, message: str) -> None:
        super().__init__(message)
        self.obstacle = obstacle


def lock_holder(awaited: re.Match[str]) -> str:
    """A match of `AWAITED_LOCK`, for the user."""
    holder = describe_process(int(awaited[2])) if awaited[2] else "another process"
    return f"Its lock {awaited[1]} is held by {holder}."


class DeviceStarter:
    """Starts workers that open one slot's device in one way."""

    def __init__(self, opening: Opening, slot: Slot, supervision: Supervision) -> None:
        self.opening, self.slot, self.supervision = opening, slot, supervision
        usual_run = CARD_RUN_SECONDS if opening.device == "card" else HOST_SECONDS
        self.deadlines: dict[Stage, float] = {
            "set-up": supervision.options.compile_timeout,
            "compile": supervision.options.compile_timeout,
            "run": supervision.options.run_timeout or usual_run,
            "check": HOST_SECONDS,
        }

    def check_health(self) -> None:
        """Have a worker find the device healthy, and leave it again. Faults get the usual recovery."""
        self._recovering(self._new_worker)
        self.slot.close_worker()

    def environment(self) -> dict[str, str]:
        opening, slot = self.opening, self.slot
        # On a card, the model's opener arranges its own grid.
        grid = None if opening.opener and opening.device == "card" else opening.grid
        env = environment(opening.device, slot.folder, arch=opening.arch, grid=grid)
        env["PYTHONHASHSEED"] = "0"  # inputs that are seeded by `hash` must not differ between workers
        select_one_chip(env, slot.selector, slot.p300)
        return env

    def _new_worker(self, before_opening: Request[None] | None = None) -> Worker:
        slot, supervision = self.slot, self.supervision
        slot.close_worker()
        disk.make_room(slot.cache, supervision.options.cache_limit, supervision.options.min_free_disk)
        if (selector := slot.selector) is None and slot.card is not None:
            raise StartFailed(Obstacle.ABSENT, f"{node(slot.card)} is gone.")
        process = WorkerProcess(self.environment(), slot.log, self.deadlines, supervision.stop, slot.lock)
        slot.last_pid = process.pid
        try:
            if before_opening:
                self._ask(process, before_opening)
            self._require_same_card(selector)
            device = self._open(process)
            self._require_same_card(selector)
        except BaseException as error:
            process.close()
            if isinstance(error, StartFailed) and NEEDS_A_MESH in str(error) and not slot.p300:
                slot.p300 = True  # the driver did not tell the board's type
                return self._new_worker(before_opening)
            raise
        slot.worker = Worker(process, self.opening, device, disk.mark(slot.cache))
        if self.opening not in slot.opened_as:
            slot.opened_as.append(self.opening)
            for note in device.notes:
                supervision.say(f"Warning: {note}")
        return slot.worker

    def _require_same_card(self, selector: str | None) -> None:
        if self.slot.selector != selector:
            raise StartFailed(Obstacle.ABSENT, "The host's cards changed while its worker started.")

    def _open(self, process: WorkerProcess) -> Device:
        """Open the device and check its health. Waiting for another process's lock is not hanging."""

        def excused(printed: bool) -> bool:
            if awaited := AWAITED_LOCK.search(process.log.last_line):
                fault = StartFailed(Obstacle.LOCKED, lock_holder(awaited))
                self._announce(fault)
                if self.slot.peer_is_free or time.monotonic() > self._patience_ends(fault):
                    process.kill()
                    raise fault
            return printed and bool(AWAITED_LOCK.search(process.log.tail))

        try:
            return process.ask(Request(Session.open, self.opening, self.slot.trace_region), excused)
        except WorkerLost as lost:
            # ttnn says only once that it waits. The next worker shows whether the lock is still taken.
            obstacle = Obstacle.LOCKED if AWAITED_LOCK.search(process.log.tail) else Obstacle.WEDGED
            raise StartFailed(obstacle, self._explain(process, lost)) from None
        except (StartFailed, UsageError):
            raise
        except AutotuneError as error:
            raise StartFailed(obstacle_in(str(error)), str(error)) from None

    def _ask(self, process: WorkerProcess, request: Request[Answer]) -> Answer:
        try:
            return process.ask(request)
        except WorkerLost as lost:
            self.slot.close_worker()
            raise StartFailed(Obstacle.SPACE, self._explain(process, lost)) from None
        except CodeChanged:
            self.slot.close_worker()  # ttnn would go on running the kernels that it has loaded
            raise

    def _explain(self, process: WorkerProcess, lost: WorkerLost) -> str:
        last = process.log.last_line[:300]
        return f"The {self.opening.device} worker failed: {lost}. {self.slot.log} ends: {last}"

    def _recovering(self, start: Callable[[], object]) -> None:
        """Call `start` until it raises no `StartFailed`."""
        slot = self.slot
        while not slot.retired:
            while not slot.worth_trying:
                if slot.peer_is_free:
                    raise CardAway(f"{slot.name} is busy or absent.")
                self.supervision.pause(0.1)
            before, was_held = self._node_stamp(), slot.held_by
            try:
                start()
            except StartFailed as fault:
                slot.close_worker()
                outdated = self._node_stamp() != before or (was_held and not slot.held_by)
                # A failure from before the card came, went or was let go says nothing of it as it is now.
                if outdated and self._outage.outdated_faults < MAX_OUTDATED_FAULTS:
                    self._outage.outdated_faults += 1
                else:
                    self._answer(fault)
            else:
                if slot.outage and slot.outage.announced:
                    self.supervision.say(f"{slot.name} is back.")
                slot.outage = None
                return
        raise CardLost(slot.retired)

    @property
    def _outage(self) -> Outage:
        """The slot's outage, which begins now if there is none."""
        self.slot.outage = self.slot.outage or Outage(time.monotonic())
        return self.slot.outage

    def _answer(self, fault: StartFailed) -> None:
        """Prepare the next attempt, or raise if there is to be none."""
        slot = self.slot
        if not slot.opened_as and (slot.card is None or not present_cards()):
            slot.outage = None
            raise AutotuneError(str(fault))
        held = fault.obstacle in (Obstacle.LOCKED, Obstacle.BUSY)
        others = slot.held_by
        if others and fault.obstacle in (Obstacle.ABSENT, Obstacle.WEDGED, Obstacle.REFUSED):
            held = True
            fault = StartFailed(fault.obstacle, f"{fault} It is held by {others}, and so is not reset.")
        has_opened, resetting = self.opening in slot.opened_as, self._may_reset(fault)
        away = fault.obstacle is Obstacle.ABSENT or (fault.obstacle is Obstacle.REFUSED and has_opened)
        if not held and self._outage.recoveries < (RECOVERIES if resetting else RECOVERIES - 1):
            self._outage.recoveries += 1
            if resetting:
                self.supervision.say(f"Card {slot.card}: {slot.reset() or 'reset; checking its health'}.")
        elif slot.card is not None and (held or away):
            self._await_card(fault)
        else:
            self._give_up(fault, cards_fault=away or fault.obstacle is Obstacle.WEDGED)

    def _await_card(self, fault: StartFailed) -> None:
        """Set the time of the next attempt, or retire the card if patience has run out."""
        outage, now, patience_ends = self._outage, time.monotonic(), self._patience_ends(fault)
        waited = now - outage.since
        if now < patience_ends:
            self._announce(fault)
            pause = min(max(waited / 2, 1.0), LONGEST_PAUSE_SECONDS)
            outage.retry_at = min(now + pause, patience_ends)
        else:
            advice = "" if self.supervision.night_ends else " With --time, it is awaited for that long."
            self.slot.outage = None
            self.slot.retired = f"{self.slot.name} is retired after waiting {waited:.0f} s. {fault}{advice}"

    def _give_up(self, fault: StartFailed, cards_fault: bool) -> None:
        """Retire a card that is at fault itself. Otherwise only this space is lost."""
        slot = self.slot
        slot.outage = None
        if fault.obstacle is Obstacle.SPACE:
            raise AutotuneError(str(fault))
        if not cards_fault:
            raise CardLost(f"{slot.name} cannot run this space. {fault}")
        resettable = slot.card is not None and not self.supervision.options.reset
        advice = " With --reset, the run would try tt-smi." if resettable else ""
        slot.retired = f"{slot.name} is retired after {RECOVERIES} failed recoveries. {fault}{advice}"

    def _may_reset(self, fault: StartFailed) -> bool:
        slot = self.slot
        is_there = slot.card in present_cards() and slot.selector is not None  # or its number is another's
        if not (self.supervision.options.reset and is_there) or fault.obstacle is Obstacle.SPACE:
            return False
        # A card that opens in other ways is not to blame for refusing this one.
        return fault.obstacle is not Obstacle.REFUSED or self.opening in slot.opened_as or not slot.opened_as

    def _patience_ends(self, fault: StartFailed) -> float:
        """At the end of the night. Without one, a lock is awaited for ever, and a card for a while."""
        night_ends, since = self.supervision.night_ends, self._outage.since
        if fault.obstacle is Obstacle.LOCKED:
            return max(night_ends or math.inf, since + self.supervision.options.compile_timeout)
        earned = (since - self.slot.taken_at) * PATIENCE_SHARE
        return max(night_ends or since + earned, since + LEAST_PATIENCE_SECONDS)

    def _node_stamp(self) -> Stamp | None:
        return None if self.slot.card is None else stamp(node(self.slot.card))

    def _announce(self, fault: StartFailed) -> None:
        if not self._outage.announced:
            self._outage.announced = True
            self.supervision.say(f"Waiting for {self.slot.name}. {fault}")
