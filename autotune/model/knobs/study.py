"""The study of a model's knobs, whose trial is one run of the model."""

import itertools
import math
import shlex
import threading
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from autotune.device.job import LiveRunner
from autotune.errors import AutotuneError
from autotune.judge.records import Description, Setup, Study, StudyFacts
from autotune.judge.results import FINALIST_MARGIN, StudyResults
from autotune.model.checking.model import Model
from autotune.model.checking.outputs import ModelGate
from autotune.model.knobs.survey import Knob, Survey
from autotune.recipe import Data
from autotune.space import params
from autotune.space.gates import Figures, Limits, Outcome
from autotune.space.params import Value
from autotune.space.pool import Candidate, Pool
from autotune.tuning.options import Options
from autotune.tuning.planning import StudyPlan, plan_pool
from autotune.tuning.race_and_duel import Rounds
from autotune.tuning.resources import Resources
from autotune.tuning.tuner import Tuner

NAME, VARIANT = "model_knobs", "knobs"
ROUNDS = Rounds(least=3, most=12, duel_looks=(4, 12, 40))  # few, since each sample is a run of the model
SOAK_RUNS = 20  # which catch a race that strikes one run in five, 99 times in 100
RUNS_FOR_FINALS = 100
STATUSES = {"hang": "hang", "crash": "crash", "l1_clash": "l1_overflow", "differs": "inaccurate"}


def candidate_of(knobs: Sequence[Knob], values: Sequence[Value | None]) -> Candidate:
    pairs = zip(knobs, values, strict=True)
    return Candidate(VARIANT, {knob.name: value for knob, value in pairs if value is not None})


def settings_of(knobs: Sequence[Knob], candidate: Candidate) -> dict[str, Data]:
    return {knob.name: knob.setting(candidate.params.get(knob.name)) for knob in knobs}


class ModelRunner(LiveRunner):
    """Every run is gated, also one that is made for its time."""

    def __init__(self, model: Model, knobs: Sequence[Knob]) -> None:
        self._model, self._gate, self._knobs = model, model.gate, knobs
        self._baseline = candidate_of(knobs, [knob.own for knob in knobs])
        self._passed: dict[Candidate, tuple[str, float | None]] = {}  # what each did, and in what time

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        outcome = self._run(candidate)
        if not (outcome.failure or outcome.figures[0].differing):
            self._passed[candidate] = outcome.digest, outcome.latency_us
        return outcome

    def sample(self, candidate: Candidate) -> Outcome:
        outcome = self._run(candidate)
        if self._gate.exact and not outcome.failure and outcome.figures[0].differing:
            return replace(outcome, failure="unstable", reason="it gave other bits than before")
        return outcome

    def soak(self, candidate: Candidate, limits: Limits, calls: int, seconds: float) -> Outcome:
        """It is counted in runs. The model as it stands needs no more of them."""
        figures: list[Figures] = []
        for done in range(1, 1 + (1 if candidate == self._baseline else min(calls, SOAK_RUNS))):
            if (outcome := replace(self.sample(candidate), calls=done)).failure:
                return outcome
            figures += outcome.figures
        return replace(outcome, figures=[max(figures, key=lambda item: item.differing)])

    def is_idle(self, knob: Knob) -> bool:
        """Whether no value of it that was tried changed the model's calls, its outputs or its time."""
        groups: dict[str, list[tuple[str, float | None]]] = defaultdict(list)
        for candidate, seen in self._passed.items():
            others = {name: value for name, value in candidate.params.items() if name != knob.name}
            groups[repr(others)].append(seen)
        tried = {candidate.params.get(knob.name) for candidate in self._passed}
        compared = [group for group in groups.values() if len(group) > 1]
        return bool(compared) and tried >= set(knob.values[:3]) and all(map(_alike, compared))

    def _run(self, candidate: Candidate) -> Outcome:
        if candidate == self._baseline:
            run = self._model.run_again([], timed=True)
        elif (run := self._model.run_with(settings_of(self._knobs, candidate))).knobs.withdrawn:
            return Outcome("invalid", f"one knob follows from another, or was edited: {run.knobs.withdrawn}")
        if fault := run.breakdown:
            status = "unsupported" if fault.beyond_the_simulator else STATUSES[fault.kind]
            return Outcome(status, run.ending.reason, log=run.ending.log)
        found, breach = run.difference, self._gate.breach(run.difference)
        # Other bits are no failure here: the judge sees them in the figures.
        only_bits = self._gate.exact and found.differing and not found.rejection
        return Outcome(
            "inaccurate" if breach and not only_bits else None,
            breach or "",
            [Figures("model's", "its outputs", found.elements, found.differing)],
            complete=True,
            latency_us=run.device_us if run.device == "card" and run.device_us else None,
            digest=repr(sorted(run.work.items())),
        )


def _alike(runs: Sequence[tuple[str, float | None]]) -> bool:
    times = [us or 1 for _, us in runs]
    return len({work for work, _ in runs}) == 1 and max(times) <= FINALIST_MARGIN * min(times)


def plan_knobs(
    found: Survey, runner: LiveRunner, gate: ModelGate, device: str, command: Sequence[str]
) -> StudyPlan:
    """The search begins by changing one knob at a time, which shows any that changes nothing."""
    knobs, own = found.knobs, [knob.own for knob in found.knobs]
    values = itertools.product(*(knob.values for knob in knobs))
    pool, baseline = Pool.of(candidate_of(knobs, each) for each in values), candidate_of(knobs, own)
    singles = [[*own[:n], value, *own[n + 1 :]] for n, knob in enumerate(knobs) for value in knob.values[1:3]]
    option = f"--min-pcc {gate.min_pcc!r}" if gate.name == "accurate" else f"--gate {gate.name}"
    named = [params.setting(knob.name, [one for one in knob.values if one is not None]) for knob in knobs]
    facts = StudyFacts(
        space=NAME,
        entry=NAME,
        device=device,
        arch=found.device.arch,
        grid=found.device.grid,
        ttnn_version=found.device.ttnn_version,
        ttnn_build=found.device.ttnn_build,
        problem={"command": shlex.join(command), "gate": option},
        code={VARIANT: found.code},
        setup=Setup(inputs={}, set={}, knobs=named),
        command=(),
        baseline_source="model",
        latency_source="measured" if device == "card" else "estimated",
        checked_on=device,
        calls=1,
        gate="exact" if gate.exact else "accurate",
        min_pcc=0.0,
        error_factor=0.0,
    )

    def describe(candidate: Candidate, study: Study) -> Description:
        recipe = {} if candidate == baseline else {"constants": settings_of(knobs, candidate)}
        return Description(drop_in=True, recipe=recipe)

    plan = plan_pool(facts, runner, pool, baseline)
    first = [row for each in singles if (row := pool.find(candidate_of(knobs, each))) is not None]
    return replace(plan, drop_in=np.ones(len(pool), bool), first=first, describe=describe, rounds=ROUNDS)


def tune(
    plan: StudyPlan, options: Options, stop: threading.Event, search_end: float, end: float
) -> StudyResults:
    """Search, and hold the finals. The ends are times of `time.monotonic`."""
    resources = Resources(options, plan.facts.device, end if end < math.inf else 0, stop)
    with resources.cleanup:
        tuner = Tuner(plan, options, resources)
        try:
            tuner.introduce()
            tuner.search(search_end, search_end)
            tuner.conclude(end)
        except BaseException:
            with suppress(AutotuneError):  # The database may be what failed.
                tuner.store.set_state("stopped")
            raise
        return tuner.report("finished").results


@dataclass(frozen=True)
class TunedKnobs:
    """`idle` names the knobs that change nothing."""

    knobs: Sequence[Knob]
    results: StudyResults
    idle: Sequence[str]


def study_knobs(model: Model, found: Survey, options: Options, held: Mapping[str, Value]) -> TunedKnobs:
    """It ends by the model's deadline. `held` is the table's winner."""
    runner = ModelRunner(model, found.knobs)
    plan = plan_knobs(found, runner, model.gate, options.device, model.command.words)
    plan.facts = replace(plan.facts, command=options.optimize)
    winner = candidate_of(found.knobs, [held.get(knob.name, knob.own) for knob in found.knobs])
    if winner != plan.baseline and (row := plan.pool.find(winner)) is not None:
        plan.first, plan.past_winners = [row, *plan.first], {winner.key}
    end = model.deadline - SOAK_RUNS * model.seconds  # of the race and the duel
    kept = min(RUNS_FOR_FINALS * model.seconds, (model.deadline - time.monotonic()) / 2)
    search_end = model.deadline - (kept if plan.facts.measured else 2 * model.seconds)
    results = tune(plan, options, model.command.stop, search_end, end)
    return TunedKnobs(found.knobs, results, [knob.name for knob in found.knobs if runner.is_idle(knob)])
