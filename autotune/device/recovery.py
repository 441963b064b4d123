"""What to do when a card gives no healthy worker: try again, reset it, wait for it or give it up."""

from __future__ import annotations

import contextlib
import enum
import math
import re
import subprocess
import time
from collections.abc import Callable

from autotune.device.environment import environment_without
from autotune.device.job import Supervision
from autotune.device.slot import (
    Outage,
    Slot,
    board_type,
    describe_process,
    holders,
    host_lock_file,
    is_p300,
    node,
    present_cards,
)
from autotune.errors import AutotuneError, Interrupted
from autotune.files import Stamp, exclusive_lock, stamp

RECOVERIES = 2
MAX_RESETS = 20
RESET_SECONDS = 180.0
MAX_OUTDATED_FAULTS = 5  # beyond which coming and going is itself the card's fault
LEAST_PATIENCE_SECONDS = 5.0
PATIENCE_SHARE = 0.1  # of the time that a run with no --time has lasted
LONGEST_PAUSE_SECONDS = 30.0

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
AWAITED_LOCK = re.compile(r"Waiting for lock '(CHIP_IN_USE[^'\s]*)'?(?:.*PID: (\d+))?")


class CardLost(AutotuneError):
    """The card could not be brought back for this space. If it is retired, it is lost to all."""


class CardAway(CardLost):
    """The card is busy or absent, and another card of the run may be free. Ask again later."""


class Obstacle(enum.Enum):
    LOCKED = "another process has the card's lock, for which ttnn would wait for ever"
    BUSY = "the driver says that the card is in use"
    ABSENT = "ttnn finds no card"
    WEDGED = "the card hangs, does not start its firmware or adds wrongly"
    REFUSED = "opening raises something else, for which the opener or its options may be to blame"
    BASELINE = "the card seems healthy, but the baseline's bits have changed"
    SPACE = "the space's own code loses the worker"


_OBSTACLES = (
    (re.compile(r"resource busy|CHIP_IN_USE", re.IGNORECASE), Obstacle.BUSY),
    (re.compile(r"No chips detected|No such device|/dev/tenstorrent", re.IGNORECASE), Obstacle.ABSENT),
    (re.compile(r"health check|initialize FW|Timeout|timed out|0xffffffff", re.IGNORECASE), Obstacle.WEDGED),
)


class StartFailed(AutotuneError):
    """One attempt to get a healthy worker failed."""

    def __init__(self, obstacle: Obstacle, message: str) -> None:
        super().__init__(message)
        self.obstacle = obstacle


def obstacle_in(text: str) -> Obstacle:
    """Why the device did not open, by ttnn's error."""
    return next((obstacle for pattern, obstacle in _OBSTACLES if pattern.search(text)), Obstacle.REFUSED)


def lock_holder(awaited: re.Match[str]) -> str:
    """A match of `AWAITED_LOCK`, for the user."""
    holder = describe_process(int(awaited[2])) if awaited[2] else "another process"
    return f"Its lock {awaited[1]} is held by {holder}."


class Recovery:
    """Gets one device going. `has_opened` says whether it has opened before in the way now asked for."""

    def __init__(self, slot: Slot, supervision: Supervision, has_opened: bool) -> None:
        self._slot, self._supervision, self._has_opened = slot, supervision, has_opened

    def run(self, start: Callable[[], object]) -> None:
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
        fault = StartFailed(Obstacle.LOCKED, lock_holder(awaited))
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
        if not slot.opened_as and (slot.card is None or not present_cards()):
            slot.outage = None
            raise AutotuneError(str(fault))
        held = fault.obstacle in (Obstacle.LOCKED, Obstacle.BUSY)
        if fault.obstacle in (Obstacle.ABSENT, Obstacle.WEDGED, Obstacle.REFUSED) and (
            holders := self._holders()
        ):
            held = True
            fault = StartFailed(fault.obstacle, f"{fault} It is held by {holders}, and so is not reset.")
        if not held and self._recover(fault):
            return
        if slot.card is not None and (held or self._is_away(fault)):
            self._await_card(fault)
        else:
            self._give_up(fault)

    def _is_away(self, fault: StartFailed) -> bool:
        return fault.obstacle is Obstacle.ABSENT or (fault.obstacle is Obstacle.REFUSED and self._has_opened)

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
        if fault.obstacle is Obstacle.SPACE:
            raise AutotuneError(str(fault))
        if fault.obstacle is not Obstacle.WEDGED and not self._is_away(fault):
            raise CardLost(f"{slot.name} cannot run this space. {fault}")
        resettable = slot.card is not None and not self._supervision.options.reset
        advice = " With --reset, the run would try tt-smi." if resettable else ""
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
        complaint = _reset_card(slot) if slot.resets <= MAX_RESETS else f"{MAX_RESETS} resets are the limit"
        self._supervision.say(f"Card {slot.card}: {complaint or 'reset; checking its health'}.")

    def _may_reset(self, fault: StartFailed) -> bool:
        slot = self._slot
        if (
            not self._supervision.options.reset
            or slot.card not in present_cards()
            or slot.selector is None  # its number has passed to another card
            or fault.obstacle is Obstacle.SPACE
        ):
            return False
        # A card that opens in other ways is not to blame for refusing this one.
        return fault.obstacle is not Obstacle.REFUSED or self._has_opened or not slot.opened_as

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
        if fault.obstacle is Obstacle.LOCKED:
            return max(night_ends or math.inf, since + self._supervision.options.compile_timeout)
        earned = (since - self._slot.taken_at) * PATIENCE_SHARE
        return max(night_ends or since + earned, since + LEAST_PATIENCE_SECONDS)

    def _node_stamp(self) -> Stamp | None:
        return None if self._slot.card is None else stamp(node(self._slot.card))

    def _holders(self) -> str:
        if self._slot.card is None:
            return ""
        return ", ".join(map(describe_process, holders(self._slot.card, self._slot.last_pid)))

    def _announce(self, fault: StartFailed) -> None:
        if not self._outage.announced:
            self._outage.announced = True
            self._supervision.say(f"Waiting for {self._slot.name}. {fault}")


def _reset_card(slot: Slot) -> str | None:
    """Reset one card, and say what went wrong. No complaint is no proof that it worked."""
    assert slot.card is not None
    # A wedged chip may not tell its type, and is then perhaps the twin of one that does.
    if slot.p300 or (not board_type(slot.card) and any(map(is_p300, present_cards()))):
        return "not reset, since the two chips of a p300 reset together"
    try:
        with exclusive_lock(host_lock_file("reset")):
            if others := holders(slot.card, but=slot.last_pid):
                return f"not reset, since {describe_process(others[0])} holds it"
            # Without a target tt-smi resets every card.
            done = _tt_smi("-r", f"/dev/tenstorrent/{slot.card}")
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"the reset failed: {error}"
    words = " ".join(COLOUR.sub("", done.stdout).split())[-400:].rstrip(".")
    if done.returncode or re.search("error|fail", words, re.IGNORECASE):
        said = f", and said: {words}" if words else ""
        return f"tt-smi exited with status {done.returncode}{said}"
    return None


def tt_smi_version() -> tuple[int, ...] | None:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = _tt_smi("--version")
        if not done.returncode and (found := re.search(r"\d+(\.\d+)+", done.stdout)):
            return tuple(map(int, found[0].split(".")))
    return None


def _tt_smi(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["tt-smi", *arguments],
        env=environment_without("TT_VISIBLE_DEVICES"),  # which changes what a target means
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=RESET_SECONDS,
    )
