"""Plans a study of a space: opens the device, finds the baseline and lists the configs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from autotune.device.estimate import EstimateRunner
from autotune.device.job import Device
from autotune.device.runner import DeviceRunner, Opened, open_all
from autotune.errors import UsageError
from autotune.judge.today import Today
from autotune.space.listing import MAX_CONFIGS
from autotune.space.pool import Mask, Pool
from autotune.space.task import Task
from autotune.tuning.bound_space import BoundSpace
from autotune.tuning.options import Options
from autotune.tuning.plan import StudyPlan
from autotune.tuning.study_facts import facts_of, last_run_of


def plan_space(bound: BoundSpace, options: Options, devices: Sequence[DeviceRunner]) -> StudyPlan:
    """`devices` is empty for the `estimate` device."""
    task, job = bound.task, bound.job
    opened = open_all(devices) if devices else Opened(Device(task.hw.arch, task.hw.grid), [], [])
    device = opened.device
    task = replace(task, hw=device.hardware(job.reserve_l1))
    pool, sampled = task.valid_configs(bound.wanted)
    if not options.variants:
        pool = _the_config_by_hand(task, pool)
    declared = device.model_baseline or task.declared_baseline(bound.runnable)
    baseline = task.complete(declared)
    if baseline.variant not in bound.runnable:
        raise UsageError(
            f"The baseline of {task.space.name}, {baseline.variant}, cannot run on the {job.device} device."
        )
    notes = [*bound.notes, *opened.losses, *device.notes]
    for name, share in sampled.items():
        notes.append(f"{name} has over {MAX_CONFIGS:,} configs; a random {share:.2%} of them is searched.")
    if task.inferred:
        guesses = ", ".join(f"{name}={task.fields[name]}" for name in task.inferred)
        notes.append(f"Inferred, not read from the model: {guesses}. --set overrides them.")
    today, whole = Today(task, baseline), pool.including([baseline])
    facts = facts_of(today, job, device, options)
    return StudyPlan(
        facts=replace(
            facts,
            patterns=task.patterns(baseline, guessed=declared.source == "inferred"),
            baseline_source=declared.source,
            last_run=last_run_of(task, whole, options),
        ),
        runners=opened.runners or [EstimateRunner(task, job.real_inputs)],
        pool=whole,
        listed=len(pool),
        baseline=baseline,
        prior=task.estimate if any(variant.estimate for variant in task.space.variants.values()) else None,
        drop_in=drop_ins(today, whole, options),
        numerics=task.numerics(whole),
        today=today,
        first=list(_first_rows(task, pool, bound.wanted)),
        notes=notes,
    )


def drop_ins(today: Today, pool: Pool, options: Options) -> Mask:
    """The rows that the search takes for drop-ins."""
    return today.task.drop_in(pool, today.baseline, options.for_budget)


def _the_config_by_hand(task: Task, pool: Pool) -> Pool:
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


def _first_rows(task: Task, pool: Pool, variants: Sequence[str]) -> Iterator[int]:
    """The configs that the space asks to have tried first."""
    for name in variants:
        for params in task.variant(name).first:
            if (rows := pool.where(variant=name, **params)).any():
                yield int(rows.argmax())
