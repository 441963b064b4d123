"""Gates and times a table's entries again, on today's ttnn."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError
from autotune.judge.entries import Choice, Entry
from autotune.judge.records import space_path
from autotune.judge.today import Today
from autotune.judge.verdicts import judge_soak
from autotune.space.declare import DISPATCHES
from autotune.space.gates import Limits, anchor_of, assess
from autotune.space.outcome import Outcome
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.tuning.bound_space import bind_space
from autotune.tuning.devices import slots_of, supervision
from autotune.tuning.options import Options
from autotune.tuning.progress import Progress
from autotune.tuning.project import Project
from autotune.tuning.race_and_duel import Contest, typical

BASELINE_SAMPLES = 10  # of an entry that is its own baseline, and so has no duel


@dataclass(frozen=True)
class Verified:
    """The verdict on one config of a table, or on an entry that could not be run."""

    what: str
    verdict: str  # ok, wrong, slower or unchecked
    detail: str


class Verifier:
    """It uses the first card of `options`. An entry may exceed its time by the share `tolerance`."""

    def __init__(
        self, folder: Path, options: Options, tolerance: float, stop: threading.Event, cleanup: ExitStack
    ) -> None:
        self._folder, self._options, self._tolerance = folder, options, tolerance
        self._project = Project.load(options.model_repo)
        self._supervision = supervision(options, stop, Progress())
        (self._slot,) = slots_of(options, options.device, cleanup, most=1)

    def verify(self, entry: Entry) -> Iterator[Verified]:
        name = f"{entry.name} on {entry.grid}"
        try:
            runner, task = self._open(entry)
            task = replace(task, hw=runner.open().hardware(runner.job.reserve_l1))
            today, limits = Today(task, entry.baseline.candidate), self._anchor(runner, entry)
            for kind, choice in entry.choices.items():
                yield Verified(f"{name}, {kind}", *self._check(runner, today, entry, choice, limits))
        except AutotuneError as error:
            yield Verified(name, "unchecked", str(error))

    def soak(self, entry: Entry, calls: int, seconds: float) -> Outcome:
        """Gate the drop-in again and check many calls of it, as the finals do for their winners."""
        assert entry.drop_in
        runner, _ = self._open(entry)
        runner.open()
        limits = self._anchor(runner, entry)
        runner.ready()
        outcome = runner.soak(entry.drop_in.candidate, limits, calls, seconds)
        gate = "exact" if entry.drop_in.bit_identical else entry.provenance.gate
        return judge_soak(outcome, limits, calls, gate)

    def _open(self, entry: Entry) -> tuple[DeviceRunner, Task]:
        facts, setup = entry.provenance, entry.provenance.setup
        same_dispatch = self._options.device == facts.device == "card" and facts.dispatch in DISPATCHES
        options = replace(
            self._options,
            arch=facts.arch,
            grid=entry.grid,
            dispatch=facts.dispatch if same_dispatch else None,
            set={**facts.problem, **setup["set"]},
            inputs={name: str(self._folder / file) for name, file in setup["inputs"].items()},
            reserve_l1=setup["reserve_l1"],
        )
        path = space_path(setup, self._folder)
        if not path.is_file():
            raise AutotuneError(f"its space {path} does not exist")
        bound = bind_space(path, options.device, options, self._project)
        if missing := set(setup["modules"]) - set(bound.job.modules):
            raise AutotuneError(
                f"it was tuned with {', '.join(missing)}, which was not found; pass --model-repo"
            )
        job = replace(bound.job, model_table=None)
        return DeviceRunner(job, self._slot, self._supervision), bound.task

    def _anchor(self, runner: DeviceRunner, entry: Entry) -> Limits:
        facts = entry.provenance
        # An emulation's errors are no limit for a real device.
        limits = facts.rules.limits(facts.anchor if facts.device != "estimate" else {})
        outcome = runner.anchor(entry.baseline.candidate, limits)
        status, reason = assess(outcome, limits, "accurate")
        if status == "inaccurate" and facts.repairing:
            return limits
        if status != "ok":
            raise AutotuneError(f"its baseline is now {status}: {reason}")
        return replace(limits, anchor=limits.anchor or anchor_of(outcome.figures))

    def _check(
        self, runner: DeviceRunner, today: Today, entry: Entry, choice: Choice, limits: Limits
    ) -> tuple[str, str]:
        candidate = choice.candidate
        if not entry.is_baseline(choice) and (objection := today.objection(candidate, choice.unlisted)):
            return "wrong", objection
        if today.task.recipe(candidate) != choice.recipe:
            return (
                "wrong",
                "its ttnn configs are not those of its parameters; the table or the space was edited",
            )
        runner.ready()
        status, reason = assess(runner.evaluate(candidate, limits, None), limits, entry.provenance.gate)
        if status != "ok" and not (status == "not_identical" and entry.provenance.repairing):
            return "wrong", f"{status}: {reason}"
        if runner.job.device != "card":
            return "ok", "passes its gates on the simulator; not timed"
        return self._time(runner, entry, choice)

    def _time(self, runner: DeviceRunner, entry: Entry, choice: Choice) -> tuple[str, str]:
        def sample(config: Candidate) -> float:
            outcome = runner.sample(config)
            if outcome.latency_us is None:
                raise AutotuneError(f"{config} failed while it was timed: {outcome.reason}")
            return outcome.latency_us

        candidate, baseline = choice.candidate, entry.baseline.candidate
        if candidate == baseline:
            duel, latency = None, typical([sample(candidate) for _ in range(BASELINE_SAMPLES)])
            detail = f"{latency:.2f} us measured"
        else:
            duel = Contest(sample).duel(candidate, baseline)
            latency = duel.latency_us
            detail = f"{latency:.2f} us measured, the baseline {duel.baseline_us:.2f} us"
        allowed = math.inf
        if choice.latency_source == "measured" and choice.latency_us:
            if entry.provenance.board in (None, runner.board):
                allowed = choice.latency_us
                detail += f", {allowed:.2f} us when exported"
            elif duel and choice.speedup:  # cards differ, so only the ratio to the baseline carries over
                allowed = duel.baseline_us / choice.speedup
                detail += f", {duel.speedup:.2f}x here and {choice.speedup:.2f}x on the card that tuned it"
        lost = duel is not None and duel.lost and not entry.provenance.repairing
        if lost or latency > allowed * (1 + self._tolerance):
            return "slower", detail
        return "ok", detail
