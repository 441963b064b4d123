"""Plans a study of a space or of a recorded sweep: its key, its baseline and its configs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from autotune.aliases import SHIPPED
from autotune.device.estimate import EstimateRunner
from autotune.device.job import Device, Job, Runner
from autotune.device.runner import DeviceRunner, open_all
from autotune.errors import UsageError
from autotune.files import file_digest, identity
from autotune.judge.records import Description, LastRun, Rules, Setup, Study, StudyFacts, Trial
from autotune.judge.today import Today
from autotune.ops.call_spaces import shipped
from autotune.replay_file import Sweep
from autotune.space.fingerprint import code_of
from autotune.space.gates import Limits, Outcome
from autotune.space.inputs import split_key
from autotune.space.params import defaults_of, setting
from autotune.space.pool import Candidate, Mask, Pool
from autotune.space.rules import MAX_CONFIGS
from autotune.space.task import Task
from autotune.store.study import trial_key
from autotune.tuning.bound_space import BoundSpace
from autotune.tuning.commands import option_words
from autotune.tuning.options import Options
from autotune.tuning.race_and_duel import Rounds

REPEATED_OPTIONS = ("arch", "grid", "dispatch", "reserve_l1", "gate", "min_pcc", "error_factor", "model_repo")


@dataclass
class StudyPlan:
    """`pool` has every config that the run knows, and the masks and rows here refer to it."""

    facts: StudyFacts
    runners: Sequence[Runner]
    pool: Pool
    listed: int  # the rows to search; a baseline outside them comes after
    baseline: Candidate | None
    drop_in: Mask
    numerics: NDArray[np.intp]  # equal for configs that are expected to give equal bits, or -1
    prior: Callable[[Candidate], float | None] | None = None  # the estimate of a config's time
    today: Today | None = None  # a recorded sweep has no space, and nor have a model's knobs
    describe: Callable[[Candidate, Study], Description] = lambda candidate, study: Description()
    rounds: Rounds = field(default_factory=Rounds)  # of the finals
    first: Sequence[int] = ()  # the rows to try before any other
    past_winners: Collection[str] = ()  # their keys; they enter the finals
    notes: list[str] = field(default_factory=list)  # warnings, for the start and for the summary

    def listed_row(self, candidate: Candidate) -> int | None:
        """The config's row, if it is among those that this run searches."""
        row = self.pool.find(candidate)
        return row if row is not None and row < self.listed else None

    def review(self, trial: Trial, study: Study) -> Trial:
        if self.today is None:
            return trial
        return self.today.review(trial, study, listed=self.listed_row(trial.candidate) is not None)

    def is_stale(self, trial: Trial) -> bool:
        return self.today is not None and self.today.is_stale(trial, self.facts)

    def screens(self, row: int) -> bool:
        """Whether ttnn is asked about this config before it becomes a trial.

        That runs its set-up, for which a user's own code must be on record in case it does not return.
        A refusal leaves no record, and one is needed of a config that was asked for or has won before.
        """
        if self.today is None or self.listed <= 1 or row in self.first:
            return False
        return self.pool[row].variant in self.today.task.space.screened


class ReplayRunner(Runner):
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        row = self._sweep.pool.find(candidate)
        assert row is not None
        status, latency, reason = self._sweep.results[row]
        if status == "ok":
            return Outcome(complete=True, latency_us=latency)
        return Outcome(status, f"recorded as {reason or status}", latency_us=latency)


def plan_pool(facts: StudyFacts, runner: Runner, pool: Pool, baseline: Candidate | None) -> StudyPlan:
    """A study without a space. It knows of no drop-ins, nor which configs give equal bits."""
    size, key = len(pool), trial_key(baseline) if baseline else None
    last_run = LastRun(options=[], configs=size, space_rules=astuple(Rules.of(facts)))
    facts = replace(facts, baseline_key=key, last_run=last_run)
    return StudyPlan(facts, [runner], pool, size, baseline, np.zeros(size, bool), np.full(size, -1))


def plan_sweep(sweep: Sweep, path: Path) -> StudyPlan:
    name = path.name.removesuffix(".gz").rpartition(".")[0] or path.stem
    arch, grid = sweep.fields.get("arch"), sweep.fields.get("device_grid")
    baseline = None if sweep.baseline is None else sweep.pool[sweep.baseline]
    facts = StudyFacts(
        inputs={"sweep": identity(sweep.digest)},
        code={},
        space=name,
        entry=name,
        device="replay",
        arch=str(arch) if arch else None,
        grid=str(grid) if grid else None,
        problem=sweep.fields,
        command=["--replay", str(path)],
        baseline_source="declared" if baseline else None,
        latency_source="replayed",
        calls=sweep.calls,
        gate="accurate",
        min_pcc=0.0,
        error_factor=0.0,
    )
    prior_for = next((op.sweep_prior for op in shipped() if sweep.fields.get("op") in op.functions), None)
    plan = plan_pool(facts, ReplayRunner(sweep), sweep.pool, baseline)
    return replace(plan, prior=prior_for(sweep.fields) if prior_for else None)


def plan_space(bound: BoundSpace, options: Options, devices: Sequence[DeviceRunner]) -> StudyPlan:
    """`devices` is empty for the `estimate` device."""
    task, job = bound.task, bound.job
    device, runners = open_all(devices) if devices else (Device(task.hw.arch, task.hw.grid), [])
    task = replace(task, hw=device.hardware(job.reserve_l1))
    pool, sampled = task.valid_configs(bound.wanted)
    if not options.variants:
        pool = _the_config_by_hand(task, pool)
    declared = device.model_baseline or task.declared_baseline(bound.runnable)
    baseline = task.complete(declared)
    if baseline.variant not in bound.runnable:
        where = f"the {job.device} device"
        raise UsageError(f"The baseline of {task.space.name}, {baseline.variant}, cannot run on {where}.")
    notes = [*bound.notes, *device.notes]
    for name, share in sampled.items():
        notes.append(f"{name} has over {MAX_CONFIGS:,} configs; a random {share:.2%} of them is searched.")
    if guesses := ", ".join(f"{name}={task.fields[name]}" for name in task.inferred):
        notes.append(f"Inferred, not read from the model: {guesses}. --set overrides them.")
    today, whole = Today(task, baseline), pool.including([baseline])
    first = [pool.where(variant=name, **some) for name in bound.wanted for some in task.variant(name).first]
    facts = facts_of(today, job, device, options)
    patterns = task.patterns(baseline, guessed=declared.source == "inferred")
    last_run = _last_run(task, whole, options)
    return StudyPlan(
        facts=replace(facts, patterns=patterns, baseline_source=declared.source, last_run=last_run),
        runners=runners or [EstimateRunner(task, job.real_inputs)],
        pool=whole,
        listed=len(pool),
        baseline=baseline,
        prior=task.estimate if any(variant.estimate for variant in task.space.variants.values()) else None,
        drop_in=task.drop_in(whole, baseline, options.for_budget),
        numerics=task.numerics(whole),
        today=today,
        describe=today.describe,
        first=[int(rows.argmax()) for rows in first if rows.any()],
        notes=notes,
    )


def _the_config_by_hand(task: Task, pool: Pool) -> Pool:
    """When `--set` fixes all of a variant's parameters, the user means that config and no other variant."""
    if not task.chosen or any(len(values) > 1 for values in task.chosen.values()):
        return pool
    owners = [name for name in task.space.variants if task.chosen.keys() <= task.variant(name).params.keys()]
    rows = [pool.where(variant=name).nonzero()[0] for name in owners]
    if max(map(len, rows), default=0) != 1:
        return pool
    return Pool.of(pool[int(found[0])] for found in rows if len(found))


def facts_of(today: Today, job: Job, device: Device, options: Options) -> StudyFacts:
    task, space = today.task, today.task.space
    emulated = job.device == "estimate"
    setup = Setup(
        space=space.name if space.path.parent == SHIPPED else str(space.path),
        set={name: values for name, values in job.settings.items() if name in space.fields},
        inputs=dict(job.real_inputs),
        reserve_l1=job.reserve_l1,
        l1_bytes=task.hw.l1_bytes + job.reserve_l1,
        modules=list(job.modules),
        data=code_of(space).data,
    )
    if job.model_repo:
        setup["model_repo"] = str(job.model_repo)
    declared = defaults_of(space.fields)
    if unchanged := [name for name in setup["set"] if task.fields[name] == declared[name]]:
        setup["as_declared"] = unchanged
    if space.covers:
        setup["covers"] = list(space.covers)
    repeated = {name: getattr(options, name) for name in REPEATED_OPTIONS}
    settings = [setting(*item) for item in setup["set"].items()]
    inputs = [f"{name}={file}" for name, file in options.inputs.items()]
    roofline, bound = task.ask("roofline") or (None, None)
    return StudyFacts(
        space=space.name,
        entry=task.entry,
        device=job.device,
        arch=device.arch,
        grid=device.grid,
        dispatch=device.dispatch,
        ttnn_version=device.ttnn_version,
        ttnn_build=device.ttnn_build,
        code=today.code,
        emulation=code_of(space).emulation if emulated else "",
        reserve_l1=job.reserve_l1,
        call=task.call_digest,
        inputs=_input_digests(task, job),
        tuned=list(task.tuned),
        problem=task.fields,
        inferred=task.inferred,
        setup=setup,
        command=[setup["space"], *option_words(device=job.device, **repeated, set=settings, inputs=inputs)],
        baseline_key=trial_key(today.baseline),
        latency_source="measured" if job.device == "card" else "estimated",
        checked_on="emulation" if emulated else job.device,
        calls=space.calls,
        roofline_us=roofline,
        bound=bound,
        gate=options.gate or space.gate,
        min_pcc=space.min_pcc if options.min_pcc is None else options.min_pcc,
        error_factor=options.error_factor or space.error_factor,
    )


def _input_digests(task: Task, job: Job) -> dict[str, str]:
    """Of the real activations, and of all that a recorded call says of its tensors' values."""
    files = {name: split_key(reference) for name, reference in job.real_inputs.items()}
    digests = {name: identity(file_digest(path), key) for name, (path, key) in files.items()}
    if task.recorded_call:
        digests["the call"] = identity(asdict(task.recorded_call))
    return digests


def _last_run(task: Task, pool: Pool, options: Options) -> LastRun:
    # The fields are in the study's own command.
    settings = [setting(name, values) for name, values in task.chosen.items() if name not in task.fields]
    words = option_words(variant=options.variants, set=settings)
    configs = None if words or task.chosen or options.drop_in else len(pool)
    return LastRun(options=words, configs=configs, space_rules=astuple(Rules.of(task.space)))
