"""The study of a model's knobs. A first run finds them, and each trial is one more run."""

from __future__ import annotations

import ast
import itertools
import math
import re
import shlex
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from autotune.constants import ENVIRONMENT
from autotune.device.job import Device, LiveRunner
from autotune.errors import AutotuneError, UsageError, unknown
from autotune.files import identity
from autotune.judge.records import Description, Setup, Study, StudyFacts
from autotune.judge.results import FINALIST_MARGIN, StudyResults
from autotune.model.checking.model import NO_DEVICE, Model
from autotune.model.checking.outputs import ModelGate
from autotune.model.intercept import Journal, scratch_folder, site_name
from autotune.model.launch import UNSEEN
from autotune.model.setting import KnobLog, leave_knobs
from autotune.recipe import Data
from autotune.space import params
from autotune.space.fingerprint.assets import KERNEL_SUFFIXES, Assets, Place
from autotune.space.gates import Figures, Limits, Outcome
from autotune.space.imports import is_own
from autotune.space.params import MAX_VALUES, Value
from autotune.space.pool import Candidate, Pool
from autotune.space.syntax import mentions
from autotune.tuning.options import Options
from autotune.tuning.planning import StudyPlan, plan_pool
from autotune.tuning.race_and_duel import Rounds
from autotune.tuning.resources import Resources
from autotune.tuning.tuner import Tuner
from autotune.words import show

HOOK = "autotune.model.knobs.hook"
KNOB_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*")
RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})(?::(\d{1,18}))?")
BOOLEANS = {"True": True, "False": False}
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}
NAME, VARIANT = "model_knobs", "knobs"
ROUNDS = Rounds(least=3, most=12, duel_looks=(4, 12, 40))  # few, since each sample is a run of the model
SOAK_RUNS = 20  # which catch a race that strikes one run in five, 99 times in 100
RUNS_FOR_FINALS = 100
STATUSES = {"hang": "hang", "crash": "crash", "l1_clash": "l1_overflow", "differs": "inaccurate"}
GivenKnobs = str | Sequence[str] | Mapping[str, object]
Wanted = dict[str, list[Value]]


def read_knobs(given: GivenKnobs) -> Wanted:
    """From texts as `--knob` takes them, or from values by name.

    >>> read_knobs(["a.b:KB=8..24:8,64", "env:LA=1"]), read_knobs({"a:ON": (True, False), "a:N": range(2)})
    ({'a.b:KB': [8, 16, 24, '64'], 'env:LA': ['1']}, {'a:ON': [True, False], 'a:N': [0, 1]})
    """
    texts = [given] if isinstance(given, str) else given
    pairs = given.items() if isinstance(given, Mapping) else (str(text).partition("=")[::2] for text in texts)
    wanted: Wanted = {}
    for name, values in pairs:
        if not KNOB_NAME.fullmatch(name := str(name).strip()):
            raise UsageError(f"A knob is MODULE:NAME=VALUES or env:NAME=VALUES, which {name!r} is not.")
        if name in wanted:
            raise UsageError(f"The knob {name} is given twice.")
        items = params.listed_values(_typed(name, values) if isinstance(values, str) else values, name)
        wanted[name] = [params.plain_value(item, name) for item in items]
        if not items or any("\0" in str(item) for item in items):
            raise UsageError(f"The knob {name} needs values, as in {name}=8,16,32.")
    return wanted


def _typed(name: str, text: str) -> Iterator[Value]:
    for item in params.split_values(text):
        if match := RANGE.fullmatch(item):
            first, last, step = int(match[1]), int(match[2]), int(match[3] or 1)
            if last < first or not step:
                raise UsageError(f"The range {item} of {name} is empty. Write it as 1..4, or as 8..32:8.")
            yield from range(first, last + 1, step)
        else:
            yield item


@dataclass(frozen=True)
class Knob:
    """`own` is the model's value, or None if it has none. `place` is the line that assigns a constant."""

    name: str
    own: Value | None
    source: str | None = None  # the text of what is assigned
    place: str | None = None
    values: Sequence[Value | None] = ()  # to try, the own one first

    @property
    def is_variable(self) -> bool:
        return self.name.startswith(f"{ENVIRONMENT}:")

    def trying(self, given: Iterable[Value]) -> Knob:
        return replace(self, values=list(dict.fromkeys([self.own, *map(self.read, given)])))

    def read(self, given: Value) -> Value:
        """As a value of the kind that the model has. A variable's numbers are ordered as numbers."""
        if self.is_variable:
            return _number(str(int(given) if isinstance(given, bool) else given))
        if self.own is None:
            return BOOLEANS.get(given, _number(given)) if isinstance(given, str) else given
        if isinstance(self.own, str):
            return str(given)
        for value in params.narrowed([self.own], [given], beyond=True):
            return value
        kind = KINDS[type(self.own)]
        raise UsageError(f"{self.name} is {self.own!r}, so a value must be {kind}, which {given!r} is not.")

    def setting(self, value: Value | None) -> Data:
        """As `Constants` takes it."""
        own, value = (str(it) if self.is_variable and it is not None else it for it in (self.own, value))
        return {"value": value, "own": own, "source": self.source}

    def agrees_with(self, held: Mapping[str, Data]) -> bool:
        """False if a table holds this knob, and the user has changed it since."""
        return self.name not in held or self.setting(held[self.name]["value"]) == held[self.name]


def _number(text: str) -> Value:
    """The number that is spelled just so, or else the text."""
    for kind in (int, float):
        with suppress(ValueError):
            if str(kind(text)) == text and math.isfinite(kind(text)):
                return kind(text)
    return text


@dataclass(frozen=True)
class Survey:
    """`code` is the fingerprint of the model's own Python files, and of the kernels that they name."""

    knobs: Sequence[Knob]
    device: Device
    code: str


def survey(model: Model, wanted: Wanted, held: Mapping[str, Data]) -> Survey:
    """The knobs that a table has `held` take part too, unless the user has changed them since."""

    def run() -> tuple[KnobLog, list[Data]]:
        with scratch_folder() as folder:
            leave_knobs(folder, {name: {} for name in (*wanted, *held)})
            model.record(journal := Journal(folder), HOOK)
            if not journal.begun:
                raise AutotuneError(UNSEEN)
            return KnobLog(folder), [tally.facts for tally in journal.read().values()]

    show("Running the model to find its knobs.", err=True)
    log, facts = model.despite_mishaps(run)
    knobs = {name: _knob(name, log).trying(values) for name, values in wanted.items()}
    for name, setting in held.items():
        with suppress(UsageError):
            knob = knobs.get(name) or _knob(name, log)
            if setting["value"] is not None and knob.agrees_with(held):
                knobs[name] = knob.trying([*wanted.get(name, ()), setting["value"]])
    if (size := math.prod(len(knob.values) for knob in knobs.values())) > MAX_VALUES:
        raise UsageError(f"The knobs have {size:,} combinations, and the limit is {MAX_VALUES:,}.")
    if size == 1:
        raise UsageError("The knobs have no value to try but the model's own.")
    if not (devices := [item["device"] for item in facts if "device" in item]):
        raise AutotuneError(NO_DEVICE)
    arch, grid, release, build = devices[0]
    files = {Path(file).resolve() for item in facts for file in item.get("files", ())}
    files |= {Path(item["file"]) for item in log.found.values() if "file" in item}
    return Survey(list(knobs.values()), Device(arch, grid, None, release, build), _fingerprint(files))


def _knob(name: str, log: KnobLog) -> Knob:
    module, _, constant = name.partition(":")
    if (found := log.found.get(name)) is None:
        if module in log.assigns:
            raise unknown(f"constant that {module} assigns:", constant, log.assigns[module])
        raise UsageError(
            f"The command never imports a module {module}, so it has no knob {constant}. Name a Python "
            "source file as the model imports it. The script that the command starts is not imported."
        )
    own = found["own"]
    if module == ENVIRONMENT:
        return Knob(name, own and _number(own))
    if isinstance(own, list):
        raise UsageError(f"{name} is a {own[0]}, and a knob must be a number, a boolean or a string.")
    own = own if own is None else params.plain_value(own, name)
    return Knob(name, own, found["source"], site_name(found["file"], found["line"]))


def _fingerprint(loaded: Iterable[Path]) -> str:
    assets, strings = Assets(), defaultdict[Place, set[str]](set)
    files = {file for file in loaded if file.suffix == ".py" and is_own(file) and assets.digest(file)}
    for file in files:
        with suppress(SyntaxError):  # It is being edited, and its digest differs anyway.
            strings[Place.in_package(file)] |= mentions(ast.parse(file.read_bytes())).strings
    # Other files that the code names may be what the model writes.
    files |= {file for file in assets.named(strings, set()) if file.suffix in KERNEL_SUFFIXES}
    return identity(sorted(str(assets.digest(file)) for file in files))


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
