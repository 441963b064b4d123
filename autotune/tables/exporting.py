"""Lays the studies' winners over a table: the model's, or the preview that every study leaves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from autotune.defaults import DEFAULT_DB
from autotune.errors import AutotuneError, UsageError, unknown
from autotune.hardware import hardware
from autotune.judge.entries import Entry, entry_of, laid_over
from autotune.judge.kernels import Kernel, kernel_key
from autotune.judge.records import Study, space_path
from autotune.judge.results import StudyResults
from autotune.judge.succession import Offer, conflict, offer_of, successor, without_rivals
from autotune.judge.today import ReviewedStudy, review
from autotune.replay_file import write_replay
from autotune.space.gates import UNFINISHED
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, module_file
from autotune.space.task import Task
from autotune.store.location import shown_db
from autotune.store.reading import judges, read_results, read_studies
from autotune.store.snapshot import snapshot
from autotune.tables.cautions import cautions, later_news, replacement_cautions
from autotune.tables.file import Table, changing
from autotune.tuning.commands import study_command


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
    last_runs = {_settings(study): study for study in read_studies(connection) if study.device != "replay"}
    tasks: dict[str, Task] = {}  # Many studies share one.
    groups: dict[str, list[ReviewedStudy]] = defaultdict(list)
    for results in (item for item in found if item.study.device != "replay"):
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


def export_sweep(names: Sequence[str], request: ExportRequest) -> str:
    """Write the file, and say what it holds."""
    out = request.out
    with snapshot(request.db) as connection:
        studies = named_studies(connection, names)
        if len({study.entry for study in studies}) != 1:
            raise UsageError("A replay file holds one study: name one space or study.")
        timed = [study for study in studies if study.latency_source != "estimated"]
        study = (timed or studies)[-1]
        trials = read_results(connection, study.id).trials
    if study.latency_source == "estimated" and not request.allow_unmeasured:
        raise AutotuneError(unmeasured(study))
    if out.exists():
        raise UsageError(f"{out} exists, and is left alone. Delete it, or export under another name.")
    rows = [
        (trial.candidate, trial.status, trial.score_us, trial.is_baseline)
        for trial in trials
        if trial.ranked and (trial.status != "ok" or trial.score_us) and trial.status not in UNFINISHED
    ]
    chip = {"arch": study.arch, "device_grid": study.grid}
    known = {name: text for name, text in chip.items() if text}
    write_replay(out, {**study.problem, **known}, rows, calls=study.calls)
    return f"Wrote {len(rows):,} trials of {study.name} to {out}; their times are {study.latency_source}."
