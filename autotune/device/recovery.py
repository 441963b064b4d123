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

RECOVERIES = 2
MAX_RESETS = 20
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

    def __init__(self, slot: Slot, rules: Supervision, has_opened: bool) -> None:
        self._slot, self._rules, self._has_opened = slot, rules, has_opened

    def run(self, start: Callable[[], None]) -> None:
        """Call `start` until it raises no `StartFailed`."""
        slot = self._slot
        while not slot.retired:
            self._pause()
            try:
                start()
            except StartFailed as fault:
                slot.close_worker()
                self._answer(fault)
            else:
                if slot.outage and slot.outage.announced:
                    self._rules.say(f"{slot.name} is back.")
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
        self._slot.outage = self._slot.outage or Outage(time.monotonic())
        return self._slot.outage

    def _answer(self, fault: StartFailed) -> None:
        """Prepare the next attempt, or raise if there is to be none."""
        slot, outage = self._slot, self._outage
        if not slot.opened_as and (slot.card is None or not cards.present_cards()):
            slot.outage = None
            raise AutotuneError(str(fault))
        held = fault.cause in (Cause.LOCKED, Cause.BUSY)
        if not held and fault.cause not in (Cause.SPACE, Cause.BASELINE) and (holders := self._holders()):
            fault, held = (
                StartFailed(fault.cause, f"{fault} It is held by {holders}, and so is not reset."),
                True,
            )
        if not held and self._recover(fault):
            return
        away = fault.cause is Cause.ABSENT or (fault.cause is Cause.REFUSED and self._has_opened)
        now = time.monotonic()
        awaited = (held or away) and slot.card is not None
        if awaited and now < self._patience_ends(fault):
            self._announce(fault)
            pause = min(max((now - outage.since) / 2, 1.0), LONGEST_PAUSE_SECONDS)
            outage.retry_at = min(now + pause, self._patience_ends(fault))
            return
        slot.outage = None
        if awaited:
            advice = "" if self._rules.night_ends else " With --time, it is awaited for that long."
            slot.retired = f"{slot.name} is retired after waiting {now - outage.since:.0f} s. {fault}{advice}"
        elif away or fault.cause is Cause.WEDGED:
            resettable = slot.card is not None and not self._rules.reset
            advice = " With --reset, the study would try tt-smi." if resettable else ""
            slot.retired = f"{slot.name} is retired after {RECOVERIES} failed recoveries. {fault}{advice}"
        elif fault.cause is Cause.SPACE:
            raise AutotuneError(str(fault))
        else:
            raise CardLost(f"{slot.name} cannot run this space. {fault}")

    def _recover(self, fault: StartFailed) -> bool:
        """Reset the card where that is allowed and may help, and say whether another attempt is due."""
        slot, outage = self._slot, self._outage
        resets = self._may_reset(fault)
        if outage.recoveries >= (RECOVERIES if resets else RECOVERIES - 1):
            return False
        outage.recoveries += 1
        if resets and slot.card is not None:
            slot.resets += 1
            complaint = (
                tt_smi.reset(slot) if slot.resets <= MAX_RESETS else f"{MAX_RESETS} resets are the limit"
            )
            self._rules.say(f"Card {slot.card}: {complaint or 'reset; checking its health'}.")
        return True

    def _may_reset(self, fault: StartFailed) -> bool:
        slot = self._slot
        if not self._rules.reset or slot.card not in cards.present_cards() or fault.cause is Cause.SPACE:
            return False
        # A card that opens in other ways is not to blame for refusing this one.
        return fault.cause is not Cause.REFUSED or self._has_opened or not slot.opened_as

    def _pause(self) -> None:
        while not self._slot.worth_trying:
            if self._peer_is_free():
                raise CardAway(f"{self._slot.name} is busy or absent.")
            if self._rules.stop.wait(0.1):
                raise Interrupted

    def _peer_is_free(self) -> bool:
        return any(peer.worth_trying for peer in self._slot.peers)

    def _patience_ends(self, fault: StartFailed) -> float:
        night_ends, since = self._rules.night_ends, self._outage.since
        if fault.cause is Cause.LOCKED:
            return max(night_ends or math.inf, since + self._rules.compile_seconds)
        earned = (since - self._slot.taken_at) * PATIENCE_SHARE
        return max(night_ends or since + earned, since + LEAST_PATIENCE_SECONDS)

    def _holders(self) -> str:
        return ", ".join(map(cards.describe_process, cards.holders(self._slot.card, self._slot.last_pid)))

    def _announce(self, fault: StartFailed) -> None:
        if not self._outage.announced:
            self._outage.announced = True
            self._rules.say(f"Waiting for {self._slot.name}. {fault}")
