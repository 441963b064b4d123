"""Plans a study of a space: opens the device, lists the configs and works out the study's identity."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from autotune.device.all_cards import Opened, open_all
from autotune.device.estimate import EstimateRunner
from autotune.device.job import Device
from autotune.device.runner import DeviceRunner
from autotune.errors import UsageError
from autotune.judge.today import Today, accumulation_of, overlap
from autotune.space.listing import MAX_CONFIGS
from autotune.space.pool import Candidate, Pool
from autotune.space.task import Task
from autotune.tuning.bound_space import BoundSpace
from autotune.tuning.options import Options
from autotune.tuning.plan import StudyPlan
from autotune.tuning.study_facts import facts_of, last_run_of


def plan_space(binding: BoundSpace, options: Options, devices: Sequence[DeviceRunner]) -> StudyPlan:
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
        facts=replace(facts, baseline_source=declared.source, last_run=last_run_of(task, whole, options)),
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


def refuse_shared_entries(bindings: Sequence[BoundSpace]) -> None:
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


def _accumulation(binding: BoundSpace) -> bool | None:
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
