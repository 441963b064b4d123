"""Which entry a kernel gets: a later study replaces a proven entry only if it has tried it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.judge.entries import TRUST, Choice, Entry, entry_of
from autotune.space.outcome import UNFINISHED
from autotune.tables.standing import Kernel, Reviewed


@dataclass(frozen=True)
class Offer:
    """An entry, the study that it comes from, and the latest study that had a say in it."""

    entry: Entry
    source: Reviewed
    latest: Reviewed

    def tried(self, choice: Choice) -> bool:
        return _tried(self.source, choice) or _tried(self.latest, choice)


def offer_of(
    kernel: Kernel, wanted: Collection[int], folder: Path, latest_only: bool = False
) -> Offer | None:
    """From the `wanted` studies on the most trusted device, and from proven ones if there are any."""
    offers = [
        Offer(_without_failures(entry, kernel), item, item)
        for item in kernel.current
        if item.study.id in wanted and (entry := entry_of(item.results, folder))
    ]
    if not offers:
        return None

    def rank(offer: Offer) -> tuple[int, bool, bool, bool]:
        source, baseline = offer.source, offer.entry.baseline.candidate
        sound_baseline = source.study.repairing or not kernel.failure(baseline)
        proven = not source.results.awaits_finals
        return TRUST[source.study.device], proven, not source.missed_the_model, sound_baseline

    best = max(map(rank, offers))
    standing, *later = [offer for offer in offers if rank(offer) == best]
    for offer in later:
        slower = _speedup(standing.entry) < _speedup(offer.entry)
        entry = (
            offer.entry if latest_only else successor(standing.entry, offer, kernel, keep_untried=not slower)
        )
        kept = entry.provenance.study != offer.entry.provenance.study
        standing = Offer(entry, standing.source if kept else offer.source, offer.latest)
    return standing


def _without_failures(entry: Entry, kernel: Kernel) -> Entry:
    """A config that failed as a rival is not handed on for being a later study's baseline."""
    failed = kernel.failure(entry.baseline.candidate)
    if failed and not failed.is_baseline and entry.drop_in and entry.is_baseline(entry.drop_in):
        return replace(entry, drop_in=None)
    return entry


def successor(old: Entry, offer: Offer, kernel: Kernel, keep_untried: bool = True) -> Entry:
    """What takes the place of `old`: the offered entry, or as much of the old one as still stands."""
    new = offer.entry
    if not old.same_problem(new) or old.provenance.space != new.provenance.space:
        return new
    in_use = old.drop_in is not None and old.drop_in.is_same(new.baseline)
    if in_use and new.drop_in and new.is_baseline(new.drop_in):
        # The model has its baseline from this very entry, and would lose it to its own table.
        provenance = replace(new.provenance, baseline_source=old.provenance.baseline_source)
        new = replace(new, drop_in=old.drop_in, baseline=old.baseline, provenance=provenance)
    as_trusted = TRUST[old.provenance.device] >= max(TRUST[new.provenance.device], TRUST["sim"])
    if not (keep_untried and as_trusted and (in_use or old.baseline == new.baseline)):
        return new

    def stands(choice: Choice | None) -> bool:
        if choice is None or objection(old, choice, kernel) or edited(old, choice, kernel):
            return False
        # Without the baseline's bits, it was only ever as accurate as its own run asked.
        return bool(choice.bit_identical) or not old.provenance.rules.looser_than(new.provenance.rules)

    def untried(choice: Choice | None) -> bool:
        return (
            choice is not None and stands(choice) and not old.is_baseline(choice) and not offer.tried(choice)
        )

    if untried(old.drop_in):
        return old if old.kernel is None or stands(old.kernel) else replace(old, kernel=None)
    return replace(new, kernel=old.kernel) if untried(old.kernel) else new


def objection(entry: Entry, choice: Choice, kernel: Kernel) -> str | None:
    """Why a config that a table holds must leave it."""
    if entry.is_baseline(choice):
        return None
    if failed := kernel.failure(choice.candidate):
        return f"it is {failed.status}: {failed.reason}"
    today = next((item.today for item in reversed(kernel.studies) if item.today), None)
    if today and today.task.fields == entry.provenance.problem:
        refusal = today.refusal(choice.candidate, choice.unlisted)
        return refusal and f"today's space rules it out: {refusal}"
    return None


def edited(entry: Entry, choice: Choice, kernel: Kernel) -> bool:
    """Whether the config's code is other than it was proved with."""
    latest = kernel.studies[-1]
    then, now = entry.provenance.code, latest.today.code if latest.today else latest.study.code
    if then and now:
        return any(then.get(name) != now.get(name) for name in (choice.variant, entry.baseline.variant))
    # The first release kept no fingerprint.
    if any(item.outdated for item in kernel.studies if item.study.name == entry.provenance.study):
        return True
    return latest.today is not None and latest.today.task.recipe(choice.candidate) != choice.recipe


def _tried(reviewed: Reviewed, choice: Choice) -> bool:
    results = reviewed.results
    trial = results.find(choice.candidate)
    if trial is None or trial.ruled_out or trial.status in UNFINISHED:
        return False
    if trial.failed or trial.id in results.finals or results.proof is None:
        return True
    return (
        trial.status == "ok"
        and trial.finished_at is not None
        and trial.finished_at <= results.proof.proved_at
    )


def _speedup(entry: Entry) -> float:
    """A runner-up claims none, but has both times."""
    choice = entry.drop_in
    return (
        choice.baseline_us / choice.latency_us if choice and choice.baseline_us and choice.latency_us else 0
    )
