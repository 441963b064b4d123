"""Stores what a command has left in a table and why, so that no reader has to work that out."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import sqlalchemy as sa

from autotune.files import file_digest, identity
from autotune.judge.entries import Choice, Entry
from autotune.judge.records import experiment_of, picked
from autotune.recipe import Data
from autotune.store.location import Location, stored_version, transaction
from autotune.store.schema import VERSION
from autotune.store.whole_model import TableReport, latest_reports, reports
from autotune.tables.file import Table
from autotune.words import show

WITHDRAWN = Choice(variant="", config={}, recipe={})


def report_on(path: Path, db: str | Path, command: str, result: Data, news: Mapping[str, Data]) -> None:
    """`news` has what the command found of entries, by their `setting`. Of the others, the last word stands.

    The table is written by now, so a database that cannot be written is only warned of. None is created or
    migrated for a report.
    """
    location, table = Location.parse(db), Table.read(path, missing_ok=True)
    if location.file and not location.file.exists():
        return
    place = str(table.path.resolve())
    digest = file_digest(table.path) if table.path.exists() else None
    try:
        with transaction(location.engine(read_only=False)) as connection:
            if stored_version(location, connection) != VERSION:
                return
            before = [last.entries or () for last in latest_reports(connection) if last.path == place]
            known = {row["key"]: row for entries in before for row in entries}
            rows = [row for item in table.entries for row in _rows(item, known, news.get(item.setting, {}))]
            connection.execute(reports.insert(), vars(TableReport(command, place, digest, rows, result)))
    except sa.exc.DBAPIError as error:
        show(f"Warning: {location} will not show what {path} holds: {location.explain(error)}", err=True)


def _rows(entry: Entry, known: Mapping[str, Data], news: Data) -> Iterator[Data]:
    """One for each winner, in the columns of the view `best`. Only a drop-in is ever tried in the model."""
    facts, choices = entry.provenance, list(entry.choices.values()) or [WITHDRAWN]
    for choice in [item for item in choices if not entry.is_baseline(item)] or choices[:1]:
        key, drop_in = identity(entry.setting, choice.candidate.key), choice is entry.drop_in
        last, nothing_new = known.get(key, {}), choice is WITHDRAWN or entry.is_baseline(choice)
        found = {"notes": [], "in_model": None, **last, **news}
        in_model = found["in_model"] if drop_in else None
        calls = found["calls"] if in_model in ("passed", "unused") else facts.calls
        gain = choice.baseline_us / choice.latency_us if choice.baseline_us and choice.latency_us else None
        yield {
            **picked(choice, "variant config trial changes bit_identical"),
            **picked(choice, "latency_us baseline_us speedup speedup_low speedup_high"),
            **picked(facts, "study space call arch ttnn_version"),
            "key": key,
            "entry": entry.name,
            "grid": entry.grid,
            "set": experiment_of(facts.setup, facts.problem),
            "covers": facts.setup.get("covers", ()),
            "latency_source": choice.latency_source or facts.latency_source,
            "speedup": choice.speedup or gain,
            "is_baseline": nothing_new,
            "drop_in": drop_in,
            "budget": facts.budget_option if facts.bought else None,
            "calls": calls,
            "saving_us": None if nothing_new else choice.saving_us(calls or 0),
            "in_model": in_model,
            "notes": found["notes"],
        }
