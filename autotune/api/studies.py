"""`study` from Python: a run, with the table that it starts from and the one that it leaves."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from autotune.defaults import DEFAULT_TABLE
from autotune.errors import AutotuneError, UsageError, unknown
from autotune.judge.records import picked
from autotune.judge.results import StudyResults
from autotune.judge.succession import conflict
from autotune.judge.today import PastWinner, accumulation_of
from autotune.recipe import Data
from autotune.report.exported import export_lines
from autotune.report.summary import summarise_run
from autotune.space.declare import Space
from autotune.space.loader import file_of, find_spaces, loading
from autotune.tables.exporting import PREVIEW, Exported, ExportRequest, export_table, write_preview
from autotune.tables.file import Table, require_writable
from autotune.tuning.options import Options, Project
from autotune.tuning.planning import StudyPlan
from autotune.tuning.resources import choose_device
from autotune.tuning.run import Run
from autotune.words import show


def tune(space: Space | str | Path, **options: Any) -> Data:
    """Run or resume a study, and return its summary: one item of `study --json`.

    `space` is a name, a file, or a `Space` from a file or a notebook. The options are those of `study`.
    A time is "8h" or seconds, and a size "300KB" or bytes; `set` and `inputs` are dicts, and `variants`
    and `cards` are one or a list. No preview file is written.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     found = tune("linear", device="estimate", trials=5, set={"m": 64}, db=f"{folder}/results.db")
    >>> found["trials"], found["latency_source"]
    (5, 'estimated')
    """
    if loading:
        raise UsageError('Each worker runs this file again: call tune() under `if __name__ == "__main__":`.')
    if "variant" in options:
        options["variants"] = options.pop("variant")
    for name in options.keys() - Options.__dataclass_fields__.keys():
        raise unknown("option", name, Options.__dataclass_fields__)
    given = Options(**options)
    name = str(file_of(space) if isinstance(space, Space) else space)
    paths = find_spaces([name], Project.load(given.model_repo).spaces)
    if len(paths) > 1:
        raise UsageError(f"{name} holds {len(paths)} spaces, and tune() takes one.")
    studies = Studies(paths, given)
    summary = studies.execute()
    if studies.exported:
        show("\n".join(export_lines(studies.exported)), err=True)
    if studies.run.interrupted:
        raise KeyboardInterrupt
    for error in studies.run.errors.values():
        raise error
    return summary["studies"][0]


class Studies:
    """With the option `export`, each space is exported as its finals end. What would fail then fails now."""

    def __init__(self, spaces: Sequence[Path], options: Options, replays: Sequence[Path] = ()) -> None:
        self._options = options
        self.exported = Exported(Path(options.export)) if options.export else None
        self._table = Table.read_to_change(self.exported.path) if self.exported else _table_in_use(options)
        if self.exported:
            require_writable(self.exported.path)
            if choose_device(options) != "card" and not options.allow_unmeasured:
                raise UsageError("Without a card no time is measured, so --export needs --allow-unmeasured.")
        in_table: dict[str, list[PastWinner]] = {}
        for entry in self._table.entries:
            for choice in entry.choices.values():
                past = PastWinner(choice.candidate, choice.unlisted, entry.grid)
                in_table.setdefault(entry.tuned_for, []).append(past)
        self.run = Run(options, spaces, replays, in_table, self._admit, self._export)

    def execute(self) -> Data:
        """Returns the run's summary."""
        self.run.execute()
        return summarise_run(self.run)

    def preview(self) -> list[str]:
        """Writes the preview file, and says so."""
        try:
            written = write_preview([report.results for report in self.run.reports])
        except AutotuneError as error:
            return [f"No preview: {error}"]
        return [f"Preview: {PREVIEW}"] if written else []

    def require_success(self, summaries: Sequence[Data]) -> None:
        """Errors are the user's fault only if each of them is, and no other space has run."""
        errors, studied = self.run.errors, {summary["space"] for summary in summaries}
        if errors:
            several = len(studied.union(errors)) > 1
            lines = [f"{name}: {item}" if name and several else str(item) for name, item in errors.items()]
            bad_input = all(isinstance(error, UsageError) for error in errors.values())
            kind = UsageError if bad_input and not (several and studied) else AutotuneError
            raise kind("\n".join(lines))
        if self.run.interrupted:
            raise AutotuneError("The study was interrupted.")
        for summary in summaries:
            by_hand = summary["by_hand"]
            if by_hand and by_hand["status"] != "ok" and self._options.soak:
                raise AutotuneError(f"The config is {by_hand['status']}: {by_hand['reason']}")
            if summary["best"] is None:
                raise AutotuneError(f"No config of {summary['space']} passed.")

    def _admit(self, plan: StudyPlan) -> None:
        """Refuses a study whose winner could not replace the entry that the table has."""
        if self.exported is None or plan.today is None:
            return
        facts, accumulation = plan.facts, accumulation_of(plan.today.task.recipe(plan.today.baseline))
        for entry in self._table.entries:
            refusal = conflict(entry, self.exported.path, facts, plan.today, self._options.replace)
            name = entry.name if facts.call and facts.call == entry.provenance.call else facts.entry
            another_call = facts.call and entry.provenance.call not in (None, facts.call)
            if refusal and not another_call and entry.answers(name, facts.grid, accumulation):
                raise AutotuneError(refusal)

    def _export(self, results: StudyResults) -> None:
        if self.exported:
            given = picked(self._options, "db allow_unmeasured replace")
            request = ExportRequest(self.exported.path, **given, keep_budget=self._options.gate != "exact")
            latest = export_table([results.study.name], request, own=results)
            self.exported.changes += latest.changes
            if latest.refusals and results.winners.best:
                raise AutotuneError(" ".join(latest.refusals))


def _table_in_use(options: Options) -> Table:
    """The table that the model probably imports, whose entries are worth trying first."""
    project = Project.load(options.model_repo)
    path = project.table or (project.root or Path()) / DEFAULT_TABLE
    with suppress(UsageError):
        return Table.read(path)
    return Table(path)
