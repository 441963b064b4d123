"""Resets a card with `tt-smi`."""

from __future__ import annotations

import contextlib
import re
import subprocess

from autotune.device.cards import board_type, describe_process, holders, is_p300, present_cards
from autotune.device.environment import environment_without
from autotune.device.slot import Slot, host_lock_file
from autotune.files import exclusive_lock

RESET_SECONDS = 180.0
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def reset(slot: Slot) -> str | None:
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


def version() -> tuple[int, ...] | None:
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
