"""Runs the user's command with a hook in each of its Python processes."""

import json
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from autotune.defaults import TTNN_DEVICES
from autotune.device.environment import SELECTORS, environment
from autotune.device.process import Process, handling_signals
from autotune.device.slot import present_cards, take_folder
from autotune.errors import UsageError, unknown
from autotune.hardware import Hardware, hardware
from autotune.model.intercept import Journal

STDERR = 2
STARTUP = Path(__file__).with_name("startup")
UNSEEN = (
    "No process of the command was seen to import ttnn. The hook travels in PYTHONPATH, so the command "
    "must keep that variable (add to it, do not replace it) and start Python without -I, -E or -S."
)


def simulated_chip(device: str | None, arch: str | None, grid: str | None) -> Hardware | None:
    """The chip for `--device sim`. Without one, the command opens whatever it would by itself."""
    if device not in (None, *TTNN_DEVICES):
        raise unknown("device", device, TTNN_DEVICES)
    return hardware(arch, grid) if device == "sim" else None


@contextmanager
def environment_for(simulated: Hardware | None) -> Iterator[Mapping[str, str]]:
    """A simulator's folder is that of the studies, so that no kernel is compiled twice."""
    if simulated is None:
        yield os.environ
    else:
        with closing(take_folder("sim")) as slot:
            yield environment("sim", slot.folder, simulated.arch, simulated.grid)


def start_command(
    command: Sequence[str], env: Mapping[str, str], hook: Mapping[str, object], **options: Any
) -> Process:
    """Each of its processes calls `start(ttnn, **settings)` of the `module` that `hook` names."""
    env = {
        **env,
        "AUTOTUNE_HOOK": json.dumps(hook),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(STARTUP), env.get("PYTHONPATH")])),
    }
    try:
        return Process(command, env=env, **options)
    except OSError as error:
        hint = f" Write `-- python {command[0]}`." if command[0].endswith(".py") else ""
        raise UsageError(f"Cannot run {command[0]}: {error.strerror}.{hint}") from None


def launch(
    command: Sequence[str],
    env: Mapping[str, str],
    module: str,
    journal: Journal,
    quiet: bool,
    **settings: object,
) -> str | None:
    """Run the command to its end, with the user's streams and signals, and say how it failed if it did.

    With `quiet`, the command's standard output goes to standard error.
    """
    hook = {"module": module, "folder": str(journal.folder), **settings}
    signals: list[int] = []  # One may come while the command is being started.
    with handling_signals(lambda number, frame: signals.append(number)):
        process = start_command(command, env, hook, stdout=STDERR if quiet else None)
        try:
            while (status := process.status) is None:
                if signals:
                    process.signal(signals.pop(0))
                process.tick()
        finally:
            process.kill()
    if journal.has_gaps:
        return no_room(journal.folder)
    failure = failure_of(status)
    if status > 0 and not present_cards() and not any(name in env for name in SELECTORS):
        return f"{failure} This host has no card; --device sim runs the command on the simulator."
    return failure


def no_room(folder: Path) -> str:
    return f"What the model did could not be written to {folder}. Make room there, or set TMPDIR."


def failure_of(status: int) -> str | None:
    if status < 0:
        return f"The command was ended by signal {-status} ({signal.strsignal(-status)})."
    return f"The command failed with exit status {status}." if status else None
