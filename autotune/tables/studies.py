"""Reads the studies that an export draws on, and loads their spaces for the judge."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from autotune.errors import AutotuneError, unknown
from autotune.hardware import hardware
from autotune.judge.kernels import Kernel, kernel_key, kernels_of
from autotune.judge.records import Study, space_path
from autotune.judge.results import StudyResults
from autotune.judge.review import ReviewedStudy, review_by_space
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
    keys = {kernel_key(study) for study in wanted if study.device != "replay"}
    found = [
        read_results(connection, study.id)
        for study in read_studies(connection)
        if study.device != "replay" and kernel_key(study) in keys and not (own and study.id == own.study.id)
    ]
    if own and own.study.device != "replay":
        found.append(own)
    tasks: dict[str, Task] = {}
    return kernels_of((_review(connection, item, tasks) for item in found), partial(judges, connection))


def missing_space(study: Study) -> str | None:
    path = space_path(study.setup)
    return None if path.is_file() else f"its space {path} is gone"


def _spaces_at(path: Path) -> list[str]:
    if path.is_dir():
        return [file.stem for file in path.glob("*.py")]
    return [path.stem] if path.suffix == ".py" else []


def _review(connection: sa.Connection, results: StudyResults, tasks: dict[str, Task]) -> ReviewedStudy:
    """`tasks` keeps the spaces that are loaded already, since many studies share one."""
    study = results.study
    key = repr((study.setup, study.arch, study.grid))
    if key not in tasks:
        try:
            tasks[key] = _load(study)
        except AutotuneError as error:
            return ReviewedStudy(results, doubt=str(error))
    return review_by_space(results, tasks[key], partial(judges, connection, study))


def _load(study: Study) -> Task:
    """Today's space file, with the settings and on the chip that the study had."""
    setup = study.setup
    if gone := missing_space(study):
        raise AutotuneError(gone)
    add_import_roots(Path(setup["model_repo"]) if "model_repo" in setup else None)
    if missing := [name for name in setup["modules"] if not module_file(name)]:
        raise AutotuneError(f"{', '.join(missing)} was not found")
    try:
        hw = hardware(study.arch, study.grid, study.reserve_l1, setup.get("l1_bytes"))
        return Task(load_space(space_path(setup)), hw, setup["set"], setup["modules"])
    except AutotuneError as error:
        raise AutotuneError(f"its space does not load ({error})") from None
