"""`study` from Python: a run, with the table that it starts from and the one that it leaves."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autotune.defaults import DEFAULT_TABLE
from autotune.errors import AutotuneError, UsageError, unknown
from autotune.judge.results import StudyResults
from autotune.judge.succession import conflict
from autotune.judge.today import PastWinner, accumulation_of
from autotune.report.exported import export_lines
from autotune.report.summary import RunSummary, Summary, summarise_run
from autotune.space.declare import Space
from autotune.space.finding import find_spaces
from autotune.space.loader import file_of, loading
from autotune.tables.exporting import Exported, Request, export_table
from autotune.tables.file import Table, require_writable
from autotune.tuning.devices import choose_device
from autotune.tuning.options import Options
from autotune.tuning.plan import StudyPlan
from autotune.tuning.progress import Progress
from autotune.tuning.project import Project
from autotune.tuning.run import Run
from autotune.words import show


@dataclass(frozen=True)
class Night:
    run: Run
    summary: RunSummary
    exported: Exported | None


def tune(
    space: Space | str | Path,
    *,
    export: str | Path | None = None,
    allow_unmeasured: bool = False,
    replace: bool = False,
    **options: Any,
) -> Summary:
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
        raise UsageError(
            'A space file is run again by each worker: call tune() under `if __name__ == "__main__":`.'
        )
    if "variant" in options:
        options["variants"] = options.pop("variant")
    for name in options.keys() - Options.__dataclass_fields__.keys():
        raise unknown("option", name, Options.__dataclass_fields__)
    given = Options(**options)
    name = str(file_of(space) if isinstance(space, Space) else space)
    paths = find_spaces([name], Project.load(given.model_repo).spaces)
    if len(paths) > 1:
        raise UsageError(f"{name} holds {len(paths)} spaces, and tune() takes one.")
    request = Request(Path(export), given.db, allow_unmeasured, replace) if export else None
    night = run_studies(paths, given, request)
    if night.exported:
        show("\n".join(export_lines(night.exported)), err=True)
    if night.run.interrupted:
        raise KeyboardInterrupt
    for error in night.run.errors.values():
        raise error
    return night.summary["studies"][0]


def run_studies(
    spaces: Sequence[Path], options: Options, request: Request | None, replays: Sequence[Path] = ()
) -> Night:
    """With a `request`, each space is exported as its finals end."""
    exported = Exported(request.out) if request else None
    table = _table_to_export(request, options) if request else _table_in_use(options)

    def export(results: StudyResults) -> None:
        if request and exported:
            latest = export_table([results.study.name], request, own=results)
            exported.changes += latest.changes
            if latest.refusals and results.winners.best:
                raise AutotuneError(" ".join(latest.refusals))

    def admit(plan: StudyPlan) -> None:
        if request is None or plan.today is None:
            return
        facts, task = plan.facts, plan.today.task
        lookup = facts.entry, facts.grid, accumulation_of(task.recipe(plan.today.baseline))
        for entry in table.entries:
            refusal = conflict(entry, request.out, facts, plan.today, request.replace)
            if refusal and entry.answers(*lookup):
                raise AutotuneError(refusal)

    in_table: dict[str, list[PastWinner]] = {}
    for entry in table.entries:
        for choice in entry.choices.values():
            in_table.setdefault(entry.name, []).append(
                PastWinner(choice.candidate, choice.unlisted, entry.grid)
            )
    run = Run(options, Progress(), in_table, export, admit)
    run.execute(spaces, replays)
    return Night(run, summarise_run(run), exported)


def _table_to_export(request: Request, options: Options) -> Table:
    """What would fail in the morning fails now."""
    table = Table.read_to_change(request.out)
    require_writable(request.out)
    if choose_device(options) != "card" and not request.allow_unmeasured:
        raise UsageError("Without a card the times are not measured, so --export needs --allow-unmeasured.")
    return table


def _table_in_use(options: Options) -> Table:
    """The table that the model probably imports, whose entries are worth trying first."""
    project = Project.load(options.model_repo)
    path = project.table or (project.root or Path()) / DEFAULT_TABLE
    with suppress(UsageError):
        return Table.read(path)
    return Table(path)
