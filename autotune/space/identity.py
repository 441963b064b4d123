"""The hashes that name a study. Users' databases hold them, so none may ever come out differently."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from autotune import __version__
from autotune.files import file_digest
from autotune.space.fingerprint import DATA_HOOKS, data_fingerprint
from autotune.space.loader import blame
from autotune.space.released_hash import released_hash
from autotune.space.task import Task
from autotune.space.tensor_files import split_key


def identity(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def lineage(task: Task, real_inputs: Mapping[str, str], emulated: bool) -> str:
    """Equal for the studies of one problem on the same inputs, which share their error limits."""
    space = task.space
    with blame(space.path):
        data = released_hash(space.hooks.get(name) for name in DATA_HOOKS)
    if space.from_cells:  # the released hash sees no code that is not in a file
        data = data_fingerprint(space)
    files = {name: [file_digest(split_key(ref)[0]), split_key(ref)[1]] for name, ref in real_inputs.items()}
    return identity(space.name, task.fields, task.tuned, data, files, task.hw.arch, emulated)


def variants_hash(task: Task, emulated: bool) -> str:
    """The part of a study's name that stands for its variants' code."""
    code = [
        (
            item.name,
            item.setup,
            item.view,
            item.recipe,
            *((item.estimate, item.emulate, __version__) if emulated else ()),
        )
        for item in task.space.variants.values()
    ]
    with blame(task.space.path):
        return released_hash(code, task.modules)
