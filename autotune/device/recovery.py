"""What to do when a card gives no healthy worker: try again, reset it, wait for it or give it up."""

from __future__ import annotations

import enum
import math
import re
import time
from collections.abc import Callable

from autotune.device import cards, tt_smi
from autotune.device.job import Supervision
from autotune.device.slot import Outage, Slot
from autotune.errors import AutotuneError, Interrupted
from autotune.files import Stamp, stamp

RECOVERIES = 2
MAX_RESETS = 20
MAX_OUTDATED_FAULTS = 5  # beyond which coming and going is itself the card's fault
LEAST_PATIENCE_SECONDS = 5.0
PATIENCE_SHARE = 0.1  # of the time that a run with no --time has lasted
LONGEST_PAUSE_SECONDS = 30.0

AWAITED_LOCK = re.compile(r"Waiting for lock '(CHIP_IN_USE[^'\s]*)'?(?:.*PID: (\d+))?")


class CardLost(AutotuneError):
    """The card could not be brought back for this space. If it is retired, it is lost to all."""


class CardAway(CardLost):
    """The card is busy or absent, and another card of the run may be free. Ask again later."""


class Cause(enum.Enum):
    LOCKED = "another process has the card's lock, for which ttnn would wait for ever"
    BUSY = "the driver says that the card is in use"
    ABSENT = "ttnn finds no card"
    WEDGED = "the card hangs, does not start its firmware or adds wrongly"
    REFUSED = "opening raises something else, for which the opener or its options may be to blame"
    BASELINE = "the card seems healthy, but the baseline's bits have changed"
    SPACE = "the space's own code loses the worker"


_CAUSES = (
    (re.compile(r"resource busy|CHIP_IN_USE", re.IGNORECASE), Cause.BUSY),
    (re.compile(r"No chips detected|No such device|/dev/tenstorrent", re.IGNORECASE), Cause.ABSENT),
    (re.compile(r"health check|initialize FW|Timeout|timed out|0xffffffff", re.IGNORECASE), Cause.WEDGED),
)


class StartFailed(AutotuneError):
    """One attempt to get a healthy worker failed."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def cause_of(error: AutotuneError) -> Cause:
    """Why opening the device raised this error."""
    return next((cause for pattern, cause in _CAUSES if pattern.search(str(error))), Cause.REFUSED)


class Recovery:
    """Gets one device going. `has_opened` says whether it has opened before in the way now asked for."""

    def __init__(self, slot: Slot, supervision: Supervision, has_opened: bool) -> None:
        self._slot, self._supervision, self._has_opened = slot, supervision, has_opened

    def run(self, start: Callable[[], None]) -> None:
        """Call `start` until it raises no `StartFailed`."""
        slot = self._slot
        while not slot.retired:
            self._pause()
            node, was_held = self._node_stamp(), bool(self._holders())
            try:
                start()
            except StartFailed as fault:
                slot.close_worker()
                outdated = self._node_stamp() != node or (was_held and not self._holders())
                # A failure from before the card came, went or was let go says nothing of it as it is now.
                if outdated and self._outage.outdated_faults < MAX_OUTDATED_FAULTS:
                    self._outage.outdated_faults += 1
                else:
                    self._answer(fault)
            else:
                if slot.outage and slot.outage.announced:
                    self._supervision.say(f"{slot.name} is back.")
                slot.outage = None
                return
        raise CardLost(slot.retired)

    def wait_for_lock(self, awaited: re.Match[str]) -> None:
        """Called while ttnn waits for the card's lock. Raises when waiting is no longer the best course."""
        holder = cards.describe_process(int(awaited[2])) if awaited[2] else "another process"
        fault = StartFailed(Cause.LOCKED, f"Its lock {awaited[1]} is held by {holder}.")
        self._announce(fault)
        if self._peer_is_free() or time.monotonic() > self._patience_ends(fault):
            raise fault

    @property
    def _outage(self) -> Outage:
        """The slot's outage, which begins now if there is none."""
        self._slot.outage = self._slot.outage or Outage(time.monotonic())
        return self._slot.outage

    def _answer(self, fault: StartFailed) -> None:
        """Prepare the next attempt, or raise if there is to be none."""
        slot = self._slot
        if not slot.opened_as and (slot.card is None or not cards.present_cards()):
            slot.outage = None
            raise AutotuneError(str(fault))
        held = fault.cause in (Cause.LOCKED, Cause.BUSY)
        if fault.cause in (Cause.ABSENT, Cause.WEDGED, Cause.REFUSED) and (holders := self._holders()):
            held = True
            fault = StartFailed(fault.cause, f"{fault} It is held by {holders}, and so is not reset.")
        if not held and self._recover(fault):
            return
        if slot.card is not None and (held or self._is_away(fault)):
            self._await_card(fault)
        else:
            self._give_up(fault)

    def _is_away(self, fault: StartFailed) -> bool:
        return fault.cause is Cause.ABSENT or (fault.cause is Cause.REFUSED and self._has_opened)

    def _await_card(self, fault: StartFailed) -> None:
        """Set the time of the next attempt, or retire the card if patience has run out."""
        outage, now, patience_ends = self._outage, time.monotonic(), self._patience_ends(fault)
        waited = now - outage.since
        if now < patience_ends:
            self._announce(fault)
            pause = min(max(waited / 2, 1.0), LONGEST_PAUSE_SECONDS)
            outage.retry_at = min(now + pause, patience_ends)
        else:
            advice = "" if self._supervision.night_ends else " With --time, it is awaited for that long."
            self._retire(f"after waiting {waited:.0f} s. {fault}{advice}")

    def _give_up(self, fault: StartFailed) -> None:
        """Retire a card that is at fault itself. Otherwise only this space is lost."""
        slot = self._slot
        slot.outage = None
        if fault.cause is Cause.SPACE:
            raise AutotuneError(str(fault))
        if fault.cause is not Cause.WEDGED and not self._is_away(fault):
            raise CardLost(f"{slot.name} cannot run this space. {fault}")
        resettable = slot.card is not None and not self._supervision.reset
        advice = " With --reset, the study would try tt-smi." if resettable else ""
        self._retire(f"after {RECOVERIES} failed recoveries. {fault}{advice}")

    def _retire(self, why: str) -> None:
        self._slot.outage = None
        self._slot.retired = f"{self._slot.name} is retired {why}"

    def _recover(self, fault: StartFailed) -> bool:
        """Reset the card where that is allowed and may help, and say whether another attempt is due."""
        outage, resetting = self._outage, self._may_reset(fault)
        if outage.recoveries >= (RECOVERIES if resetting else RECOVERIES - 1):
            return False
        outage.recoveries += 1
        if resetting:
            self._reset()
        return True

    def _reset(self) -> None:
        slot = self._slot
        slot.resets += 1
        complaint = tt_smi.reset(slot) if slot.resets <= MAX_RESETS else f"{MAX_RESETS} resets are the limit"
        self._supervision.say(f"Card {slot.card}: {complaint or 'reset; checking its health'}.")

    def _may_reset(self, fault: StartFailed) -> bool:
        slot = self._slot
        if (
            not self._supervision.reset
            or slot.card not in cards.present_cards()
            or fault.cause is Cause.SPACE
        ):
            return False
        # A card that opens in other ways is not to blame for refusing this one.
        return fault.cause is not Cause.REFUSED or self._has_opened or not slot.opened_as

    def _pause(self) -> None:
        """Wait until the next attempt is due, unless another card of the run could work meanwhile."""
        while not self._slot.worth_trying:
            if self._peer_is_free():
                raise CardAway(f"{self._slot.name} is busy or absent.")
            if self._supervision.stop.wait(0.1):
                raise Interrupted

    def _peer_is_free(self) -> bool:
        return any(peer.worth_trying for peer in self._slot.peers)

    def _patience_ends(self, fault: StartFailed) -> float:
        """At the end of the night. Without one, a lock is awaited for ever, and a card for a while."""
        night_ends, since = self._supervision.night_ends, self._outage.since
        if fault.cause is Cause.LOCKED:
            return max(night_ends or math.inf, since + self._supervision.compile_seconds)
        earned = (since - self._slot.taken_at) * PATIENCE_SHARE
        return max(night_ends or since + earned, since + LEAST_PATIENCE_SECONDS)

    def _node_stamp(self) -> Stamp | None:
        return None if self._slot.card is None else stamp(cards.node(self._slot.card))

    def _holders(self) -> str:
        if self._slot.card is None:
            return ""
        return ", ".join(map(cards.describe_process, cards.holders(self._slot.card, self._slot.last_pid)))

    def _announce(self, fault: StartFailed) -> None:
        if not self._outage.announced:
            self._outage.announced = True
            self._supervision.say(f"Waiting for {self._slot.name}. {fault}")
