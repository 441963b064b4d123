"""Gates and times a table's entries again, on today's ttnn."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError, UsageError
from autotune.hardware import hardware
from autotune.space.gates import Limits, anchor_of, assess
from autotune.space.loader import SHIPPED
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.tables.file import Entry
from autotune.tuning.binding import bind
from autotune.tuning.contest import Contest, typical
from autotune.tuning.options import Options, Project
from autotune.tuning.progress import Progress
from autotune.tuning.run import supervision, take_slots


@dataclass(frozen=True)
class Finding:
    what: str
    verdict: str  # ok, wrong, slower or unchecked
    detail: str


class Verifier:
    """`options` give the device; `tolerance` is the share by which an entry may exceed its recorded time."""

    def __init__(
        self, folder: Path, options: Options, tolerance: float, stop: threading.Event, cleanup: ExitStack
    ) -> None:
        self._folder, self._options, self._tolerance = folder, options, tolerance
        self._project = Project.load(options.model_repo)
        self._rules = supervision(options, stop, Progress())
        (self._slot,) = take_slots(options.device, options.cards, cleanup)

    def verify(self, entry: Entry) -> Iterator[Finding]:
        name = f"{entry['name']} on {entry['grid']}"
        try:
            runner, task = self._open(entry)
            with ExitStack() as cleanup:
                cleanup.callback(runner.rest)
                device = runner.open()
                task = replace(task, hw=hardware(device.arch, device.grid, runner.job.reserve_l1))
                limits = self._anchor(runner, entry)
                for kind in ("drop_in", "kernel"):
                    if entry[kind]:
                        verdict = self._check(runner, task, entry, entry[kind], limits)
                        yield Finding(f"{name}, {kind.replace('_', '-')}", *verdict)
        except (KeyError, TypeError) as error:
            raise UsageError(f"The entry {name} is damaged: {error!r}.") from None
        except AutotuneError as error:
            yield Finding(name, "unchecked", str(error))

    def _open(self, entry: Entry) -> tuple[DeviceRunner, Task]:
        facts = entry["provenance"]
        setup, on_card = facts["setup"], self._options.device == "card"
        own = setup["space"].endswith(".py")
        options = replace(
            self._options,
            arch=facts["arch"],
            grid=entry["grid"],
            dispatch=facts["dispatch"]
            if on_card and facts["device"] == "card" and facts["dispatch"] in ("eth", "worker")
            else None,
            set={**facts["problem"], **setup["set"]},
            inputs={name: str(self._folder / file) for name, file in setup["inputs"].items()},
            reserve_l1=setup["reserve_l1"],
        )
        path = self._folder / setup["space"] if own else SHIPPED / f"{setup['space']}.py"
        if not path.is_file():
            raise AutotuneError(f"its space {path} does not exist")
        binding = bind(path, options.device, options, self._project)
        if missing := set(setup["modules"]) - set(binding.job.modules):
            raise AutotuneError(
                f"it was tuned with {', '.join(missing)}, which was not found; pass --model-repo"
            )
        return DeviceRunner(replace(binding.job, model_table=None), self._slot, self._rules), binding.task

    def _anchor(self, runner: DeviceRunner, entry: Entry) -> Limits:
        facts = entry["provenance"]
        # An emulation's errors are no limit for a real device.
        limits = Limits(
            facts["min_pcc"], facts["error_factor"], facts["anchor"] if facts["device"] != "estimate" else {}
        )
        outcome = runner.anchor(_candidate(entry["baseline"]), limits)
        status, reason = assess(outcome, limits, "accurate")
        if status != "ok":
            raise AutotuneError(f"its baseline is now {status}: {reason}")
        return replace(limits, anchor=limits.anchor or anchor_of(outcome.figures))

    def _check(
        self, runner: DeviceRunner, task: Task, entry: Entry, chosen: dict[str, Any], limits: Limits
    ) -> tuple[str, str]:
        candidate, baseline = _candidate(chosen), _candidate(entry["baseline"])
        if task.recipe(candidate) != chosen["recipe"]:
            return (
                "wrong",
                "its ttnn configs are not those of its parameters; the table or the space was edited",
            )
        runner.ready()
        status, reason = assess(runner.evaluate(candidate, limits, None), limits, entry["provenance"]["gate"])
        if status != "ok":
            return "wrong", f"{status}: {reason}"
        if runner.job.device != "card":
            return "ok", "passes its gates on the simulator; not timed"

        def sample(config: Candidate) -> float:
            outcome = runner.sample(config)
            if outcome.latency_us is None:
                raise AutotuneError(f"{config} failed while it was timed: {outcome.reason}")
            return outcome.latency_us

        duel = Contest(sample).duel(candidate, baseline) if candidate != baseline else None
        latency = duel.latency_us if duel else typical([sample(candidate) for _ in range(10)])
        recorded = chosen["latency_us"] if chosen["latency_source"] == "measured" else None
        detail = f"{latency:.2f} us measured" + (f", the baseline {duel.baseline_us:.2f} us" if duel else "")
        detail += f", {recorded:.2f} us when exported" if recorded else ""
        slower = (duel and duel.lost) or latency > (recorded or math.inf) * (1 + self._tolerance)
        return "slower" if slower else "ok", detail


def _candidate(item: dict[str, Any]) -> Candidate:
    return Candidate(item["variant"], item["config"])
