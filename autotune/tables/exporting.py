"""The deliberate step into the model repo, and the preview that every study leaves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from autotune.defaults import DEFAULT_DB
from autotune.errors import UsageError
from autotune.judge.entries import TRUST, Entry, entry_of
from autotune.judge.records import Study, StudyFacts
from autotune.judge.results import StudyResults
from autotune.store.commands import study_command
from autotune.store.location import Location
from autotune.store.snapshot import snapshot
from autotune.tables.cautions import cautions, replacement_cautions
from autotune.tables.file import Table, changing
from autotune.tables.standing import Kernel, named_studies, read_kernels, space_path
from autotune.tables.succession import Offer, objection, offer_of, successor

PREVIEW = Path("tuned_preview.py")


@dataclass(frozen=True)
class Change:
    """What an export did to one entry. `before` or `after` is None if the table had or has none."""

    before: Entry | None
    after: Entry | None
    note: str = ""  # why it was kept or withdrawn
    warnings: Sequence[str] = ()


@dataclass
class Exported:
    """`refusals` say why something that was asked for is not in the table."""

    path: Path
    changes: list[Change] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # of what was left out
    difference: str = ""  # from the files on disk, where nothing was to be written


@dataclass(frozen=True)
class Request:
    out: Path
    db: str | Path = DEFAULT_DB
    allow_unmeasured: bool = False
    replace: bool = False  # an entry, although its config was never tried again
    write: bool = True


def write_preview(results: Sequence[StudyResults]) -> bool:
    entries = [entry for item in results if (entry := entry_of(item, Path.cwd()))]
    if entries:
        with changing(PREVIEW) as table:
            others = [old for old in table.entries if not any(map(old.collides_with, entries))]
            table.holding([*others, *entries]).write()
    return bool(entries)


def export_table(names: Sequence[str], request: Request, own: StudyResults | None = None) -> Exported:
    """Lay the named studies' winners over the table. `own` is a study as the run that asks judged it."""
    out = request.out
    with snapshot(request.db) as connection:
        wanted = named_studies(connection, names)
        kernels = read_kernels(connection, wanted, {own.study.id: own} if own else {})
    exported, ids = Exported(out), {study.id for study in wanted}
    if own:  # its earlier nights may hold a winner that it did not get to
        ids |= {
            item.study.id
            for kernel in kernels
            for item in kernel.studies
            if item.study.device == own.study.device
        }
    offers = [(kernel, offer_of(kernel, ids, out.resolve().parent, request.replace)) for kernel in kernels]
    chosen = without_rivals([(kernel, offer) for kernel, offer in offers if offer])
    with changing(out) if request.write else nullcontext(Table.read_to_change(out)) as table:
        entries = list(table.entries)
        for kernel, offer in chosen:
            if refusal := _refusal(offer, entries, request):
                exported.refusals.append(refusal)
            else:
                exported.changes.append(_lay_over(entries, offer, kernel, request))
        if not request.allow_unmeasured and not all(offer.source.study.measured for _, offer in chosen):
            # The user has not said that estimates may go in, so only what is known to be wrong changes.
            entries, exported.changes = list(table.entries), []
        covered = [change.after for change in exported.changes]
        for kernel in kernels:
            exported.changes += _withdraw(entries, kernel, covered)
        left_out = list(_left_out(offers, request))
        # Where all were asked for, a kernel that is out of date does not fail the export of the others.
        (exported.refusals if names or not chosen else exported.warnings).extend(left_out)
        if not (chosen or left_out):
            exported.refusals.append(
                "There is nothing to export: no study of a space has a config that passed."
            )
        table = table.holding(entries)
        if not request.write:
            exported.difference = table.difference()
        elif exported.changes:
            table.write()
    return exported


def without_rivals(offers: Sequence[tuple[Kernel, Offer]]) -> list[tuple[Kernel, Offer]]:
    """One offer for each look-up. Where that would be a guess, the user has to name the study."""
    chosen = []
    for kernel, offer in offers:
        rivals = [other for _, other in offers if other.entry.collides_with(offer.entry)]
        most = max(TRUST[other.entry.provenance.device] for other in rivals)
        rivals = [other for other in rivals if TRUST[other.entry.provenance.device] == most]
        rivals = [other for other in rivals if space_path(other.source.study).is_file()] or rivals
        if len(rivals) > 1:
            same = all(other.entry.same_problem(offer.entry) for other in rivals)
            options = "; ".join(_described(other.source.study) for other in rivals)
            what = "by several spaces" if same else "for several problems"
            raise UsageError(f"{offer.entry.name} was tuned {what}. Name the study to export: {options}")
        if rivals[0] is offer:
            chosen.append((kernel, offer))
    return chosen


def _described(study: Study) -> str:
    return f"{study.name} ({study.arch}, --set {study.setup['set']})"


def _refusal(offer: Offer, entries: Sequence[Entry], request: Request) -> str | None:
    study, new = offer.source.study, offer.entry
    if offer.source.results.awaits_finals:
        command = study_command(study, str(Location.parse(request.db)), "--finals")
        return f"The finals of {study.name} have not run. Run them with: {command}"
    if not study.measured and not request.allow_unmeasured:
        return unmeasured(study)
    rivals = filter(new.collides_with, entries)
    return next(
        filter(None, (conflict(old, study, offer.source.missed_the_model, request) for old in rivals)), None
    )


def conflict(old: Entry, study: StudyFacts, missed_the_model: bool, request: Request) -> str | None:
    """Why a study may not replace an entry, whatever it finds."""
    has = f"{request.out} has an entry {old.name}"
    theirs = request.out.parent / old.provenance.setup["space"]
    if old.provenance.measured and not study.measured:
        return f"{request.out} has a measured {old.name}, which an estimate does not replace."
    if request.replace:
        return None
    if old.provenance.space != study.space and theirs.is_file():
        return f"{has} of another space, {theirs}. --replace overwrites it."
    if missed_the_model and old.provenance.baseline_source == "model" and old.same_problem(study):
        return (
            f"{has} that was proved against the model's own config, which {study.name} did not read. "
            "Pass --model-repo, or overwrite the entry with --replace."
        )
    return None


def unmeasured(study: Study) -> str:
    source = study.latency_source
    return f"The times of {study.name} are {source}, not measured. --allow-unmeasured exports it anyway."


def _lay_over(entries: list[Entry], offer: Offer, kernel: Kernel, request: Request) -> Change:
    replaced = [old for old in entries if old.collides_with(offer.entry)]
    old = next(
        (entry for entry in replaced if entry.key == offer.entry.key), replaced[0] if replaced else None
    )
    new = successor(old, offer, kernel, keep_untried=not request.replace) if old else offer.entry
    entries[:] = [*(entry for entry in entries if entry not in replaced), new]
    warnings = list(cautions(offer, kernel, str(Location.parse(request.db))))
    if old:
        warnings += replacement_cautions(old, new, kernel, request.out.parent)
    latest = offer.latest.study.name
    untried = new.provenance.study != latest or new.kernel != offer.entry.kernel
    note = f"Kept, since {latest} did not try it. --replace takes that study's winner." if untried else ""
    return Change(old, new, note, warnings)


def _withdraw(entries: list[Entry], kernel: Kernel, covered: Sequence[Entry | None]) -> Iterator[Change]:
    """Take out what is known to fail, although nothing is ready to take its place."""
    study = kernel.latest
    for old in list(entries):
        ours = (old.name, old.grid, old.provenance.space) == (study.entry, study.grid, study.space)
        if old in covered or not ours or not old.same_problem(study):
            continue
        faults = {kind: objection(old, choice, kernel) for kind, choice in old.choices.items()}
        if not any(faults.values()):
            continue
        new = replace(
            old,
            drop_in=None if faults.get("drop-in") else old.drop_in,
            kernel=None if faults.get("kernel") else old.kernel,
        )
        entries[entries.index(old)] = new
        yield Change(old, new, f"Withdrawn, since {next(filter(None, faults.values()))}.")


def _left_out(offers: Sequence[tuple[Kernel, Offer | None]], request: Request) -> Iterator[str]:
    """The names whose studies are all of other code than today's."""
    offered = {offer.entry.name for _, offer in offers if offer}
    for kernel, _ in offers:
        study, outdated = kernel.latest, kernel.studies[-1].outdated
        if outdated and study.entry not in offered:
            command = study_command(study, str(Location.parse(request.db)))
            yield f"{study.name} proves nothing today, since {outdated}. Tune it again: {command}"
