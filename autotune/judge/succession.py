"""Which entry a call's studies offer, and when the one in the table gives way to it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.errors import UsageError
from autotune.judge.entries import TRUST, Choice, Entry, entry_of
from autotune.judge.lineage import Lineage
from autotune.judge.records import Study, StudyFacts, space_path
from autotune.judge.today import ReviewedStudy, Today


@dataclass(frozen=True, eq=False)
class Offer:
    """An entry that a call's studies propose for a table."""

    entry: Entry
    lineage: Lineage
    source: ReviewedStudy  # the study that the entry comes from
    latest: ReviewedStudy  # the last study that could have replaced it


def conflict(old: Entry, table: Path, study: StudyFacts, today: Today | None, forced: bool) -> str | None:
    """Why a study may not replace an entry of `table`, whatever it finds. `forced` is `--replace`."""
    has = f"{table} has an entry {old.name}"
    if old.provenance.measured and not study.measured:
        return f"{table} has a measured {old.name}, which an estimate does not replace."
    if forced:
        return None
    same_call = study.call is not None and study.call == old.provenance.call
    if (
        not same_call
        and old.provenance.space != study.space
        and (theirs := old.provenance.own_space(table.parent))
    ):
        return f"{has} of another space, {theirs}. --replace overwrites it."
    missed_the_model = today is not None and today.missed_the_model(study)
    if missed_the_model and old.provenance.baseline_source == "model" and old.same_problem(study):
        return (
            f"{has} that was proved against the model's own config, which this study did not read. "
            "Pass --model-repo, or overwrite the entry with --replace."
        )
    return None


def successor(old: Entry, offer: Offer, keep_untried: bool = True) -> Entry:
    """What takes the place of `old`: the offered entry, or as much of the old one as still stands."""
    new = offer.entry
    if not old.same_problem(new):
        return new
    if old.provenance.space != new.provenance.space:
        if not new.provenance.call:
            return new
        old = old.renamed_as(new)
    in_use = old.drop_in is not None and old.drop_in.is_same(new.baseline)
    if in_use and new.drop_in and new.is_baseline(new.drop_in):
        # The model has its baseline from this very entry, and would lose it to its own table.
        provenance = replace(new.provenance, baseline_source=old.provenance.baseline_source)
        patterns = [*old.patterns, *(pattern for pattern in new.patterns if pattern not in old.patterns)]
        new = replace(
            new, patterns=patterns, drop_in=old.drop_in, baseline=old.baseline, provenance=provenance
        )
    as_trusted = old.provenance.trust >= max(new.provenance.trust, TRUST["sim"])
    same_baseline = in_use or old.baseline == new.baseline
    # On a ttnn that has not proved it, the old entry stands in the way of no winner.
    counts = all(map(old.counts_on, new.releases))
    if not (keep_untried and as_trusted and same_baseline and (counts or not new.has_winner)):
        return _inheriting(old, new, offer.lineage)
    if _kept_for_the_budget(old, offer) or _kept_as_untried(old, old.drop_in, offer):
        if old.kernel and not _stands(old, old.kernel, offer):
            return replace(old, kernel=None)
        return old
    if _kept_as_untried(old, old.kernel, offer):
        if not counts:
            return old
        new = replace(new, kernel=old.kernel)
    return _inheriting(old, new, offer.lineage)


def _inheriting(old: Entry, new: Entry, lineage: Lineage) -> Entry:
    """An entry with the old one's configs keeps its budget, and the releases that proved those."""

    def unchanged(kind: str, choice: Choice) -> bool:
        held = old.choices.get(kind)
        same = held is not None and held.is_same(choice) and held.bit_identical == choice.bit_identical
        return same and not lineage.was_edited(old, choice)

    if old.baseline != new.baseline or not all(unchanged(*item) for item in new.choices.items()):
        return new
    if new.releases:
        new = replace(
            new, releases=sorted({*new.releases, *set(old.releases) - lineage.releases_failed_by(new)})
        )
    return new.within_budget(old.provenance.model_min_pcc, old.provenance.by_command)


def _kept_for_the_budget(old: Entry, offer: Offer) -> bool:
    """Only the model can say what fits its accuracy budget, unless a faster config needs none of it."""
    if not old.provenance.bought or old.drop_in is None:
        return False
    new = offer.entry.drop_in
    if new and new.bit_identical and not new.is_same(old.drop_in) and offer.entry.gain > old.gain:
        return False
    return _is_valid(old, old.drop_in, offer.lineage)


def _kept_as_untried(old: Entry, choice: Choice | None, offer: Offer) -> bool:
    """It is also kept if the config that beat it has fallen since."""
    if choice is None or old.is_baseline(choice) or (old.provenance.measured and not old.provenance.finals):
        return False
    tried = any(item.results.has_compared(choice.candidate) for item in (offer.source, offer.latest))
    outlived = bool(offer.source.results.fallen_winners) and old.gain > offer.entry.gain
    return (outlived or not tried) and _stands(old, choice, offer)


def _stands(old: Entry, choice: Choice, offer: Offer) -> bool:
    """A config without the baseline's bits was only ever as accurate as its own run asked."""
    looser = old.provenance.rules.looser_than(offer.entry.provenance.rules)
    return _is_valid(old, choice, offer.lineage) and bool(choice.bit_identical or not looser)


def _is_valid(entry: Entry, choice: Choice, lineage: Lineage) -> bool:
    return not lineage.objection(entry, choice) and not lineage.was_edited(entry, choice)


def offer_of(
    lineage: Lineage, wanted: Collection[int], folder: Path, latest_only: bool = False
) -> Offer | None:
    """The entry that the `wanted` studies leave, as if the most credible had been exported one by one."""
    offers = [
        Offer(_without_a_failed_baseline(entry, lineage), lineage, source=item, latest=item)
        for item in lineage.current
        if item.study.id in wanted and (entry := entry_of(item.results, folder))
    ]
    if not offers:
        return None
    most = max(map(_credibility, offers))
    offers = [offer for offer in offers if _credibility(offer) == most]
    if latest_only:
        return offers[-1]
    held = offers[0]
    for offer in offers[1:]:
        entry = successor(held.entry, offer, keep_untried=held.entry.gain >= offer.entry.gain)
        kept = entry.provenance.study != offer.entry.provenance.study
        held = replace(offer, entry=entry, source=held.source if kept else offer.source)
    return held


def without_rivals(offers: Sequence[Offer]) -> list[Offer]:
    """One offer for each look-up. Where that would be a guess, the user has to name the study."""
    chosen = []
    for offer in offers:
        rivals = [other for other in offers if _are_rivals(other, offer)]
        most = max(map(_claim, rivals))
        rivals = [other for other in rivals if _claim(other) == most]
        if len(rivals) > 1:
            same = all(other.entry.same_problem(offer.entry) for other in rivals)
            options = "; ".join(_described(other.source.study) for other in rivals)
            what = "by several spaces" if same else "for several problems"
            raise UsageError(f"{offer.entry.name} was tuned {what}. Name the study to export: {options}")
        if rivals[0] is offer:
            chosen.append(offer)
    return chosen


def _credibility(offer: Offer) -> tuple[int, bool, bool, bool]:
    """Orders the offers of one call."""
    source = offer.source
    proven = not source.results.awaits_finals
    sound_baseline = source.study.repairing or not offer.lineage.failure(offer.entry.baseline.candidate)
    return offer.entry.provenance.trust, proven, not source.missed_the_model, sound_baseline


def _are_rivals(one: Offer, other: Offer) -> bool:
    """A space that is gone, as after a renaming, is the rival of any that serves its calls now."""
    renamed = one.entry.shares_calls(other.entry) and _has_its_space(one) != _has_its_space(other)
    return renamed or one.entry.collides_with(other.entry)


def _claim(offer: Offer) -> tuple[int, bool]:
    """Orders the calls that want one look-up."""
    return offer.entry.provenance.trust, _has_its_space(offer)


def _has_its_space(offer: Offer) -> bool:
    return space_path(offer.source.study.setup).is_file()


def _without_a_failed_baseline(entry: Entry, lineage: Lineage) -> Entry:
    """A config that failed as a rival is not handed on for being a later study's baseline."""
    if entry.drop_in and entry.is_baseline(entry.drop_in) and lineage.failed_baseline(entry):
        return replace(entry, drop_in=None)
    return entry


def _described(study: Study) -> str:
    return f"{study.name} ({study.arch}, --set {study.setup['set']})"
