"""Plans a study of a space: opens the device, lists the configs and works out the study's identity."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from autotune.device.base import Runner
from autotune.device.estimate import EstimateRunner
from autotune.device.job import Device, Job
from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError, UsageError
from autotune.hardware import hardware
from autotune.space.identity import identity, lineage, variants_hash
from autotune.space.listing import MAX_CONFIGS
from autotune.space.loader import SHIPPED
from autotune.space.pool import Candidate, Pool
from autotune.space.task import Task
from autotune.tuning.binding import Binding
from autotune.tuning.options import Options
from autotune.tuning.plan import Plan


def plan_space(binding: Binding, options: Options, devices: Sequence[DeviceRunner]) -> Plan:
    """`devices` is empty for the `estimate` device."""
    task, job = binding.task, binding.job
    device = open_all(devices) if devices else Device(task.hw.arch, task.hw.grid)
    task = replace(task, hw=hardware(device.arch, device.grid, job.reserve_l1))
    pool, sampled = task.valid_configs(binding.wanted)
    if not options.variants:
        pool = by_hand(task, pool)
    declared = device.model_baseline or task.declared_baseline(binding.runnable)
    baseline = task.complete(declared)
    if baseline.variant not in binding.runnable:
        raise UsageError(
            f"The baseline of {task.space.name}, {baseline.variant}, cannot run on the {job.device} device."
        )

    notes = [*binding.notes]
    for name, share in sampled.items():
        notes.append(f"{name} has over {MAX_CONFIGS:,} configs; a random {share:.2%} of them is searched.")
    if task.inferred:
        guesses = ", ".join(f"{name}={task.fields[name]}" for name in task.inferred)
        notes.append(f"Inferred, not read from the model: {guesses}. --set overrides them.")

    def describe(candidate: Candidate) -> dict[str, Any]:
        changes = task.changes(candidate, baseline)
        # An uncalibrated estimate compares with nothing outside its own variant.
        calibrated = all(task.variant(item.variant).calibrated for item in (candidate, baseline))
        ranked = job.device == "card" or calibrated or candidate == baseline
        return {
            "ranked": ranked,
            "drop_in": not changes,
            "changes": changes,
            "recipe": task.recipe(candidate),
        }

    runners: Sequence[Runner] = devices or [EstimateRunner(task, job.real_inputs)]
    prior = task.estimate if any(variant.estimate for variant in task.space.variants.values()) else None
    whole = pool.including([baseline])
    first = [
        int(rows.argmax())
        for name in binding.wanted
        for params in task.variant(name).first
        if (rows := pool.where(variant=name, **params)).any()
    ]
    facts = {**_facts(binding, task, device, baseline, options), "baseline_source": declared.source}
    return Plan(
        facts, runners, whole, len(pool), baseline, describe, prior, task.drop_in(whole),
        task.numerics(whole), first, notes,
    )  # fmt: skip


def open_all(devices: Sequence[DeviceRunner]) -> Device:
    with ThreadPoolExecutor(len(devices)) as threads:
        found = list(threads.map(DeviceRunner.open, devices))
    for runner, device in zip(devices, found, strict=True):
        if device != found[0]:
            kinds = " and ".join(f"{item.arch} {item.grid}" for item in (found[0], device))
            raise AutotuneError(
                f"{devices[0].slot.name} and {runner.slot.name} differ ({kinds}). Tune them apart."
            )
    return found[0]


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


def study_name(task: Task, job: Job, device: Device, baseline: Candidate) -> str:
    emulated = job.device == "estimate"
    kind = [job.device, device.grid, device.dispatch, device.ttnn_version, device.ttnn_build, job.reserve_l1]
    code = variants_hash(task, emulated)
    digest = identity(lineage(task, job.real_inputs, emulated), kind, baseline.key, job.modules, code)
    return f"{task.space.name}-{job.device}-{digest}"


def _facts(
    binding: Binding, task: Task, device: Device, baseline: Candidate, options: Options
) -> dict[str, Any]:
    space, job = task.space, binding.job
    emulated = job.device == "estimate"
    reference = space.name if space.path.parent == SHIPPED else str(space.path)
    problem = {name: values for name, values in job.settings.items() if name in space.fields}
    command = [reference, "--device", job.device]
    for flag in ("arch", "grid", "dispatch", "reserve_l1", "gate", "min_pcc", "error_factor", "model_repo"):
        command += (
            [f"--{flag.replace('_', '-')}", str(value)]
            if (value := getattr(options, flag)) is not None
            else []
        )
    for flag, named in (
        ("--set", problem),
        ("--inputs", {key: [file] for key, file in options.inputs.items()}),
    ):
        for key, values in named.items():
            command += [flag, f"{key}={','.join(map(str, values))}"]
    roofline, bound = task.ask("roofline") or (None, None)
    return {
        "name": study_name(task, job, device, baseline),
        "lineage": lineage(task, job.real_inputs, emulated),
        "space": space.name,
        "entry": task.entry,
        "device": job.device,
        **{key: getattr(device, key) for key in ("arch", "grid", "dispatch", "ttnn_version", "ttnn_build")},
        "problem": task.fields,
        "inferred": task.inferred,
        "setup": {
            "space": reference,
            "set": problem,
            "inputs": dict(job.real_inputs),
            "reserve_l1": job.reserve_l1,
            "modules": list(job.modules),
        },
        "command": command,
        "latency_source": "measured" if job.device == "card" else "estimated",
        "checked_on": "emulation" if emulated else job.device,
        "calls": space.calls,
        "roofline_us": roofline,
        "bound": bound,
        "gate": options.gate or space.gate,
        "min_pcc": space.min_pcc if options.min_pcc is None else options.min_pcc,
        "error_factor": options.error_factor or space.error_factor,
    }
