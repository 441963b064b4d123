"""Reads the studies that an export draws on, and loads their spaces for the judge."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from autotune.errors import AutotuneError, unknown
from autotune.hardware import hardware
from autotune.judge.kernels import Kernel, kernel_key
from autotune.judge.records import Study, space_path
from autotune.judge.results import StudyResults
from autotune.judge.review import ReviewedStudy, review
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, module_file
from autotune.space.task import Task
from autotune.store.reading import judges, read_results, read_studies


def named_studies(connection: sa.Connection, names: Sequence[str]) -> list[Study]:
    """The studies that spaces, files, folders, entry names or study names stand for. No name means all."""
    studies = read_studies(connection)
    chosen: set[int] = set()
    for name in names:
        spaces = _spaces_at(Path(name))
        found = {s.id for s in studies if name in (s.space, s.entry, s.name) or s.space in spaces}
        if not found:
            raise unknown("space in the database:", name, dict.fromkeys(study.space for study in studies))
        chosen |= found
    return [study for study in studies if study.id in chosen or not names]


def read_kernels(
    connection: sa.Connection, wanted: Sequence[Study], own: StudyResults | None
) -> list[Kernel]:
    """The kernels of these studies. `own` is a study as the asking run judged it, and counts as the last."""
    keys = set(map(kernel_key, wanted))
    found = [
        read_results(connection, study.id)
        for study in read_studies(connection)
        if kernel_key(study) in keys and not (own and study.id == own.study.id)
    ]
    return kernels_of(connection, [*found, own] if own else found, load_spaces=True)


def kernels_of(connection: sa.Connection, found: Iterable[StudyResults], load_spaces: bool) -> list[Kernel]:
    """They ask the judge through the connection, so use them while it is open."""
    its_judges = partial(judges, connection)
    last_runs = {_settings(study): study for study in read_studies(connection) if study.device != "replay"}
    tasks: dict[str, Task] = {}  # Many studies share one.
    groups: dict[str, list[ReviewedStudy]] = defaultdict(list)
    for results in (item for item in found if item.study.device != "replay"):
        study, path = results.study, space_path(results.study.setup)
        key = repr((study.setup, study.arch, study.grid))
        doubt = None if path.is_file() else f"its space {path} is gone"
        if load_spaces and not doubt and key not in tasks:
            try:
                tasks[key] = _load(study)
            except AutotuneError as error:
                doubt = str(error)
        item = review(results, tasks.get(key), last_runs.get(_settings(study), study), its_judges)
        groups[kernel_key(study)].append(replace(item, doubt=doubt or item.doubt))
    return [Kernel(group, its_judges) for group in groups.values()]


def _settings(study: Study) -> str:
    """Equal for studies that would have the same problem and code, had their space not been edited."""
    return repr((study.setup["space"], study.setup["set"], study.setup["modules"], study.arch, study.grid))


def _spaces_at(path: Path) -> list[str]:
    if path.is_dir():
        return [file.stem for file in path.glob("*.py")]
    return [path.stem] if path.suffix == ".py" else []


def _load(study: Study) -> Task:
    """Today's space file, with the settings and on the chip that the study had."""
    setup = study.setup
    add_import_roots(Path(setup["model_repo"]) if "model_repo" in setup else None)
    if missing := [name for name in setup["modules"] if not module_file(name)]:
        raise AutotuneError(f"{', '.join(missing)} was not found")
    try:
        hw = hardware(study.arch, study.grid, study.reserve_l1, setup.get("l1_bytes"))
        return Task(load_space(space_path(setup)), hw, setup["set"], setup["modules"])
    except AutotuneError as error:
        raise AutotuneError(f"its space does not load ({error})") from None
