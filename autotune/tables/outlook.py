"""Reads the database's kernels as they stand today, and what `export` would write of them to a new table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import sqlalchemy as sa

from autotune.errors import AutotuneError, UsageError, unknown
from autotune.hardware import hardware
from autotune.judge.entries import Choice
from autotune.judge.kernels import Kernel, kernel_key
from autotune.judge.records import Study, space_path
from autotune.judge.results import StudyResults
from autotune.judge.succession import Offer, offer_of, without_rivals
from autotune.judge.today import ReviewedStudy, review
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, module_file
from autotune.space.params import Value
from autotune.space.task import Task
from autotune.store.reading import judges, read_results, read_studies

WINNER_COLUMNS = ("variant", "config", "is_baseline", "drop_in", "pcc", "rel_l2", "bit_identical")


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
    last_runs = {_settings(study): study for study in read_studies(connection) if study.has_space}
    tasks: dict[str, Task] = {}  # Many studies share one.
    groups: dict[str, list[ReviewedStudy]] = defaultdict(list)
    for results in (item for item in found if item.study.has_space):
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


@dataclass(frozen=True)
class Prospect:
    """A kernel as its studies with one source of times leave it.

    A prospect is `chosen` if no other with such times has a better claim to its look-up, and `exported`
    if none at all has. `conflict` is why `export` must be told which one is meant.
    """

    kernel: Kernel
    studies: Sequence[ReviewedStudy]
    offer: Offer | None
    chosen: bool = False
    exported: bool = False
    conflict: str | None = None

    @property
    def experiment(self) -> bool:
        """Whether only `--set` gives its problem, so that it is not known to be the model's."""
        return all(experiment_of(item.study) for item in self.kernel.studies)

    @property
    def best(self) -> Choice | None:
        if self.offer is None:
            return None
        return self.offer.entry.kernel or self.offer.entry.drop_in

    @property
    def proven(self) -> bool:
        return self.offer is not None and not self.offer.source.results.awaits_finals

    @property
    def winner(self) -> dict[str, object]:
        """The best choice, in the columns of the view `best`."""
        results, best = self.source.results, self.best
        trial = results.find(best.candidate) if best else None
        if trial is None:
            return {}
        own = {name: getattr(trial, name) for name in WINNER_COLUMNS}
        return {**own, **vars(results.timing(trial)), "trial": trial.number}

    @cached_property
    def source(self) -> ReviewedStudy:
        """The study that found the best choice, or without one the study that ran last."""
        if self.offer is None or self.best is None:
            return self.studies[-1]
        for item in (self.offer.source, *reversed(self.kernel.current)):
            if self.best.candidate in [trial.candidate for trial in item.results.winners.trials]:
                return item
        return self.offer.source


def experiment_of(study: Study) -> dict[str, Value]:
    """The fields of its problem that `--set` gave. One with several values is searched, not set."""
    given = study.setup.get("set", {})
    return {name: study.problem[name] for name, values in given.items() if len(values) == 1}


def prospects_of(connection: sa.Connection, results: Mapping[int, StudyResults]) -> list[Prospect]:
    """`results` has the studies by id, and the one that ran last at the end. Use them in that snapshot.

    No space is run.
    """
    by_lookup: dict[tuple[str, str | None], list[Prospect]] = defaultdict(list)
    for kernel in kernels_of(connection, results.values(), load_spaces=False):
        for source in dict.fromkeys(item.study.latency_source for item in kernel.studies):
            alike = [item for item in kernel.studies if item.study.latency_source == source]
            offer = offer_of(kernel, {item.study.id for item in alike}, Path.cwd())
            by_lookup[kernel.latest.tuned_for, kernel.latest.grid].append(Prospect(kernel, alike, offer))
    return [prospect for rivals in by_lookup.values() for prospect in _decided(rivals)]


def _decided(rivals: Sequence[Prospect]) -> Iterator[Prospect]:
    exported, conflict = _taken(rivals)
    of_the_model = [prospect for prospect in rivals if not prospect.experiment]
    for prospect in rivals:
        source = prospect.source.study.latency_source
        chosen, _ = _taken([other for other in of_the_model if other.source.study.latency_source == source])
        yield replace(
            prospect, chosen=prospect.offer in chosen, exported=prospect.offer in exported, conflict=conflict
        )


def _taken(rivals: Sequence[Prospect]) -> tuple[list[Offer], str | None]:
    """The offers that `export` takes. Where it asks which one is meant, that is never an experiment."""
    try:
        return without_rivals([prospect.offer for prospect in rivals if prospect.offer]), None
    except UsageError as conflict:
        of_the_model = [prospect for prospect in rivals if not prospect.experiment]
        offers = _taken(of_the_model)[0] if len(of_the_model) < len(rivals) else []
        return offers, str(conflict)
