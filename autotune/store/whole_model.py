"""What is known of a whole model: the ops that it runs, and what each command left in its table."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import get_type_hints

import sqlalchemy as sa

from autotune.recipe import Data
from autotune.store.reading import Condition
from autotune.store.schema import now, table

LATEST_RUNS = 20  # that are read back
RESOLUTION_US = 0.1  # of a model's time


@dataclass(frozen=True, kw_only=True)
class ModelOp:
    """Equal calls of one op. They are tunable unless there is a `reason`."""

    label: str
    function: str | None
    calls: int
    time_us: float | None = None  # of all its calls
    time_source: str | None = None  # measured or estimated
    reason: str | None = None
    space: str | None = None  # as in the studies; None if no file was written
    sites: Sequence[str] = ()
    call: str | None = None  # as in the studies, as is the grid
    grid: str | None = None


@dataclass(frozen=True)
class Discovery:
    """`source` is the command or the profile. The longest op comes first."""

    source: str
    ops: Sequence[ModelOp]
    found_at: datetime = field(default_factory=now)


@dataclass(frozen=True)
class Culprit:
    """An entry that fails in the model, or several that fail only together."""

    entries: Sequence[str]
    fault: str  # a verdict of `Check`
    reason: str


@dataclass(frozen=True)
class ModelTime:
    """The measured device time of one run of the command. The saving has a 95% interval."""

    before_us: float
    after_us: float
    saving_us: float
    saving_low_us: float
    saving_high_us: float
    pairs: int  # of runs, without and with the table

    @property
    def slower(self) -> bool:
        """Whether time is lost beyond doubt."""
        return self.saving_high_us < -RESOLUTION_US


@dataclass(frozen=True, kw_only=True)
class Check:
    """A table held against the model. After pruning, the figures are those of what is left.

    verdict: passed, differs, l1_clash, refused, hang, crash, slower, unused, bypassed or unstable.
    outputs, elements, differing: the tensors compared, their elements, and those with other bits.
    pcc, rel_l2: those of the worst output.
    missed, bypassed: the calls that have no entry, and those that the model keeps from theirs, as `apply`
        lists calls.
    predicted_us: what the calls' own times say that one run saves.
    of_entries: for a `TableReport`, each entry's `in_model` and `calls`, by its `setting`.
    """

    table: str
    command: str
    device: str
    gate: str
    min_pcc: float | None = None
    verdict: str
    reason: str = ""
    outputs: int = 0
    elements: int = 0
    differing: int = 0
    pcc: float | None = None
    rel_l2: float | None = None
    runs: int = 0
    changed_calls: int = 0
    used: Sequence[str] = ()
    unused: Sequence[str] = ()
    missed: Sequence[Mapping[str, object]] = ()
    bypassed: Sequence[Mapping[str, object]] = ()
    time: ModelTime | None = None
    predicted_us: float | None = None
    predicted_source: str | None = None  # measured or estimated
    culprits: Sequence[Culprit] = ()
    pruned: Sequence[str] = ()
    notes: Sequence[str] = ()
    checked_at: datetime = field(default_factory=now)
    of_entries: Mapping[str, Data] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def guilty(self) -> list[str]:
        return list(dict.fromkeys(name for culprit in self.culprits for name in culprit.entries))

    def as_data(self) -> dict[str, object]:
        """As `check --json` prints it."""
        derived = {"passed": self.passed, "guilty": self.guilty, "checked_at": self.checked_at.isoformat()}
        own = {name: value for name, value in asdict(self).items() if name != "of_entries"}
        return json.loads(json.dumps({**own, **derived}))


@dataclass(frozen=True)
class TableReport:
    """What `optimize`, `check` or `export` left in the table at `path`, whose file then had this `digest`.

    entries: all that the table holds, or None where a release that kept only the check stored it.
    result: what `optimize --json` printed, or else the `check` or the `errors` of that.
    """

    command: str
    path: str
    digest: str | None
    entries: Sequence[Data] | None
    result: Data
    written_at: datetime = field(default_factory=now)


discoveries = table("discoveries", id=int, **get_type_hints(Discovery))
reports = table("reports", id=int, **get_type_hints(TableReport))


def add_discovery(connection: sa.Connection, discovery: Discovery) -> None:
    connection.execute(discoveries.insert(), asdict(discovery))


def latest_discovery(connection: sa.Connection) -> Discovery | None:
    row = connection.execute(discoveries.select().order_by(discoveries.c.id.desc()).limit(1)).first()
    return Discovery(row.source, [ModelOp(**op) for op in row.ops], row.found_at) if row else None


def latest_reports(connection: sa.Connection) -> list[TableReport]:
    """The last of each table. Here and in `model_runs`, the latest comes first."""
    last = sa.select(sa.func.max(reports.c.id)).where(reports.c.entries.is_not(None)).group_by(reports.c.path)
    return _read(connection, reports.c.id.in_(last))


def model_runs(connection: sa.Connection) -> list[TableReport]:
    return _read(connection, reports.c.command != "export", LATEST_RUNS)


def _read(connection: sa.Connection, where: Condition, most: int | None = None) -> list[TableReport]:
    query = reports.select().where(where).order_by(reports.c.id.desc()).limit(most)
    return [TableReport(*row[1:]) for row in connection.execute(query)]
