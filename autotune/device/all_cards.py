"""Opens a space on all the cards of a run, some of which may be busy, absent or wedged."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from autotune.device.job import Device
from autotune.device.recovery import CardAway, CardLost
from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError, Interrupted


@dataclass(frozen=True)
class Opened:
    device: Device
    runners: list[DeviceRunner]  # those that opened, and then those that may yet
    losses: list[str]  # what became of the others


def open_all(runners: Sequence[DeviceRunner]) -> Opened:
    """Returns as soon as one card has opened and each of the others has had a try."""
    opened: list[DeviceRunner] = []
    losses: list[str] = []
    away = list(runners)
    while away and not opened:
        with ThreadPoolExecutor(len(away)) as threads:
            tries = {runner: threads.submit(runner.open) for runner in away}
        away = []
        for runner, attempt in tries.items():
            try:
                attempt.result()
                opened.append(runner)
            except CardAway:
                away.append(runner)
            except CardLost as error:
                losses.append(str(error))
        if away and not opened and runners[0].supervision.stop.wait(0.2):
            raise Interrupted
    if not opened:
        raise CardLost(" ".join(losses))
    first = opened[0]
    for runner in opened:
        if runner.device != first.device:
            kinds = f"{first.device.kind} and {runner.device.kind}"
            raise AutotuneError(
                f"{first.slot.name} and {runner.slot.name} differ ({kinds}). Tune them apart."
            )
    for runner in away:
        runner.expect(first.device)
    return Opened(first.device, [*opened, *away], losses)
