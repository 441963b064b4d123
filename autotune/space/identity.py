"""The hashes that name a study. Users' databases hold them, so none may ever come out differently."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping

from autotune import __version__
from autotune.files import file_digest
from autotune.space.declare import DATA_HOOKS
from autotune.space.fingerprint import data_fingerprint
from autotune.space.loader import blame
from autotune.space.released_hash import released_hash
from autotune.space.task import Task
from autotune.space.tensor_files import split_key


def identity(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def lineage(task: Task, real_inputs: Mapping[str, str], emulated: bool) -> str:
    """Equal for the studies of one problem on the same inputs, which share their error limits."""
    space = task.space
    with blame(space.path):
        data = released_hash(space.hooks.get(name) for name in DATA_HOOKS)
    if space.from_cells:  # the released hash sees no code that is not in a file
        data = data_fingerprint(space)
    files = {}
    for name, reference in real_inputs.items():
        path, key = split_key(reference)
        files[name] = [file_digest(path), key]
    return identity(space.name, task.fields, task.tuned, data, files, task.hw.arch, emulated)


def variants_hash(task: Task, emulated: bool) -> str:
    """The part of a study's name that stands for its variants' code."""
    code = []
    for variant in task.space.variants.values():
        emulation = (variant.estimate, variant.emulate, __version__) if emulated else ()
        code.append((variant.name, variant.setup, variant.view, variant.recipe, *emulation))
    with blame(task.space.path):
        return released_hash(code, task.modules)
