"""Lays the studies' winners over a table: the model's, or the preview that every study leaves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import sqlalchemy as sa

from autotune.defaults import DEFAULT_DB
from autotune.judge.entries import Entry, entry_of, laid_over
from autotune.judge.kernels import Kernel
from autotune.judge.offers import offer_of, without_rivals
from autotune.judge.records import Study, space_path
from autotune.judge.results import StudyResults
from autotune.judge.succession import Offer, conflict, successor
from autotune.store.location import shown_db
from autotune.store.snapshot import snapshot
from autotune.tables.cautions import cautions, later_news, replacement_cautions
from autotune.tables.file import Table, changing
from autotune.tables.studies import named_studies, read_kernels
from autotune.tuning.commands import study_command

PREVIEW = Path("tuned_preview.py")
NOTHING_PASSED = "There is nothing to export: no study of a space has a config that passed."


@dataclass(frozen=True)
class ExportRequest:
    """The options of an export."""

    out: Path
    db: str | Path = DEFAULT_DB
    allow_unmeasured: bool = False
    replace: bool = False  # an entry, although its config was never tried again
    write: bool = True
    keep_budget: bool = True  # false where the accuracy budget is spent anew, or given up

    @property
    def shown_db(self) -> str:
        """The database as a suggested command names it."""
        return shown_db(self.db)


@dataclass(frozen=True)
class Change:
    """What an export did to one entry. `before` is None if the table had none."""

    before: Entry | None
    after: Entry
    note: str = ""  # why it was kept or withdrawn
    warnings: Sequence[str] = ()


@dataclass
class Exported:
    """What an export did to a table."""

    path: Path
    changes: list[Change] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # why something that was asked for is not in the table
    warnings: list[str] = field(default_factory=list)  # of what was left out
    difference: str = ""  # from the files on disk, where nothing was to be written


def write_preview(results: Sequence[StudyResults]) -> bool:
    """Put these studies' proven winners into the preview, and say whether there were any."""
    entries = [entry for item in results if not item.awaits_finals and (entry := entry_of(item, Path.cwd()))]
    if entries:
        with changing(PREVIEW) as table:
            table.holding(laid_over(table.entries, entries)).write()
    return bool(entries)


def export_table(names: Sequence[str], request: ExportRequest, own: StudyResults | None = None) -> Exported:
    """Lay the named studies' winners over the table. `own` is a study as the run that asks judged it."""
    with snapshot(request.db) as connection:
        kernels, offers = _read_offers(connection, names, request, own)
        exported = _lay_over(kernels, offers, request)
    outdated = list(_outdated(kernels, offers, request))
    if not offers:
        exported.refusals += outdated or [NOTHING_PASSED]
    elif names:
        exported.refusals += outdated
    else:  # Where all were asked for, a kernel that is out of date does not fail the export of the others.
        exported.warnings += outdated
    return exported


def _lay_over(kernels: Sequence[Kernel], offers: Sequence[Offer], request: ExportRequest) -> Exported:
    out = request.out
    # Unless the user has said that estimates may go in, one of them keeps all the offers out.
    accepted = request.allow_unmeasured or all(offer.source.study.measured for offer in offers)
    exported = Exported(out)
    with changing(out) if request.write else nullcontext(Table.read_to_change(out)) as table:
        entries = list(table.entries)
        for offer in offers:
            if refusal := _refusal(offer, entries, request):
                exported.refusals.append(refusal)
            elif accepted:
                change = _accept(offer, entries, request)
                entries = [old for old in entries if not _gives_way(old, offer.entry, out)] + [change.after]
                exported.changes.append(change)
        renewed = [change.after for change in exported.changes]
        for kernel in kernels:
            for index, old in enumerate(entries):
                if old not in renewed and (withdrawal := _withdrawal(old, kernel)):
                    entries[index] = withdrawal.after
                    exported.changes.append(withdrawal)
        table = table.holding(entries)
        held = {entry.setting: entry for entry in table.entries}  # under names that may have got a number
        exported.changes = [
            replace(change, after=held.get(change.after.setting, change.after)) for change in exported.changes
        ]
        if not request.write:
            exported.difference = table.difference()
        elif exported.changes:
            table.write()
    return exported


def unmeasured(study: Study) -> str:
    source = study.latency_source
    return f"The times of {study.name} are {source}, not measured. --allow-unmeasured exports it anyway."


def _read_offers(
    connection: sa.Connection, names: Sequence[str], request: ExportRequest, own: StudyResults | None
) -> tuple[list[Kernel], list[Offer]]:
    wanted = named_studies(connection, names)
    kernels = read_kernels(connection, wanted, own)
    if own:  # Its earlier nights may hold a winner that it did not get to.
        related = [item.study for kernel in kernels for item in kernel.studies]
        wanted += [study for study in related if study.device == own.study.device]
    ids, folder = {study.id for study in wanted}, request.out.resolve().parent
    offers = [offer for kernel in kernels if (offer := offer_of(kernel, ids, folder, request.replace))]
    return kernels, without_rivals(offers)


def _gives_way(old: Entry, new: Entry, table: Path) -> bool:
    """An entry whose space is gone, as after a renaming, no longer owns its name."""
    if old.collides_with(new):
        return True
    return old.shares_calls(new) and not space_path(old.provenance.setup, table.parent).is_file()


def _refusal(offer: Offer, entries: Sequence[Entry], request: ExportRequest) -> str | None:
    study = offer.source.study
    if offer.source.results.awaits_finals:
        command = study_command(study, request.shown_db, "--finals")
        return f"The finals of {study.name} have not run. Run them with: {command}"
    if not study.measured and not request.allow_unmeasured:
        return unmeasured(study)
    for old in (old for old in entries if _gives_way(old, offer.entry, request.out)):
        if refusal := conflict(old, request.out, study, offer.source.today, request.replace):
            return refusal
    return None


def _accept(offer: Offer, entries: Sequence[Entry], request: ExportRequest) -> Change:
    """The offered entry, or as much of the one in its place as must be kept."""
    replaced = [old for old in entries if _gives_way(old, offer.entry, request.out)]
    old = max(replaced, key=lambda entry: entry.key == offer.entry.key, default=None)
    new, losses = offer.entry, []
    if old:
        held = old if request.keep_budget else old.within_budget(None)
        new = successor(held, offer, keep_untried=not request.replace)
        losses = list(replacement_cautions(old, new, offer.kernel, request.out.parent))
    if (min_pcc := new.provenance.model_min_pcc) is not None:
        note = f"Kept, since `optimize --min-pcc {min_pcc:g}` chose it. --replace takes the study's winner."
        return Change(old, new, note, [*later_news(offer, request.shown_db), *losses])
    note, latest = "", offer.latest.study.name
    if new.provenance.study != latest or new.kernel != offer.entry.kernel:
        note = f"Kept, since {latest} did not try it. --replace takes that study's winner."
    return Change(old, new, note, [*cautions(offer, request.shown_db), *losses])


def _withdrawal(old: Entry, kernel: Kernel) -> Change | None:
    """Take out what is known to fail, although nothing is ready to take its place."""
    study = kernel.latest
    its_entry = (old.tuned_for, old.grid) == (study.tuned_for, study.grid)
    if not (its_entry and old.same_problem(study) and (study.call or old.provenance.space == study.space)):
        return None
    drop_in, faster = (choice and kernel.objection(old, choice) for choice in (old.drop_in, old.kernel))
    new = replace(old, drop_in=None if drop_in else old.drop_in, kernel=None if faster else old.kernel)
    return Change(old, new, f"Withdrawn, since {drop_in or faster}.") if drop_in or faster else None


def _outdated(kernels: Sequence[Kernel], offers: Sequence[Offer], request: ExportRequest) -> Iterator[str]:
    """A message for each name that has no offer, because its studies are of other code than today's."""
    offered = {offer.entry.name for offer in offers}
    for kernel in kernels:
        study, edit = kernel.latest, kernel.studies[-1].outdated
        if edit and study.entry not in offered:
            command = study_command(study, request.shown_db)
            yield f"{study.name} proves nothing today, since {edit}. Tune it again: {command}"
