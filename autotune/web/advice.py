"""What the pages tell the user to do about a study: its state, its warnings and the commands to run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import timezone

from autotune.defaults import DEFAULT_TABLE
from autotune.judge.records import space_path
from autotune.judge.results import StudyResults
from autotune.store.owners import AT_WORK
from autotune.store.snapshot import Record
from autotune.tables.cautions import cautions
from autotune.tables.outlook import Prospect, experiment_of
from autotune.tuning.commands import shell_command, study_command


def status_of(results: StudyResults, state: str, db: str) -> Record:
    study, baseline = results.study, results.baseline
    failed = baseline and baseline.failed and not study.repairing
    options = study.last_run["options"] if study.last_run else ()
    return {
        "state": state,
        "active": state in AT_WORK,
        "set": experiment_of(study),
        "repairing": study.repairing,
        "failure": f"{baseline.status}: {baseline.reason}" if baseline and failed else None,
        "resume": study_command(study, db, *options) if state in ("stopped", "killed") else None,
    }


def warnings_of(prospect: Prospect, db: str) -> Iterator[str]:
    """What `export` would say of the kernel."""
    if prospect.offer and not prospect.proven:
        command = study_command(prospect.offer.source.study, db, "--finals")
        yield f"export refuses it until its finals have run. Run: {command}"
    if prospect.offer:
        yield from cautions(prospect.offer, db)
    latest = prospect.kernel.latest
    path = space_path(latest.setup)
    if latest.setup["space"].endswith(".py") and path.is_file():
        last_run = latest.updated_at.replace(tzinfo=timezone.utc).timestamp()
        if path.stat().st_mtime > last_run:
            yield f"{path} was saved after the last run. export judges by it as it is now."


def export_command(
    wanted: Sequence[Prospect], everything: Sequence[Prospect], db: str, named: bool = False
) -> str | None:
    """The command that writes those of `wanted` that are proven; only the measured, if any are."""
    ready = [item for item in wanted if item.proven]
    ready = [item for item in ready if item.source.study.measured] or ready
    if not ready:
        return None
    ours = [item.study for prospect in ready for item in prospect.studies]
    ids = {study.id for study in ours}
    others = [item.study for prospect in everything for item in prospect.studies if item.study.id not in ids]
    taken = {name for study in others for name in (study.space, study.entry)}
    names = dict.fromkeys(
        study.name if study.space in taken else study.space for study in ours if others or named
    )
    options = ["--out", DEFAULT_TABLE]
    if not ours[0].measured:
        options.append("--allow-unmeasured")
    return shell_command("export", [*names, *options], db)
