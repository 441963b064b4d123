"""Where a kernel stands tonight: all its studies, seen through its space as it is today."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from autotune.aliases import SHIPPED
from autotune.errors import AutotuneError, unknown
from autotune.hardware import hardware
from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyResults
from autotune.judge.today import Today
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, module_file
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.store.reading import judges, read_results, read_studies


@dataclass(frozen=True)
class Reviewed:
    """A study judged by today's space. Without `today`, its stored verdicts stand, and `doubt` says why."""

    results: StudyResults
    today: Today | None = None
    doubt: str | None = None
    outdated: str | None = None  # what has changed since, so that it proves nothing

    @property
    def study(self) -> Study:
        return self.results.study

    @property
    def missed_the_model(self) -> bool:
        """Whether its space takes the baseline from the model's table, and this study did not get it."""
        return (
            bool(self.today and self.today.task.space.model_table) and self.study.baseline_source != "model"
        )

    def is_todays_code(self, variant: str, latest: Study) -> bool:
        """Without the space, the latest study stands for today."""
        then, now = self.study.code, self.today.code if self.today else latest.code
        return then.get(variant) == now.get(variant) if then and now else not self.outdated


@dataclass
class Kernel:
    """The studies of one entry, on one grid and for one problem, the last run last."""

    studies: list[Reviewed] = field(default_factory=list)

    @property
    def latest(self) -> Study:
        return self.studies[-1].study

    @property
    def current(self) -> list[Reviewed]:
        """Those that are of today's code, each corrected by what the others know."""
        return [
            replace(item, results=item.results.reviewed(self._by_the_last_word))
            for item in self.studies
            if not item.outdated
        ]

    def failure(self, candidate: Candidate) -> Trial | None:
        """The trial that failed, if the last study to run this config on ttnn found it so."""
        trial = self._last_words.get(candidate)
        return trial if trial and trial.failed else None

    @cached_property
    def _last_words(self) -> dict[Candidate, Trial]:
        return {
            trial.candidate: trial
            for item in self.studies
            if item.study.ran_on_ttnn
            for trial in item.results.trials
            if self._has_a_say(item, trial)
        }

    def _has_a_say(self, item: Reviewed, trial: Trial) -> bool:
        if trial.ruled_out or not item.is_todays_code(trial.variant, self.latest):
            return False
        if trial.status == "l1_overflow":  # which says nothing beyond its own reserve of L1
            return item.study.setup.get("reserve_l1") == self.latest.setup.get("reserve_l1")
        if trial.status == "not_identical":
            return not (item.outdated or item.missed_the_model)
        # A baseline passes whatever it has failed before, so its passing clears nothing.
        return trial.failed or (trial.status == "ok" and not trial.is_baseline)

    def _by_the_last_word(self, trial: Trial) -> Trial:
        failed = None if trial.is_baseline or trial.status != "ok" else self.failure(trial.candidate)
        return replace(trial, status=failed.status, reason=failed.reason) if failed else trial


def named_studies(connection: sa.Connection, names: Sequence[str]) -> list[Study]:
    """The studies that spaces, files, folders, entry names or study names stand for, the last run last."""
    studies = read_studies(connection)
    chosen = set() if names else {study.id for study in studies}
    for name in names:
        path = Path(name)
        files = path.glob("*.py") if path.is_dir() else [path] if path.suffix == ".py" else []
        stems = [file.stem for file in files]
        found = {s.id for s in studies if name in (s.space, s.entry, s.name) or s.space in stems}
        if not found:
            raise unknown("space in the database:", name, dict.fromkeys(study.space for study in studies))
        chosen |= found
    return [study for study in studies if study.id in chosen]


def read_kernels(
    connection: sa.Connection,
    wanted: Sequence[Study],
    own: Mapping[int, StudyResults],
    load_spaces: bool = True,
) -> list[Kernel]:
    """The kernels that these studies are of. `own` has results that a run judged by its own rules."""
    keys = {_kernel_key(study) for study in wanted if study.device != "replay"}
    kernels: dict[str, Kernel] = {}
    tasks: dict[str, Task | str] = {}
    for study in sorted(read_studies(connection), key=lambda study: study.id in own):
        if study.device == "replay" or _kernel_key(study) not in keys:
            continue
        results = own.get(study.id) or read_results(connection, study.id)
        reviewed = _review(connection, results, tasks) if load_spaces else Reviewed(results)
        kernels.setdefault(_kernel_key(study), Kernel()).studies.append(reviewed)
    return list(kernels.values())


def space_path(study: Study) -> Path:
    reference = study.setup["space"]
    return Path(reference) if reference.endswith(".py") else SHIPPED / f"{reference}.py"


def _kernel_key(study: Study) -> str:
    return repr((study.entry, study.space, study.grid, study.arch, sorted(study.problem.items())))


def _review(connection: sa.Connection, results: StudyResults, tasks: dict[str, Task | str]) -> Reviewed:
    study, baseline = results.study, results.baseline
    key = repr((study.setup, study.arch, study.grid))
    task = tasks[key] = tasks.get(key) or _task_today(study)
    if isinstance(task, str) or baseline is None:
        return Reviewed(results, doubt=task if isinstance(task, str) else None)
    today = Today(task, baseline.candidate)
    try:
        outdated = next(_changes_since(study, today, baseline), None)
    except AutotuneError as error:
        outdated = f"its baseline is no longer valid ({error})"
    if outdated:
        return Reviewed(results, today, outdated=outdated)

    def review(trial: Trial) -> Trial:
        now = today.review(trial, study)
        return (
            now
            if now.ruled_out or now.recipe == trial.recipe
            else replace(now, ruled_out="its recipe was edited")
        )

    # Only those that may win matter: after the finals, the finalists.
    rivals = [
        review(trial)
        for trial in results.trials
        if (trial.id in results.finals if results.proof else trial.status == "ok" or trial.ruled_out)
    ]
    judged = {judge.trial.id: judge.judged() for judge in judges(connection, study, rivals)}
    return Reviewed(results.reviewed(lambda trial: judged.get(trial.id, trial)), today)


def _task_today(study: Study) -> Task | str:
    """The space bound as the study had it, or why it cannot be."""
    setup, path = study.setup, space_path(study)
    if not path.is_file():
        return f"its space {path} is gone"
    add_import_roots(_model_repo(study))
    if missing := [name for name in setup["modules"] if not module_file(name)]:
        return f"{', '.join(missing)} was not found"
    try:
        hw = hardware(study.arch, study.grid, setup["reserve_l1"], setup.get("l1_bytes"))
        return Task(load_space(path), hw, setup["set"], setup["modules"])
    except AutotuneError as error:
        return f"its space does not load ({error})"


def _model_repo(study: Study) -> Path | None:
    words = list(study.command)
    given = words[words.index("--model-repo") + 1] if "--model-repo" in words else None
    repo = study.setup.get("model_repo") or given  # the first release kept only the option
    return Path(repo).resolve() if repo else None


def _changes_since(study: Study, today: Today, baseline: Trial) -> Iterator[str]:
    task = today.task
    if (task.fields, task.entry) != (study.problem, study.entry):
        yield "its problem was edited"
    if study.code is None:
        if not today.named(study, baseline.candidate):
            yield "its code was edited"
    elif study.code.get(baseline.variant) != today.code.get(baseline.variant):
        yield "its code was edited"
    declared = task.ask("baseline")
    from_the_model = study.baseline_source == "model" and task.space.model_table
    if declared and not from_the_model and task.complete(declared) != baseline.candidate:
        yield "its baseline was edited"
