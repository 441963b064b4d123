"""Holds the code that a worker loads to the fingerprint that its supervisor took."""

from __future__ import annotations

import hashlib

from autotune.device.job import Job
from autotune.errors import CodeChanged
from autotune.hardware import Hardware
from autotune.space.declare import Space
from autotune.space.fingerprint import fingerprints
from autotune.space.input_sets import input_sets
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots
from autotune.space.task import Task


def load_confirmed(job: Job) -> Space:
    """The job's space, if its code is still what the supervisor saw."""
    add_import_roots(job.model_repo)
    space = load_space(job.space)
    if job.code and fingerprints(space, job.modules) != job.code:
        raise CodeChanged(f"The code of {space.name} was edited while its study ran.")
    return space


def confirm_code(job: Job) -> None:
    """As `load_confirmed`, for a call in another process, from which a space cannot be sent back."""
    load_confirmed(job)


def inputs_digest(job: Job, hw: Hardware) -> str:
    """The digest of the inputs that the job's code draws in this process."""
    task = Task(load_confirmed(job), hw, job.settings, job.modules)
    summary = hashlib.sha256()
    for inputs in input_sets(task.space, task.problem, job.real_inputs).values():
        for name in sorted(inputs):
            summary.update(inputs[name].tensor.detach().double().numpy().tobytes())
    return summary.hexdigest()
