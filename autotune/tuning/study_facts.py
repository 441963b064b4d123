"""What is stored of a study: its key, its problem, and the command that reopens it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple

from autotune.aliases import SHIPPED
from autotune.device.job import Device, Job
from autotune.files import file_digest
from autotune.judge.records import LastRun, Rules, Setup, StudyFacts
from autotune.judge.today import Today
from autotune.space.fingerprint import data_fingerprint, emulation_fingerprint
from autotune.space.identity import identity
from autotune.space.params import setting
from autotune.space.pool import Pool
from autotune.space.task import Task
from autotune.space.tensor_files import split_key
from autotune.store.study import trial_key
from autotune.tuning.options import Options

REPEATED_OPTIONS = ("arch", "grid", "dispatch", "reserve_l1", "gate", "min_pcc", "error_factor", "model_repo")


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
        emulation=emulation_fingerprint(space) if emulated else None,
        reserve_l1=job.reserve_l1,
        call=task.call_digest,
        inputs=_input_digests(task, job),
        tuned=list(task.tuned),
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


def _input_digests(task: Task, job: Job) -> dict[str, str]:
    """Of the real activations, and of all that a recorded call says of its tensors' values."""
    files = {name: split_key(reference) for name, reference in job.real_inputs.items()}
    digests = {name: identity(file_digest(path), key) for name, (path, key) in files.items()}
    if task.recorded_call:
        digests["the call"] = identity(asdict(task.recorded_call))
    return digests


def _command(setup: Setup, device: str, options: Options) -> list[str]:
    words = [setup["space"], "--device", device]
    for option in REPEATED_OPTIONS:
        if (value := getattr(options, option)) is not None:
            words += [f"--{option.replace('_', '-')}", str(value)]
    words += _set_words(setup["set"])
    for name, file in options.inputs.items():
        words += ["--inputs", f"{name}={file}"]
    return words


def last_run_of(task: Task, pool: Pool, options: Options) -> LastRun:
    words = []
    for name in options.variants:
        words += ["--variant", name]
    # The fields are in the study's own command.
    words += _set_words({name: values for name, values in task.chosen.items() if name not in task.fields})
    if options.drop_in:
        words.append("--drop-in")
    configs = None if words or task.chosen else len(pool)
    for option, unit in (("trials", ""), ("time", "s"), ("soak", "")):
        if value := getattr(options, option):
            words += [f"--{option}", f"{value}{unit}"]
    if options.until_settled:
        words.append("--until-settled")
    if options.finals:
        words.append("--finals")
    return LastRun(options=words, configs=configs, space_rules=astuple(Rules.of(task.space)))


def _set_words(settings: Mapping[str, Sequence[object]]) -> list[str]:
    words = []
    for name, values in settings.items():
        words += ["--set", setting(name, values)]
    return words
