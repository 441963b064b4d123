"""Gates and times a table's entries again, on today's ttnn."""

from __future__ import annotations

import math
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.device.job import Supervision
from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError
from autotune.judge.entries import TRUST, Choice, Entry
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS, space_path
from autotune.judge.today import Today
from autotune.judge.verdicts import judge_soak
from autotune.space.declare import DISPATCHES
from autotune.space.gates import Limits, Outcome, anchor_of, assess
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.tables.file import changing
from autotune.tuning.bound_space import bind_space
from autotune.tuning.options import Options, Project
from autotune.tuning.progress import Progress
from autotune.tuning.race_and_duel import Contest, typical
from autotune.tuning.resources import slots_of

BASELINE_SAMPLES = 10  # of an entry that is its own baseline, and so has no duel
BUDGET_SLACK = 1.2  # times the error with which the model accepted a config: `optimize` leaves that much room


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
        self._supervision = Supervision(stop, Progress().say, options)
        (self._slot,) = slots_of(options, options.device, cleanup, most=1)

    def verify(self, entry: Entry, renew_in: Path | None = None) -> Iterator[Verified]:
        """If it passes on a ttnn that it does not count on, it is soaked and renewed in that table."""
        name = f"{entry.name} on {entry.grid}"
        try:
            runner, task = self._open(entry)
            task = replace(task, hw=runner.open().hardware(runner.job.reserve_l1))
            today, limits = Today(task, entry.baseline.candidate), self._anchor(runner, entry)
            release, passed = str(runner.device.ttnn_version), True
            for kind, choice in entry.choices.items():
                verdict, detail = self._check(runner, today, entry, choice, limits)
                passed &= verdict == "ok"
                detail += _inputs_used(entry, runner.job.real_inputs)
                if verdict == "ok" and not (renew_in or entry.counts_on(release)):
                    detail += f"; not used on ttnn {release} until --renew"
                yield Verified(f"{name}, {kind}", verdict, detail)
            if renew_in and passed and not entry.counts_on(release):
                yield Verified(name, *self._renew(runner, entry, limits, release, renew_in))
        except AutotuneError as error:
            yield Verified(name, "unchecked", str(error))

    def soak(self, entry: Entry, calls: int, seconds: float) -> Outcome:
        """Gate the drop-in again and check many calls of it, as the finals do for their winners."""
        assert entry.drop_in
        runner, _ = self._open(entry)
        runner.open()
        return _soak(runner, entry, entry.drop_in, self._anchor(runner, entry), calls, seconds)

    def _renew(
        self, runner: DeviceRunner, entry: Entry, limits: Limits, release: str, path: Path
    ) -> tuple[str, str]:
        facts, device = entry.provenance, runner.job.device
        if TRUST[device] < facts.trust:
            raise AutotuneError("it was proved on a card, so only a card renews it")
        calls = max(facts.soaked_calls, SOAK_CALLS)
        for choice in entry.choices.values():
            if facts.measured and not entry.is_baseline(choice):
                outcome = _soak(runner, entry, choice, limits, calls, SOAK_SECONDS)
                if outcome.failure:
                    return "wrong", f"{outcome.failure} in the soak: {outcome.reason}"
        with changing(path) as table:
            if entry not in table.entries:
                raise AutotuneError(f"it was changed in {path} meanwhile, and is not renewed")
            renewed = replace(entry, releases=sorted([*entry.releases, release]))
            table.holding(renewed if old == entry else old for old in table.entries).write()
        return "ok", f"renewed for ttnn {release}"

    def _open(self, entry: Entry) -> tuple[DeviceRunner, Task]:
        facts, setup = entry.provenance, entry.provenance.setup
        if not facts.study:
            raise AutotuneError("its evidence was lost with the table's JSON; restore that, or export again")
        same_dispatch = self._options.device == facts.device == "card" and facts.dispatch in DISPATCHES
        options = replace(
            self._options,
            arch=facts.arch,
            grid=entry.grid,
            dispatch=facts.dispatch if same_dispatch else None,
            set=setup["set"] if facts.call else {**facts.problem, **setup["set"]},
            inputs={name: str(self._folder / file) for name, file in setup["inputs"].items()},
            reserve_l1=setup["reserve_l1"],
        )
        path = space_path(setup, self._folder)
        if not path.is_file():
            raise AutotuneError(f"its space {path} does not exist")
        bound = bind_space(path, options.device, options, self._project, missing_inputs_ok=True)
        if facts.call not in (None, bound.task.call_digest):
            raise AutotuneError(f"its space {path} is now that of another call")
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
        reroutes = choice is entry.drop_in and not choice.rewrite.sets_only_keywords
        if today.task.recipe(candidate) != choice.recipe or (
            reroutes and today.task.rewrite(candidate, today.baseline) != choice.rewrite
        ):
            return (
                "wrong",
                "its ttnn configs are not those of its parameters; the table or the space was edited",
            )
        runner.ready()
        outcome = runner.evaluate(candidate, limits, None)
        status, reason = assess(outcome, limits, entry.provenance.gate)
        if status != "ok" and not (status == "not_identical" and entry.provenance.repairing):
            return "wrong", f"{status}: {reason}"
        if excess := _over_budget(entry, choice, outcome):
            return "wrong", excess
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


def _inputs_used(entry: Entry, found: Collection[str]) -> str:
    """Recorded activations are large, so a clone may lack those that the entry was gated on."""
    recorded = entry.provenance.setup["inputs"]
    used = f"; checked with generated inputs and the real {', '.join(found)}" if found else ""
    if missing := sorted({file for name, file in recorded.items() if name not in found}):
        return f"{used or '; checked with generated inputs only'}, for lack of {', '.join(missing)}"
    return used


def _soak(
    runner: DeviceRunner, entry: Entry, choice: Choice, limits: Limits, calls: int, seconds: float
) -> Outcome:
    runner.ready()
    outcome = runner.soak(choice.candidate, limits, calls, seconds)
    passed = None if entry.provenance.repairing else entry.provenance.gate
    return judge_soak(outcome, limits, calls, "exact" if choice.bit_identical else passed)


def _over_budget(entry: Entry, choice: Choice, outcome: Outcome) -> str | None:
    """The gates of a budget's search are loose. What the model accepted was the error that it had then."""
    if not entry.provenance.bought or not entry.releases or choice.rel_l2 is None:
        return None
    error = max(item.rel_l2 or 0 for item in outcome.figures)
    if error <= BUDGET_SLACK * choice.rel_l2 or not any(item.differing for item in outcome.figures):
        return None
    return f"its relative error is {error:.3g}, and the model's budget bought it with {choice.rel_l2:.3g}"
