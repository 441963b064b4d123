"""What `export` would write to a new table, worked out from the stored verdicts without running a space."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from autotune.errors import UsageError
from autotune.judge.entries import Choice
from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyResults
from autotune.space.params import Value
from autotune.tables.exporting import without_rivals
from autotune.tables.standing import Kernel, Reviewed, read_kernels, space_path
from autotune.tables.succession import Offer, offer_of

WINNER_COLUMNS = ("variant", "config", "is_baseline", "drop_in", "pcc", "rel_l2", "bit_identical")


@dataclass(frozen=True)
class Prospect:
    """A kernel as its studies with one source of times leave it.

    A prospect is `chosen` if no other with such times has a better claim to its look-up, and `exported`
    if none at all has. `conflict` is why `export` must be told which one is meant.
    """

    kernel: Kernel
    studies: Sequence[Reviewed]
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
        return (self.offer.entry.kernel or self.offer.entry.drop_in) if self.offer else None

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
    def source(self) -> Reviewed:
        """The study that found the best choice, or without one the study that ran last."""
        best = self.best
        if self.offer is None or best is None:
            return self.studies[-1]

        def found_it(item: Reviewed) -> bool:
            return any(t and t.candidate == best.candidate for t in vars(item.results.winners).values())

        return next(filter(found_it, [self.offer.source, *reversed(self.kernel.current)]), self.offer.source)


def experiment_of(study: Study) -> dict[str, Value]:
    """The fields of its problem that `--set` gave. One with several values is searched, not set."""
    given = study.setup.get("set", {})
    return {name: study.problem[name] for name, values in given.items() if len(values) == 1}


def read_prospects(connection: sa.Connection, results: Mapping[int, StudyResults]) -> list[Prospect]:
    """`results` has every study, the one that ran last at the end."""
    studies = [item.study for item in results.values()]
    last_seen = {_binding(study): study for study in studies if study.device != "replay"}
    prospects = []
    for stored in read_kernels(connection, studies, results, load_spaces=False):
        kernel = Kernel([_as_of(item, last_seen[_binding(item.study)]) for item in stored.studies])
        for source in dict.fromkeys(item.study.latency_source for item in kernel.studies):
            alike = [item for item in kernel.studies if item.study.latency_source == source]
            offer = offer_of(kernel, {item.study.id for item in alike}, Path.cwd())
            prospects.append(Prospect(kernel, alike, offer))
    by_lookup: dict[tuple[str, str | None], list[Prospect]] = defaultdict(list)
    for prospect in prospects:
        by_lookup[prospect.kernel.latest.entry, prospect.kernel.latest.grid].append(prospect)
    return [prospect for rivals in by_lookup.values() for prospect in _decided(rivals)]


def _decided(rivals: Sequence[Prospect]) -> Iterator[Prospect]:
    exported, conflict = _winners(rivals)
    for prospect in rivals:
        source = prospect.source.study.latency_source
        alike = [p for p in rivals if p.source.study.latency_source == source and not p.experiment]
        chosen, _ = _winners(alike)
        yield replace(
            prospect,
            chosen=any(prospect.offer is offer for offer in chosen),
            exported=any(prospect.offer is offer for offer in exported),
            conflict=conflict,
        )


def _winners(rivals: Sequence[Prospect]) -> tuple[list[Offer], str | None]:
    """Where `export` asks which one is meant, the answer is never an experiment."""
    try:
        offers = without_rivals([(prospect.kernel, prospect.offer) for prospect in rivals if prospect.offer])
    except UsageError as conflict:
        of_the_model = [prospect for prospect in rivals if not prospect.experiment]
        return _winners(of_the_model)[0] if len(of_the_model) < len(rivals) else [], str(conflict)
    return [offer for _, offer in offers], None


def _binding(study: Study) -> str:
    """Equal for studies that would have the same problem and code, had their space not been edited."""
    return repr((study.setup["space"], study.setup["set"], study.setup["modules"], study.arch, study.grid))


def _as_of(item: Reviewed, last: Study) -> Reviewed:
    """The study seen through its space as the `last` run of it found that."""
    study, baseline, path = item.study, item.results.baseline, space_path(item.study)
    if not path.is_file():
        return replace(item, doubt=f"its space {path} is gone")
    edited = {name for name, code in (study.code or {}).items() if last.code and last.code.get(name) != code}
    declared = "model" not in (study.baseline_source, last.baseline_source) and study.device == last.device
    if (study.problem, study.entry) != (last.problem, last.entry):
        return replace(item, outdated="its problem was edited")
    if baseline and baseline.variant in edited:
        return replace(item, outdated="its code was edited")
    if declared and study.baseline_key != last.baseline_key:
        return replace(item, outdated="its baseline was edited")

    def review(trial: Trial) -> Trial:
        why = f"the code of {trial.variant} was edited"
        return replace(trial, status="invalid", ruled_out=why) if trial.variant in edited else trial

    return replace(item, results=item.results.reviewed(review))
