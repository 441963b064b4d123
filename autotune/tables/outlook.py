"""Reads the database's calls as they stand today, and what `export` would write of them to a new table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from autotune.errors import AutotuneError, UsageError, unknown
from autotune.hardware import hardware
from autotune.judge.records import Study, experiment_of, grouped, picked, space_path
from autotune.judge.results import StudyResults
from autotune.judge.succession import Lineage, Offer, lineage_key, offer_of, without_rivals
from autotune.judge.today import ReviewedStudy, review
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, module_file
from autotune.space.task import Task
from autotune.store.reading import judges, read_results, read_studies


def named_studies(connection: sa.Connection, names: Sequence[str]) -> list[Study]:
    """The studies that spaces, files, folders, entry names or study names stand for. No name means all."""
    studies = read_studies(connection)
    chosen: set[int] = set()
    for name in names:
        path = Path(name)
        spaces = [file.stem for file in (path.iterdir() if path.is_dir() else [path]) if file.suffix == ".py"]
        found = {s.id for s in studies if name in (s.space, s.entry, s.name) or s.space in spaces}
        if not found:
            raise unknown("space in the database:", name, dict.fromkeys(study.space for study in studies))
        chosen |= found
    return [study for study in studies if study.id in chosen or not names]


def read_lineages(
    connection: sa.Connection, wanted: Sequence[Study], own: StudyResults | None
) -> list[Lineage]:
    """The calls of these studies. `own` is a study as the asking run judged it, and counts as the last."""
    keys = set(map(lineage_key, wanted))
    found = [
        read_results(connection, study.id)
        for study in read_studies(connection)
        if lineage_key(study) in keys and not (own and study.id == own.study.id)
    ]
    return lineages_of(connection, [*found, own] if own else found, load_spaces=True)


def lineages_of(connection: sa.Connection, found: Iterable[StudyResults], load_spaces: bool) -> list[Lineage]:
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
        groups[lineage_key(study)].append(replace(item, doubt=doubt or item.doubt))
    return [Lineage(group, its_judges) for group in groups.values()]


def _settings(study: Study) -> str:
    """Equal for studies that would have the same problem and code, had their space not been edited."""
    return repr((study.setup["space"], study.setup["set"], study.setup["modules"], study.arch, study.grid))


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


def new_table(lineages: Iterable[Lineage]) -> Iterator[Offer]:
    """What `export` takes of each look-up. Where it would ask which is meant, that is never an experiment."""
    offers = (offer_of(found, {item.study.id for item in found.studies}, Path.cwd()) for found in lineages)
    by_lookup = grouped(filter(None, offers), lambda item: (item.lineage.latest.tuned_for, item.entry.grid))
    for rivals in by_lookup.values():
        studies = [(offer, offer.source.study) for offer in rivals]
        usual = [offer for offer, study in studies if not experiment_of(study.setup, study.problem)]
        with suppress(UsageError):
            yield from without_rivals(usual or rivals)


def winner_of(offer: Offer) -> dict[str, Any]:
    """Its best choice in the columns of the view `best`, with the `id` of the study that found it."""
    best = offer.entry.kernel or offer.entry.drop_in
    for item in (offer.source, *reversed(offer.lineage.current)):
        for trial in item.results.winners.trials:
            if best and trial.candidate == best.candidate:
                own = picked(trial, "variant config is_baseline drop_in pcc rel_l2 bit_identical")
                return {**own, **vars(item.results.timing(trial)), "trial": trial.number, "id": item.study.id}
    return {}
