"""A run of studies, with the table that it starts from and the one that it leaves."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autotune.defaults import DEFAULT_TABLE
from autotune.errors import AutotuneError, UsageError
from autotune.judge.results import StudyResults
from autotune.judge.succession import conflict
from autotune.judge.today import PastWinner, accumulation_of
from autotune.report.summary import RunSummary, summarise_run
from autotune.tables.exporting import PREVIEW, Exported, ExportRequest, export_table, write_preview
from autotune.tables.file import Table, require_writable
from autotune.tuning.devices import choose_device
from autotune.tuning.options import Options
from autotune.tuning.plan import StudyPlan
from autotune.tuning.project import Project
from autotune.tuning.run import Run


@dataclass(frozen=True)
class FinishedRun:
    run: Run
    summary: RunSummary
    exported: Exported | None

    def preview(self) -> list[str]:
        """Writes the preview file, and says so."""
        try:
            written = write_preview([report.results for report in self.run.reports])
        except AutotuneError as error:
            return [f"No preview: {error}"]
        return [f"Preview: {PREVIEW}"] if written else []

    def require_success(self) -> None:
        """Raises what the command should end with."""
        if self.run.errors:
            raise self._errors_as_one()
        if self.run.interrupted:
            raise AutotuneError("The study was interrupted.")
        for summary in self.summary["studies"]:
            by_hand = summary["by_hand"]
            if by_hand and by_hand["status"] != "ok" and self.run.options.soak:
                raise AutotuneError(f"The config is {by_hand['status']}: {by_hand['reason']}")
            if summary["best"] is None:
                raise AutotuneError(f"No config of {summary['space']} passed.")

    def _errors_as_one(self) -> AutotuneError:
        """It is the user's fault only if each of them is, and no other space has run."""
        errors, studied = self.run.errors, {summary["space"] for summary in self.summary["studies"]}
        several = len(studied.union(errors)) > 1
        lines = [f"{space}: {error}" if space and several else str(error) for space, error in errors.items()]
        bad_input = all(isinstance(error, UsageError) for error in errors.values())
        kind = UsageError if bad_input and not (several and studied) else AutotuneError
        return kind("\n".join(lines))


def run_studies(
    spaces: Sequence[Path], options: Options, request: ExportRequest | None, replays: Sequence[Path] = ()
) -> FinishedRun:
    """With a `request`, each space is exported as its finals end."""
    if request is None:
        run, exported = Run(options, spaces, replays, _configs_in(_table_in_use(options))), None
    else:
        exporter = _Exporter(request, options)
        run = Run(options, spaces, replays, _configs_in(exporter.table), exporter.admit, exporter.export)
        exported = exporter.exported
    run.execute()
    return FinishedRun(run, summarise_run(run), exported)


class _Exporter:
    """Exports a run's studies one by one. What would fail in the morning fails at the start."""

    def __init__(self, request: ExportRequest, options: Options) -> None:
        self._request, self.exported = request, Exported(request.out)
        self.table = Table.read_to_change(request.out)
        require_writable(request.out)
        if choose_device(options) != "card" and not request.allow_unmeasured:
            raise UsageError(
                "Without a card the times are not measured, so --export needs --allow-unmeasured."
            )

    def admit(self, plan: StudyPlan) -> None:
        """Refuses a study whose winner could not replace the entry that the table has."""
        if plan.today is None:
            return
        facts, accumulation = plan.facts, accumulation_of(plan.today.task.recipe(plan.today.baseline))
        for entry in self.table.entries:
            refusal = conflict(entry, self._request.out, facts, plan.today, self._request.replace)
            if refusal and entry.answers(facts.entry, facts.grid, accumulation):
                raise AutotuneError(refusal)

    def export(self, results: StudyResults) -> None:
        latest = export_table([results.study.name], self._request, own=results)
        self.exported.changes += latest.changes
        if latest.refusals and results.winners.best:
            raise AutotuneError(" ".join(latest.refusals))


def _configs_in(table: Table) -> dict[str, list[PastWinner]]:
    found: dict[str, list[PastWinner]] = {}
    for entry in table.entries:
        for choice in entry.choices.values():
            found.setdefault(entry.name, []).append(PastWinner(choice.candidate, choice.unlisted, entry.grid))
    return found


def _table_in_use(options: Options) -> Table:
    """The table that the model probably imports, whose entries are worth trying first."""
    project = Project.load(options.model_repo)
    path = project.table or (project.root or Path()) / DEFAULT_TABLE
    with suppress(UsageError):
        return Table.read(path)
    return Table(path)
