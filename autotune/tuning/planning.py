"""Plans a study of a space: opens the device, lists the configs and works out the study's identity."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from autotune.aliases import SHIPPED
from autotune.device.all_cards import Opened, open_all
from autotune.device.estimate import EstimateRunner
from autotune.device.job import Device, Job
from autotune.device.runner import DeviceRunner
from autotune.errors import UsageError
from autotune.judge.records import LastRun, Setup, StudyFacts
from autotune.judge.today import Today, accumulation_of, name_of, overlap
from autotune.space.fingerprint import data_fingerprint
from autotune.space.identity import lineage, variants_hash
from autotune.space.listing import MAX_CONFIGS
from autotune.space.pool import Candidate, Pool
from autotune.space.task import Task
from autotune.store.study import trial_key
from autotune.tuning.binding import Binding
from autotune.tuning.options import Options
from autotune.tuning.plan import StudyPlan

REPEATED_OPTIONS = ("arch", "grid", "dispatch", "reserve_l1", "gate", "min_pcc", "error_factor", "model_repo")


def plan_space(binding: Binding, options: Options, devices: Sequence[DeviceRunner]) -> StudyPlan:
    """`devices` is empty for the `estimate` device."""
    task, job = binding.task, binding.job
    opened = open_all(devices) if devices else Opened(Device(task.hw.arch, task.hw.grid), [], [])
    device = opened.device
    task = replace(task, hw=device.hardware(job.reserve_l1))
    pool, sampled = task.valid_configs(binding.wanted)
    if not options.variants:
        pool = by_hand(task, pool)
    declared = device.model_baseline or task.declared_baseline(binding.runnable)
    baseline = task.complete(declared)
    if baseline.variant not in binding.runnable:
        raise UsageError(
            f"The baseline of {task.space.name}, {baseline.variant}, cannot run on the {job.device} device."
        )
    notes = [*binding.notes, *opened.losses, *device.notes]
    for name, share in sampled.items():
        notes.append(f"{name} has over {MAX_CONFIGS:,} configs; a random {share:.2%} of them is searched.")
    if task.inferred:
        guesses = ", ".join(f"{name}={task.fields[name]}" for name in task.inferred)
        notes.append(f"Inferred, not read from the model: {guesses}. --set overrides them.")
    today, whole = Today(task, baseline), pool.including([baseline])
    first = [
        int(rows.argmax())
        for name in binding.wanted
        for params in task.variant(name).first
        if (rows := pool.where(variant=name, **params)).any()
    ]
    facts = facts_of(today, job, device, options)
    return StudyPlan(
        facts=replace(facts, baseline_source=declared.source, last_run=_last_run(task, whole, options)),
        runners=opened.runners or [EstimateRunner(task, job.real_inputs)],
        pool=whole,
        listed=len(pool),
        baseline=baseline,
        prior=task.estimate if any(variant.estimate for variant in task.space.variants.values()) else None,
        drop_in=task.drop_in(whole, baseline),
        numerics=task.numerics(whole),
        today=today,
        first=first,
        notes=notes,
    )


def plan_over(plan: StudyPlan, more: Sequence[Candidate]) -> StudyPlan:
    """The plan with these configs among those to search, as when a sample of the space left them out."""
    if all(plan.listed_row(candidate) is not None for candidate in more):
        return plan
    assert plan.today is not None
    task, baseline = plan.today.task, plan.today.baseline
    pool = Pool(plan.pool.names, plan.pool.values, plan.pool.codes[: plan.listed]).including(more)
    whole = pool.including([baseline])
    return replace(
        plan,
        pool=whole,
        listed=len(pool),
        drop_in=task.drop_in(whole, baseline),
        numerics=task.numerics(whole),
    )


def refuse_shared_entries(bindings: Sequence[Binding]) -> None:
    """A table holds one entry for a name, so two spaces that share one would overwrite each other."""
    entries = []
    for binding in bindings:
        task = binding.task
        with suppress(UsageError):  # its own study will say what is wrong with it
            entries.append((task.entry, task.hw.grid, binding))
    for (name, grid, one), (*other_key, other) in itertools.combinations(entries, 2):
        if [name, grid] == other_key and overlap(_accumulation(one), _accumulation(other)):
            raise UsageError(
                f"{one.task.space.path} and {other.task.space.path} both export the entry {name!r}. "
                "Rename one, or give it a name of its own with @space.entry."
            )


def _accumulation(binding: Binding) -> bool | None:
    task = binding.task
    return accumulation_of(task.recipe(task.complete(task.declared_baseline(binding.runnable))))


def by_hand(task: Task, pool: Pool) -> Pool:
    """When `--set` fixes all of a variant's parameters, the user means that config and no other variant."""
    if not task.chosen or any(len(values) > 1 for values in task.chosen.values()):
        return pool
    owners = [
        name for name, variant in task.space.variants.items() if task.chosen.keys() <= variant.params.keys()
    ]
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
        data=data_fingerprint(space),
    )
    if job.model_repo:
        setup["model_repo"] = str(job.model_repo)
    if space.covers:
        setup["covers"] = list(space.covers)
    roofline, bound = task.ask("roofline") or (None, None)
    facts = StudyFacts(
        name="",
        lineage=lineage(task, job.real_inputs, emulated),
        space=space.name,
        entry=task.entry,
        device=job.device,
        arch=device.arch,
        grid=device.grid,
        dispatch=device.dispatch,
        ttnn_version=device.ttnn_version,
        ttnn_build=device.ttnn_build,
        code=today.code,
        call=task.ask("calls_key"),
        problem=task.fields,
        inferred=task.inferred,
        setup=setup,
        command=_command(setup, job.device, options),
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
    return replace(facts, name=name_of(facts, today.baseline, variants_hash(task, emulated)))


def _command(setup: Setup, device: str, options: Options) -> list[str]:
    words = [setup["space"], "--device", device]
    for option in REPEATED_OPTIONS:
        if (value := getattr(options, option)) is not None:
            words += [f"--{option.replace('_', '-')}", str(value)]
    for name, values in setup["set"].items():
        words += ["--set", f"{name}={','.join(map(str, values))}"]
    for name, file in options.inputs.items():
        words += ["--inputs", f"{name}={file}"]
    return words


def _last_run(task: Task, pool: Pool, options: Options) -> LastRun:
    words = [word for name in options.variants for word in ("--variant", name)]
    for name, values in task.chosen.items():
        if name not in task.fields:  # the study's own command has those
            words += ["--set", f"{name}={','.join(map(str, values))}"]
    words += ["--drop-in"] * options.drop_in
    configs = None if words or task.chosen else len(pool)
    for option, unit in (("trials", ""), ("time", "s"), ("soak", "")):
        if value := getattr(options, option):
            words += [f"--{option}", f"{value}{unit}"]
    words += ["--until-settled"] * options.until_settled + ["--finals"] * options.finals
    space = task.space
    return LastRun(
        options=words, configs=configs, space_rules=(space.gate, space.min_pcc, space.error_factor)
    )
