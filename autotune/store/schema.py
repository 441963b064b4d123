"""Our tables as the code sees them: a column for each field of the record that a row stores.

`migrations/` creates them, with their keys and indexes, and the views that users query. A new field of a
record needs a new migration. Attempts and proofs are only ever added to.
"""

from datetime import datetime, timezone
from types import NoneType
from typing import Literal, get_args, get_origin, get_type_hints

import sqlalchemy as sa

from autotune.judge.records import Finalist, Proof, Study, Trial
from autotune.judge.results import DriftReading, ProbeTiming
from autotune.recipe import Data
from autotune.space.rewrite import Rewrite

VERSION_TABLE = "autotune_version"
VERSION = "0003"

metadata = sa.MetaData()

# What an attempt showed. A trial's row repeats this of its last one.
_OUTCOME = {"failure": str | None, "complete": bool, "figures": list, "log": str | None}


class StorableText(sa.TypeDecorator[str]):
    """PostgreSQL refuses NUL, and both databases refuse half a surrogate pair."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "").encode(errors="replace").decode()


class StoredRewrite(sa.TypeDecorator[Rewrite]):
    impl = sa.JSON
    cache_ok = True

    def process_bind_param(self, value: Rewrite | None, dialect: sa.Dialect) -> Data | None:
        return value.as_data() if value else None

    def process_result_value(self, value: Data | None, dialect: sa.Dialect) -> Rewrite:
        return Rewrite(**value or {})


_SCALARS: dict[object, type[sa.types.TypeEngine]] = {
    str: StorableText,
    int: sa.Integer,
    float: sa.Double,
    bool: sa.Boolean,
    datetime: sa.DateTime,
    Rewrite: StoredRewrite,
}


def _column(name: str, hint: object) -> sa.Column:
    """Whatever is not a scalar is stored as JSON."""
    if optional := NoneType in get_args(hint):
        hint = get_args(hint)[0]
    if get_origin(hint) is Literal:
        hint = str
    kind = _SCALARS.get(hint) or sa.JSON(none_as_null=optional)
    return sa.Column(name, kind, nullable=optional, primary_key=name == "id")


def table(name: str, /, **hints: object) -> sa.Table:
    return sa.Table(f"autotune_{name}", metadata, *(_column(*item) for item in hints.items()))


studies = table("studies", **get_type_hints(Study))
trials = table("trials", **get_type_hints(Trial), **_OUTCOME, key=str, started_at=datetime)
attempts = table(
    "attempts",
    id=int,
    trial_id=int,
    test=str,
    retry=bool,
    **_OUTCOME,
    reason=str | None,
    calls=int,
    needs_retry=bool,
    died=bool,  # it was interrupted by its command's death
    latency_us=float | None,
    card=str | None,
    finished_at=datetime | None,
)
proofs = table("proofs", id=int, study_id=int, **get_type_hints(Proof))
finals = table("finals", study_id=int, **get_type_hints(Finalist))
probes = table("probes", **get_type_hints(ProbeTiming))
drift = table("drift", id=int, study_id=int, **get_type_hints(DriftReading))
owners = table("owners", owner=str, seen_at=datetime)  # by the database's clock


def now() -> datetime:
    """Timestamps are stored in UTC, without a zone."""
    return datetime.now(timezone.utc).replace(tzinfo=None)
