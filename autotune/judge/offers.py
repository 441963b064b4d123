"""Which entry a kernel's studies offer to a table, and which kernel gets a look-up that several want."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from autotune.errors import UsageError
from autotune.judge.entries import Entry, entry_of
from autotune.judge.kernels import Kernel
from autotune.judge.records import Study, space_path
from autotune.judge.succession import Offer, successor


def offer_of(
    kernel: Kernel, wanted: Collection[int], folder: Path, latest_only: bool = False
) -> Offer | None:
    """The entry that the `wanted` studies leave, as if the most credible had been exported one by one."""
    offers = [
        Offer(_without_a_failed_baseline(entry, kernel), kernel, source=item, latest=item)
        for item in kernel.current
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
    """Orders the offers of one kernel."""
    source = offer.source
    proven = not source.results.awaits_finals
    sound_baseline = source.study.repairing or not offer.kernel.failure(offer.entry.baseline.candidate)
    return offer.entry.provenance.trust, proven, not source.missed_the_model, sound_baseline


def _are_rivals(one: Offer, other: Offer) -> bool:
    """A space that is gone, as after a renaming, is the rival of any that serves its calls now."""
    renamed = one.entry.shares_calls(other.entry) and _has_its_space(one) != _has_its_space(other)
    return renamed or one.entry.collides_with(other.entry)


def _claim(offer: Offer) -> tuple[int, bool]:
    """Orders the kernels that want one look-up."""
    return offer.entry.provenance.trust, _has_its_space(offer)


def _has_its_space(offer: Offer) -> bool:
    return space_path(offer.source.study.setup).is_file()


def _without_a_failed_baseline(entry: Entry, kernel: Kernel) -> Entry:
    """A config that failed as a rival is not handed on for being a later study's baseline."""
    if entry.drop_in and entry.is_baseline(entry.drop_in) and kernel.failed_baseline(entry):
        return replace(entry, drop_in=None)
    return entry


def _described(study: Study) -> str:
    return f"{study.name} ({study.arch}, --set {study.setup['set']})"
