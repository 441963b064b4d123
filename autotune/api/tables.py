"""`export` and `verify`: writing a table, and holding it against today's ttnn."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from autotune.defaults import DEFAULT_DB, DEFAULT_TOLERANCE
from autotune.device.process import stopping_on_signals
from autotune.device.slot import present_cards
from autotune.errors import AutotuneError, Interrupted, UsageError
from autotune.hardware import hardware
from autotune.tables.exporting import Exported, ExportRequest, export_table
from autotune.tables.file import Table, changing
from autotune.tables.verifying import Verified, Verifier
from autotune.tuning.options import Options, Project
from autotune.words import show


def export(
    *spaces: str | Path,
    out: str | Path | None = None,
    db: str | Path = DEFAULT_DB,
    allow_unmeasured: bool = False,
    replace: bool = False,
    check: bool = False,
) -> Exported:
    """Write the winners of these spaces or studies, or of all, to a table, and return what changed.

    With `check` nothing is written, and the result's `difference` is empty unless the table is stale.
    """
    request = ExportRequest(table_path(out), db, allow_unmeasured, replace, write=not check)
    exported = export_table([str(space) for space in spaces], request)
    if exported.refusals:
        raise AutotuneError("\n".join(exported.refusals))
    return exported


def table_path(out: str | Path | None, model_repo: str | Path | None = None) -> Path:
    path = out or Project.load(model_repo).table
    if path is None:
        raise UsageError("Name the file to write with --out, or as `table` under [tool.autotune].")
    return Path(path)


def verify(
    table: str | Path,
    *,
    device: str = "auto",
    grid: str | None = None,
    card: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    model_repo: str | Path | None = None,
    renew: bool = False,
    found: Callable[[Verified], None] = lambda verified: None,
) -> list[Verified]:
    """Gate and time a table's entries again, and return a verdict for each. `found` gets each at once.

    With `renew`, the entries that pass count on today's ttnn from now on.
    """
    read = Table.read(Path(table))
    if renew:
        with changing(read.path):  # What would fail after the soaks fails now.
            pass
    only = hardware(grid=grid).grid if grid else None
    entries = [entry for entry in read.entries if only in (None, entry.grid)]
    if not entries:
        raise UsageError(f"{table} has no entries for {grid}." if grid else f"{table} has no entries.")
    if whole := [entry for entry in entries if entry.constants or entry.placement]:
        show(
            "Only the model can run its knobs or a placement: `check` tests them, and `optimize` renews them."
        )
        if not (entries := [entry for entry in entries if entry not in whole]):
            return []
    if device == "auto":
        device = "card" if present_cards() else "sim"
        if device == "sim" and any(entry.provenance.measured for entry in entries):
            raise AutotuneError(
                "This host has no card to time the entries on. --device sim checks their gates only."
            )
        show(f"Device: {device}.", err=True)
    options = Options(device=device, model_repo=model_repo, cards=[] if card is None else [card])
    stop, verdicts = threading.Event(), []
    with ExitStack() as cleanup, stopping_on_signals(stop):
        verifier = Verifier(Path(table).resolve().parent, options, tolerance, stop, cleanup)
        try:
            for entry in entries:
                for verified in verifier.verify(entry, read.path if renew else None):
                    found(verified)
                    verdicts.append(verified)
        except Interrupted:
            raise AutotuneError("The check was interrupted.") from None
    return verdicts
