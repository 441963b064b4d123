"""What `export` would write to a new table, worked out from the database without running a space."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.judge.entries import Choice
from autotune.judge.kernels import Kernel
from autotune.judge.records import Study
from autotune.judge.results import StudyResults
from autotune.judge.succession import Offer, offer_of, without_rivals
from autotune.judge.today import ReviewedStudy
from autotune.space.params import Value
from autotune.tables.exporting import kernels_of

WINNER_COLUMNS = ("variant", "config", "is_baseline", "drop_in", "pcc", "rel_l2", "bit_identical")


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
    """`results` has the studies by id, and the one that ran last at the end. Use them in that snapshot."""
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
