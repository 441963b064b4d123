"""Lays the studies' winners over a table or the preview, and says what the user should know of each."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autotune.defaults import DEFAULT_DB
from autotune.errors import AutotuneError, UsageError
from autotune.judge.entries import Entry, entry_of, laid_over
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS, Rules, Study, space_path
from autotune.judge.results import StudyResults
from autotune.judge.succession import Lineage, Offer, conflict, offer_of, successor, without_rivals
from autotune.judge.today import ReviewedStudy
from autotune.replay_file import write_replay
from autotune.space.gates import CHECKS, UNFINISHED
from autotune.store.location import shown_db
from autotune.store.reading import read_results
from autotune.store.snapshot import snapshot
from autotune.tables.file import Table, changing
from autotune.tables.outlook import named_studies, read_lineages
from autotune.tables.reports import report_on
from autotune.tuning.commands import study_command
from autotune.tuning.options import Project

PREVIEW = Path("tuned_preview.py")
NOTHING_PASSED = "There is nothing to export: no study of a space has a config that passed."


@dataclass(frozen=True)
class ExportRequest:
    out: Path
    db: str | Path = DEFAULT_DB
    allow_unmeasured: bool = False
    replace: bool = False  # an entry, although its config was never tried again
    write: bool = True
    keep_budget: bool = True  # false where the accuracy budget is spent anew, or given up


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


def export(*spaces: str | Path, out: str | Path | None = None, check: bool = False, **given: Any) -> Exported:
    """Write the winners of these spaces or studies, or of all, to a table, and return what changed.

    With `check` nothing is written, and the result's `difference` is empty unless the table is stale.
    The other options are the command's: `db`, `allow_unmeasured` and `replace`.
    """
    request = ExportRequest(table_path(out), write=not check, **given)
    exported = export_table([str(space) for space in spaces], request)
    if exported.refusals:
        raise AutotuneError("\n".join(exported.refusals))
    return exported


def table_path(out: str | Path | None, model_repo: str | Path | None = None) -> Path:
    if not (path := out or Project.load(model_repo).table):
        raise UsageError("Name the file to write with --out, or as `table` under [tool.autotune].")
    return Path(path)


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
        wanted = named_studies(connection, names)
        lineages = read_lineages(connection, wanted, own)
        if own:  # Its earlier nights may hold a winner that it did not get to.
            related = [item.study for lineage in lineages for item in lineage.studies]
            wanted += [study for study in related if study.device == own.study.device]
        ids, folder = {study.id for study in wanted}, request.out.resolve().parent
        offered = [offer_of(lineage, ids, folder, request.replace) for lineage in lineages]
        offers = without_rivals([offer for offer in offered if offer])
        exported = _lay_over(lineages, offers, request)
    outdated = list(_outdated(lineages, offers, request))
    if offers and not names:  # A call that is out of date does not fail the export of all the others.
        exported.warnings += outdated
    elif outdated or not offers:
        exported.refusals += outdated or [NOTHING_PASSED]
    if request.write and exported.changes:
        notes = {
            change.after.setting: {"notes": [text for text in (change.note, *change.warnings) if text]}
            for change in exported.changes
        }
        report_on(request.out, request.db, "export", {"errors": exported.refusals}, notes)
    return exported


def _lay_over(lineages: Sequence[Lineage], offers: Sequence[Offer], request: ExportRequest) -> Exported:
    out = request.out
    # Unless the user has said that estimates may go in, one of them keeps all the offers out.
    accepted = request.allow_unmeasured or all(offer.source.study.measured for offer in offers)
    exported = Exported(out)
    with changing(out) if request.write else nullcontext(Table.read_to_change(out)) as table:
        entries = list(table.entries)
        for offer in offers:
            replaced = [old for old in entries if _gives_way(old, offer.entry, out)]
            if refusal := _refusal(offer, replaced, request):
                exported.refusals.append(refusal)
            elif accepted:
                change = _accept(offer, replaced, request)
                entries = [old for old in entries if old not in replaced] + [change.after]
                exported.changes.append(change)
        renewed = [change.after for change in exported.changes]
        for lineage in lineages:
            for index, old in enumerate(entries):
                if old not in renewed and (withdrawal := _withdrawal(old, lineage)):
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


def _gives_way(old: Entry, new: Entry, table: Path) -> bool:
    """An entry whose space is gone, as after a renaming, no longer owns its name."""
    if old.collides_with(new):
        return True
    return old.shares_calls(new) and not space_path(old.provenance.setup, table.parent).is_file()


def _refusal(offer: Offer, replaced: Sequence[Entry], request: ExportRequest) -> str | None:
    study = offer.source.study
    if offer.source.results.awaits_finals:
        command = study_command(study, shown_db(request.db), "--finals")
        return f"The finals of {study.name} have not run. Run them with: {command}"
    if not study.measured and not request.allow_unmeasured:
        return unmeasured(study)
    conflicts = (conflict(old, request.out, study, offer.source.today, request.replace) for old in replaced)
    return next(filter(None, conflicts), None)


def _accept(offer: Offer, replaced: Sequence[Entry], request: ExportRequest) -> Change:
    """The offered entry, or as much of the one in its place as must be kept."""
    old = max(replaced, key=lambda entry: entry.key == offer.entry.key, default=None)
    new, losses = offer.entry, []
    if old:
        held = old if request.keep_budget else old.within_budget(None)
        new = successor(held, offer, keep_untried=not request.replace)
        losses = list(replacement_cautions(old, new, offer.lineage, request.out.parent))
    if new.provenance.bought:
        option = new.provenance.budget_option
        note = f"Kept, since `optimize {option}` chose it. --replace takes the study's winner."
        return Change(old, new, note, [*later_news(offer, shown_db(request.db)), *losses])
    note, latest = "", offer.latest.study.name
    if new.provenance.study != latest or new.kernel != offer.entry.kernel:
        note = f"Kept, since {latest} did not try it. --replace takes that study's winner."
    return Change(old, new, note, [*cautions(offer, shown_db(request.db)), *losses])


def _withdrawal(old: Entry, lineage: Lineage) -> Change | None:
    """Take out what is known to fail, although nothing is ready to take its place."""
    study = lineage.latest
    its_entry = (old.tuned_for, old.grid) == (study.tuned_for, study.grid)
    if not (its_entry and old.same_problem(study) and (study.call or old.provenance.space == study.space)):
        return None
    drop_in, faster = (choice and lineage.objection(old, choice) for choice in (old.drop_in, old.kernel))
    new = replace(old, drop_in=None if drop_in else old.drop_in, kernel=None if faster else old.kernel)
    return Change(old, new, f"Withdrawn, since {drop_in or faster}.") if drop_in or faster else None


def _outdated(lineages: Sequence[Lineage], offers: Sequence[Offer], request: ExportRequest) -> Iterator[str]:
    """A message for each name that has no offer, because its studies are of other code than today's."""
    offered = {offer.entry.name for offer in offers}
    for lineage in lineages:
        study, edit = lineage.latest, lineage.studies[-1].outdated
        if edit and study.entry not in offered:
            command = study_command(study, shown_db(request.db))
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
    ended = (trial for trial in trials if trial.ranked and trial.status not in UNFINISHED)
    known = (trial for trial in ended if trial.status != "ok" or trial.score_us)
    rows = [(trial.candidate, trial.status, trial.score_us, trial.is_baseline) for trial in known]
    chip = {name: text for name, text in (("arch", study.arch), ("device_grid", study.grid)) if text}
    write_replay(out, {**study.problem, **chip}, rows, calls=study.calls)
    return f"Wrote {len(rows):,} trials of {study.name} to {out}; their times are {study.latency_source}."


def cautions(offer: Offer, db: str) -> Iterator[str]:
    name, facts = offer.entry.name, offer.entry.provenance
    if facts.repairing:
        yield f"the model's own call of {name} is inaccurate. This entry repairs it, and changes its bits."
    if facts.checked_against == "baseline":
        yield f"{name} has no reference, so only agreement with the baseline was checked."
    if failed := offer.lineage.failed_baseline(offer.entry):
        yield f"the baseline of {name} was {failed.status} in another study: {failed.reason}."
    if facts.baseline_source == "inferred":
        yield f"the baseline of {name} was inferred, so its bits may not be the model's."
    if facts.inferred:
        yield f"{name} was tuned for inferred values of {', '.join(facts.inferred)}."
    if offer.source.doubt:
        yield f"{name} could not be held against today's code: {offer.source.doubt}."
    # Where only the baseline is left, the study whose winner fell is the one that has another to prove.
    fallen = [item for item in offer.lineage.current if item.results.fallen_winners]
    source = fallen[-1] if fallen and not offer.entry.has_winner else offer.source
    if weaknesses := list(_weaknesses(source)):
        yield f"the proof of {name} is weak: {'; '.join(weaknesses)}. Mend it with: {_mend(source, db)}"
    yield from later_news(offer, db)


def replacement_cautions(old: Entry, new: Entry, lineage: Lineage, folder: Path) -> Iterator[str]:
    """What the table loses with `old`, or lacks where that is kept."""
    name, then, now = new.name, old.provenance, new.provenance
    if not old.same_problem(new):
        before, after = ({"arch": facts.arch, **facts.problem} for facts in (then, now))
        others = " ".join(f"{field}={value}" for field, value in before.items() if after.get(field) != value)
        yield f"this replaces an entry {name} that was tuned for {others}."
    elif not now.call and then.setup["space"] != now.setup["space"] and then.own_space(folder):
        yield f"this replaces an entry {name} of another file, {then.setup['space']}."
    if new.drop_in and old.drop_in and not new.drop_in.is_same(old.drop_in):
        if lacking := sorted(then.setup["inputs"].keys() - now.setup["inputs"].keys()):
            yield f"the old entry {name} was gated on the real {', '.join(lacking)}, and this one was not."
        if new.is_baseline(new.drop_in) and old.same_problem(new) and lineage.was_edited(old, old.drop_in):
            yield f"the code of {name} was edited, so its old entry is gone until a study proves it again."
    if then.bought and not now.bought:
        budget = f"the accuracy budget of {name} ({then.budget_option})"
        yield f"this gives up {budget}, and the model has not run with this entry."
    if old.has_winner and (lost := [release for release in old.releases if not new.counts_on(release)]):
        yield f"the entry {name} no longer counts on ttnn {', '.join(lost)}, which has not proved this one."
    if new is old and not set(now.checks) >= set(CHECKS):
        yield f"the entry {name} is older than some gates. A study that tries it proves it again."


def later_news(offer: Offer, db: str) -> Iterator[str]:
    """What the call's last study on such a device found, if the entry is not from that one."""
    source = offer.source.study
    latest = [item for item in offer.lineage.current if item.study.device == source.device][-1]
    study, baseline = latest.study, latest.results.baseline
    if study.id == source.id:
        return
    if baseline and baseline.failed:
        news = f"fails on ttnn {study.ttnn_version} ({baseline.status}: {baseline.reason})"
        origin = f"The entry is from ttnn {source.ttnn_version}, and may fail too."
        yield f"the baseline of {study.entry} {news}. {origin}"
    elif latest.results.awaits_finals:
        yield f"the later study {study.name} has had no finals. Run: {study_command(study, db, '--finals')}"
    elif study.build != source.build:
        command = study_command(study, db)
        yield f"{study.entry} was proved on another ttnn, and {study.name} did not try it. Run: {command}"


def _weaknesses(source: ReviewedStudy) -> Iterator[str]:
    """Where a study's proof is less than a run of today's space would ask for."""
    results, study, proof = source.results, source.study, source.results.proof
    if looser := _looser_options(source):
        yield f"it passed under {' '.join(looser)}, which is looser than its space asks"
    real_inputs = source.today.task.space.real_inputs if source.today else {}
    if lacking := sorted(real_inputs.keys() - study.setup["inputs"].keys()):
        yield f"it was not gated on the real {', '.join(lacking)}"
    newer = [check for check in CHECKS if any(check not in trial.checks for trial in results.winners.trials)]
    if study.ran_on_ttnn and newer:
        yield f"it is older than the gates {', '.join(newer)}"
    if proof is None:
        return
    for trial in results.fallen_winners:
        yield f"its winner, trial {trial.number}, is now {trial.status} ({trial.reason})"
    if not proof.soaked_for(SOAK_CALLS, SOAK_SECONDS):
        yield f"it was soaked for {proof.soaked_calls:,} calls, not {SOAK_CALLS:,}"


def _looser_options(source: ReviewedStudy) -> list[str]:
    study, today = source.study, source.today
    last_asked = Rules(*study.last_run["space_rules"]) if study.last_run else None
    asked = Rules.of(today.task.space) if today else last_asked
    return (source.results.proof or study).looser_than(asked) if asked else []


def _mend(source: ReviewedStudy, db: str) -> str:
    """The command that proves the study under its space's rules. Edited code needs a search first."""
    study, fallen = source.study, source.results.fallen_winners
    only_finals = ["--finals"] if all(source.has_todays_code(trial.variant) for trial in fallen) else []
    flags = [option.split()[0] for option in _looser_options(source)]
    return study_command(study, db, *only_finals, without=flags)
