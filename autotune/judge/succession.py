"""A call's studies together: the entry that they offer, and when the one in a table gives way to it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from autotune.errors import UsageError
from autotune.judge.entries import TRUST, Choice, Entry, entry_of
from autotune.judge.records import Rules, Study, StudyFacts, Trial, space_path
from autotune.judge.results import StudyResults
from autotune.judge.today import Judges, ReviewedStudy, Today
from autotune.judge.verdicts import Judge
from autotune.space.pool import Candidate


@dataclass(frozen=True)
class Lineage:
    """The studies of one entry, on one grid and for one problem, in the order in which they last ran."""

    studies: Sequence[ReviewedStudy]
    judges: Judges
    _asked: dict[int, Judge] = field(default_factory=dict)  # by trial id

    @property
    def latest(self) -> Study:
        return self.studies[-1].study

    @cached_property
    def current(self) -> list[ReviewedStudy]:
        """The studies of today's code, each with winners that have not failed."""
        current = (item for item in self.studies if not item.outdated)
        return [replace(item, results=self._with_sound_winners(item.results)) for item in current]

    def failure(self, candidate: Candidate, rules: Rules | None = None) -> Trial | None:
        """The config's last trial, if it has failed on that study's ttnn and by its rules or by `rules`."""
        return next(self._failures(candidate, rules), None)

    def failed_baseline(self, entry: Entry) -> Trial | None:
        """The trial in which the entry's baseline failed as another baseline's rival."""
        failed = self.failure(entry.baseline.candidate)
        return failed if failed and not failed.is_baseline else None

    def objection(self, entry: Entry, choice: Choice) -> str | None:
        """Why a config that a table holds must leave it."""
        if entry.is_baseline(choice):
            return None
        bought_under = entry.provenance if entry.provenance.bought else None
        if failed := self.failure(choice.candidate, bought_under):
            return f"it is {failed.status}: {failed.reason}"
        today = next((item.today for item in reversed(self.studies) if item.today), None)
        problem = entry.provenance.call or entry.provenance.problem
        if today and (today.task.call_digest or today.task.fields) == problem:
            return today.objection(choice.candidate, choice.unlisted)
        return None

    def was_edited(self, entry: Entry, choice: Choice) -> bool:
        """Whether the config's code, or its baseline's, has changed since the entry was proved."""
        today = self.studies[-1].today
        then, now = entry.provenance.code, self.studies[-1].code
        if then and now:
            return any(then.get(name) != now.get(name) for name in (choice.variant, entry.baseline.variant))
        if any(item.outdated for item in self.studies if item.study.name == entry.provenance.study):
            return True
        return today is not None and today.task.recipe(choice.candidate) != choice.recipe

    def releases_failed_by(self, entry: Entry) -> set[str | None]:
        """The releases of ttnn on which one of the entry's winners has failed."""
        winners = [choice.candidate for choice in entry.choices.values() if not entry.is_baseline(choice)]
        failed_in = {trial.study_id for winner in winners for trial in self._failures(winner) if trial}
        return {item.study.ttnn_version for item in self.studies if item.study.id in failed_in}

    def _with_sound_winners(self, results: StudyResults) -> StudyResults:
        while fallen := [
            replace(trial, status=failed.status, reason=failed.reason)
            for trial in results.winners.trials
            if not trial.is_baseline and (failed := self.failure(trial.candidate))
        ]:
            results = results.with_trials(fallen)
        return results

    def _failures(self, candidate: Candidate, rules: Rules | None = None) -> Iterator[Trial | None]:
        """The judge's answer for each study that has tried today's code of it on ttnn, the last first."""
        for item in reversed(self.studies):
            if not (item.study.ran_on_ttnn and item.has_todays_code(candidate.variant)):
                continue
            trial = item.results.find(candidate)
            if trial and (trial.failed or (trial.status == "ok" and not trial.is_baseline)):
                if trial.id not in self._asked:
                    (self._asked[trial.id],) = self.judges(item.study, [trial])
                verdict = replace(self._asked[trial.id], study=self._as_today(item, rules)).failure()
                yield replace(trial, **vars(verdict)) if verdict else None

    def _as_today(self, item: ReviewedStudy, rules: Rules | None) -> Study:
        """The study with today's reserve of L1, and with no bits to keep if they are not the model's."""
        study = replace(item.study, reserve_l1=self.latest.reserve_l1, **vars(Rules.of(rules or item.study)))
        return replace(study, baseline_key=None) if item.outdated or item.missed_the_model else study


def lineage_key(study: Study) -> str:
    """Equal for the studies of one call."""
    call = study.call or (study.entry, study.space, sorted(study.problem.items()))
    return repr((call, study.grid, study.arch))


@dataclass(frozen=True, eq=False)
class Offer:
    """An entry that a call's studies propose for a table."""

    entry: Entry
    lineage: Lineage
    source: ReviewedStudy  # the study that the entry comes from
    latest: ReviewedStudy  # the last study that could have replaced it


def conflict(old: Entry, table: Path, study: StudyFacts, today: Today | None, forced: bool) -> str | None:
    """Why a study may not replace an entry of `table`, whatever it finds. `forced` is `--replace`."""
    has, facts = f"{table} has an entry {old.name}", old.provenance
    if facts.measured and not study.measured:
        return f"{table} has a measured {old.name}, which an estimate does not replace."
    if forced:
        return None
    same_call = study.call is not None and study.call == facts.call
    if not same_call and facts.space != study.space and (theirs := facts.own_space(table.parent)):
        return f"{has} of another space, {theirs}. --replace overwrites it."
    missed_the_model = today is not None and today.missed_the_model(study)
    if missed_the_model and facts.baseline_source == "model" and old.same_problem(study):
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
        new = replace(new, provenance=replace(new.provenance, baseline_source=old.provenance.baseline_source))
        patterns = [*old.patterns, *(pattern for pattern in new.patterns if pattern not in old.patterns)]
        new = replace(new, patterns=patterns, drop_in=old.drop_in, baseline=old.baseline)
    as_trusted = old.provenance.trust >= max(new.provenance.trust, TRUST["sim"])
    same_baseline = in_use or old.baseline == new.baseline
    # On a ttnn that has not proved it, the old entry stands in the way of no winner.
    counts = all(map(old.counts_on, new.releases))
    if not (keep_untried and as_trusted and same_baseline and (counts or not new.has_winner)):
        return _inheriting(old, new, offer.lineage)
    if _kept_for_the_budget(old, offer) or _kept_as_untried(old, old.drop_in, offer):
        return replace(old, kernel=None) if old.kernel and not _stands(old, old.kernel, offer) else old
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
        still_proved = set(old.releases) - lineage.releases_failed_by(new)
        new = replace(new, releases=sorted({*new.releases, *still_proved}))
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
    looser = old.provenance.looser_than(offer.entry.provenance)
    return _is_valid(old, choice, offer.lineage) and bool(choice.bit_identical or not looser)


def _is_valid(entry: Entry, choice: Choice, lineage: Lineage) -> bool:
    return not lineage.objection(entry, choice) and not lineage.was_edited(entry, choice)


def offer_of(
    lineage: Lineage, wanted: Collection[int], folder: Path, latest_only: bool = False
) -> Offer | None:
    """The entry that the `wanted` studies leave, as if the most credible had been exported one by one."""
    offers = []
    for item in lineage.current:
        if item.study.id in wanted and (entry := entry_of(item.results, folder)):
            # A config that failed as a rival is not handed on for being a later study's baseline.
            if entry.drop_in and entry.is_baseline(entry.drop_in) and lineage.failed_baseline(entry):
                entry = replace(entry, drop_in=None)
            offers.append(Offer(entry, lineage, source=item, latest=item))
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
            studies = (other.source.study for other in rivals)
            options = "; ".join(f"{item.name} ({item.arch}, --set {item.setup['set']})" for item in studies)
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
